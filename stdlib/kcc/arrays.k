"""Assignment to a whole view."""

BUFFERED = 16


def assign(target, value):
    if _kind(value) == "array":
        _require(value.ndim <= target.ndim, f"an array of {value.ndim} axes cannot be copied into one of {target.ndim}")
        copy(target, value)
    elif _kind(value) == "tuple" and (target.ndim > 1 or _kind(target.dtype) != "vec"):
        assert len(value) == len(target), f"{len(value)} items cannot be copied into {len(target)}"
        for i, item in enumerate(value):
            target[i] = item
    elif _kind(value) == "vec" and target.ndim == 1 and _kind(target.dtype) != "vec":
        assign(target, tuple(value))
    else:
        fill(target, value)


def fill(target, value):
    for i in range(len(target)):
        target[i] = value


def copy(target, source):
    """The views may overlap; the result is then as if the source were read first."""
    if source.ndim == 0:
        fill(target, source[()])
    elif not _may_overlap(target, source):
        copy_forwards(target, source)
    elif source.ndim == 1 and _is_known(len(source)) and 1 < len(source) <= BUFFERED and target.ndim == 1:
        assign(target, tuple(source))
    else:
        copy_in_safe_order(target, source)


def copy_forwards(target, source):
    """Missing axes, and those of length 1, are repeated as in NumPy."""
    if source.ndim < target.ndim:
        for i in range(len(target)):
            copy_forwards(target[i], source)
        return
    step = int(len(source) != 1)
    assert not step or len(source) == len(target), f"{len(source)} items cannot be copied into {len(target)}"
    for i in range(len(target)):
        if target.ndim == 1:
            target[i] = source[i * step]
        else:
            copy_forwards(target[i], source[i * step])


def span(view):
    """The first byte that a view touches, and the one after its last."""
    low, high = _offset(view), _offset(view) + view.itemsize
    for extent, stride in zip(view.shape, view.strides):
        low, high = low + min((extent - 1) * stride, 0), high + max((extent - 1) * stride, 0)
    return low, high


def copy_in_safe_order(target, source):
    (low, high), (start, end) = span(target), span(source)
    if (low < end) & (start < high) & (target.size > 0):
        if target.ndim == source.ndim and target.strides == source.strides and target.shape == source.shape:
            copy_shifted(target, source)
            return
        assert not is_clobbered(target, source), "these views overlap; copy through a `local` array"
    copy_forwards(target, source)


def copy_shifted(target, source):
    """With equal strides, going through memory from the side that is written first reads each item in time."""
    downwards = _offset(target) > _offset(source)
    axes = tuple(enumerate(zip(target.shape, target.strides)))

    def along(axis, extent, stride, position):
        for other, (size, step) in axes:
            if other != axis and (abs(step) < abs(stride)) | (abs(step) == abs(stride)) & (other < axis):
                position //= size
        index = position % extent
        return selp((stride > 0) == downwards, extent - 1 - index, index)

    for position in range(target.size):
        index = tuple(along(axis, extent, stride, position) for axis, (extent, stride) in axes)
        target[index] = source[index]


def is_clobbered(target, source):
    """Whether a copy in C order would write an item of the source before it has last read it."""
    for written in range(target.size):
        place = byte_of(target, written, target.shape)
        for read in range(written + 1, target.size):
            other = byte_of(source, read, target.shape)
            if place < other + source.itemsize and other < place + target.itemsize:
                return True
    return False


def byte_of(view, position, shape):
    """Where the item at a position in C order lies, once the view is repeated to `shape`."""
    place = _offset(view)
    for extent, own, stride in zip(reversed(shape), reversed(view.shape), reversed(view.strides)):
        place += selp(own == 1, 0, position % extent * stride)
        position //= extent
    return place
