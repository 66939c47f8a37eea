"""Matrix units and asynchronous copies.

Each function means the same on every target. `sm_90a` uses `wgmma`, other targets a warp's matrix instruction
if they have one, and the rest plain arithmetic.
"""

from .gemm import mma, wgmma

_HAS_WGMMA = target == "sm_90a"
_IS_AMPERE = target.startswith("sm_") and not target.startswith("sm_7")

THREADS = 256
ROWS = 128
COLUMNS = 256 if _HAS_WGMMA else 128
DEPTH = 64

# A `wgmma` is still reading its stage while the next one is issued.
_STAGES, _AHEAD = (4, 2) if _HAS_WGMMA else (3, 2) if _IS_AMPERE else (2, 1)
_STAGE = (ROWS + COLUMNS) * DEPTH
_EIGHT = vec[u32, 4]
_ALIGN = 1024 if _HAS_WGMMA else 0
SHARED_BYTES = 2 * _STAGES * _STAGE + _ALIGN

# The part of a tile that each warp holds.
_WARP_ROWS, _WARP_COLUMNS = (16, COLUMNS) if _HAS_WGMMA else (mma.LANES, 64)
_FRAGMENTS = [(row, column) for row in range(0, _WARP_ROWS, 16) for column in range(0, _WARP_COLUMNS, mma.WIDTH)]


def _shared_address(view):
    return u32(_address(view))


def _copy_16(to: u32, source: u64, valid: u32):
    """Only the first `valid` bytes are read; the rest become zero."""
    asm("cp.async.cg.shared.global [$0], [$1], 16, $2;", to, source, valid)


def copy_async(to, source):
    """Starts to copy a row of a global array into a shared one, which must not be touched until `wait`.

    Rows that are aligned to 16 bytes and have no gaps bypass the registers.
    """
    _require(to.ndim == source.ndim == 1 and to.dtype == source.dtype, "`copy_async` takes two rows of one type")
    _require(_space(to) == "shared" and _space(source) == "global", "`copy_async` copies from global to shared memory")
    assert len(to) == len(source), f"{len(source)} items cannot be copied into {len(to)}"
    count, size, done = selp(_is_valid(to) & _is_valid(source), min(len(to), len(source)), 0), to.itemsize, 0
    if _IS_AMPERE and 16 % size == 0:
        there, here = _shared_address(to), _address(source)
        if to.strides[0] == source.strides[0] == size and (there | here) % 16 == 0:
            done = count - count % (16 // size)
            for at in range(0, done * size, 16):
                _copy_16(there + at, here + at, 16)
    for at in range(done, count):
        to[at] = source[at]


def commit():
    """Ends a group of this thread's copies."""
    if _IS_AMPERE:
        asm("cp.async.commit_group;")


def wait(pending: const[int] = 0):
    """Waits for all but this thread's last `pending` groups. Other threads see them after a barrier."""
    if _IS_AMPERE:
        asm(f"cp.async.wait_group {pending};")


def _place(row, column, rows):
    """A staged tile is panels of 64 columns. Each row's pieces of 8 are shuffled, so that no two share a bank."""
    return (column // 64 * rows + row) * 64 + (column % 64 ^ row % 8 * 8)


def _stage(pool, at, source, top, left, rows, columns):
    """Starts to copy a tile of `source`, with zeros past its edges."""
    first_row, first_column = i32(threadIdx.x) // 8, i32(threadIdx.x) % 8 * 8
    is_plain = False
    if _space(source) == "global":
        start = _address(source)
        is_plain = (source.strides[1] == 2) & ((start | source.strides[0]) % 16 == 0) & _is_valid(source)
    if _IS_AMPERE and is_plain:
        to = _shared_address(pool) + u32(2 * (at + _place(first_row, first_column, rows)))
        start += (top + first_row) * source.strides[0] + 2 * (left + first_column)
        rows_left = i32(max(min(source.shape[0] - top, rows), 0)) - first_row
        columns_left = i32(max(min(source.shape[1] - left, columns), 0)) - first_column
        for panel in tuple(range(0, columns, 64)):
            valid = 2 * max(min(columns_left - panel, 8), 0)
            for down in tuple(range(0, rows, THREADS // 8)):
                there = start + down * source.strides[0] + 2 * panel
                _copy_16(to + 2 * _place(down, panel, rows), there, selp(down < rows_left, valid, i32(0)))
    elif not _IS_AMPERE and is_plain and top + rows <= source.shape[0] and left + columns <= source.shape[1]:
        places = [(first_row + down, first_column + panel) for panel in range(0, columns, 64) for down in range(0, rows, THREADS // 8)]
        loaded = [source[top + row, left + column :][:8].view(_EIGHT)[0] for row, column in places]
        for (row, column), eight in zip(places, loaded):
            shared(_EIGHT, None)[(at + _place(row, column, rows)) // 8] = eight
    else:
        for item in range(threadIdx.x, rows * columns, THREADS, unroll=4):
            row, column = item // columns, item % columns
            is_inside = top + row < source.shape[0] and left + column < source.shape[1]
            pool[at + _place(row, column, rows)] = source[top + row, left + column] if is_inside else source.dtype(0)


def _corner():
    """Where in the tile this thread's group starts."""
    warp = i32(threadIdx.x) // mma.LANES
    return warp % (ROWS // _WARP_ROWS) * _WARP_ROWS, warp // (ROWS // _WARP_ROWS) * _WARP_COLUMNS


def _owned():
    """The row and column of each of this thread's sums, in the order that the matrix units hold them."""
    (top, left), places = _corner(), mma.sum_places(i32(threadIdx.x) % mma.LANES)
    return [(top + row + down, left + column + right) for row, column in _FRAGMENTS for down, right in places]


def _item(operand, index, k):
    """The place of an operand's item. An operand is where it is staged, its width, and whether `k` runs along rows."""
    at, width, along_k = operand
    return at + (_place(index, k, width) if along_k else _place(k, index, DEPTH))


def _multiply_plainly(sums, pool, a, b):
    for k in range(DEPTH, unroll=False):
        sums = [
            fma(pool[_item(a, row, k)], pool[_item(b, column, k)], total) for total, (row, column) in zip(sums, _owned())
        ]
    return sums


def _load_matrices(pool, operand, index, k):
    """Four matrices of 8 by 8. Each eight lanes give the corner of one."""
    along_k, row = operand[2], i32(threadIdx.x) % 8
    at = _item(operand, index + row, k) if along_k else _item(operand, index, k + row)
    form = "" if along_k else ".trans"
    text = f"ldmatrix.sync.aligned.m8n8.x4{form}.shared.b16 " + "{$0, $1, $2, $3}, [$4];"
    return asm(text, _shared_address(pool) + u32(2 * at), result=(u32,) * 4)


def _word(pool, operand, index, k):
    if operand[2]:
        return shared(u32, None)[_item(operand, index, k) // 2]
    low, high = [u32(shared(u16, None)[_item(operand, index, k + at)]) for at in (0, 1)]
    return low | high << 16


def _fragments(pool, operand, first, length, k, is_left):
    """A lane's words of each matrix that the instruction takes, for `length` rows or columns."""
    lane = i32(threadIdx.x) % mma.LANES
    if not _IS_AMPERE:
        places, starts = mma.word_places(lane, is_left), range(0, length, 16 if is_left else mma.WIDTH)
        return [[_word(pool, operand, first + start + index, k + term) for index, term in places] for start in starts]
    steps = lane // 8 % 2 * 8, lane // 16 * 8
    index, term = steps if is_left else steps[::-1]
    fours = [_load_matrices(pool, operand, first + start + index, k + term) for start in range(0, length, 16)]
    return fours if is_left else [four[at : at + 2] for four in fours for at in (0, 2)]


def _multiply_by_warp(sums, pool, a, b):
    top, left = _corner()
    for k in tuple(range(0, DEPTH, 16)):
        rows, columns = _fragments(pool, a, top, _WARP_ROWS, k, True), _fragments(pool, b, left, _WARP_COLUMNS, k, False)
        sums = [
            total
            for at, (row, column) in enumerate(_FRAGMENTS)
            for total in mma.multiply(pool.dtype, rows[row // 16], columns[column // mma.WIDTH], sums[mma.SUMS * at :][: mma.SUMS])
        ]
    return sums


def _multiply_by_four_warps(sums, pool, a, b):
    starts = _item(a, i32(threadIdx.x) // 128 * 64, 0), _item(b, 0, 0)
    return wgmma.multiply(sums, pool.dtype, [_shared_address(pool) + u32(2 * at) for at in starts], (a[2], b[2]))


def check_operands(a, b, a_order, b_order):
    _require(a.dtype == b.dtype and a.dtype in (f16, bf16), "a product takes two operands of `f16`, or two of `bf16`")
    _require(a_order in ("C", "F") and b_order in ("C", "F"), 'an order is "C" or "F"')


def product(a, b, top: int, left: int, result, a_order="C", b_order="C"):
    """Works out the `ROWS` by `COLUMNS` tile of `a` times `b` that starts at `top` and `left`, in `f32`.

    It calls `result(i, j, value)` once for each element that the product has there. All of a block of `THREADS`
    threads must call it, with `SHARED_BYTES` of dynamic shared memory. An operand is fastest if it lies in its
    order, `"C"` or `"F"`, with rows or columns aligned to 16 bytes.
    """
    check_operands(a, b, a_order, b_order)
    pool = shared(a.dtype, None)
    is_right = (a.shape[1] == b.shape[0]) & (top >= 0) & (left >= 0)
    is_launched = (blockDim.x == THREADS) & (blockDim.y * blockDim.z == 1) & (pool.nbytes >= SHARED_BYTES)
    assert is_right, "`product` needs as many columns in `a` as rows in `b`, and a tile that starts inside"
    assert is_launched, f"`product` needs a block of {THREADS} threads and {SHARED_BYTES} bytes of shared memory"
    if not (is_right & is_launched):
        return
    origin = i32((0 - _shared_address(pool)) % _ALIGN // 2) if _HAS_WGMMA else i32(0)

    def operands(step):
        at = origin + i32(step % _STAGES) * _STAGE
        return (at, ROWS, a_order == "C"), (at + ROWS * DEPTH, COLUMNS, b_order == "F")

    def start(step):
        if step * DEPTH < a.shape[1]:
            for (at, width, along_k), source, first in zip(operands(step), (a, b.T), (top, left)):
                if along_k:
                    _stage(pool, at, source, first, step * DEPTH, width, DEPTH)
                else:
                    _stage(pool, at, source.T, step * DEPTH, first, DEPTH, width)
        commit()

    multiply = _multiply_by_four_warps if _HAS_WGMMA else _multiply_by_warp if mma.FORM is not None else _multiply_plainly
    sums = (f32(0),) * (mma.SUMS * len(_FRAGMENTS))
    for step in range(_AHEAD, unroll=False):
        start(step)
    for step in range(cdiv(a.shape[1], DEPTH), unroll=False):
        wait(_AHEAD - 1)
        if _HAS_WGMMA:
            asm("fence.proxy.async.shared::cta;")
        syncthreads()
        start(step + _AHEAD)
        sums = multiply(sums, pool, *operands(step))
    if _HAS_WGMMA:
        sums = wgmma.finish(sums)
    _deliver(sums, min(a.shape[0] - top, ROWS), b.shape[1] - left, lambda i, j, value: result(top + i, left + j, value))


def _deliver(sums, rows, columns, result):
    """Passes the sums through shared memory, so that neighbouring threads get neighbouring columns."""
    tile = shared(f32, None)
    syncthreads()
    for total, (row, column) in zip(sums, _owned()):
        tile[row * COLUMNS + (column ^ row % 4 * 8)] = total
    syncthreads()
    column = threadIdx.x % COLUMNS
    if column < columns:
        for row in range(threadIdx.x // COLUMNS, rows, THREADS // COLUMNS, unroll=16):
            result(row, column, tile[row * COLUMNS + (column ^ row % 4 * 8)])
    syncthreads()
