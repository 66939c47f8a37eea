"""Bit operations and arithmetic, on values that are known only at run time."""


#> run: x=u32:0x00c80000 out=zeros:i64[4]
#> out: 3 8 19 20
#> run: x=i32:0x00000400 out=zeros:i64[4]
#> out: 1 21 10 11
#> run: x=i32:0xffffffff out=zeros:i64[4]
#> out: 32 0 0 1
#> run: x=i32:0 out=zeros:i64[4]
#> out: 0 32 32 0
#> run: x=u64:0x0000700000000000 out=zeros:i64[4]
#> out: 3 17 44 45
#> run: x=i64:0x200 out=zeros:i64[4]
#> out: 1 54 9 10
#> run: x=i64:0 out=zeros:i64[4]
#> out: 0 64 64 0
#> run: x=i8:-2 out=zeros:i64[4]
#> out: 7 0 1 2
@kernel
def counting_bits(x, out):
    out[0], out[1], out[2], out[3] = popc(x), clz(x), ctz(x), ffs(x)


#> run: x=u32:0x00000a31 out=zeros:u32[1]
#> out: 0x8c500000
#> run: x=u64:0x0000000700000a31 out=zeros:u64[1]
#> out: 0x8c500000e0000000
#> run: x=u8:0x31 out=zeros:u8[1]
#> out: 0x8c
@kernel
def reversing_bits(x, out):
    out[0] = brev(x)


# The product's last bit survives only if it is not rounded before the sum.
#> run: a=f32:4097 c=f32:-16785408 out=zeros:f32[1]
#> out: 1
#> run: a=f64:134217729 c=f64:-18014398777917440 out=zeros:f64[1]
#> out: 1
@kernel
def fma_rounds_once(a, c, out):
    out[0] = fma(a, a, c)


#> run: --grid 6 x=arange:i64[6] y=arange:i64[6] flip=3
#> x: -1 -1 20 30 40 50
#> y: -1 -1 20 30 40 50
#> run: --grid 6 x=arange:i64[6] y=arange:i64[6] flip=4
#> x: -1 -1 9*4
#> y: -1 -1 9*4
@kernel
def selp_agrees_with_branches(x: i64[:], y: i64[:], flip: int):
    k = grid(1)
    x[k] = selp(x[k] >= 2, selp(flip % 3 == 0, 10 * x[k], 9), -1)
    if y[k] < 2:
        y[k] = -1
    elif flip % 3 == 0:
        y[k] *= 10
    else:
        y[k] = 9


#> each: i32 i64 f32
#> run: --block 7 x=arange:$[7] out=zeros:$[2,7]
#> out: 0 1 2 2 2 1 0 6 5 4 3 4 5 6
@kernel
def min_and_max_of_three(x, out):
    t = threadIdx.x
    out[0, t], out[1, t] = min(x[t], 2, x[6 - t]), max(x[t], 2, x[6 - t])


#> run: x=nan y=2 out=zeros:f32[4]
#> out: nan nan 2 2
@kernel
def only_fmin_and_fmax_ignore_nan(x: f32, y: f32, out: f32[:]):
    out[0], out[1], out[2], out[3] = min(x, y), max(y, x), fmin(x, y), fmax(y, x)


#> each: i32 i64 f32 f64
#> run: a=$:-7 b=$:2 out=zeros:$[4]
#> out: -4 1 -4 -1
@kernel
def division_rounds_down(a, b, out):
    out[0], out[1], out[2], out[3] = a // b, a % b, -a // -b, -a % -b


#> run: x=-8 count=32 out=zeros:i64[4]
#> out: 0 -1 0 -1
@kernel
def long_and_negative_shifts_shift_everything_out(x: i32, count: i32, out: i64[:]):
    out[0], out[1], out[2], out[3] = x << count, x >> count, x << -count, x >> -count


#> run: x=5 count=0x100000001 out=zeros:u64[2]
#> out: 0 0
@kernel
def a_shift_looks_at_all_of_a_wide_count(x: u64, count: u64, out: u64[:]):
    out[0], out[1] = x << count, x >> count


#> run: x=1e20 gap=nan out=zeros:i64[4]
#> out: 2147483647 -128 0 0
@kernel
def floats_saturate_to_integers(x: f32, gap: f64, out: i64[:]):
    out[0], out[1], out[2], out[3] = i32(x), i8(-x), u16(-x), i64(gap)


#> run: a=200 b=-1 c=0xffffffffffffffff out=zeros:i64[3]
#> out: 40000 1 0
@kernel
def narrow_types_compute_wide_and_comparisons_are_exact(a: u8, b: i32, c: u64, out: i64[:]):
    out[0], out[1], out[2] = a * a, b < c, b == c


#> each: f32 f64
#> run: x=$:0.5 out=zeros:$[6]
#> out: 0.479425538604203 1.6487212707001282 -0.6931471805599453 0.5204998778130465 0.1767766952966369 1
#> within: 1e-6
@kernel
def maths_functions(x, out):
    out[0], out[1], out[2] = sin(x), exp(x), log(x)
    out[3], out[4], out[5] = erf(x), pow(x, 2.5), sinpi(x)


#> run: --block 10 out=zeros:f32[10]
#> out: 2 1.96610515 1 0.991184717 0.479500122 0.157299207 0.000100621922 2.15197367e-17 4.13703175e-37 0
#> within: 6e-7
@kernel
def erfc_keeps_its_precision_in_the_tail(out):
    x = (-30.0, -1.5, 0.0, 0.0078125, 0.5, 1.0, 2.75, 6.0, 9.0, 11.0)[threadIdx.x]
    out[threadIdx.x] = erfc(f32(x))


#> run: n=3 big=0xffffffffffffffff x=arange:i32[4] out=zeros:f32[3]
#> out: 3 1 inf
#> run: n=0x8000000000000000 big=1 x=arange:i32[4] out=zeros:f32[3]
#> fails: a range's stop is 2**63 or more
@kernel
def a_large_u64_is_never_taken_for_a_negative_int(n: u64, big: u64, x: i32[:], out: f32[3]):
    for _ in range(n):  # blamed
        out[0] += 1
    out[1] = len(x[::big])
    out[2] = ldexp(f32(1), big)


#> run: n=2 out=zeros:i32[3]
#> out: 1 1 0
#> run: n=0xffffffffffffffff out=zeros:i32[3]
#> fails: a range's stop is 2**63 or more
@loops
def nor_by_a_loop_kernel(n: u64, out: i32[:]):
    for i in range(n):
        out[i] = 1


#> run: n=66 x=1
#> prints: 7219428434016265740 0 4290 6 660 1.1920929e-07 5e-324 68.0
@kernel
def counting_and_spacing_from_math(n: int, x: f32):
    from math import comb, gcd, lcm, perm, sumprod, ulp

    print(comb(n, 33), comb(3, n), perm(n, 2), gcd(n, 12, -18), lcm(n, 4, 5), ulp(x), ulp(0.0), sumprod((x, 2), (n, x)))


# ptxas would fuse the division's multiply with the subtraction, and lose a carry.
#> run: --block 4 x=arange:u32[4] y=zeros:i64[4]
#> y: 0 1 2 3
@kernel
def a_quotient_less_a_wide_zero(x: u32[:], y: i64[:]):
    t = threadIdx.x
    y[t] = i64((x[t] * 3 & 15) // 3) - y[t]
