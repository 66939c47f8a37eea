//! Seeding for the xoroshiro128+ generator (Blackman and Vigna, 2016) that Numba's kernels use.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::array::with_bytes;

/// Fills the buffer with states 2^64 steps apart, starting `skipped` such jumps after the seed's own.
#[pyfunction]
pub fn xoroshiro_states(seed: u64, skipped: u64, into: PyBuffer<u8>) -> PyResult<()> {
    let mut state = (0..skipped).fold([split_mix(seed); 2], |state, _| jump(state));
    with_bytes(&into, |bytes| {
        for place in bytes.as_chunks_mut::<16>().0 {
            place.copy_from_slice(state.map(u64::to_le_bytes).as_flattened());
            state = jump(state);
        }
        Ok(())
    })
}

fn split_mix(seed: u64) -> u64 {
    let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
    let bits = mix(seed.wrapping_add(0x9e37_79b9_7f4a_7c15), 30, 0xbf58_476d_1ce4_e5b9);
    mix(mix(bits, 27, 0x94d0_49bb_1331_11eb), 31, 1)
}

fn jump([mut a, mut b]: [u64; 2]) -> [u64; 2] {
    const POLYNOMIAL: u128 = 0xd86b_048b_86aa_9922_beac_0467_eba5_facb;
    let mut sum = [0, 0];
    for bit in 0..128 {
        if POLYNOMIAL >> bit & 1 == 1 {
            sum = [sum[0] ^ a, sum[1] ^ b];
        }
        b ^= a;
        (a, b) = (a.rotate_left(55) ^ b ^ b << 14, b.rotate_left(36));
    }
    sum
}
