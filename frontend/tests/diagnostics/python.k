@kernel
def k(x: f32[:]):
    try:  # error[unsupported]: exceptions...`assert`
        x[0] = 1
    except IndexError:
        pass
# ---
@kernel
def k(x: f32[:]):
    table = {1: 2}  # error[unsupported]: help
# ---
@kernel
def k(x: f32[:]):
    with x:  # error[unsupported]: `with`
        pass
# ---
COUNT = 0

@kernel
def k(x: f32[:]):
    global COUNT  # error[read-only]: `COUNT`
    COUNT = 1
# ---
def items():
    yield 1  # error[unsupported]: help
# ---
@kernel
def k(x: f32[:]):
    doubled = [2 * v for v in x]  # error[not-constant]: known at compile time
# ---
class Plain:  # error[unsupported]: `@struct`
    x: f32

@kernel
def k(x: Plain[:]):
    pass
# ---
for i in range(3):  # error[unsupported]: top level
    pass
# ---
@kernel
def k(x: f32[:]):
    scratch = zeros(f32, 4)  # error[unsupported]: `local(...)`
