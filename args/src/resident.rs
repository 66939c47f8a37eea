//! Arguments on a device.

use itertools::Itertools;
use kcc_driver::{Arg, Device, Error, Kernel, Memory, Result};
use kcc_ir::{Layout, Param, ParamKind, ValueType};

use super::array::{self, Packing};
use super::{Arguments, Array, Given, Loaded, Passed};

/// A copy of [`Arguments`] that a kernel can be launched with.
pub struct Resident {
    /// One for each parameter. None is missing once [`Arguments::upload`] has returned.
    values: Vec<Option<Value>>,
    /// Which host array each buffer is, and how it is laid out.
    buffers: Vec<(Memory, usize, Packing)>,
}

enum Value {
    Bytes(ValueType, Vec<u8>),
    Array(kcc_driver::Array),
}

impl Arguments {
    /// Checks the arguments against a kernel and copies them to its device. The outputs that are left out of a
    /// loop kernel's launch become arguments, full of zeros.
    pub fn upload(&mut self, kernel: &Kernel, device: &Device) -> Result<Resident> {
        let params = &kernel.info().signature.params;
        let mut resident = Resident { values: params.iter().map(|_| None).collect(), buffers: Vec::new() };
        self.fill(&mut resident, params, device)?;

        let given = resident.values.iter().map(|value| value.as_ref().map(Value::arg)).collect_vec();
        let left_out = params.iter().zip(&given).filter(|(_, arg)| arg.is_none());
        for ((param, _), shape) in left_out.zip(kernel.left_out_shapes(&given)?) {
            self.add_zeros(param, &shape)?;
        }
        self.fill(&mut resident, params, device)?;
        Ok(resident)
    }

    /// Uploads the arguments that are here but not yet there, once all of them are known to suit.
    fn fill(&self, resident: &mut Resident, params: &[Param], device: &Device) -> Result<()> {
        let (mut packings, first_buffer) = (Vec::new(), resident.buffers.len());
        let empty = resident.values.iter_mut().zip(params).filter(|(value, _)| value.is_none());
        let bind = |(value, param): (_, &Param)| {
            Some(self.bind(self.find(&param.name)?, param, &mut packings).map(|passed| (value, passed)))
        };
        let passed: Vec<(&mut Option<Value>, _)> = empty.filter_map(bind).try_collect()?;
        for (array, packing) in packings {
            let bytes = packing.pack(&self.arrays[array]).map_err(Error::Invalid)?;
            resident.buffers.push((Memory::upload(device, &bytes)?, array, packing));
        }
        for (value, passed) in passed {
            *value = Some(Value::of(passed, &resident.buffers[first_buffer..])?);
        }
        Ok(())
    }

    fn add_zeros(&mut self, param: &Param, shape: &[usize]) -> Result<()> {
        let ParamKind::Array(ty) = &param.kind else { unreachable!("only an array has a shape") };
        let failed = |why| Error::Invalid(format!("the output `{}`: {why}", param.name));
        let array =
            Array { fortran: ty.layout == Layout::F, ..Array::zeros(&ty.element, shape).map_err(failed)? };
        let value = Loaded::Array(self.arrays.len(), Vec::new());
        self.given.push(Given { name: param.name.clone(), text: array.describe(), value });
        self.arrays.push(array);
        Ok(())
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

impl Value {
    fn of(passed: Passed, buffers: &[(Memory, usize, Packing)]) -> Result<Value> {
        Ok(match passed {
            Passed::Value(ty, leaves) => {
                let mut bytes = vec![0; ty.size() as usize];
                for ((offset, _), leaf) in ty.leaves().into_iter().zip(leaves) {
                    array::store(&mut bytes[offset as usize..], leaf);
                }
                Value::Bytes(ty, bytes)
            }
            Passed::Array { buffer, element, view } => {
                let offset = view.offset as usize * element.size() as usize;
                let shape = view.shape.iter().map(|&extent| extent as usize).collect_vec();
                let strides = view.strides.iter().map(|&stride| stride as isize).collect_vec();
                Value::Array(kcc_driver::Array::new(&buffers[buffer].0, element, offset, &shape, &strides)?)
            }
        })
    }

    fn arg(&self) -> Arg<'_> {
        match self {
            Value::Bytes(ty, bytes) => Arg::Value(ty.clone(), bytes),
            Value::Array(array) => Arg::Array(array),
        }
    }
}

impl Resident {
    /// The arguments of a launch.
    pub fn args(&self) -> Vec<Arg<'_>> {
        self.values.iter().flatten().map(Value::arg).collect()
    }
}
