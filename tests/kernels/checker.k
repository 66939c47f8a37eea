"""What the cpu device must report, and the correct kernels that it must accept."""

ALL = 0xFFFFFFFF


#> run: --block 8 x=zeros:i32[2,3]
#> only: cpu
#> fails: data race on `x[1, 2]`
#> fails: thread 1 of block 0 writes it
#> fails: thread 0 of block 0 writes it
@kernel
def two_writes(x: i32[:, :]):
    x[1, 2] = threadIdx.x + 1  # blamed


#> run: --block 8 x=arange:i32[9]
#> only: cpu
#> fails: race
@kernel
def a_shift_in_place(x: i32[:]):
    after = x[threadIdx.x + 1]  # blamed
    x[threadIdx.x] = after  # blamed


#> run: --block 128 out=zeros:i32[128]
#> only: cpu
#> fails: of the shared array `stage`
@kernel
def syncwarp_does_not_order_two_warps(out: i32[:]):
    stage = shared(i32, 128)
    stage[threadIdx.x] = 1  # blamed
    syncwarp()
    out[threadIdx.x] = stage[threadIdx.x ^ 64]  # blamed


#> run: --block 64 out=zeros:i32[64]
#> only: cpu
#> only: 32 lanes
#> fails: race
#> run: --block 64 out=zeros:i32[64]
#> only: cpu
#> only: 64 lanes
#> out: 32..63 0..31
@kernel
def the_warp_size_decides_what_syncwarp_orders(out: i32[:]):
    stage = shared(i32, 64)
    stage[threadIdx.x] = threadIdx.x
    syncwarp()
    out[threadIdx.x] = stage[threadIdx.x ^ 32]


#> run: --block 32 x=zeros:i32[32] out=zeros:i32[32]
#> only: cpu
#> fails: race
@kernel
def syncwarp_orders_only_its_mask(x: i32[:], out: i32[:]):
    t = threadIdx.x
    x[t] = 1  # blamed
    syncwarp(0xFFFF << (t & 16))
    out[t] = x[t ^ 16]  # blamed


#> run: --block 64 out=zeros:i32[64]
#> only: cpu
#> fails: race
@kernel
def a_tile_is_reloaded_while_it_is_read(out: i32[:]):
    stage = shared(i32, 64)
    for turn in range(2):
        stage[threadIdx.x] = turn  # blamed
        syncthreads()
        out[threadIdx.x] += stage[0]  # blamed


#> run: --grid 3 --block 4 x=zeros:i32[1] out=zeros:i32[12]
#> only: cpu
#> fails: of block 2 writes it
@kernel
def the_last_of_many_readers_writes(x: i32[:], out: i32[:]):
    out[grid(1)] = x[0]  # blamed
    syncthreads()
    if grid(1) == 11:
        x[0] = 1  # blamed


#> run: --block 4 x=zeros:u32[1]
#> only: cpu
#> fails: race
@kernel
def a_word_and_one_of_its_bytes(x: u32[::1]):
    if threadIdx.x == 0:
        x[0] = 1  # blamed
    elif threadIdx.x == 3:
        x.view(u8)[3] = 9  # blamed


#> run: --block 4 count=zeros:i32[1]
#> only: cpu
#> fails: writes it atomically
@kernel
def a_counter_is_cleared_while_it_counts(count: i32[:]):
    if threadIdx.x == 0:
        count[0] = 0  # blamed
    atomic_add(count, 0, 1)  # blamed


#> each: 0 1 2
#> run: --grid 2 data=zeros:i32[2] flag=zeros:i32[1] flaw=$
#> only: cpu
#> fails: race
@kernel
def a_hand_over_needs_a_device_fence_on_both_sides(data: i32[:], flag: i32[:], flaw: int):
    if blockIdx.x == 1:
        data[0] = 4  # blamed
        if flaw == 1:
            threadfence_block()
        elif flaw == 2:
            threadfence()
        atomic_store(flag, 0, 1)
    else:
        while atomic_load(flag, 0) == 0:
            pass
        if flaw != 2:
            threadfence()
        data[1] = data[0]  # blamed


#> run: --grid 2 data=zeros:i32[2] flag=zeros:i32[1]
#> only: cpu
#> fails: race
@kernel
def a_release_does_not_cover_later_writes(data: i32[:], flag: i32[:]):
    if blockIdx.x == 0:
        atomic_store(flag, 0, 1, order="release")
        data[0] = 4  # blamed
    elif atomic_load(flag, 0, order="acquire") == 1:
        data[1] = data[0]  # blamed


#> run: --block 2 flag=zeros:i32[1]
#> only: cpu
#> fails: race
@kernel
def spinning_on_a_plain_flag(flag: i32[:]):
    if threadIdx.x == 0:
        while flag[0] == 0:  # blamed
            pass
    else:
        flag[0] = 1  # blamed


#> run: --grid 2 --block 4 out=zeros:f32[8]
#> only: cpu
#> fails: uninitialised
#> fails: of block 1
@kernel
def shared_memory_does_not_outlive_its_block(out: f32[:]):
    stage = shared(f32, 4)
    if blockIdx.x == 0:
        stage[threadIdx.x] = 1
    out[grid(1)] = stage[threadIdx.x]  # blamed


#> run: --block 4
#> only: cpu
#> fails: uninitialised
@kernel
def an_atomic_reads_too():
    count = shared(i32, 1)
    atomic_add(count, 0, 1)  # blamed


#> run: --block 8
#> only: cpu
#> fails: never reach a barrier
@kernel
def a_loop_of_barriers_with_uneven_counts():
    for turn in range(1 + threadIdx.x % 2):
        syncthreads()  # blamed
    syncthreads()  # blamed


#> run: --block 8 out=zeros:u64[8]
#> only: cpu
#> fails: warp operation
#> fails: thread 5 of block 0
@kernel
def a_vote_that_one_lane_skips(out: u64[:]):
    if threadIdx.x != 5:
        out[threadIdx.x] = ballot_sync(ALL, True)  # blamed
    syncthreads()  # blamed


#> run: --grid 2 flag=zeros:i32[1]
#> only: cpu
#> fails: deadlock
@kernel
def a_flag_that_nothing_raises(flag: i32[:]):
    while atomic_load(flag, 0) == 0:  # blamed
        pass


#> run: --grid 3 --block 40 x=zeros:i32[1] out=zeros:i32[120]
#> only: cpu
#> out: 6*120
@kernel
def every_thread_stores_the_value_that_it_then_reads(x: i32[:], out: i32[:]):
    common = shared(i32, 1)
    common[0], x[0] = 2, 4
    out[grid(1)] = common[0] + x[0]


#> run: --block 64 x=arange:i32[64]
#> only: cpu
#> x: 496 1..31 1520 33..63
@kernel
def a_reduction_inside_each_warp(x: i32[:]):
    stage, t = shared(i32, 64), threadIdx.x
    stage[t] = x[t]
    for distance in (16, 8, 4, 2, 1):
        syncwarp()
        if t % 32 < distance:
            stage[t] += stage[t + distance]
    if t % 32 == 0:
        x[t] = stage[t]


#> run: --block 3 x=zeros:i32[2]
#> only: cpu
#> x: 5 6
@kernel
def order_passes_through_a_third_lane(x: i32[:]):
    t = threadIdx.x
    if t == 0:
        x[0] = 5
    if t <= 1:
        syncwarp(0b011)
    if t >= 1:
        syncwarp(0b110)
    if t == 2:
        x[1] = x[0] + 1


#> run: --grid 5 --block 70 lock=zeros:i32[1] total=zeros:i64[1]
#> only: cpu
#> total: 700
@kernel
def a_spin_lock_with_fences(lock: i32[:], total: i64[:]):
    for turn in range(2):
        while atomic_cas(lock, 0, 0, 1) != 0:
            pass
        threadfence()
        total[0] += 1
        threadfence()
        atomic_exch(lock, 0, 0)


#> run: --grid 9 --block 4 x=zeros:i32[36] y=zeros:i32[36] arrivals=zeros:i32[1]
#> only: cpu
#> y: 35..0
@kernel
def a_barrier_across_the_grid(x: i32[:], y: i32[:], arrivals: i32[:]):
    x[grid(1)] = grid(1)
    syncthreads()
    if threadIdx.x == 0:
        atomic_add(arrivals, 0, 1, order="release")
        tries = 0
        while atomic_load(arrivals, 0, order="acquire") < gridDim.x:
            tries += 1
        assert tries >= 0
    syncthreads()
    y[grid(1)] = x[35 - grid(1)]


#> run: --grid 300 ready=zeros:i32[300] x=ones:i64[300]
#> only: cpu
#> x: 300..1
@kernel
def each_block_waits_for_the_next(ready: i32[:], x: i64[:]):
    b = blockIdx.x
    if b + 1 < gridDim.x:
        while atomic_load(ready, b + 1, order="acquire") == 0:
            pass
        x[b] += x[b + 1]
    atomic_store(ready, b, 1, order="release")


#> run: --block 2 lock=zeros:i32[1] box=zeros:i32[2]
#> only: cpu
#> box: 8 8
@kernel
def a_lock_does_not_starve_the_producer(lock: i32[:], box: i32[:]):
    done = False
    while not done:
        while atomic_cas(lock, 0, 0, 1, order="acquire") != 0:
            pass
        if threadIdx.x == 1:
            box[0] = 8
        else:
            box[1] = box[0]
        done = box[0] == 8
        atomic_store(lock, 0, 0, order="release")
