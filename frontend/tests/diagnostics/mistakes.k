@kernel
def k(x: f32[:])  # error[syntax]: `:`
    pass
# ---
@kernel
def k(x: f32[:]):
    x[0] = (1 + 2  # error[syntax]: never closed
# ---
@kernel
def k(x: f32[:]):
    if x[0]:
        x[0] = 1
      x[1] = 2  # error[indentation]
# ---
import maths  # error[unknown-module]: `math`

@kernel
def k(x: f32[:]):
    x[0] = maths.sin(x[0])
# ---
import math

@kernel
def k(x: f32[:]):
    x[0] = math.sinn(x[0])  # error[unknown-attribute]: did you mean `sin`
    x[1] = x.shap[0]  # error[unknown-attribute]: did you mean `shape`
    x[2] = threadidx.x  # error[unknown-name]: did you mean `threadIdx`
    x[3] = threadIdx.w  # error[unknown-attribute]: `w`
# ---
def never_called(x):
    return x + missing  # error[unknown-name]: `missing`
# ---
def f(): pass
def f(): pass  # error[duplicate]: case.k:1:
# ---
@struct
class P:
    x: f32
    x: f32  # error[duplicate]: `x`
# ---
A = A + 1  # error[cycle]: `A`
# ---
TILE = 24
assert TILE % 16 == 0, "TILE must be a multiple of 16"  # error[assertion]: multiple of 16
# ---
def inner(a):
    return a[0]  # error[type]: case.k:5:...case.k:9:

def outer(a):
    return inner(a)

@kernel
def k(x: f32[:]):
    x[0] = outer(x[0])
# ---
def f(a, scale=1):
    return a * scale

@kernel
def k(x: f32[:]):
    x[0] = f()  # error[arguments]: `a`
    x[1] = f(1, 2, 3)  # error[arguments]: 3
    x[2] = f(1, scal=2)  # error[arguments]: did you mean `scale`
    x[3] = f(1, a=2)  # error[arguments]: `a`
    atomic_add(x, 0, 1, order="strict")  # error[arguments]: "acq_rel"
# ---
@kernel
def k(x: f32[:], y: f32[:, :]):
    x[0, 1] = 0  # error[index]: too many
    x[0] = (1, 2)[2]  # error[index]: 2 items
    x[1] = x + 1  # error[type]: index the array
    x[2] = x[0] << 1  # error[type]: `<<`
    x[3] = y[0]  # error[type]: f32[
    a, b = y.shape + (1,)  # error[type]: 3
    atomic_xor(x, 0, 1)  # error[type]: f32
    x[4] = bitcast(u64, x[0])  # error[type]: u64
    x[5] = 2**64 * i32(x[0])  # error[overflow]: 64 bits
# ---
@kernel
def k(x: f32[:], big: u64, n: int):
    v = big
    if n > 0:
        v = n
    x[0] = v  # error[join]: `u64`...`i64`
# ---
@kernel
def k(x: f32[:], n: int):
    v = x if n > 0 else 1  # error[join]
    x[0] = v
# ---
@kernel
def k(x: f32[:]):
    x[0] = later  # error[unassigned]: `later`
    later = 1
# ---
TABLE = constant(i32, [1, 2])

@kernel
def k(x: f32[n]):
    n = 3  # error[read-only]: `n`
    TABLE[0] = 5  # error[read-only]: `local(...)`
# ---
def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)  # error[recursion]: `depth`

@kernel
def k(x: i64[:]):
    x[0] = depth(x[1])
# ---
@kernel(block=(64, 32))  # error[signature]: 1024
def k():
    pass
# ---
@kernel
def k(x: f32[:]):
    return x[0]  # error[type]
# ---
@kernel
def k(x: f32[:]):
    x[0] = asm("mov.f32 $0, 0f00000000;", result=f32)  # error[target]: target.startswith
# ---
@kernel
def k(x: f32[:]):
    tile = shared(f32, (128, 128))  # error[limit]: shared(
    tile[0, 0] = x[0]
# ---
@kernel
def k(x: f32[:]):
    break  # error[syntax]: loop
# ---
@struct
class Angle:
    turns: f32

    def __init__(self, degrees):  # error[unsupported]: made from its fields
        self.turns = degrees / 360


@kernel
def k(angles: Angle[:]):
    pass
# ---
@struct
class Filter:
    taps: f32[4]  # error[type]: vec[f32, 4]


@kernel
def k(filters: Filter[:]):
    pass
