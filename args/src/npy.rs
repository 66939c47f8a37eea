//! NumPy's `.npy` format: versions 1 to 3, either byte order, either axis order, structured types.
//!
//! NumPy has no `bf16`. It is stored as two opaque bytes (`V2`), which is what `ml_dtypes` saves.

use std::io::{self, Read, Write};
use std::sync::Arc;

use itertools::Itertools;
use kcc_ir::{Field, StructType, Type, ValueType};

use super::array::{Array, byte_count, zeroed};
use super::header::{Value, quoted};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 16;
const MAX_ITEM_BYTES: u64 = 1 << 24;

/// Reads an array. `file_size`, where it is known, lets a truncated file be refused before any allocation.
pub fn read(mut file: impl Read, file_size: Option<u64>) -> Result<Array, String> {
    let (header, data_start) = read_header(&mut file)?;
    let entry = |key: &str| {
        let entries = header.items().into_iter().flatten().tuples();
        let mut found = entries.filter(|(name, _)| name.text() == Some(key));
        found.next().map(|(_, value)| value).ok_or_else(|| format!("its header has no `{key}`"))
    };
    let mut swapped = Vec::new();
    let (item, _) = parse_descr(entry("descr")?, 0, &mut swapped)?;
    let shape = parse_shape(entry("shape")?)?;
    let &Value::Bool(fortran) = entry("fortran_order")? else {
        return Err("its header's `fortran_order` is damaged".into());
    };

    let bytes = byte_count(&shape, item.size())?;
    let truncated = || format!("it is truncated: its header promises {bytes} bytes of data");
    if file_size.is_some_and(|size| size.saturating_sub(data_start) < bytes as u64) {
        return Err(truncated());
    }
    let mut data = zeroed(bytes)?;
    file.read_exact(&mut data).map_err(|error| at_end(error, truncated()))?;
    for (offset, size) in swapped {
        data.chunks_exact_mut(item.size() as usize).for_each(|item| item[offset..][..size].reverse());
    }
    Ok(Array { item, shape, fortran, data })
}

fn at_end(error: io::Error, meaning: String) -> String {
    if error.kind() == io::ErrorKind::UnexpectedEof { meaning } else { crate::files::reason(&error) }
}

/// The header's dictionary, and where the data starts.
fn read_header(file: &mut impl Read) -> Result<(Value, u64), String> {
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        let short = "it is truncated, or is not a .npy file: it ends before its header does";
        file.read_exact(&mut bytes).map(|()| bytes).map_err(|error| at_end(error, short.into()))
    };
    let start = take(8)?;
    let length_bytes = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        Some(version) => return Err(format!("version {} of the .npy format is unknown", version[0])),
        None if start.starts_with(b"PK") => return Err("it is a .npz archive, not a .npy file".into()),
        None => return Err("it is not a .npy file; write one with `numpy.save`".into()),
    };
    let length = take(length_bytes)?.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte));
    if length > MAX_HEADER_BYTES {
        return Err(format!("its header of {length} bytes is over the limit of {MAX_HEADER_BYTES}"));
    }
    let text: String = match take(length)? {
        utf8 if start[6] == 3 => String::from_utf8_lossy(&utf8).into(),
        latin1 => latin1.into_iter().map(char::from).collect(),
    };
    let header = Value::parse(&mut text.as_str(), 0).ok_or("its header is damaged")?;
    Ok((header, (8 + length_bytes + length) as u64))
}

fn parse_shape(value: &Value) -> Result<Vec<usize>, String> {
    let extent =
        |each: &Value| if let &Value::Integer(extent) = each { extent.try_into().ok() } else { None };
    let shape = value.items().and_then(|all| all.iter().map(extent).collect());
    shape.ok_or_else(|| "its header's shape is damaged".into())
}

/// A type that starts `start` bytes into an item, and its stored size. Lists the big-endian scalars.
fn parse_descr(
    descr: &Value,
    start: usize,
    swapped: &mut Vec<(usize, usize)>,
) -> Result<(ValueType, u32), String> {
    if let Some(code) = descr.text() {
        let ty = parse_code(code)?;
        note_swaps(code, &ty, start, swapped);
        let size = ty.size();
        return Ok((ty, size));
    }
    let (mut fields, mut end) = (Vec::new(), 0);
    for field in descr.items().ok_or("its header's type is damaged")? {
        let (name, descr, lanes) = match field.items() {
            Some([Value::Text(name), descr]) => (name, descr, Vec::new()),
            Some([Value::Text(name), descr, shape]) => (name, descr, parse_shape(shape)?),
            _ => return Err("its header's type is damaged".into()),
        };
        let padding = descr.text().and_then(|code| code.strip_prefix("|V")?.parse::<u32>().ok());
        let size = match padding.filter(|_| name.is_empty()) {
            Some(size) => size,
            None => {
                let (ty, size) = parse_field(name, descr, &lanes, start + end as usize, swapped)?;
                fields.push(Field { name: name.clone(), ty, offset: end });
                size
            }
        };
        if u64::from(end) + u64::from(size) > MAX_ITEM_BYTES {
            return Err(format!("its items are over the limit of {MAX_ITEM_BYTES} bytes"));
        }
        end += size;
    }
    if fields.is_empty() {
        return Err("its structured type has no fields".into());
    }
    Ok((ValueType::Struct(Arc::new(StructType { name: "record".into(), fields, size: end, align: 1 })), end))
}

fn parse_field(
    name: &str,
    descr: &Value,
    shape: &[usize],
    start: usize,
    swapped: &mut Vec<(usize, usize)>,
) -> Result<(ValueType, u32), String> {
    let code = descr.text().unwrap_or_default();
    match (shape, parse_code(code)) {
        ([], _) => parse_descr(descr, start, swapped),
        (&[lanes @ (2 | 3 | 4 | 8 | 16)], Ok(ValueType::Scalar(lane))) => {
            let ty = ValueType::Vec(lane, lanes as u32);
            note_swaps(code, &ty, start, swapped);
            Ok((ty, lanes as u32 * lane.size()))
        }
        _ => Err(format!("its field `{name}` is an array, and not one of 2, 3, 4, 8 or 16 scalars")),
    }
}

fn note_swaps(code: &str, ty: &ValueType, start: usize, swapped: &mut Vec<(usize, usize)>) {
    if code.starts_with('>') {
        swapped.extend(ty.leaves().iter().map(|(at, leaf)| (start + *at as usize, leaf.size() as usize)));
    }
}

/// The type that a code such as `<f4` names.
fn parse_code(code: &str) -> Result<ValueType, String> {
    let bare = code.trim_start_matches(['<', '>', '|', '=']);
    if bare.starts_with('O') {
        return Err("it holds pickled Python objects, not numbers".into());
    }
    let found = super::number_types().find(|ty| type_code(ty)[1..] == *bare);
    found.ok_or_else(|| format!("kernels have no type for NumPy's `{}`", super::abridge(code)))
}

/// The code of a scalar, of a complex number, or of a vector's lane.
fn type_code(ty: &ValueType) -> String {
    let (kind, size) = match *ty {
        ValueType::Scalar(scalar) | ValueType::Vec(scalar, _) => match scalar {
            Type::Bool => ('b', 1),
            Type::Bf16 => ('V', 2),
            _ if scalar.is_float() => ('f', scalar.size()),
            _ => (if scalar.is_signed() { 'i' } else { 'u' }, scalar.size()),
        },
        _ => ('c', ty.size()),
    };
    format!("{}{kind}{size}", if size == 1 { '|' } else { '<' })
}

/// A type as Python text, and its stored size.
fn descr(ty: &ValueType) -> (String, u32) {
    let layout = match ty {
        ValueType::Struct(layout) => layout,
        ValueType::Vec(lane, lanes) => {
            return (format!("'{}', ({lanes},)", type_code(ty)), lanes * lane.size());
        }
        _ => return (format!("'{}'", type_code(ty)), ty.size()),
    };
    let padding = |bytes: u32| (bytes > 0).then(|| format!("('', '|V{bytes}')"));
    let (mut parts, mut end) = (Vec::new(), 0);
    for field in &layout.fields {
        let (text, size) = descr(&field.ty);
        parts.extend(padding(field.offset - end));
        parts.push(format!("({}, {text})", quoted(&field.name)));
        end = field.offset + size;
    }
    parts.extend(padding(layout.size - end));
    (format!("[{}]", parts.join(", ")), layout.size)
}

/// Writes an array, little-endian.
pub fn write(array: &Array, file: &mut dyn Write) -> io::Result<()> {
    let shape = array.shape.iter().map(|extent| format!("{extent},")).join(" ");
    let order = if array.fortran { "True" } else { "False" };
    // `quoted` escapes what is not ASCII, so no header needs version 3.
    let text = format!("{{'descr': {}, 'fortran_order': {order}, 'shape': ({shape})}}", descr(&array.item).0);
    let (version, length_bytes) = if text.len() < 65_000 { (1, 2) } else { (2, 4) };
    let length = (8 + length_bytes + text.len() + 1).next_multiple_of(64) - 8 - length_bytes;
    let mut header = [MAGIC, &[version, 0], &length.to_le_bytes()[..length_bytes], text.as_bytes()].concat();
    header.resize(8 + length_bytes + length - 1, b' ');
    header.push(b'\n');
    file.write_all(&header)?;
    file.write_all(&array.data)
}
