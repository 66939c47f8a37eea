//! A kernel's arguments as `kcc run` takes them: `NAME=VALUE` words that give literals, `.npy` files, views and
//! generated arrays.
//!
//! [`Arguments::load`] reads them, which tells a generic kernel its types. [`Arguments::upload`] checks them
//! against the instance's signature and copies them to a device.

#![warn(missing_docs)]

mod array;
mod compare;
pub mod files;
mod generate;
mod header;
mod literal;
pub mod npy;
mod print;
mod resident;
mod value;
mod view;

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use kcc_driver::{Error, Result};
use kcc_ir::{ArrayType, Const, Layout, Param, ParamKind, StructType, Type, ValueType};

pub use array::Array;
use array::Packing;
pub use compare::{Difference, Tolerance};
pub use generate::Fill;
pub use literal::Literal;
pub use resident::Resident;
pub use value::{Origin, Value};
pub use view::{Index, View};

use files::{FileId, file_id};

/// Arguments on the host.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    given: Vec<Given>,
    arrays: Vec<Array>,
    /// Each file that was read, and which array it is.
    files: Vec<(FileId, PathBuf, usize)>,
}

#[derive(Clone, Debug)]
struct Given {
    name: String,
    text: String,
    value: Loaded,
}

#[derive(Clone, Debug)]
enum Loaded {
    Literal(Literal),
    Array(usize, Vec<Index>),
}

/// What a launch passes for one parameter.
enum Passed {
    Value(ValueType, Vec<Const>),
    /// Arguments that name one file have one buffer.
    Array {
        buffer: usize,
        element: ValueType,
        view: View,
    },
}

impl Arguments {
    /// Reads one argument. `element` is the type of its parameter's elements, where the source says it.
    pub fn load(&mut self, name: &str, text: &str, element: Option<&ValueType>) -> Result<()> {
        let value = Value::parse(text).and_then(|value| match value {
            Value::Literal(literal) => Ok(Loaded::Literal(literal)),
            Value::Array(Origin::File(path), subscript) => {
                Ok(Loaded::Array(self.read_file(path)?, subscript))
            }
            Value::Array(Origin::Generated { fill, element: written, shape }, subscript) => {
                // Seeded by the name, so that the order of the words does not matter.
                let seed = xxhash_rust::xxh3::xxh3_64(name.as_bytes());
                self.arrays.push(fill.generate(&element_type(&written, element)?, &shape, seed)?);
                Ok(Loaded::Array(self.arrays.len() - 1, subscript))
            }
        });
        let value = value.map_err(|why| refusal(name, text, why))?;
        self.given.push(Given { name: name.into(), text: text.into(), value });
        Ok(())
    }

    fn read_file(&mut self, path: PathBuf) -> Result<usize, String> {
        let unreadable = |error| format!("cannot read the file: {}", files::reason(&error));
        let file = File::open(&path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if let Some((.., array)) = self.files.iter().find(|(id, ..)| *id == file_id(&metadata)) {
            return Ok(*array);
        }
        let array = npy::read(file, metadata.is_file().then_some(metadata.len()));
        self.arrays.push(array.map_err(|why| format!("cannot read the file: {why}"))?);
        self.files.push((file_id(&metadata), path, self.arrays.len() - 1));
        Ok(self.arrays.len() - 1)
    }

    /// The files that were read.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(_, path, _)| path.as_path())
    }

    /// Each array argument's name and its whole array.
    pub fn arrays(&self) -> impl Iterator<Item = (&str, &Array)> {
        self.given.iter().filter_map(|given| match given.value {
            Loaded::Array(array, _) => Some((given.name.as_str(), &self.arrays[array])),
            Loaded::Literal(_) => None,
        })
    }

    fn find(&self, name: &str) -> Option<&Given> {
        self.given.iter().find(|given| given.name == name)
    }

    /// The type that a generic parameter takes from its argument, if there is one.
    pub fn natural_type(&self, name: &str) -> Result<Option<ParamKind>> {
        let Some(given) = self.find(name) else { return Ok(None) };
        let kind = match &given.value {
            Loaded::Literal(literal) => (literal.natural_type().map(ParamKind::Value))
                .ok_or_else(|| "a vector or a struct needs a parameter with an annotation".to_owned()),
            Loaded::Array(array, subscript) => {
                let Array { item, shape, fortran, .. } = &self.arrays[*array];
                let kind = |view: View| strided(laid_out(item), view.shape.len());
                View::new(shape, *fortran, subscript).map(kind)
            }
        };
        kind.map(Some).map_err(|why| refusal(name, &given.text, why))
    }

    /// Checks one parameter's argument. `buffers` lists the arrays that the device needs, and their layouts.
    fn bind(&self, given: &Given, param: &Param, buffers: &mut Vec<(usize, Packing)>) -> Result<Passed> {
        self.pass(given, param, buffers).map_err(|why| refusal(&given.name, &given.text, why))
    }

    fn pass(
        &self,
        given: &Given,
        param: &Param,
        buffers: &mut Vec<(usize, Packing)>,
    ) -> Result<Passed, String> {
        let (name, kind) = (&param.name, &param.kind);
        let (index, subscript, element) = match (&given.value, kind) {
            (Loaded::Literal(literal), ParamKind::Value(ty)) => {
                let why =
                    || format!("`{name}` has the type {}, which cannot hold this value", array::spell(ty));
                return literal.leaves(ty).map(|leaves| Passed::Value(ty.clone(), leaves)).ok_or_else(why);
            }
            (Loaded::Literal(_), _) => {
                return Err(format!("`{name}` is an array, {kind}, and this is a number"));
            }
            (_, ParamKind::Value(_)) => return Err(format!("`{name}` is one {kind}, and this is an array")),
            (Loaded::Array(index, subscript), ParamKind::Pointer(element))
            | (Loaded::Array(index, subscript), ParamKind::Array(ArrayType { element, .. })) => {
                (*index, subscript, element)
            }
        };
        let array = &self.arrays[index];
        let packing = Packing::new(array, element).ok_or_else(|| wrong_elements(param, element, array))?;
        let view = View::new(&packing.shape, array.fortran, without_lanes(subscript, array, &packing))?;
        check_view(param, element, &view)?;

        let buffer = buffers.iter().position(|(shared, _)| *shared == index).unwrap_or_else(|| {
            buffers.push((index, packing.clone()));
            buffers.len() - 1
        });
        let first = &buffers[buffer].1;
        if *first != packing && !(first.is_identity() && packing.is_identity()) {
            return Err(format!("another argument reads this file as {}, in another layout", first.element));
        }
        Ok(Passed::Array { buffer, element: element.clone(), view })
    }
}

/// The error for a parameter that was given no argument.
pub fn missing(name: &str, kind: Option<&ParamKind>) -> Error {
    let example = match kind {
        Some(ParamKind::Array(_) | ParamKind::Pointer(_)) => "FILE.npy",
        _ => "VALUE",
    };
    let kind = kind.map(|kind| format!(": {kind}")).unwrap_or_default();
    Error::Invalid(format!("the argument for `{name}{kind}` is missing; add `{name}={example}`"))
}

fn refusal(name: &str, text: &str, why: String) -> Error {
    Error::Invalid(format!("argument `{name}={}`: {why}", abridge(text)))
}

fn wrong_elements(param: &Param, element: &ValueType, array: &Array) -> String {
    let hint = match element {
        ValueType::Vec(lane, lanes) => format!("; it takes {lane} with a last axis of {lanes}"),
        ValueType::Struct(_) => format!("; it takes the fields of {}", array::spell(element)),
        ValueType::Scalar(Type::Bf16) => "; a .npy file holds bf16 as `V2`: save `bits.view('V2')`".into(),
        _ => String::new(),
    };
    format!("`{}` is {}, and this is {}{hint}", param.name, param.kind, array.describe())
}

/// Drops a last `:` that stands for a vector's lanes.
fn without_lanes<'a>(subscript: &'a [Index], array: &Array, packing: &Packing) -> &'a [Index] {
    match subscript {
        [rest @ .., Index::ALL] if array.shape != packing.shape && rest.len() == packing.shape.len() => rest,
        _ => subscript,
    }
}

fn check_view(param: &Param, element: &ValueType, view: &View) -> Result<(), String> {
    let (name, kind, rank) = (&param.name, &param.kind, view.shape.len());
    match kind {
        ParamKind::Array(wanted) if wanted.rank as usize != rank => Err(format!(
            "`{name}` is {kind}, of rank {}, and this is {}, of rank {rank}",
            wanted.rank,
            strided(element.clone(), rank)
        )),
        ParamKind::Pointer(_) if !view.is_dense() => {
            Err(format!("`{name}` is {kind}, which has no strides, and this view is not contiguous"))
        }
        _ => Ok(()),
    }
}

fn strided(element: ValueType, rank: usize) -> ParamKind {
    ParamKind::Array(ArrayType { element, rank: rank as u32, layout: Layout::Strided })
}

/// A stored type, laid out as in C.
fn laid_out(stored: &ValueType) -> ValueType {
    let ValueType::Struct(layout) = stored else { return stored.clone() };
    let fields = layout.fields.iter().map(|field| (field.name.clone(), laid_out(&field.ty)));
    ValueType::Struct(StructType::new(layout.name.clone(), fields).into())
}

/// The type that a generated array names, beside its parameter's.
fn element_type(written: &str, declared: Option<&ValueType>) -> Result<ValueType, String> {
    let meant = declared.filter(|ty| written.is_empty() || ty.to_string().replace(' ', "") == written);
    meant.cloned().or_else(|| named_type(written)).ok_or_else(|| match written {
        "" => "the parameter has no element type, so name one, as in `zeros:f32[4]`".into(),
        _ => format!(
            "`{}` is not the parameter's type or one of {}",
            abridge(written),
            number_types().join(" ")
        ),
    })
}

fn number_types() -> impl Iterator<Item = ValueType> {
    Type::SCALARS.into_iter().map(ValueType::Scalar).chain([Type::F32, Type::F64].map(ValueType::Complex))
}

/// The number type with a name, its own or NumPy's.
fn named_type(name: &str) -> Option<ValueType> {
    let short = match name {
        "int" => "i64".into(),
        "float" => "f64".into(),
        "complex" => "c128".into(),
        _ => name.replace("uint", "u").replace("int", "i").replace("float", "f").replace("complex", "c"),
    };
    number_types().find(|ty| ty.to_string() == short)
}

/// The user's text, cut to a length that a message can hold.
fn abridge(text: &str) -> Cow<'_, str> {
    text.char_indices().nth(300).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]).into())
}
