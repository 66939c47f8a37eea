"""Cooperative groups, for Numba and CuPy."""


@struct
class Dim3:
    x: u32
    y: u32
    z: u32


def _dim3(position):
    return Dim3(position.x, position.y, position.z)


def _volume(size):
    return size.x * size.y * size.z


def _rank(position, size):
    return (position.z * size.y + position.y) * size.x + position.x


@struct
class Block:
    unused: bool = False

    def sync(self):
        syncthreads()

    def thread_rank(self):
        return u32(_rank(threadIdx, blockDim))

    def num_threads(self):
        return u32(_volume(blockDim))

    def size(self):
        return self.num_threads()

    def thread_index(self):
        return _dim3(threadIdx)

    def group_index(self):
        return _dim3(blockIdx)

    def dim_threads(self):
        return _dim3(blockDim)

    def group_dim(self):
        return self.dim_threads()


@struct
class Grid:
    unused: bool = False

    def sync(self):
        syncthreads()
        if target.startswith("sm_"):
            _wait_for_blocks()
            syncthreads()
        else:
            assert _volume(gridDim) == 1, "only an NVIDIA card can synchronise a grid of more than one block"

    def is_valid(self):
        return _counter() != 0 if target.startswith("sm_") else _volume(gridDim) == 1

    def block_rank(self):
        return u64(_rank(blockIdx, gridDim))

    def num_blocks(self):
        return u64(_volume(gridDim))

    def thread_rank(self):
        return self.block_rank() * Block().size() + Block().thread_rank()

    def num_threads(self):
        return self.num_blocks() * Block().size()

    def size(self):
        return self.num_threads()

    def block_index(self):
        return _dim3(blockIdx)

    def dim_blocks(self):
        return _dim3(gridDim)

    def group_dim(self):
        return self.dim_blocks()


def _counter():
    """The address of the word that CUDA gives a cooperative launch for its barrier, or else 0."""
    high, low = asm("mov.u32 $0, %envreg1; mov.u32 $1, %envreg2;", result=(u32, u32))
    workspace = u64(high) << 32 | low
    return selp(workspace == 0, workspace, workspace + 4)


def _wait_for_blocks():
    """The blocks add 2**31 between them, so the top bit flips when the last arrives."""
    counter = _counter()
    assert counter != 0, "a grid can be synchronised only in a cooperative launch"
    if Block().thread_rank() == 0:
        share = u32(selp(_rank(blockIdx, gridDim) == 0, 2**31 + 1 - _volume(gridDim), 1))
        threadfence()
        before = now = asm("atom.add.release.gpu.u32 $0, [$1], $2;", counter, share, result=u32)
        while (before ^ now) >> 31 == 0:
            now = asm("ld.acquire.gpu.u32 $0, [$1];", counter, result=u32)
        threadfence()


def this_grid():
    return Grid()


def this_thread_block():
    return Block()
