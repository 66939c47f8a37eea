"""The matrix instruction of one warp, which adds 16 terms to 16 rows of `WIDTH` sums.

`cpu` runs the form that has its number of lanes. `gfx90a` is left out, since its form flushes subnormal operands.
"""

_IS_AMPERE = target.startswith("sm_") and not target.startswith("sm_7")
_IS_MFMA = target in ("gfx942", "gfx950") or (target == "cpu" and warpsize == 64)

FORM = "mfma" if _IS_MFMA else "mma" if _IS_AMPERE or target == "cpu" else "wmma" if target.startswith("gfx11") else None
LANES = 64 if _IS_MFMA else 32
WIDTH = 16 if FORM in ("mfma", "wmma") else 8
SUMS = 16 * WIDTH // LANES


def sum_places(lane):
    """The row and column of each of a lane's sums."""
    if FORM == "mfma":
        return [(lane // 16 * 4 + at, lane % 16) for at in range(4)]
    if FORM == "wmma":
        return [(lane // 16 + 2 * at, lane % 16) for at in range(8)]
    return [(lane // 4 + down, lane % 4 * 2 + right) for down in (0, 8) for right in (0, 1)]


def word_places(lane, is_left):
    """For each word that a lane holds of an operand, its row or column, and the first of its two terms."""
    if FORM == "mfma":
        return [(lane % 16, lane // 16 * 4 + k) for k in (0, 2)]
    if FORM == "wmma":
        return [(lane % 16, k) for k in range(0, 16, 2)]
    return [(lane // 4 + down, lane % 4 * 2 + k) for k in (0, 8) for down in ((0, 8) if is_left else (0,))]


def multiply(dtype, left, right, sums):
    return _matrix(FORM, dtype, (*left, *right, *sums))
