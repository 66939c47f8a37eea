"""Shared memory, barriers, warp operations and collectives."""

ALL = 0xFFFFFFFF


#> run: --block 16,64 x=arange:i32[1024] relay=zeros:i32[1024]
#> x: 1023..0
@kernel
def a_barrier_orders_global_memory(x: i32[:], relay: i32[:]):
    t = 16 * threadIdx.y + threadIdx.x
    relay[1023 - t] = x[t]
    syncthreads()
    x[t] = relay[t]


#> run: --grid 3 --block 40 x=arange:i32[120]
#> x: 39..0 79..40 119..80
@kernel
def shared_memory_of_fixed_size(x: i32[:]):
    stage = shared(i32, 40)
    stage[39 - threadIdx.x] = x[grid(1)]
    syncthreads()
    x[grid(1)] = stage[threadIdx.x]


#> run: --grid 2 --block 20 --shared 160 x=arange:f64[40]
#> x: 19..0 39..20
@kernel
def shared_memory_sized_by_the_launch(x: f64[:]):
    stage = shared(f64, None)
    stage[len(stage) - 1 - threadIdx.x] = x[grid(1)]
    syncthreads()
    x[grid(1)] = stage[threadIdx.x]


#> run: --block 100 out=zeros:i32[100,3]
#> out: [9 1 0]*60 0*120
@kernel
def barriers_count_only_threads_that_are_left(out: i32[:, :]):
    t = threadIdx.x
    if t >= 60:
        return
    out[t, 0] = syncthreads_count(t % 7 == 0)
    out[t, 1], out[t, 2] = syncthreads_and(t < 60), syncthreads_or(t >= 60)


#> run: --block 32 x=zeros:i32[32] y=zeros:i32[32]
#> y: 7*12 5*20
@kernel
def syncwarp_after_a_branch(x: i32[:], y: i32[:]):
    t = threadIdx.x
    if t < 20:
        x[t] = 5
    else:
        x[t] = 7
    syncwarp()
    y[t] = x[31 - t]


#> run: --block 32 x=zeros:i32[32] y=zeros:i32[32] lanes=2
#> y: 2..1 0*30
#> run: --block 32 x=zeros:i32[32] y=zeros:i32[32] lanes=13
#> y: 13..1 0*19
#> run: --block 32 x=zeros:i32[32] y=zeros:i32[32] lanes=32
#> y: 32..1
@kernel
def syncwarp_for_some_lanes(x: i32[:], y: i32[:], lanes: int):
    t = threadIdx.x
    if t < lanes:
        x[t] = t + 1
        syncwarp(mask=(1 << lanes) - 1)
        y[t] = x[lanes - 1 - t]
    syncthreads()


#> each: i8 i32 u32 i64 u64 f16 f32 f64 c64
#> run: --block 32 x=arange:$[32] out=zeros:$[4,32]
#> out: 6*32  0..2 0..28  3..31 29..31  16..31 0..15
@kernel
def the_four_shuffles(x, out):
    t = threadIdx.x
    out[0, t] = shfl_sync(ALL, x[t], 6, width=32)
    out[1, t] = shfl_up_sync(ALL, x[t], 3, width=32)
    out[2, t] = shfl_down_sync(ALL, x[t], 3, width=32)
    out[3, t] = shfl_xor_sync(ALL, x[t], 16, width=32)


#> run: --block 8 x=arange:i32[8] width=2
#> x: 1 1 3 3 5 5 7 7
#> run: --block 32 x=arange:i32[32] width=8
#> x: 1*8 9*8 17*8 25*8
#> run: --block 32 x=arange:i32[32] width=32
#> x: 1*32
@kernel
def a_shuffle_stays_in_its_segment(x: i32[:], width: i32):
    x[threadIdx.x] = shfl_sync(ALL, x[threadIdx.x], 1, width=width)


#> run: --block 64 x=arange:i32[64]
#> only: 32 lanes
#> x: 9..31 23..31 41..63 55..63
#> run: --block 64 x=arange:i32[64]
#> only: 64 lanes
#> x: 9..63 55..63
@kernel
def a_shuffle_spans_the_devices_warp(x: i32[:]):
    x[threadIdx.x] = shfl_down_sync(ALL, x[threadIdx.x], 9)


#> run: --block 32 seed=2.5 out=zeros:f64[32]
#> out: 2.5*32
@kernel
def one_lane_tells_the_others(seed: f64, out: f64[:]):
    if threadIdx.x == 4:
        news = seed
    out[threadIdx.x] = shfl_sync(ALL, news, 4)


#> run: --block 32 x=arange:i32[32]
#> x: 496*32
@kernel
def a_sum_by_exchanging_halves(x: i32[:]):
    total, distance = x[threadIdx.x], 1
    while distance < 32:
        total += shfl_xor_sync(ALL, total, distance)
        distance *= 2
    x[threadIdx.x] = total


#> run: --block 6 out=zeros:u64[6,5]
#> out: 0x24 1 0 0x15 0  0x24 1 0 0x2a 1  0x24 1 0 0x15 3  0x24 1 0 0x2a 7  0x24 1 0 0x15 15  0x24 1 0 0x2a 31
@kernel
def votes_in_a_short_warp(out: u64[:, :]):
    t = threadIdx.x
    out[t, 0], out[t, 1], out[t, 2] = ballot_sync(ALL, t % 3 == 2), any_sync(ALL, t == 5), all_sync(ALL, t < 5)
    out[t, 3], out[t, 4] = match_any_sync(ALL, t & 1), lanemask_lt()


#> run: --block 32 out=zeros:u64[32]
#> out: 0x5555*16 0xaaaa0000*16
@kernel
def each_half_of_a_warp_votes_alone(out: u64[:]):
    t = threadIdx.x
    if t < 16:
        out[t] = ballot_sync(0xFFFF, t % 2 == 0)
    else:
        out[t] = ballot_sync(0xFFFF0000, t % 2 == 1)


#> each: i32 i64 f32
#> run: --block 75 x=arange:$[75] out=zeros:$[4,75]
#> out: 2775*75 3*75 74*75 1..75
@kernel
def collectives_over_a_ragged_block(x, out):
    t = threadIdx.x
    out[0, t], out[1, t], out[2, t] = block_sum(x[t]), block_min(x[t] + 3), block_max(x[t])
    out[3, t] = block_scan(x[1])


#> run: --block 6 out=zeros:i32[5,6]
#> out: [12 12 0]*2  [1 1 0]*2  1 3 0 7 12 0  0 1 0 3 7 0  1 2 0 8 40 0
@kernel
def warp_collectives_skip_threads_that_have_returned(out: i32[:, :]):
    t = threadIdx.x
    if t % 3 == 2:
        return
    x = i32(t + 1)
    out[0, t], out[1, t], out[2, t] = warp_sum(x), warp_min(x), warp_scan(x)
    out[3, t], out[4, t] = warp_scan(x, exclusive=True), warp_scan(x, op=lambda a, b: a * b)


#> run: --block 10,20 out=zeros:i32[3,200]
#> out: 0*70 100*100 0*30  0*70 0..99 0*30  0*70 70..169 0*30
@kernel
def block_collectives_skip_whole_warps_that_have_returned(out: i32[:, :]):
    t = threadIdx.y * 10 + threadIdx.x
    if not 70 <= t < 170:
        return
    out[0, t], out[1, t], out[2, t] = block_sum(1), block_scan(1, exclusive=True), block_scan(t, op=max)


#> run: --block 8 out=zeros:u64[8]
#> only: cpu
#> out: [0x55 0]*4
@kernel
def the_active_lanes_are_those_in_the_branch(out: u64[:]):
    if threadIdx.x % 2 == 0:
        out[threadIdx.x] = activemask()
