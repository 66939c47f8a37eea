"""Whole matrix products on the tensor cores, by all the blocks of a launch."""

from kcc import tiles

from . import hopper

_IS_HOPPER = target == "sm_90a"

THREADS = hopper.THREADS if _IS_HOPPER else tiles.THREADS
SHARED_BYTES = hopper.SHARED_BYTES if _IS_HOPPER else tiles.SHARED_BYTES
WORKSPACE_BYTES = hopper.WORKSPACE_BYTES if _IS_HOPPER else 0
# Whether an operand is as fast in the other order as in the stated one.
ANY_ORDER = _IS_HOPPER
CLUSTER = 2 if _IS_HOPPER else 1

# More blocks than this, or than one for each `ROWS` by `COLUMNS` results, would have nothing to do.
BLOCKS = hopper.BLOCKS if _IS_HOPPER else 1 << 20
ROWS, COLUMNS = (hopper.ROWS, 64) if _IS_HOPPER else (tiles.ROWS, tiles.COLUMNS)

_LONGEST = 1 << 30


def _lies_well(array):
    layer, row, item = array.strides[0], max(array.strides[1:]), min(array.strides[1:])
    is_aligned = ((_address(array) | layer | row) % 16 == 0) & (item == 2)
    is_small = (min(array.shape) > 0) & (max(array.shape) < _LONGEST) & (max(layer, row) < 1 << 40)
    return is_aligned & is_small & (layer >= 0) & _is_valid(array)


def products(a, b, result, workspace, a_order="C", b_order="C", pieces: int = 1, share=None):
    """Works out `a[s]` times `b[s]` for each `s`, in `f32`, and calls `result(s, i, j, value)` for each element.

    With several `pieces`, each sum comes in that many shares instead, as `share(s * pieces + piece, i, j, value)`.
    """
    _require(a.ndim == b.ndim == 3 and _space(a) == _space(b) == "global", "`products` takes two global arrays of three axes")
    tiles.check_operands(a, b, a_order, b_order)
    m, n, layers = a.shape[1], b.shape[2], len(a) * pieces
    is_right = (len(a) == len(b)) & (a.shape[2] == b.shape[1]) & (pieces > 0) & (pieces < _LONGEST) & (layers < _LONGEST)
    is_right &= (pieces == 1) | (share is not None)
    is_right &= cdiv(m, 128) * cdiv(n, 64) < _LONGEST // max(layers, 1)
    lies_well = _lies_well(a) & _lies_well(b)
    is_launched = (blockDim.x == THREADS) & (blockDim.y * blockDim.z * gridDim.y * gridDim.z == 1)
    is_launched &= shared(u8, None).nbytes >= SHARED_BYTES
    if _IS_HOPPER:
        is_launched &= (len(workspace) >= WORKSPACE_BYTES) & (workspace.strides[0] == 1) & _is_valid(workspace)
    assert is_right, "`products` needs operands whose shapes agree, under 2^30 tiles, and one piece or a `share` for more"
    assert lies_well, "`products` needs operands that are not empty, and whose rows or columns are dense and aligned to 16 bytes"
    assert is_launched, (
        f"`products` needs a row of blocks of {THREADS} threads, with {SHARED_BYTES} bytes of shared memory "
        + f"and {WORKSPACE_BYTES} of workspace"
    )
    if not (is_right & lies_well & is_launched):
        return
    if _IS_HOPPER:
        hopper.products(a, b, result, share, workspace, pieces)
    else:
        _tile_by_tile(a, b, result, share, pieces, a_order, b_order)


def _tile_by_tile(a, b, result, share, pieces, a_order, b_order):
    down, across = cdiv(a.shape[1], ROWS), cdiv(b.shape[2], COLUMNS)
    length = cdiv(cdiv(a.shape[2], tiles.DEPTH), pieces) * tiles.DEPTH
    for item in range(blockIdx.x, len(a) * pieces * down * across, gridDim.x, unroll=False):
        layer, tile = divmod(item, down * across)
        (batch, piece), (row, column) = divmod(layer, pieces), divmod(tile, across)
        lo, hi = piece * length, (piece + 1) * length

        def deliver(i, j, value):
            if share is None or pieces == 1:
                result(layer, i, j, value)
            else:
                share(layer, i, j, value)

        tiles.product(a[batch, :, lo:hi], b[batch, lo:hi], row * ROWS, column * COLUMNS, deliver, a_order, b_order)
