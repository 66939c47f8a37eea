"""Philox, against the known answers that Random123 publishes, and the distributions made from it."""

from kcc.random import bits, normal, philox, uniform


#> run: counter=(0,0,0,0) key=(0,0) out=zeros:u32[4]
#> out: 0x6627e8d5 0xe169c58d 0xbc57ac4c 0x9b00dbd8
#> run: counter=(0xffffffff,0xffffffff,0xffffffff,0xffffffff) key=(0xffffffff,0xffffffff) out=zeros:u32[4]
#> out: 0x408f276d 0x41c83b0e 0xa20bc7c6 0x6d5451fd
#> run: counter=(0x243f6a88,0x85a308d3,0x13198a2e,0x03707344) key=(0xa4093822,0x299f31d0) out=zeros:u32[4]
#> out: 0xd16cfe09 0x94fdcceb 0x5001e420 0x24126ea1
@kernel
def known_answers(counter: vec[u32, 4], key: vec[u32, 2], out: u32[:]):
    out[:] = philox(counter, key)


#> run: seed=0x299f31d0a4093822 index=0x0370734413198a2e draw=0x85a308d3243f6a88 out=zeros:u32[4]
#> out: 0xd16cfe09 0x94fdcceb 0x5001e420 0x24126ea1
@kernel
def the_seed_is_the_key(seed: u64, index: u64, draw: u64, out: u32[:]):
    out[:] = bits(seed, index, draw)


# Each bound is over four standard errors of 25,600 samples.
#> each: f32 f64
#> run: --block 256 out=zeros:$[4]
#> out: 0.5 0.3333 1 3
#> within: 0.09
@kernel
def moments(out):
    for draw in range(100):
        u, z = uniform(1, grid(1), draw, out.dtype), normal(2, grid(1), draw, out.dtype)
        assert 0 <= u < 1
        for k, value in enumerate((u, u * u, z * z + z, z**4)):
            atomic_add(out, k, value / 25600)
