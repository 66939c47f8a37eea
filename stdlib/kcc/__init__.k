"""The prelude, apart from the names that are built into the compiler.

A module is read only when a kernel uses one of its names.
"""

from .collectives import block_max, block_min, block_scan, block_sum, warp_max, warp_min, warp_scan, warp_sum
from .numbers import cdiv, degrees, divmod, ffs, frexp, hypot, isfinite, isinf, isnan, modf, pow, radians, round
from .numbers import factorial, gcd, isclose, isqrt, lcm, signbit
from .reductions import all, any, prod, sum
from .warps import all_sync, any_sync, lanemask_lt, work_dim

pi = 3.141592653589793

bool_ = bool
int8 = i8
int16 = i16
int32 = i32
int64 = i64
uint8 = u8
uint16 = u16
uint32 = u32
uint64 = u64
intp = i64
uintp = u64
float16 = f16
bfloat16 = bf16
float32 = f32
float64 = f64
complex64 = c64
complex128 = c128
