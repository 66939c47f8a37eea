"""Where a thread is, and which launches are allowed."""


#> run: out=ones:i32[2]
#> out: 0 1
@kernel
def a_launch_defaults_to_one_thread(out: i32[:]):
    out[grid(1)] = threadIdx.x + blockIdx.x


#> run: --grid 3 --block 5
@kernel
def no_parameters_and_no_body():
    pass


#> run: --grid 4 --block 3 out=ones:i64[16,3][2:14]
#> out: 1*6 0 0 0 1 1 0 2 2 0 3 0 1 4 1 1 5 2 1 6 0 2 7 1 2 8 2 2 9 0 3 10 1 3 11 2 3 1*6
@kernel
def global_local_and_block_indices_inside_a_margin(out: i64[:, :]):
    row = out[blockDim.x * blockIdx.x + threadIdx.x]
    row[0], row[1], row[2] = grid(1), threadIdx.x, blockIdx.x


#> run: --grid 2,2 --block 2,3 out=zeros:i32[3,5]
#> out: 0..4 10..14 20..24
@kernel
def grid_in_two_dimensions(out: i32[:, ::1]):
    row, column = grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        out[row, column] = 10 * row + column


#> run: --grid 1,2,2 --block 2,2,2 out=zeros:i32[2,3,3]
#> out: 0..2 10..12 20..22 100..102 110..112 120..122
@kernel
def grid_in_three_dimensions(out: i32[planes, rows, columns]):
    p, r, c = grid(3)
    if p < planes and r < rows and c < columns:
        out[p, r, c] = 100 * p + 10 * r + c


#> run: --grid 3,2,5 --block 2,7,3 out=zeros:i64[6]
#> out: 6 6 14 6 14 15
@kernel
def gridsize_on_each_axis(out: i64[:]):
    x, y, z = grid(3)
    if x + y + z == 0:
        out[0] = gridsize(1)
        out[1], out[2] = gridsize(2)
        out[3], out[4], out[5] = gridsize(3)


#> run: --grid 2,3,2 --block 4,1,3 agree=zeros:bool[8,3,6]
#> agree: True*144
@kernel
def grid_agrees_with_its_parts(agree: bool[:, :, :]):
    x, y, z = grid(3)
    width, height, depth = gridsize(3)
    agree[x, y, z] = (
        x - threadIdx.x == blockIdx.x * blockDim.x
        and y - threadIdx.y == blockIdx.y * blockDim.y
        and z - threadIdx.z == blockIdx.z * blockDim.z
        and width == gridDim.x * blockDim.x
        and height == gridDim.y * blockDim.y
        and depth == gridDim.z * blockDim.z
    )


#> run: --grid 2 --block 7 x=arange:i32[100] y=zeros:i32[101] count=100
#> y: 0..99 0
@kernel
def a_loop_a_grid_apart(x: i32[:], y: i32[:], count: u32):
    for k in range(grid(1), count, gridsize(1)):
        y[k] = x[k]


#> run: --grid 2,1 --block 2,2 out=zeros:f32[3,9]
#> out: 1..9 11..19 21..29
@kernel
def two_loops_a_grid_apart(out: f32[:, ::1]):
    first_column, first_row = grid(2)
    rows, columns = out.shape
    for c in range(first_column, columns, blockDim.x * gridDim.x):
        for r in range(first_row, rows, blockDim.y * gridDim.y):
            out[r, c] += 10 * r + c + 1


#> run: --block 5,14 lanes=zeros:u32[70] size=zeros:u32[1]
#> only: 32 lanes
#> lanes: [0..31]*2 0..5
#> size: 32
#> run: --block 5,14 lanes=zeros:u32[70] size=zeros:u32[1]
#> only: 64 lanes
#> lanes: 0..63 0..5
#> size: 64
@kernel
def lanes_count_x_first(lanes: u32[:], size: u32[:]):
    lanes[threadIdx.y * 5 + threadIdx.x] = laneid()
    size[0] = warpsize


#> run: --grid 2 --block 6 out=zeros:i64[1]
#> out: 1
#> run: --block 3,4 out=zeros:i64[1]
#> out: 2
#> run: --grid 1,1,2 out=zeros:i64[1]
#> out: 3
@kernel
def work_dim_is_the_highest_axis_in_use(out: i64[:]):
    out[0] = work_dim()


#> run: --block 1073741824
#> fails: 1024
#> run: --block 33,32
#> fails: 1024
#> run: --grid 1,65536
#> fails: 65535
@kernel
def a_launch_past_a_limit_is_refused():
    pass


#> run: --grid 0 out=zeros:i32[1]
#> out: 0
@kernel
def an_empty_grid_runs_nothing(out: i32[:]):
    out[0] = 1


#> run:
#> fails: error
@kernel
def one_position_cannot_be_unpacked():
    (only,) = grid(1)  # blamed


#> run:
#> fails: error
@kernel
def two_positions_are_not_a_number():
    position = i64(grid(2))  # blamed


#> each: 0 4 "x" (1,) 1.0
#> run: axes=$
#> fails: error
@kernel
def grid_takes_one_two_or_three(axes: const):
    position = grid(axes)  # blamed


#> run: out=zeros:f32[1]
#> fails: nowhere_defined
@kernel
def an_unknown_name_is_named(out: f32[:]):
    out[0] = nowhere_defined  # blamed
