"""Slices, views, copies and the kinds of memory."""

WEIGHTS = constant(i32, [1, 2, 1])


#> run: x=arange:i32[10] lo=2 hi=8 step=2 out=zeros:i32[5]
#> out: 3 2 4 6 0
#> run: x=arange:i32[10] lo=-3 hi=99 step=1 out=zeros:i32[5]
#> out: 3 7 8 9 0
#> run: x=arange:i32[10] lo=99 hi=-99 step=-3 out=zeros:i32[5]
#> out: 4 9 6 3 0
#> run: x=arange:i32[10] lo=5 hi=2 step=1 out=ones:i32[5]
#> out: 0 1*4
#> run: x=arange:i32[10] lo=5 hi=2 step=0 out=ones:i32[5]
#> fails: step
@kernel
def slices_follow_python_at_run_time(x: i32[:], lo: int, hi: int, step: int, out: i32[:]):
    part = x[lo:hi:step]
    out[0] = len(part)
    for k, item in enumerate(part, 1):
        out[k] = item


#> run: x=arange:i32[3,4] out=zeros:i32[7]
#> out: 11 6 9 7 4 3 9
@kernel
def rows_columns_and_windows(x: i32[:, :], out: i32[:]):
    out[0], out[1], out[2] = x[-1][-1], x[:, 2][1], x.T[1, 2]
    out[3], out[4] = x[1:, ::-1][0, 0], x.T.flat[1]
    out[5], out[6] = x[1:, 1:].shape[1], indexof(x[2, 1])


#> run: x=arange:i32[12] out=zeros:i32[4]
#> out: 7 3 10 11
#> run: x=arange:i32[13] out=zeros:i32[4]
#> fails: cannot reshape 13
@kernel
def reshaping(x: i32[::1], out: i32[:]):
    table = x.reshape(-1, 4)  # blamed
    out[0], out[1] = table[1, 3], len(table)
    out[2], out[3] = x.reshape((2, 3, 2))[1, 2, 0], table.reshape(12)[11]


#> run: x=ones:f32[2] out=zeros:i64[3]
#> out: 0x3f800000 8 0x3f
#> x: 1 -1
@kernel
def another_type_over_the_same_bytes(x: f32[::1], out: i64[:]):
    out[0], out[1], out[2] = x.view(u32)[0], len(x.view(u8)), x.view(u8)[3]
    x.view(u8)[7] |= 0x80


#> run: --block 2 x=zeros:i32[2,2,3] row=arange:i32[3]
#> x: 7 7 7 0 1 2 8 8 8 0 1 2
@kernel
def a_view_is_filled_or_copied(x: i32[:, :, :], row: i32[:]):
    own = x[threadIdx.x]
    own[:] = row
    own[0, :] = 7 + threadIdx.x


#> run: x=arange:i32[8] y=arange:i32[8] by=2
#> x: 0 1 0..5
#> y: 2..7 6 7
@kernel
def an_overlapping_copy_reads_its_source_first(x: i32[:], y: i32[:], by: int):
    x[by:] = x[:-by]
    y[:-by] = y[by:]


#> run: x=arange:i32[3,3]
#> x: 0 1 2 3 0 1 6 3 4
@kernel
def an_overlapping_copy_in_two_dimensions(x: i32[:, :]):
    x[1:, 1:] = x[:-1, :-1]


#> run: x=arange:i32[3,3,1]
#> x: 0 1 2 1 2 5 4 5 8
@kernel
def an_overlapping_copy_whose_last_axis_is_the_slowest(x: i32[:, :, :]):
    x.T[:, :-1, 1:] = x.T[:, 1:, :-1]


#> run: x=arange:i32[5]
#> x: 4..0
@kernel
def a_short_array_reverses_in_place(x: i32[5]):
    x[:] = x[::-1]


#> run: x=arange:i32[5] y=zeros:i32[4]
#> fails: 5
#> fails: 4
@kernel
def a_copy_checks_its_lengths(x: i32[:], y: i32[:]):
    y[:] = x


#> run: x=arange:i32[8]
#> fails: 3
@kernel
def a_view_has_its_own_bounds(x: i32[:]):
    x[2:5][x[3]] = 1  # blamed


#> run: --block 3 x=zeros:i32[3] y=ones:i32[3] rounds=3
#> x: 3 3 3
#> y: 4 4 -4
@kernel
def array_variables_are_references(x: i32[:], y: i32[:], rounds: int):
    t = threadIdx.x
    source, target = y, x
    for _ in range(rounds):
        target[t] = source[t] + 1
        source, target = target, source
    x[t], y[t] = y[t], x[t]
    chosen = y if t == 2 else local(i32, 3)
    chosen[t] *= -1


#> run: --block 4 x=arange:i32[6] out=zeros:i32[4]
#> out: 4 8 12 16
@kernel
def a_constant_table_and_a_local_array(x: i32[:], out: i32[:]):
    window = local(i32, 4)
    window[:3] = x[threadIdx.x : threadIdx.x + 3]
    out[threadIdx.x] = window[3] + sum(w * v for w, v in zip(WEIGHTS, window))


#> run: out=ones:i32[3]
#> out: 0 1 2
@kernel
def a_local_array_is_zeroed_each_time(out: i32[:]):
    for k in range(len(out)):
        cell = local(i32, 2)
        cell[k % 2] += k
        out[k] = cell[0] + cell[1]


#> run: --block 4 x=arange:f32[4] n=3
#> x: 0 2 4 3
@kernel
def a_raw_pointer(x: ptr[f32], n: i32):
    if grid(1) < n:
        x[grid(1)] *= 2


#> run: x=zeros:f32[4] y=zeros:f32[6,3]
#> x: 4 0 0 0
#> run: x=zeros:f32[4] y=zeros:f32[5,3]
#> fails: `y`
#> run: x=zeros:f32[4] y=zeros:f32[6,2]
#> fails: `y`
@kernel
def extents_are_checked_at_launch(x: f32[n], y: f32[n + 2, 3]):
    x[0] = n


#> run: x=zeros:f32[4,4][:,::2]
#> fails: `x`
@kernel
def a_fixed_layout_is_checked_at_launch(x: f32[:, ::1]):
    x[0, 0] = 1


#> run: --block 2 --shared 65536 out=zeros:i64[3]
#> out: 16384 8192 0x3f800000
@kernel
def dynamic_shared_arrays_start_at_one_address(out: i64[:]):
    floats, words, wide = shared(f32, None), shared(u32, None), shared(f64, None)
    if threadIdx.x == 0:
        floats[len(floats) - 1] = 1
    syncthreads()
    out[0], out[1], out[2] = len(floats), len(wide), words[len(words) - 1]


#> run: x=arange:i32[3,2]
#> x: [20 30]*3
@kernel
def a_vector_fills_a_row(x: i32[:, 2]):
    x[:] = 10 * vec[i32, 2](*x[1])


#> run: x=arange:i32[2,2,3] out=zeros:i32[3,2,2]
#> out: 0 3 6 9 1 4 7 10 2 5 8 11
@kernel
def axes_are_permuted(x, out):
    out[:] = x.transpose(0, 2, 1).transpose((1, 0, -1))
