//! Arrays on the host, as a `.npy` file holds them, and their conversion to the layout that a kernel reads.

use std::borrow::Cow;

use itertools::Itertools;
use kcc_ir::{Const, Type, ValueType};

/// A dense array in the machine's byte order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Never a vector, whose lanes are a trailing axis. A struct's fields may be packed or in any order.
    pub item: ValueType,
    /// The extent of each axis.
    pub shape: Vec<usize>,
    /// Whether the first axis is the one that varies fastest.
    pub fortran: bool,
    /// The items.
    pub data: Vec<u8>,
}

impl Array {
    /// An array of zeros in C order. A vector `element` adds an axis for its lanes.
    pub fn zeros(element: &ValueType, shape: &[usize]) -> Result<Array, String> {
        let (item, lanes) = match element {
            ValueType::Vec(lane, lanes) => (ValueType::Scalar(*lane), Some(*lanes as usize)),
            other => (other.clone(), None),
        };
        let shape = shape.iter().copied().chain(lanes).collect_vec();
        let data = zeroed(byte_count(&shape, item.size())?)?;
        Ok(Array { item, shape, fortran: false, data })
    }

    /// The type and shape, as in `f32[4, 4]`.
    pub fn describe(&self) -> String {
        format!("{}[{}]", spell(&self.item), self.shape.iter().join(", "))
    }
}

/// The scalar at the start of some bytes.
pub(super) fn load(bytes: &[u8], ty: Type) -> Const {
    let mut word = [0; 8];
    word[..ty.size() as usize].copy_from_slice(&bytes[..ty.size() as usize]);
    let bits = u64::from_le_bytes(word);
    if ty == Type::Bool { Const::bool(bits != 0) } else { Const { ty, bits } }
}

/// Puts a scalar at the start of some bytes.
pub(super) fn store(bytes: &mut [u8], value: Const) {
    let size = value.ty.size() as usize;
    bytes[..size].copy_from_slice(&value.bits.to_le_bytes()[..size]);
}

/// A type's name, with the fields of a struct.
pub(super) fn spell(ty: &ValueType) -> String {
    let ValueType::Struct(layout) = ty else { return ty.to_string() };
    let mut fields = layout.fields.iter().map(|field| format!("{}: {}", field.name, spell(&field.ty)));
    format!("{}({})", layout.name, fields.join(", "))
}

/// The size of a dense array. The empty axes aside, it must be addressable, so that no stride overflows.
pub(super) fn byte_count(shape: &[usize], item_size: u32) -> Result<usize, String> {
    let times = |bytes: usize, extent: &usize| bytes.checked_mul(*extent.max(&1));
    // A repacked element can take a few times the room of a stored one.
    let addressable = |bytes: &usize| *bytes < 1 << 56;
    match shape.iter().try_fold(item_size.max(1) as usize, times).filter(addressable) {
        Some(_) => Ok(shape.iter().product::<usize>() * item_size as usize),
        None => Err(format!("a shape of ({}) is too large for any memory", shape.iter().join(", "))),
    }
}

/// Zeros, or an error where `vec!` would end the process.
pub(super) fn zeroed(bytes: usize) -> Result<Vec<u8>, String> {
    // SAFETY: `sysconf` only reads settings.
    let installed = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    let data = (bytes <= installed as usize).then(|| bytemuck::allocation::try_zeroed_vec(bytes).ok());
    data.flatten().ok_or_else(|| format!("{bytes} bytes is too large for this machine's memory"))
}

/// The strides of a dense array, in elements.
pub(super) fn dense_strides(shape: &[usize], fortran: bool) -> Vec<i64> {
    let before = |axis| if fortran { &shape[..axis] } else { &shape[axis + 1..] };
    (0..shape.len()).map(|axis| before(axis).iter().map(|&extent| extent.max(1) as i64).product()).collect()
}

/// How an [`Array`] is read as elements of a kernel's type.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Packing {
    pub element: ValueType,
    /// The array's shape without an axis of lanes.
    pub shape: Vec<usize>,
    /// The stored bytes from one element to the next.
    step: usize,
    /// For each of the element's leaves, the stored bytes from the element to it.
    stored_at: Vec<usize>,
}

impl Packing {
    /// `None` if the array does not hold such elements.
    pub fn new(array: &Array, element: &ValueType) -> Option<Packing> {
        let item = array.item.size() as usize;
        let ValueType::Vec(lane, lanes) = *element else {
            let stored_at = match_leaves(&array.item, element)?;
            return Some(Packing {
                element: element.clone(),
                shape: array.shape.clone(),
                step: item,
                stored_at,
            });
        };
        let (&stored_lanes, shape) = array.shape.split_last()?;
        let fits = [lanes, lanes.next_power_of_two()].map(|count| count as usize).contains(&stored_lanes);
        let (step, lane_step) = match array.fortran {
            true => (item, item * shape.iter().product::<usize>()),
            false => (item * stored_lanes, item),
        };
        let stored_at = (0..lanes as usize).map(|at| at * lane_step).collect();
        (fits && array.item == ValueType::Scalar(lane)).then(|| Packing {
            element: element.clone(),
            shape: shape.to_vec(),
            step,
            stored_at,
        })
    }

    /// Whether the stored bytes are already what the kernel reads.
    pub fn is_identity(&self) -> bool {
        let wanted = self.element.leaves().into_iter().map(|(offset, _)| offset as usize);
        self.step == self.element.size() as usize && wanted.eq(self.stored_at.iter().copied())
    }

    /// How many bytes the device holds.
    fn device_bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element.size() as usize
    }

    /// The array as the device holds it.
    pub fn pack<'a>(&self, array: &'a Array) -> Result<Cow<'a, [u8]>, String> {
        if self.is_identity() {
            return Ok(Cow::Borrowed(&array.data));
        }
        let mut packed = zeroed(self.device_bytes())?;
        self.each_leaf(|stored, device, size| {
            packed[device..][..size].copy_from_slice(&array.data[stored..][..size]);
        });
        Ok(Cow::Owned(packed))
    }

    /// Stores what the device holds.
    pub fn unpack(&self, packed: &[u8], array: &mut Array) {
        self.each_leaf(|stored, device, size| {
            array.data[stored..][..size].copy_from_slice(&packed[device..][..size]);
        });
    }

    fn each_leaf(&self, mut visit: impl FnMut(usize, usize, usize)) {
        let (leaves, size) = (self.element.leaves(), self.element.size() as usize);
        for at in 0..self.shape.iter().product() {
            for ((offset, ty), stored) in leaves.iter().zip(&self.stored_at) {
                visit(at * self.step + stored, at * size + *offset as usize, ty.size() as usize);
            }
        }
    }
}

/// Where each leaf of `wanted` lies in `stored`. Fields are matched by name.
fn match_leaves(stored: &ValueType, wanted: &ValueType) -> Option<Vec<usize>> {
    let offsets = || wanted.leaves().into_iter().map(|(offset, _)| offset as usize).collect();
    match (stored, wanted) {
        (ValueType::Struct(stored), ValueType::Struct(wanted))
            if stored.fields.len() == wanted.fields.len() =>
        {
            let mut all = Vec::new();
            for field in &wanted.fields {
                let twin = stored.fields.iter().find(|twin| twin.name == field.name)?;
                all.extend(
                    match_leaves(&twin.ty, &field.ty)?.into_iter().map(|at| at + twin.offset as usize),
                );
            }
            Some(all)
        }
        (ValueType::Vec(lane, 4), ValueType::Vec(wanted_lane, 3)) if lane == wanted_lane => Some(offsets()),
        _ => (stored == wanted).then(offsets),
    }
}
