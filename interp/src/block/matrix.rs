//! A warp's matrix instruction.

use kcc_ir::matrix::SIDE;
use kcc_ir::{Const, Matrix, Type};

use super::Block;
use crate::code::Step;

impl Block {
    /// The products are exact, and each sum is rounded once.
    pub(super) fn multiply(&mut self, step: &Step, form: Matrix, ty: Type) {
        let ([a, b, sums], size) = (form.operands(&step.args[1..]), form.lanes());
        let registers = &self.registers;
        let mut warps = vec![[[[0.0; SIDE]; SIDE]; 2]; registers.extent().end.div_ceil(size)];
        for lane in registers.each_lane() {
            for (side, words) in [a, b].into_iter().enumerate() {
                for (at, &word) in words.iter().enumerate() {
                    let ((index, k), both) =
                        (form.word(side == 0, lane % size, at), registers.get(word, lane));
                    let halves = [both & 0xFFFF, both >> 16].map(|bits| Const { ty, bits }.as_float());
                    warps[lane / size][side][index][k..k + 2].copy_from_slice(&halves);
                }
            }
        }
        for (at, (&result, &sum)) in step.results.iter().zip(sums).enumerate() {
            self.registers.set_each(result, |registers, lane| {
                let ((row, column), [a, b]) = (form.sum(lane % size, at), &warps[lane / size]);
                let before = f64::from(f32::from_bits(registers.get(sum, lane) as u32));
                let after = a[row].iter().zip(&b[column]).fold(before, |total, (x, y)| total + x * y);
                (after as f32).to_bits().into()
            });
        }
    }
}
