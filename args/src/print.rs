//! Arrays as text, laid out and abridged as NumPy does it.

use std::fmt;

use itertools::Itertools;
use kcc_ir::{Message, Piece, ValueType};

use super::array::{Array, dense_strides, load};

/// An array with more items than this shows only the ends of its long axes.
const SHOWN_WHOLE: usize = 100;
const ITEMS_PER_LINE: usize = 10;

/// The value at the start of some bytes, as Python would print it.
pub(super) fn item_text(bytes: &[u8], ty: &ValueType) -> String {
    let mut leaves = ty.leaves().into_iter().map(|(at, leaf)| load(&bytes[at as usize..], leaf));
    match ty {
        ValueType::Scalar(_) => leaves.join(""),
        ValueType::Vec(..) => format!("[{}]", leaves.join(", ")),
        ValueType::Complex(part) => {
            Message(vec![Piece::Complex(*part)]).render(&leaves.map(|leaf| leaf.bits).collect_vec())
        }
        ValueType::Struct(layout) => {
            let mut fields =
                layout.fields.iter().map(|each| item_text(&bytes[each.offset as usize..], &each.ty));
            format!("({})", fields.join(", "))
        }
    }
}

struct Printer<'a> {
    array: &'a Array,
    strides: Vec<i64>,
    /// How many items to show at each end of a long axis.
    edge: usize,
}

impl Printer<'_> {
    fn part(&self, out: &mut fmt::Formatter, axis: usize, first: usize) -> fmt::Result {
        let Array { item, shape, data, .. } = self.array;
        let Some(&extent) = shape.get(axis) else {
            return out.write_str(&item_text(&data[first * item.size() as usize..], item));
        };
        let shown = if extent / 2 > self.edge {
            let (head, tail) = ((0..self.edge).map(Some), (extent - self.edge..extent).map(Some));
            head.chain([None]).chain(tail).collect_vec()
        } else {
            (0..extent).map(Some).collect_vec()
        };
        out.write_str("[")?;
        for (place, at) in shown.into_iter().enumerate() {
            if place > 0 && (axis + 1 < shape.len() || place % ITEMS_PER_LINE == 0) {
                write!(out, ",\n{:1$}", "", axis + 1)?;
            } else if place > 0 {
                out.write_str(", ")?;
            }
            match at {
                Some(at) => self.part(out, axis + 1, first + at * self.strides[axis] as usize)?,
                None => out.write_str("...")?,
            }
        }
        out.write_str("]")
    }
}

impl fmt::Display for Array {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let edge = match (self.shape.iter().product(), self.shape.len()) {
            (0, _) => return out.write_str("[]"),
            (..=SHOWN_WHOLE, _) => usize::MAX,
            (_, ..=3) => 3,
            _ => 1,
        };
        Printer { array: self, strides: dense_strides(&self.shape, self.fortran), edge }.part(out, 0, 0)
    }
}
