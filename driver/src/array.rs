//! Strided arrays whose element type is known only at run time.

use std::ops::Range;

use kcc_ir::{Layout, ValueType};

use crate::{Arg, Device, Error, Memory, Result};

/// The most axes in an array.
pub const MAX_RANK: usize = 8;

/// A strided view of device memory. Clones and views share the memory and keep it alive.
#[derive(Clone, Debug)]
pub struct Array {
    owner: Owner,
    element: ValueType,
    address: u64,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

#[derive(Clone, Debug)]
enum Owner {
    Memory(Memory),
    Foreign(Device),
}

#[cold]
fn too_large(shape: &[usize]) -> Error {
    Error::Invalid(match shape.len() {
        ..=MAX_RANK => format!("an array of shape {shape:?} is too large"),
        _ => format!("an array has up to {MAX_RANK} axes, unlike shape {shape:?}"),
    })
}

impl Array {
    /// Allocates a zeroed array in C order.
    pub fn zeros(device: &Device, element: ValueType, shape: &[usize]) -> Result<Array> {
        let bytes = shape.iter().try_fold(element.size() as usize, |all, &extent| all.checked_mul(extent));
        Array::dense(&Memory::zeroed(device, bytes.ok_or_else(|| too_large(shape))?)?, element, shape)
    }

    /// Views the start of `memory` in C order.
    pub fn dense(memory: &Memory, element: ValueType, shape: &[usize]) -> Result<Array> {
        Array::new(memory, element, 0, shape, &c_strides(shape))
    }

    /// Views `memory`, with the first element `offset` bytes in. Strides count elements, and may be negative or
    /// zero. A view that reaches outside the memory is refused.
    pub fn new(
        memory: &Memory,
        element: ValueType,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Array> {
        let address = memory.address().wrapping_add(offset as u64);
        let array = Array::assemble(Owner::Memory(memory.clone()), element, address, shape, strides)?;
        let reach = array.reach();
        if !reach.is_empty()
            && (reach.start < -(offset as i128) || reach.end > memory.bytes() as i128 - offset as i128)
        {
            return Err(Error::Invalid(format!(
                "a view of shape {shape:?} and strides {strides:?} at offset {offset} reaches outside its {} bytes",
                memory.bytes()
            )));
        }
        Ok(array)
    }

    /// Views memory that something else owns, such as a PyTorch tensor. This allocates nothing.
    ///
    /// # Safety
    /// Every element must be memory of this device for as long as the view, or a launch that got it, is in use.
    pub unsafe fn foreign(
        device: &Device,
        element: ValueType,
        address: u64,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Array> {
        Array::assemble(Owner::Foreign(device.clone()), element, address, shape, strides)
    }

    fn assemble(
        owner: Owner,
        element: ValueType,
        address: u64,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Array> {
        if strides.len() != shape.len() {
            let found = format!("shape {shape:?} with strides {strides:?}");
            return Err(Error::Invalid(format!("an array has a stride for each axis, unlike {found}")));
        }
        let mut array =
            Array { owner, element, address, rank: 0, shape: [0; MAX_RANK], strides: [0; MAX_RANK] };
        // SAFETY: the callers vouch for the view, or go on to check it.
        unsafe { array.repoint(address, shape, |axis| strides[axis]) }?;
        Ok(array)
    }

    /// Views other elements of the same type and device, which costs less than a new view. After an error the
    /// view is empty.
    ///
    /// # Safety
    /// As for [`Array::foreign`].
    #[inline]
    pub unsafe fn repoint(
        &mut self,
        address: u64,
        shape: &[usize],
        stride: impl Fn(usize) -> isize,
    ) -> Result<()> {
        let mut bytes = Some(self.element.size() as isize);
        for (axis, &extent) in shape.iter().enumerate().take(MAX_RANK) {
            (self.shape[axis], self.strides[axis]) = (extent, stride(axis));
            bytes = bytes.and_then(|bytes| bytes.checked_mul(extent.max(1).try_into().ok()?));
        }
        if bytes.is_none() || shape.len() > MAX_RANK {
            (self.rank, self.shape[0]) = (shape.len().min(MAX_RANK), 0);
            return Err(too_large(shape));
        }
        (self.address, self.rank) = (address, shape.len());
        Ok(())
    }

    /// The device that holds it.
    #[inline]
    pub fn device(&self) -> &Device {
        match &self.owner {
            Owner::Memory(memory) => memory.device(),
            Owner::Foreign(device) => device,
        }
    }

    /// The type of each element.
    pub fn element(&self) -> &ValueType {
        &self.element
    }

    /// The device's address for the first element.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The stride of each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// How many elements it has.
    pub fn size(&self) -> usize {
        self.shape().iter().product()
    }

    /// The array as a kernel's argument.
    pub fn arg(&self) -> Arg<'_> {
        Arg::Array(self)
    }

    /// Whether the strides keep a layout's promise. Those of axes that are never stepped along do not matter.
    pub fn has_layout(&self, layout: Layout) -> bool {
        let mut axes = self.shape().iter().zip(self.strides());
        let dense = |step: isize, (&extent, &stride): (&usize, &isize)| {
            (extent == 1 || stride == step).then(|| step * extent as isize)
        };
        match layout {
            Layout::Strided => true,
            Layout::C => axes.rev().try_fold(1, dense).is_some() || self.size() == 0,
            Layout::F => axes.try_fold(1, dense).is_some() || self.size() == 0,
        }
    }

    /// Keeps every `step`th position of a range along one axis, starting from the range's end if `step` is
    /// negative.
    pub fn slice(&self, axis: usize, range: Range<usize>, step: isize) -> Result<Array> {
        if step == 0
            || range.start > range.end
            || self.shape().get(axis).is_none_or(|&extent| range.end > extent)
        {
            let shape = self.shape();
            return Err(Error::Invalid(format!(
                "cannot take {range:?} by {step} from axis {axis} of shape {shape:?}"
            )));
        }
        let mut view = self.clone();
        view.shape[axis] = range.len().div_ceil(step.unsigned_abs());
        if view.shape[axis] > 1 {
            view.strides[axis] = self.strides[axis].wrapping_mul(step);
        }
        if view.size() > 0 {
            let first = if step > 0 { range.start } else { range.end - 1 };
            let elements = (first as i64).wrapping_mul(self.strides[axis] as i64);
            view.address =
                self.address.wrapping_add_signed(elements.wrapping_mul(self.element.size().into()));
        }
        Ok(view)
    }

    /// The view with its axes in reverse order.
    pub fn transposed(&self) -> Array {
        let mut view = self.clone();
        view.shape[..self.rank].reverse();
        view.strides[..self.rank].reverse();
        view
    }

    /// The same elements in another shape. The array must be in C order.
    pub fn reshape(&self, shape: &[usize]) -> Result<Array> {
        let view = Array::assemble(
            self.owner.clone(),
            self.element.clone(),
            self.address,
            shape,
            &c_strides(shape),
        )?;
        if view.size() != self.size() || !self.has_layout(Layout::C) {
            let (old, strides) = (self.shape(), self.strides());
            return Err(Error::Invalid(format!(
                "cannot view shape {old:?} with strides {strides:?} as {shape:?}"
            )));
        }
        Ok(view)
    }

    /// Synchronises the device, then fills `data` with the elements in C order.
    pub fn read(&self, data: &mut [u8]) -> Result<()> {
        self.check_length(data)?;
        if self.has_layout(Layout::C) {
            return self.device().read(self.address, data);
        }
        let (_, span) = self.read_span()?;
        for (element, place) in data.chunks_mut(self.element.size() as usize).zip(self.places()) {
            element.copy_from_slice(&span[place]);
        }
        Ok(())
    }

    /// Waits for the device, then sets the elements from `data`, which is in C order. A view with gaps also
    /// rewrites them with what they held.
    pub fn write(&self, data: &[u8]) -> Result<()> {
        self.check_length(data)?;
        if self.has_layout(Layout::C) {
            return self.device().write(self.address, data);
        }
        let (address, mut span) = self.read_span()?;
        for (element, place) in data.chunks(self.element.size() as usize).zip(self.places()) {
            span[place].copy_from_slice(element);
        }
        self.device().write(address, &span)
    }

    fn check_length(&self, data: &[u8]) -> Result<()> {
        let (given, wanted) = (data.len(), self.size() * self.element.size() as usize);
        if given == wanted {
            return Ok(());
        }
        Err(Error::Invalid(format!("an array of shape {:?} holds {wanted} bytes, not {given}", self.shape())))
    }

    /// The bytes that the elements lie among, counted from the first element.
    fn reach(&self) -> Range<i128> {
        if self.size() == 0 {
            return 0..0;
        }
        let size = i128::from(self.element.size());
        self.shape().iter().zip(self.strides()).fold(0..size, |reach, (&extent, &stride)| {
            let far = (extent as i128 - 1) * size * stride as i128;
            reach.start + far.min(0)..reach.end + far.max(0)
        })
    }

    /// The address and contents of the reach.
    fn read_span(&self) -> Result<(u64, Vec<u8>)> {
        let reach = self.reach();
        let address = self.address.wrapping_add_signed(reach.start as i64);
        let mut span = vec![0; (reach.end - reach.start) as usize];
        self.device().read(address, &mut span)?;
        Ok((address, span))
    }

    /// Where each element is in the reach, in C order.
    fn places(&self) -> impl Iterator<Item = Range<usize>> {
        let (size, first) = (self.element.size() as usize, -self.reach().start as isize);
        (0..self.size()).map(move |mut rest| {
            let mut start = first;
            for (&extent, &stride) in self.shape().iter().zip(self.strides()).rev() {
                start += (rest % extent) as isize * stride * size as isize;
                rest /= extent;
            }
            start as usize..start as usize + size
        })
    }
}

fn c_strides(shape: &[usize]) -> Vec<isize> {
    let inner =
        |axis: usize| shape[axis + 1..].iter().fold(1isize, |all, &extent| all.wrapping_mul(extent as isize));
    (0..shape.len()).map(inner).collect()
}
