//! The outputs that a launch of a loop kernel leaves out.

use kcc_ir::{Kernel, Layout, ParamKind};

use super::{Arguments, Array, Given, Loaded, Passed, missing};
use crate::{Error, Result};

impl Arguments {
    /// Adds zeros for each array that has no argument, in the shape that the plan derives from the others.
    pub fn add_left_out(&mut self, kernel: &Kernel) -> Result<()> {
        let mut slots = vec![None; kernel.signature.slots().len()];
        let params = kernel.signature.params.iter().zip(kernel.signature.slot_ranges());
        let (given, left_out): (Vec<_>, Vec<_>) =
            params.partition(|(param, _)| self.find(&param.name).is_some());
        for (param, range) in given {
            let bits: Vec<u64> = match self.bind(param, &mut Vec::new())? {
                Passed::Value(_, leaves) => leaves.iter().map(|leaf| leaf.bits).collect(),
                Passed::Array { view, .. } => [&[0][..], &view.shape, &view.strides]
                    .concat()
                    .into_iter()
                    .map(|word| word as u64)
                    .collect(),
            };
            slots[range].iter_mut().zip(bits).for_each(|(slot, bits)| *slot = Some(bits));
        }
        kernel.plan.infer_extents(&mut slots);

        for (param, range) in left_out {
            let absent = || missing(&param.name, Some(&param.kind));
            let (ParamKind::Array(ty), false) = (&param.kind, param.read_only) else { return Err(absent()) };
            let extents = slots[range][1..][..ty.rank as usize].iter();
            let shape = extents.map(|bits| bits.map(|bits| (bits as i64).max(0) as usize));
            let array = Array::zeros(&ty.element, &shape.collect::<Option<Vec<_>>>().ok_or_else(absent)?);
            let mut array =
                array.map_err(|why| Error::Message(format!("the output `{}`: {why}", param.name)))?;
            array.fortran = ty.layout == Layout::F;
            let value = Loaded::Array(self.arrays.len(), Vec::new());
            self.given.push(Given { name: param.name.clone(), text: array.describe(), value });
            self.arrays.push(array);
        }
        Ok(())
    }
}
