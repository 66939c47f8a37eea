"""`cuda.atomic`. Each gives the old value."""

add, sub, exch, inc, dec, cas = atomic_add, atomic_sub, atomic_exch, atomic_inc, atomic_dec, atomic_cas
and_, or_, xor = atomic_and, atomic_or, atomic_xor
nanmin, nanmax = atomic_min, atomic_max


def compare_and_swap(ary, old, val):
    return atomic_cas(ary, 0, old, val)


def _unless_nan(update, ary, idx, val):
    """A NaN that is in the array stays there. None can arrive between the two steps, since `update` stores none."""
    if _kind(ary.dtype) != "float":
        return update(ary, idx, val)
    old = atomic_load(ary, idx)
    return old if isnan(old) else update(ary, idx, val)


def min(ary, idx, val):
    return _unless_nan(atomic_min, ary, idx, val)


def max(ary, idx, val):
    return _unless_nan(atomic_max, ary, idx, val)
