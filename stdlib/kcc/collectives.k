"""Sums, extremes and scans over a warp or a block, of any size. Threads that have returned take no part."""

ALL = 2**warpsize - 1
DISTANCES = [1 << level for level in range(ctz(warpsize))]
MOST_WARPS = 1024 // warpsize


def add(a, b):
    return a + b


def settled(x):
    """In the type that it computes in."""
    if _kind(x) in ("tuple", "struct"):
        return x
    return type(+x)(+x)


def highest(lanes):
    """The highest lane of a mask; -1 if it is empty."""
    return 63 - clz(lanes)


def scan_lanes(x, op, live):
    lane = laneid()
    if live == ALL:
        for distance in DISTANCES:
            before = shfl_up_sync(ALL, x, distance)
            x = selp(lane >= distance, op(before, x), x)
    else:
        # Each lane links to the nearest live one that it has not yet taken in, and the links double.
        link = i32(highest(live & lanemask_lt()))
        for _ in range(len(DISTANCES), unroll=False):
            before, next_link = shfl_sync(live, (x, link), selp(link >= 0, link, lane))
            x, link = selp(link >= 0, (op(before, x), next_link), (x, link))
    return x


def reduce_lanes(x, op, live):
    """`op` must not care about the order of its two operands."""
    if live == ALL:
        for distance in reversed(DISTANCES):
            x = op(x, shfl_xor_sync(ALL, x, distance))
        return x
    return shfl_sync(live, scan_lanes(x, op, live), highest(live))


def previous_lane(x, live):
    """The value of the nearest live lane below, and whether there is one."""
    link = highest(live & lanemask_lt())
    return shfl_sync(live, x, selp(link >= 0, link, laneid())), link >= 0


def first_value(x, op, identity):
    """What the first thread gets of an exclusive scan."""
    if identity is not None:
        return identity if _kind(x) in ("tuple", "struct") else type(x)(identity)
    if op in (min, max, fmin, fmax):
        from .reductions import bound

        return bound(type(x), op in (min, fmin))
    return type(x)(0)


def warp_reduce(x, op):
    return reduce_lanes(settled(x), op, ballot_sync(ALL, True))


def warp_sum(x):
    return warp_reduce(x, add)


def warp_min(x):
    return warp_reduce(x, min)


def warp_max(x):
    return warp_reduce(x, max)


def warp_scan(x, exclusive=False, op=add, identity=None):
    live = ballot_sync(ALL, True)
    x = scan_lanes(settled(x), op, live)
    if not exclusive:
        return x
    before, has_before = previous_lane(x, live)
    return selp(has_before, before, first_value(x, op, identity))


def across_warps(total, op, live, stop_at_own):
    """Combines the totals that each warp's highest live lane holds: all, or those before this warp's.

    Returns the result, and whether any warp took part.
    """
    totals, present = shared(type(total), MOST_WARPS), shared(u32, 1)
    warp = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) // warpsize
    warps = (blockDim.x * blockDim.y * blockDim.z + warpsize - 1) // warpsize
    leads = laneid() == highest(live)
    if leads:
        totals[warp] = total
    stop = warp if stop_at_own else warps
    if syncthreads_count(leads) == warps:
        result, found = totals[0], stop > 0
        for other in range(1, stop):
            result = op(result, totals[other])
    else:
        present[0] = 0
        syncthreads()
        if leads:
            atomic_or(present, 0, 1 << warp, scope="block")
        syncthreads()
        result, found = total, False
        for other in range(stop, unroll=False):
            if present[0] >> other & 1:
                result, found = selp(found, op(result, totals[other]), totals[other]), True
    # The next call may use the same memory.
    syncthreads()
    return result, found


def block_reduce(x, op):
    live = ballot_sync(ALL, True)
    return across_warps(reduce_lanes(settled(x), op, live), op, live, False)[0]


def block_sum(x):
    return block_reduce(x, add)


def block_min(x):
    return block_reduce(x, min)


def block_max(x):
    return block_reduce(x, max)


def block_scan(x, exclusive=False, op=add, identity=None):
    live = ballot_sync(ALL, True)
    x = scan_lanes(settled(x), op, live)
    earlier, has_earlier = across_warps(x, op, live, True)
    if not exclusive:
        return selp(has_earlier, op(earlier, x), x)
    before, has_before = previous_lane(x, live)
    first = selp(has_earlier, earlier, first_value(x, op, identity))
    return selp(has_before, selp(has_earlier, op(earlier, before), before), first)
