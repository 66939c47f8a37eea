"""The matrix instruction of `sm_90a`, in which four warps multiply 64 rows by up to 256 columns.

Operands lie in shared memory as panels of 64 by 64, whose rows have their pieces of 16 bytes shuffled.
"""

PANEL_BYTES = 2 * 64 * 64


def _descriptor(address: u32):
    """Bits 0, 16 and 32 hold the address and the steps between panels and between 8 rows; 62 asks for the shuffle."""
    return u64(address >> 4 & 0x3FFF) | (PANEL_BYTES >> 4 << 16 | 1024 >> 4 << 32 | 1 << 62)


def multiply(sums, dtype, addresses, along_k):
    """Starts to add 64 terms to each sum, and waits for the 64 before them.

    `along_k` says of each operand whether its terms are neighbours.
    """
    count, registers = len(sums), "$0"
    for operand in tuple(range(1, len(sums))):
        registers += f", ${operand}"
    steps, flips = [2 if along else 128 for along in along_k], [int(not along) for along in along_k]
    text = "{ .reg .b64 a, b; wgmma.fence.sync.aligned;"
    for part in (0, 1, 2, 3):
        text += f"\nadd.u64 a, ${count}, {part * steps[0]}; add.u64 b, ${count + 1}, {part * steps[1]};"
        text += f"\nwgmma.mma_async.sync.aligned.m64n{2 * count}k16.f32.{dtype}.{dtype} "
        text += "{" + registers + "}" + f", a, b, 1, 1, 1, {flips[0]}, {flips[1]};"
    text += "\nwgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1; }"
    return asm(text, *[_descriptor(address) for address in addresses], update=sums)


def finish(sums):
    return asm("wgmma.wait_group.sync.aligned 0;", update=sums)
