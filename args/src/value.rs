//! The syntax of `VALUE` in `NAME=VALUE`.

use std::path::PathBuf;

use super::{Fill, Index, Literal, abridge, literal};

/// What the command line gives for one parameter.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number, or several.
    Literal(Literal),
    /// A view of an array; with no indices, all of it.
    Array(Origin, Vec<Index>),
}

/// Where an array comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// A `.npy` file.
    File(PathBuf),
    /// As in `zeros:f32[4,4]`.
    Generated {
        /// What it holds.
        fill: Fill,
        /// The element's type as written. If empty, it is the parameter's.
        element: String,
        /// The extent of each axis.
        shape: Vec<usize>,
    },
}

impl Value {
    /// Parses a value. It reads no file.
    pub fn parse(text: &str) -> Result<Value, String> {
        if let Some(literal) = Literal::parse(text) {
            return Ok(Value::Literal(literal));
        }
        if let Some((fill, rest)) =
            text.split_once(':').and_then(|(name, rest)| Some((Fill::from_name(name)?, rest)))
        {
            return generated(fill, rest);
        }
        let (path, subscript) = last_brackets(text).unwrap_or((text, ""));
        if !path.to_ascii_lowercase().ends_with(".npy") && !path.contains('/') {
            return Err("this is not a number that fits any type, a .npy file or a generated array such as \
                        `zeros:f32[4,4]`; a file with another ending needs a path such as `./data`"
                .into());
        }
        Ok(Value::Array(Origin::File(path.into()), Index::parse_all(subscript)?))
    }
}

/// Splits `before[inside]`.
fn last_brackets(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(']')?.rsplit_once('[')
}

fn generated(fill: Fill, text: &str) -> Result<Value, String> {
    let (head, last) =
        last_brackets(text).ok_or("a generated array needs a shape, as in `zeros:f32[4,4]`")?;
    let (element, shape, subscript) = match last_brackets(head) {
        Some((element, shape)) if element != "vec" => (element, shape, last),
        _ => (head, last, ""),
    };
    let extent = |text: &str| {
        let extent = literal::decimal(text).and_then(|extent| extent.try_into().ok());
        extent.ok_or_else(|| format!("`{}` is not an extent, or is too large for one", abridge(text)))
    };
    let extents = shape.split(',').map(str::trim).filter(|text| !matches!(*text, "" | "()"));
    let shape = extents.map(extent).collect::<Result<_, _>>()?;
    Ok(Value::Array(
        Origin::Generated { fill, element: element.replace(' ', ""), shape },
        Index::parse_all(subscript)?,
    ))
}
