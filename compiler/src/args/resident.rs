//! Arguments on a device.

use itertools::Itertools;
use kcc_driver::{Arg, Device, Memory};
use kcc_ir::{Signature, ValueType};

use super::array::{self, Packing};
use super::{Arguments, Passed};
use crate::{Error, Result};

/// A copy of [`Arguments`] that a kernel can be launched with.
pub struct Resident {
    /// One for each parameter.
    values: Vec<Value>,
    /// Which host array each buffer is, and how it is laid out.
    buffers: Vec<(Memory, usize, Packing)>,
}

enum Value {
    Bytes(ValueType, Vec<u8>),
    Array(kcc_driver::Array),
}

impl Arguments {
    /// Checks the arguments against a signature and copies them to a device. Those it does not name are ignored.
    pub fn upload(&self, signature: &Signature, device: &Device) -> Result<Resident> {
        let mut packings = Vec::new();
        let passed: Vec<_> =
            signature.params.iter().map(|param| self.bind(param, &mut packings)).try_collect()?;
        let upload = |(array, packing): (usize, Packing)| {
            let bytes = packing.pack(&self.arrays[array]).map_err(Error::Message)?;
            Ok((Memory::upload(device, &bytes)?, array, packing))
        };
        let buffers = packings.into_iter().map(upload).collect::<Result<Vec<_>>>()?;
        let values = passed.into_iter().map(|passed| match passed {
            Passed::Value(ty, leaves) => {
                let mut bytes = vec![0; ty.size() as usize];
                ty.leaves()
                    .iter()
                    .zip(leaves)
                    .for_each(|((at, _), leaf)| array::store(&mut bytes[*at as usize..], leaf));
                Ok(Value::Bytes(ty, bytes))
            }
            Passed::Array { buffer, element, view } => {
                let offset = view.offset as usize * element.size() as usize;
                let shape = view.shape.iter().map(|&extent| extent as usize).collect_vec();
                let strides = view.strides.iter().map(|&stride| stride as isize).collect_vec();
                Ok(Value::Array(kcc_driver::Array::new(
                    &buffers[buffer].0,
                    element,
                    offset,
                    &shape,
                    &strides,
                )?))
            }
        });
        Ok(Resident { values: values.collect::<Result<_>>()?, buffers })
    }

    /// Takes in what the arrays now hold on the device.
    pub fn download(&mut self, resident: &Resident) -> Result<()> {
        for (memory, array, packing) in &resident.buffers {
            let array = &mut self.arrays[*array];
            if packing.is_identity() {
                memory.read(0, &mut array.data)?;
            } else {
                packing.unpack(&memory.to_vec()?, array);
            }
        }
        Ok(())
    }
}

impl Resident {
    /// The arguments of a launch.
    pub fn args(&self) -> Vec<Arg<'_>> {
        let args = self.values.iter().map(|value| match value {
            Value::Bytes(ty, bytes) => Arg::Value(ty.clone(), bytes),
            Value::Array(array) => Arg::Array(array),
        });
        args.collect()
    }
}
