@kernel
def k(x: f32[:], n: int):
    if n > 0:
        v = x[0]
    x[1] = v  # warning[maybe-unassigned]: `v`
# ---
@kernel
def every_path_that_goes_on_assigns(x: f32[:], n: int):
    if n > 0:
        v = x[0]
    elif n < 0:
        return
    else:
        v = 1
    while True:
        w = x[2]
        if w > 0:
            break
    x[1] = v + w
# ---
@kernel
def k(x: f32[:], n: int):
    x[0] = x[1] / sqrt(n)  # warning[hidden-f64]
# ---
N = 7

@kernel
def no_f64_at_run_time_or_f64_on_purpose(x: f32[:], y: f64[:], n: int):
    x[0] = x[1] / sqrt(N) * 0.5 + x[2] / n
    y[0] = y[1] / sqrt(n)
    x[3] = f32(1 / n) * x[3]
# ---
@kernel
def k(h: u32[:]):
    mixed = h[0] + grid(1)
    mixed *= 747796405
    h[0] = mixed >> 28  # warning[widened-u32]: case.k:3:
# ---
@kernel
def masked_or_unsigned_or_not_multiplied(h: u32[:]):
    h[0] = ((h[0] + grid(1)) * 747796405 & 0xFFFFFFFF) >> 28
    h[1] = u64(h[1]) * 747796405 >> 32
    h[2] = (h[2] + grid(1)) >> 1
# ---
@kernel
def k(x: f32[:]):
    cell = local(f32, 4)
    x[0] = cell[4]  # warning[always-faults]: 4
# ---
@struct
class P:
    x: f32

@kernel
def a_changed_copy_that_is_read(points: P[:], n: int):
    p = points[0]
    for _ in range(n):
        points[1] = p
        p.x += 1
# ---
@struct
class Counter:
    n: i32

    def next(self):
        self.n += 1  # warning[lost-change]: return `self`
        return self.n

    def advanced(self):
        self.n += 1
        return self, self.n

@kernel
def k(out: i32[:]):
    counter, out[0] = Counter(0).advanced()
    out[1] = counter.next()
