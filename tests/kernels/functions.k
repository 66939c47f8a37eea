"""Functions, compile-time values, control flow, and the ways out of the language."""

import math

import numpy as np

SCALE = 3
SQUARES = tuple(k * k for k in range(4))


def affine(x, scale=2, *, shift=0):
    return x * scale + shift


def twice(function, x):
    return function(function(x))


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def first_above(x, limit):
    for k, item in enumerate(x):
        if item > limit:
            return k, True
    return -1, False


def noted(log, value):
    log[0] = 10 * log[0] + value
    return value


#> run: x=5 out=zeros:i64[6]
#> out: 10 16 20 11 125 9
#> run: -D SCALE=4 x=5 out=zeros:i64[6]
#> out: 10 21 20 13 625 9
@kernel
def defaults_lambdas_and_recursion_that_ends(x: int, out: i64[:]):
    out[0], out[1] = affine(x), affine(x, shift=1, scale=SCALE)
    out[2], out[3] = twice(affine, x), twice(lambda y: y + SCALE, x)
    out[4], out[5] = power(x, SCALE), SQUARES[x - 2]


#> run: --block 3 x=arange:i32[4] out=zeros:i64[3,2]
#> out: 1 1 3 1 -1 0
@kernel
def a_return_from_inside_a_loop(x: i32[:], out: i64[:, :]):
    t = threadIdx.x
    out[t, 0], out[t, 1] = first_above(x, 2 * t)


#> run: log=zeros:i64[1] out=zeros:i64[8]
#> log: 1231560784
#> out: 0 0 0 0 15 0 0 0
@kernel
def evaluation_is_in_pythons_order(log: i64[:], out: i64[:]):
    out[0] = noted(log, 1) < noted(log, 2) > noted(log, 3) < noted(log, 9)
    out[1] = (noted(log, 1) or noted(log, 9)) and noted(log, 5) > noted(log, 6)
    out[2] = noted(log, 9) if noted(log, 0) else 0
    out[noted(log, 4)] = noted(log, 7) + noted(log, 8)


#> each: i8 f32
#> run: a=2.75 x=arange:$[3] out=zeros:i64[1]
#> out: 1
@kernel
def a_type_parameter[T](a: f64, x: T[:], out: i64[:]):
    out[0] = x[2] + T(a) == (4 if T == i8 else 4.75)


#> run: x=arange:i32[2,2] out=zeros:i32[1]
#> out: 3
#> run: x=arange:i32[2] out=zeros:i32[1]
#> out: 1
@kernel
def a_known_branch_hides_its_other_arm(x, out):
    if x.ndim == 1:
        out[0] = x[1]
    else:
        out[0] = x[1, 1]


#> run: start=9 stop=0 step=-4 out=zeros:i64[2]
#> out: 951 1
#> run: start=1 stop=8 step=3 out=zeros:i64[2]
#> out: 147 7
#> run: start=1 stop=8 step=-3 out=zeros:i64[2]
#> out: 0 -1
@kernel
def a_step_of_either_sign_and_the_last_value(start: int, stop: int, step: int, out: i64[:]):
    k = -1
    for k in range(start, stop, step):
        out[0] = 10 * out[0] + k
    out[1] = k


#> run: x=arange:u8[3,100] out=zeros:i64[7]
#> out: 33586 120 0 255 1 0 3
@kernel
def generators_reduce(x: u8[:, :], out: i64[:]):
    out[0] = sum(item for row in x for item in row)
    out[1] = prod(item for item in x[0] if 0 < item <= 5)
    out[2], out[3] = min(item for item in x[2]), max(item for item in x[2])
    out[4], out[5] = any(item == 150 for item in x[1]), all(item > 0 for item in x[0])
    out[6] = sum(1 for _ in x)


#> run: x=2.5 out=zeros:f64[8]
#> out: 2 4 -3 3 2.5 6 0.5 1
@kernel
def pythons_and_numpys_names(x: np.float32, out: np.float64[:]):
    out[0], out[1], out[2], out[3] = round(x), round(x + 1), math.floor(-x), np.ceil(x)
    out[4], out[5] = math.hypot(x - 1, 2), math.gcd(int(x) * 9, 12)
    out[6], out[7] = divmod(x, 2)[1], type(math.floor(x)) == int and type(floor(x)) == f32


#> run: a=1 b=1 c=1 h=1 x=1 agree=zeros:bool[12]
#> agree: True*12
@kernel
def types_of_mixed_arithmetic(a: u8, b: u32, c: i32, h: f16, x: f32, agree: bool[:]):
    total, count = 0.0, 0
    for _ in range(c):
        total += h
        count += a
    pairs = (
        (a + a, i32),
        (a + b, u32),
        (b + c, i64),
        (u64(b) + c, u64),
        (c + 2**40, i64),
        (h * h, f32),
        (x * 0.5, f32),
        (x * i64(c), f32),
        (x * 1j, c64),
        ((a > 0) & (b > 0), bool),
        (total, f32),
        (count, i64),
    )
    for k, (value, wanted) in enumerate(pairs):
        agree[k] = type(value) == wanted


#> run: n=200 out=zeros:i64[3]
#> out: 144 -56 0
@kernel
def an_annotated_variable_keeps_its_type(n: int, out: i64[:]):
    small: u8 = n
    small += n
    signed: i8 = n
    if n < 0:
        sometimes = 5
    out[0], out[1], out[2] = small, signed, sometimes


#> run: --block 3 x=arange:u32[3]
#> x: 0xfffffff8 0xfffffff9 0xfffffffa
@kernel
def assembly_under_a_test_of_the_target(x: u32[:]):
    value = x[grid(1)]
    if target.startswith("sm_"):
        x[grid(1)] = asm("sub.u32 $0, $1, $2;", value, u32(8), result=u32)
    elif target.startswith("gfx"):
        x[grid(1)] = asm("v_xor_b32 $0, $1, $2", value, u32(0xFFFFFFF8), result=u32)
    else:
        x[grid(1)] = value - 8


#> run: x=27 out=zeros:f32[1]
#> out: 3
#> within: 1e-6
@extern
def __nv_cbrtf(x: f32) -> f32: ...


@extern
def __ocml_cbrt_f32(x: f32) -> f32: ...


@kernel
def an_extern_function_of_the_vendors_library(x: f32, out: f32[:]):
    if target == "cpu":
        out[0] = cbrt(x)
    else:
        out[0] = __nv_cbrtf(x) if target.startswith("sm_") else __ocml_cbrt_f32(x)
