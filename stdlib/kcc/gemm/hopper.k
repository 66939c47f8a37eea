"""Whole products on `sm_90a`.

Each block stays for many tiles. One thread keeps a ring of stages full while eight warps multiply, so the next
tile's operands arrive as this one's results leave. The two blocks of a cluster take tiles that lie one above the
other, and each loads half of the columns for both.
"""

from . import tma, wgmma
from .wgmma import PANEL_BYTES

ROWS = 128
THREADS = 384
BLOCKS = 132
WORKSPACE_BYTES = (2 * BLOCKS + 1) * tma.MAP_BYTES

_WARPS = 8
_STAGES = 4
_STAGE_BYTES = 6 * PANEL_BYTES
# Each warp passes 16 by 64 sums at a time through memory of its own.
_TRAYS = _STAGES * _STAGE_BYTES
_BARRIERS = _TRAYS + _WARPS * 16 * 64 * 4
SHARED_BYTES = _BARRIERS + 16 * _STAGES + 1024

# Tiles are taken down this many rows of them at a time, so that those in flight share operands in the L2 cache.
_GROUP = 8


def _register(name):
    return asm(f"mov.u32 $0, %{name};", result=i32)


def _panels(m, n, layers, height, workers):
    """How many panels wide a tile should be. Narrow tiles do less for each byte, but may fill more of the device."""

    def cost(panels):
        return cdiv(cdiv(m, height) * cdiv(n, 64 * panels) * layers, workers) * (panels + 2)

    return i32(4 if cost(4) <= min(cost(2), cost(1)) else 2 if cost(2) <= cost(1) else 1)


def products(a, b, result, share, workspace, pieces):
    pool = shared(f32, None)
    start = u32(_address(pool))
    base = start + 1023 & ~u32(1023)
    full, empty = base + _BARRIERS, base + _BARRIERS + 8 * _STAGES
    maps = asm("cvta.to.global.u64 $0, $1;", workspace, result=u64) + 127 & ~u64(127)
    homes = [maps + u64(tma.MAP_BYTES * (2 * blockIdx.x + side)) for side in (0, 1)]
    operands = a, b.transpose(0, 2, 1)
    along_k = [operand.strides[2] == 2 for operand in operands]
    # The shuffle shows `ptxas` that a warp agrees on this.
    warp, lane = shfl_sync(0xFFFFFFFF, i32(threadIdx.x) // 32, 0), i32(threadIdx.x) % 32

    m, n, steps, layers = i32(a.shape[1]), i32(b.shape[2]), i32(cdiv(a.shape[2], 64)), i32(len(a) * pieces)
    rank, rows_of_tiles = _register("cluster_ctarank"), cdiv(m, ROWS)
    is_paired = (_register("cluster_nctarank") == 2) & ((rows_of_tiles % 2 == 0) | (rows_of_tiles > 8))
    team = i32(1 + is_paired)
    blocks = min(i32(gridDim.x), BLOCKS, _register("nsmid") & ~1)
    panels = _panels(m, n, layers, ROWS * team, blocks >> team - 1)
    down, across = u32(cdiv(m, ROWS * team)), u32(cdiv(n, 64 * panels))

    def each_tile(work):
        """Calls `work` with the count of steps so far, and a tile's layer, corner and range of steps."""
        count, tiles = u32(0), i32(down * across) * layers
        first = selp(blockIdx.x < blocks, i32(blockIdx.x) >> team - 1, tiles)
        for item in range(first, tiles, blocks >> team - 1, unroll=False):
            layer, tile = divmod(u32(item), down * across)
            group, within = divmod(tile, _GROUP * across)
            column, row = divmod(within, min(down - group * _GROUP, _GROUP))
            top = (i32(group * _GROUP + row) * team + rank * i32(is_paired)) * ROWS
            length = cdiv(steps, i32(pieces))
            lo = min(i32(layer % u32(pieces)) * length, steps)
            hi = min(lo + length, steps)
            work(count, i32(layer), top, i32(column) * panels * 64, lo, hi)
            count += u32(hi - lo)

    def load(count, layer, top, left, lo, hi):
        batch = i32(u32(layer) // u32(pieces))
        batches = [selp(operand.strides[0] == 0, i32(0), batch) for operand in (a, b)]
        # A panel that is wholly past an edge feeds no result, so it is left as it is.
        tall, wide = max(min(cdiv(m - top, 64), 2), 0), min(cdiv(n - left, 64), panels)
        for step in range(lo, hi, unroll=False):
            turn, k = count + u32(step - lo), i32(step) * 64
            stage, barrier = base + turn % _STAGES * _STAGE_BYTES, full + turn % _STAGES * 8

            def copy(side, panel, first, to_pair=False):
                corner = (k, first + 64 * panel) if along_k[side] else (first + 64 * panel, k)
                to = stage + u32(2 * side + panel) * PANEL_BYTES
                tma.copy(to, homes[side], (*corner, batches[side]), barrier, to_pair)

            tma.wait(empty + turn % _STAGES * 8, turn // _STAGES + 1)
            tma.expect(barrier, u32(tall + wide) * PANEL_BYTES)
            for panel in (0, 1):
                if panel < tall:
                    copy(0, i32(panel), top)
            for panel in (0, 1, 2, 3):
                if panel < wide and not is_paired:
                    copy(1, i32(panel), left)
                elif panel < wide and panel % 2 == rank:
                    copy(1, i32(panel), left, True)

    def release(turn, when):
        tma.arrive(empty + turn % _STAGES * 8, selp(is_paired, lane % 2, rank), when & (lane < 2))

    def multiply(count, layer, top, left, lo, hi):
        def run_as(width, *orders):
            sums = (f32(0),) * (32 * width)
            for step in range(hi - lo, unroll=False):
                turn = count + u32(step)
                stage = base + turn % _STAGES * _STAGE_BYTES
                tma.wait(full + turn % _STAGES * 8, turn // _STAGES)
                sums = wgmma.multiply(sums, a.dtype, (stage + u32(warp // 4) * PANEL_BYTES, stage + 2 * PANEL_BYTES), orders)
                release(turn - 1, step > 0)
            return wgmma.finish(sums)

        def run(width):
            """The instruction takes the operands' orders as constants."""
            with_a = lambda order: run_as(width, order, True) if along_k[1] else run_as(width, order, False)
            return (with_a(True) if along_k[0] else with_a(False)) + (f32(0),) * (32 * (4 - width))

        wide = min(cdiv(n - left, 64), panels)
        sums = run(4) if wide > 2 else run(2) if wide == 2 else run(1)
        release(count + u32(hi - lo) - 1, lo < hi)
        tray = i32(base - start + _TRAYS) // 16 * 4 + warp % _WARPS * 1024
        for turn in range(selp(top + warp * 16 < m, wide, 0), unroll=False):
            # Warps start at different panels, so that they do not all wait for one line of a bias.
            panel = i32(turn) + warp % 4 & 3 if wide == 4 else i32(turn)
            _fill_tray(tray, sums, panel)
            syncwarp()
            place = layer, top + warp * 16, left + panel * 64, m, n
            if share is not None and pieces > 1:
                _empty_singly(tray, *place, share)
            elif top + warp * 16 + 16 <= m and n % 8 == 0:
                _empty_in_eights(tray, *place, result)
            else:
                _empty_singly(tray, *place, result)
            syncwarp()

    for side, operand in enumerate(operands):
        if warp == side and blockIdx.x < blocks:
            matrices = operand if along_k[side] else operand.transpose(0, 2, 1)
            tma.describe(matrices, homes[side], base + _TRAYS + side * tma.MAP_BYTES)
    if threadIdx.x == 64:
        for stage in tuple(range(_STAGES)):
            tma.prepare(full + 8 * stage, 1)
            tma.prepare(empty + 8 * stage, 2 * _WARPS)
    tma.sync_cluster()
    if warp >= _WARPS:
        asm("setmaxnreg.dec.sync.aligned.u32 40;")
        if threadIdx.x == 32 * _WARPS and blockIdx.x < blocks:
            for home in homes:
                tma.acquire(home)
            each_tile(load)
        syncwarp()
    else:
        asm("setmaxnreg.inc.sync.aligned.u32 232;")
        each_tile(multiply)
    # A block's barriers must outlive its partner's last arrival.
    tma.sync_cluster()


def _cell(tray, row, column):
    """Shuffled so that neither filling nor emptying has two lanes on one bank."""
    return tray + row * 64 + (column ^ row % 4 * 8 ^ column // 32 * 4)


def _fill_tray(tray, sums, panel):
    pool, lane = shared(f32, None), i32(threadIdx.x) % 32
    for known in (0, 1, 2, 3):
        if panel == known:
            for at, total in enumerate(sums[32 * known :][:32]):
                pool[_cell(tray, lane // 4 + at // 2 % 2 * 8, at // 4 * 8 + lane % 4 * 2) + at % 2] = total


def _empty_in_eights(tray, layer, top, left, m, n, result):
    """A thread takes eight neighbours, so that its stores can be wide."""
    pool, lane = shared(f32, None), i32(threadIdx.x) % 32
    column = lane % 8 * 8
    if left + column < n:
        for row in [lane // 8 + down for down in (0, 4, 8, 12)]:
            values = [pool[_cell(tray, row, column + half) + at] for half in (0, 4) for at in range(4)]
            for at, value in enumerate(values):
                result(layer, top + row, left + column + at, value)


def _empty_singly(tray, layer, top, left, m, n, result):
    pool, lane = shared(f32, None), i32(threadIdx.x) % 32
    for column in range(lane, min(n - left, 64), 32, unroll=False):
        for row in range(min(m - top, 16), unroll=4):
            result(layer, top + row, left + column, pool[_cell(tray, i32(row), i32(column))])
