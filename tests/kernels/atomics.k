"""Atomics, and the orderings that they give."""


#> each: i16 i32 u32 i64 u64 f16 f32 f64
#> run: --grid 5 --block 60 x=ones:$[300] bins=zeros:$[4]
#> bins: 100 50 100 50
@kernel
def many_threads_add_and_subtract(x, bins):
    k = grid(1)
    atomic_add(bins, k % 4, x[k] + x[k])
    if k < 100 * (1 + k % 2):
        atomic_sub(bins, k % 4, x[k] + x[k])


#> each: i32 u32 i64 u64 f32
#> run: --grid 2 --block 4 x=arange:$[8] cells=ones:$[8] old=zeros:$[8]
#> cells: 7..0
#> old: 1*8
@kernel
def exchange_gives_the_old_value(x, cells, old):
    old[grid(1)] = atomic_exch(cells, 7 - grid(1), x[grid(1)])


#> each: i32 u32 i64 u64 f32 f64
#> run: --grid 3 --block 30 x=arange:$[90] low=arange:$[40] high=arange:$[3]
#> low: 0..37 6 5
#> high: 87 88 89
@kernel
def minimum_and_maximum(x, low, high):
    k = grid(1)
    atomic_max(high, k % 3, x[k])
    if k >= 5:
        atomic_min(low, 38 + k % 2, x[k])


#> run: --block 2 signed=zeros:i32[1] unsigned=zeros:u32[1]
#> signed: 1
#> unsigned: 0xffffffff
@kernel
def maximum_knows_the_sign(signed: i32[:], unsigned: u32[:]):
    value = i32(2 * threadIdx.x - 1)
    atomic_max(signed, 0, value)
    atomic_max(unsigned, 0, u32(value))


#> run: --block 6 up=arange:u32[6] down=arange:u32[6]
#> up: 1 2 3 0 0 0
#> down: 3 0 1 2 3 3
@kernel
def counters_wrap_at_a_limit(up: u32[:], down: u32[:]):
    atomic_inc(up, threadIdx.x, 3)
    atomic_dec(down, threadIdx.x, 3)


#> each: u16 i32 u32 i64 u64
#> run: --block 6 cells=arange:$[6] old=zeros:$[6]
#> cells: 50 51 52 3 4 5
#> old: 0..5
@kernel
def compare_and_swap(cells, old):
    t = threadIdx.x
    old[t] = atomic_cas(cells, t, t % 3, 50 + t)


#> each: i32 u32 i64 u64
#> run: --block 4 cells=arange:$[3,4]
#> cells: 0 0 2 2  6 7 6 7  14 15 12 13
@kernel
def and_or_and_xor(cells):
    t = threadIdx.x
    atomic_and(cells, (0, t), 6)
    atomic_or(cells, (1, t), 6)
    atomic_xor(cells, (2, t), 6)


#> run: --grid 2 --block 70 total=zeros:f32[1]
#> total: 1024
@kernel
def a_product_by_compare_and_swap(total: f32[::1]):
    cell = total.view(u32)
    if grid(1) % 14 == 0:
        seen = atomic_load(cell, 0)
        while True:
            doubled = max(bitcast(f32, seen), 1) * 2
            found = atomic_cas(cell, 0, seen, bitcast(u32, doubled))
            if found == seen:
                break
            seen = found


#> run: --grid 4 --block 33 bins=zeros:i32[3]
#> bins: 44*3
@kernel
def a_histogram_through_shared_memory(bins: i32[:]):
    own = shared(i32, 3)
    if threadIdx.x < 3:
        own[threadIdx.x] = 0
    syncthreads()
    atomic_add(own, grid(1) % 3, 1, scope="block")
    syncthreads()
    if threadIdx.x < 3:
        atomic_add(bins, threadIdx.x, own[threadIdx.x])


#> run: --grid 5 --block 8 parts=zeros:i64[40] arrivals=zeros:i32[1] out=zeros:i64[8]
#> out: 80 85 90 95 100 105 110 115
#> arrivals: 0
@kernel
def the_last_block_gathers_and_resets(parts: i64[:], arrivals: i32[:], out: i64[:]):
    parts[grid(1)] = grid(1)
    threadfence()
    syncthreads()
    if syncthreads_or(threadIdx.x == 0 and atomic_add(arrivals, 0, 1) == gridDim.x - 1):
        threadfence()
        out[threadIdx.x] = sum(part for part in parts[threadIdx.x :: 8])
        if threadIdx.x == 3:
            arrivals[0] = 0


#> run: --grid 9 lock=zeros:i32[1] total=zeros:i64[1]
#> total: 36
@kernel
def blocks_take_turns_under_a_lock(lock: i32[:], total: i64[:]):
    waiting = True
    while waiting:
        if atomic_cas(lock, 0, 0, 1, order="acquire") == 0:
            total[0] += grid(1)
            atomic_store(lock, 0, 0, order="release")
            waiting = False
