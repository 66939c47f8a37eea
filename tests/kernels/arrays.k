"""Array parameters, scalar parameters, loops and faults."""


#> each: bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128
#> run: --grid 2 --block 3 value=$:1 out=zeros:$[7]
#> out: 1*6 0
@kernel
def a_scalar_of_each_type(value, out):
    out[grid(1)] = value


#> run: value=True out=zeros:bool[1]
#> out: True
#> run: value=-5000000000 out=zeros:i64[1]
#> out: -5000000000
#> run: value=0.1 out=zeros:f64[1]
#> out: 0.1
#> run: value=0.1-2j out=zeros:c128[1]
#> out: 0.1-2j
@kernel
def a_scalar_of_pythons_types(value, out):
    out[0] = value


#> run: x=ones:i32[] y=zeros:i32[]
#> y: 8
@kernel
def rank_zero(x: i32[()], y: i32[()]):
    y[()] = x[()] + 7


#> run: x=zeros:u8[1,2,1,3,1,1,2] out=zeros:i64[4]
#> out: 7 12 1 3
@kernel
def rank_size_and_length(x, out):
    out[0], out[1], out[2], out[3] = x.ndim, x.size, len(x), x.shape[3]


#> run: x=zeros:f64[2,5,3] out=zeros:i64[2,6]
#> out: 2 5 3 120 24 8 3 5 2 8 24 120
@kernel
def shape_and_strides_in_both_orders(x: f64[:, :, :], out: i64[:, :]):
    shape, strides = x.shape, x.strides
    for axis in range(3):
        out[0, axis], out[0, 3 + axis] = shape[axis], strides[axis]
        out[1, axis], out[1, 3 + axis] = x.T.shape[axis], x.T.strides[axis]


#> run: --block 2,1,3 c=zeros:i32[2,1,3] f=zeros:i32[3,1,2]
#> c: 0 1 2 10 11 12
#> f: 0 10 1 11 2 12
def number(out):
    out[threadIdx.x, threadIdx.y, threadIdx.z] = 10 * threadIdx.x + threadIdx.z


@kernel
def one_function_fills_both_orders(c: i32[:, :, ::1], f: i32[:, :, ::1]):
    number(c)
    number(f.T)


#> run: --grid 2 --block 4 x=arange:i32[5,3] y=zeros:i32[5,3] columns=3
#> y: 0..14
@kernel
def a_flat_index_split_by_division(x: i32[:, :], y: i32[:, :], columns: u32):
    for k in range(grid(1), x.size, gridsize(1)):
        y[k // columns, k % (x.size // len(x))] = x[k // columns, k % columns]


#> run: out=zeros:i64[2,2,3]
#> out: 1..12
@kernel
def one_thread_walks_three_axes(out: i64[:, :, :]):
    count = 0
    for p in range(out.shape[0]):
        for r in range(out.shape[1]):
            for c in range(out.shape[2]):
                count += 1
                out[p, r, c] = count


#> run: --block 8 x=arange:f32[12][::-3] y=zeros:f32[9][1::2]
#> y: 0 11 0 8 0 5 0 2 0
@kernel
def views_with_any_strides(x: f32[n], y: f32[n]):
    if grid(1) < n:
        y[grid(1)] = x[grid(1)]


#> run: out=zeros:u32[1]
#> fails: `out`
#> fails: i32
#> fails: u32
@kernel
def another_element_type_is_refused(out: i32[:]):
    out[0] = 1


#> each: True False None 5
#> run: --grid 2 --block 2 x=arange:f32[4] hint=$
#> x: 21..24
@kernel
def unrolling_keeps_the_result(x: f32[:], hint: const):
    total = x[grid(1)]
    for k in range(7, unroll=hint):
        total += k
    x[grid(1)] = total


#> run: --block 4 out=zeros:i64[4]
#> out: 0 1 7 2
@kernel
def threads_leave_a_loop_at_different_times(out: i64[:]):
    value, steps = threadIdx.x + 1, 0
    while True:
        if value == 1:
            break
        steps += 1
        if value % 2 == 0:
            value //= 2
            continue
        value = 3 * value + 1
    out[threadIdx.x] = steps


#> run: --grid 3 --block 4 x=zeros:f32[11]
#> fails: 11
@kernel
def an_index_past_the_end_faults(x: f32[:]):
    x[grid(1)] = 1  # blamed


#> run: --block 4 x=zeros:f32[4] y=zeros:f32[4]
#> fails: -1
@kernel
def a_computed_negative_index_faults(x: f32[:], y: f32[:]):
    y[grid(1)] = x[grid(1) - 1]  # blamed


#> run: --block 4 out=zeros:i64[4]
#> fails: zero
@kernel
def division_by_zero_faults(out: i64[:]):
    out[grid(1)] = 12 // (grid(1) - 2)  # blamed


#> run: --block 64
#> fails: not the fortieth
@kernel
def a_failed_assert_faults():
    assert threadIdx.x != 40, "not the fortieth"  # blamed


#> run: --grid 2 --block 3 x=1.5
#> prints: block 0 -1 3.0 True
#> prints: block 1 0 3.0 False
@kernel
def printing(x: f32):
    if threadIdx.x == 1:
        print("block", blockIdx.x, blockIdx.x - 1, 2 * x, blockIdx.x == 0)
