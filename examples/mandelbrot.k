"""The Mandelbrot set: complex numbers, a device function, and a loop that each thread leaves in its own time.

kcc run examples/mandelbrot.k --grid 2,2 --block 8,4 corner=-2-1j step=0.25 'image=zeros:u8[8,12]'
"""

LIMIT = 50


def escape_time(c):
    """A function without annotations works on any type, here c64 or c128."""
    z = c
    for steps in range(LIMIT):
        if z.real * z.real + z.imag * z.imag > 4:
            return steps
        z = z * z + c
    return LIMIT


@kernel
def mandelbrot(corner: c64, step: f32, image: u8[height, width]):
    x, y = grid(2)
    if x < width and y < height:
        image[y, x] = escape_time(corner + complex(x * step, y * step))
