"""The copy engine of `sm_90a`, and the barriers in shared memory that its copies count down."""

MAP_BYTES = 128


def describe(array, home: u64, draft: u32):
    """A warp makes the tensor map of a stack of 16-bit matrices at `home`, by way of shared memory at `draft`."""

    def put(field, value, axis=""):
        bits = 64 if field in ("global_address", "global_stride") else 32
        asm(f"tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} [$0], {axis}$1;", draft, value)

    asm("st.shared.b32 [$0], 0;", draft + u32(laneid() * 4))
    syncwarp()
    if laneid() == 0:
        put("global_address", _address(array))
        for axis, extent in enumerate((array.shape[2], array.shape[1], selp(array.strides[0] == 0, 1, len(array)))):
            put("global_dim", u32(extent), f"{axis}, ")
            put("box_dim", u32(64 if axis < 2 else 1), f"{axis}, ")
            put("element_stride", u32(1), f"{axis}, ")
        put("global_stride", array.strides[1], "0, ")
        put("global_stride", max(array.strides[0], 16), "1, ")
        # Three axes of 16-bit words, shuffled in rows of 128 bytes, with zeros past the edges.
        for field, code in (("rank", 2), ("elemtype", 1), ("interleave_layout", 0), ("swizzle_mode", 3), ("fill_mode", 0)):
            asm(f"tensormap.replace.tile.{field}.shared::cta.b1024.b32 [$0], {code};", draft)
    syncwarp()
    copy = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [$0], [$1], 128;"
    asm(copy + " cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;", home, draft)


def acquire(home: u64):
    """Lets this thread's copies use a map that its block has made."""
    asm("fence.proxy.tensormap::generic.acquire.gpu [$0], 128;", home)


def copy(to: u32, home: u64, corner, barrier: u32, to_pair=False):
    """Starts to copy a panel. `to_pair` sends it to both blocks of the cluster, and tells both their barriers."""
    text = "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
    operands = " [$0], [$1, {$2, $3, $4}], [$5]"
    asm(text + (f".multicast::cluster{operands}, 3;" if to_pair else f"{operands};"), to, home, *corner, barrier)


def prepare(barrier: u32, arrivals: const[int]):
    asm(f"mbarrier.init.shared::cta.b64 [$0], {arrivals}; fence.mbarrier_init.release.cluster;", barrier)


def expect(barrier: u32, size: u32):
    """Arrives, and has the barrier wait for `size` bytes too."""
    asm("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", barrier, size)


def arrive(barrier: u32, block: i32, when: bool):
    """Arrives at the barrier in one of the cluster's blocks."""
    text = "{ .reg .u32 there; mapa.shared::cluster.u32 there, $0, $1; @$2 mbarrier.arrive.shared::cluster.b64 _, [there]; }"
    asm(text, barrier, block, when)


def wait(barrier: u32, phase: u32):
    asm("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1; @!p bra AGAIN; }", barrier, phase & 1)


def sync_cluster():
    asm("barrier.cluster.arrive; barrier.cluster.wait;")
