"""Reductions over generators, ranges, tuples and 1-D arrays."""


def widened(item):
    """Integers accumulate in 64 bits."""
    if _kind(item) in ("bool", "signed", "unsigned") and type(item).itemsize < 8:
        return int(item)
    return item


def sum(items, start=0):
    total = start
    for item in items:
        total += widened(item)
    return total


def prod(items, start=1):
    total = start
    for item in items:
        total *= widened(item)
    return total


def any(items):
    for item in items:
        if item:
            return True
    return False


def all(items):
    for item in items:
        if not item:
            return False
    return True


def contains(items, wanted):
    return any(item == wanted for item in (items.flat if _kind(items) == "array" else items))


def bound(dtype, is_highest):
    """The highest or the lowest value of a real type."""
    bits = 8 * dtype.itemsize
    if _kind(dtype) == "float":
        return dtype(inf if is_highest else -inf)
    if _kind(dtype) == "signed":
        return dtype(2 ** (bits - 1) - 1 if is_highest else -(2 ** (bits - 1)))
    return dtype(2**bits - 1 if is_highest else 0)


def extreme(items, pick, is_least):
    """`min` or `max` of one argument. It faults if there are no items."""
    if _kind(items) in ("tuple", "vec"):
        _require(len(items) > 0, "`min` and `max` need at least one item")
        return pick(*items) if len(items) > 1 else items[0]
    _require(_kind(items) in ("array", "other"), "`min` and `max` take two or more values, or a generator")
    sample, count, seen = _sample(items), _count(items), 0
    if _kind(sample) in ("tuple", "struct"):
        return extreme_by(items, is_least, None, None)
    best = bound(type(sample) if _kind(sample) in ("bool", "signed", "unsigned", "float") else int, is_least)
    for item in items:
        best = pick(best, item)
        if count is None:
            seen += 1
    assert (seen if count is None else count) > 0, "`min` or `max` of no items"
    return best


def extreme_by(items, is_least, key, default):
    """`min` or `max` with a `key` or a `default`. As in Python, the first of equal items wins."""
    measure = (lambda item: item) if key is None else key
    best = _zero(_sample(items)) if default is None else default
    record, found = _zero(_sample(measure(item) for item in items)), False
    for item in items:
        size = measure(item)
        if not found or (size < record if is_least else size > record):
            best, record, found = item, size, True
    assert found or default is not None, "`min` or `max` of no items"
    return best


def precedes(a, b, or_equal):
    """The order of two tuples."""
    for first, second in zip(a, b):
        if first != second:
            return first < second
    return len(a) <= len(b) if or_equal else len(a) < len(b)


def _zero(sample):
    if _kind(sample) == "tuple":
        return tuple(_zero(part) for part in sample)
    return 0 if sample is None else type(sample)()
