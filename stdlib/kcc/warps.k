"""Votes and positions."""


def any_sync(mask, predicate):
    return ballot_sync(mask, predicate) != 0


def all_sync(mask, predicate):
    return ballot_sync(mask, not predicate) == 0


def lanemask_lt():
    return (u64(1) << laneid()) - 1


def work_dim():
    _, y, z = gridsize(3)
    return selp(z > 1, 3, selp(y > 1, 2, 1))
