"""Tuples, structs, vectors and complex numbers."""


@struct
class Point:
    x: f32
    y: f32

    def norm2(self):
        return self.x * self.x + self.y * self.y


@struct
class Body:
    tag: u8
    place: Point
    mass: f64 = 1.5


#> run: a=3 b=4 out=zeros:i64[6]
#> out: 4 3 7 3 4 3
@kernel
def tuples_unpack_index_and_compare(a: int, b: int, out: i64[:]):
    a, b = b, a
    (first, _), last = (a, b), (a, b, a + b)[-1]
    out[0], out[1], out[2] = first, b, last
    out[3], out[4] = len((a,) + (a, b)), (a, b, 9)[a - 4]
    out[5] = ((a, b) == (4, 3)) + 2 * (b in (1, 2, 3))


#> run: bodies=zeros:[2] out=zeros:f64[6]
#> out: 25 1.5 2.5 44 3 24
@kernel
def a_struct_is_copied_and_stored_in_place(bodies: Body[:], out: f64[:]):
    bodies[0] = Body(tag=len(bodies) + 298, place=Point(3, 4))
    copy = bodies[0]
    copy.mass += 1
    bodies[1] = copy
    bodies[1].place.x = 9
    out[0], out[1], out[2] = bodies[0].place.norm2(), bodies[0].mass, bodies[1].mass
    out[3], out[4], out[5] = bodies[1].tag, copy.place.x, bodies.itemsize


#> run: --block 3 points=zeros:[3] out=zeros:f32[3]
#> out: 0 5 20
@kernel
def a_field_of_an_array_is_a_view(points: Point[:], out: f32[:]):
    t = threadIdx.x
    points.x[t], points.y[t] = t, 2 * t
    out[t] = points[t].norm2()


#> run: --block 4 out=zeros:f32[4]
#> out: 3 2 5 0
@kernel
def structs_join_and_live_in_shared_memory(out: f32[:]):
    t, stage = threadIdx.x, shared(Point, 4)
    point = Point(t, 0)
    if t == 1:
        point.y = 4
    stage[t] = point
    syncthreads()
    out[t] = stage[3 - t].x + stage[3 - t].y


#> run: p=(3,4) out=zeros:f32[1]
#> out: 25
@kernel
def a_struct_is_a_parameter(p: Point, out: f32[:]):
    out[0] = p.norm2()


#> run: --block 2 x=arange:f32[2,4] y=zeros:f32[2,4]
#> y: 1 2 3 -1 9 10 11 -1
@kernel
def vector_operators_work_on_each_lane(x: vec[f32, 4][:], y: vec[f32, 4][:]):
    v = 2 * x[grid(1)] - vec[f32, 4](0, 1, 2, 3) + 1
    v[3] = -1
    y[grid(1)] = v


#> run: --block 2 x=arange:i32[2,3] out=zeros:i64[3]
#> x: 0 1 2 3 40 5
#> out: 0 40 16
@kernel
def three_lanes_take_the_room_of_four(x: vec[i32, 3][:], out: i64[:]):
    t = threadIdx.x
    x[t][t] *= 10
    v = x[t]
    out[t], out[2] = v[t], x.itemsize


#> each: c64 c128
#> run: a=$:3+4j b=$:1-2j out=zeros:$[8]
#> out: 4+2j 2+6j 11-2j -1+2j 3-4j 5 -7+24j 2+1j
#> within: 1e-6
@kernel
def complex_arithmetic(a, b, out):
    out[0], out[1], out[2], out[3] = a + b, a - b, a * b, a / b
    out[4], out[5], out[6], out[7] = a.conjugate(), abs(a), a**2, sqrt(a)


#> run: z=1+1j out=zeros:c128[2]
#> out: 1.4686939399158851+2.2873552871788423j 0.34657359027997264+0.7853981633974483j
#> within: 1e-14
@kernel
def complex_exp_and_log(z: c128, out: c128[:]):
    out[0], out[1] = exp(z), log(z)


#> run: z=3e37+4e37j out=zeros:f32[3]
#> out: 5e37 1 6.3245553e18
#> within: 1e-6
@kernel
def large_complex_values_do_not_overflow(z: c64, out: f32[:]):
    out[0], out[1], out[2] = abs(z), (z / z).real, sqrt(z).real


#> run: --block 2 z=ones:c64[2]
#> z: 1+2j 1+3j
@kernel
def the_parts_of_a_complex_array_are_views(z: c64[:]):
    z.imag[threadIdx.x] = z.real[threadIdx.x] + threadIdx.x + 1


#> run: n=7 x=0.5 z=1-2j
#> prints: n=7, half=0.5 (7, 8)
#> prints: (1-2j)|Point(x=0.5, y=1.0)|100%d {}
@kernel
def formatted_strings_and_whole_values_print(n: i32, x: f32, z: c64):
    print(f"n={n}, half={x}", (n, n + 1))
    print(z, Point(x, 1), "100%d {}", sep="|")


#> run: n=7
#> fails: 7 is not 8
@kernel
def an_assert_shows_its_integers(n: i32):
    assert n % 2 == 0, f"{n} is not {n + 1}"  # blamed


#> run: n=-255 x=0.1 big=0xffffffffffffffff
#> prints: n=-255 n + 1 = -254 |  -255|-255  |-000ff|-377|FFFFFFFFFFFFFFFF|01|
#> prints: |0.100|+1.00e-01|0.1|1e+07|  0.1|-255.0|  inf|ab  |  ab|0.1|
@kernel
def fields_take_formats(n: i32, x: f32, big: u64):
    print(f"{n=} {n + 1 = } |{n:6}|{n:<6d}|{n:06x}|{n:o}|{big:X}|{n < 0:02}|")
    print(f"|{x:.3f}|{x:+.2e}|{x:g}|{x * 1e8:g}|{x:5}|{n:.1f}|{x / 0:5.1f}|{'ab':4}|{'ab':>4}|{x!r}|")


#> run: n=3 out=zeros:i32[8]
#> out: 1 0 1 1 1 0 3 1
@struct
class Size:
    value: i32

    def __abs__(self):
        return abs(self.value)

    def __eq__(self, other):
        return abs(self) == abs(other)

    def __lt__(self, other):
        return abs(self) < abs(other)


@kernel
def a_struct_says_how_it_compares(n: i32, out: i32[:]):
    a, b, zero = Size(n), Size(-n), Size(0)
    out[:6] = a == b, a != b, (a, 1) == (b, 1), a in (zero, b), b > zero, b < zero
    out[6:] = abs(b), a is not None


#> run: x=arange:i32[2,3] n=-5
#> prints: True False True True False
#> prints: 15 5 2.5 4 3 2
#> prints: 1 (2, 5) -1 -5
#> prints: (1, 0) (1, 2) True False True
@kernel
def arrays_are_searched_and_reduced(x: i32[:, :], n: int):
    print(4 in x, 4 in x[0], -n in range(1, 9, 2), "m_" in "sm_90", n in range(n + 1, 0))
    print(x.sum(), x.max(), x.mean(), x.transpose()[1, 1], n.bit_length(), n.bit_count())
    nearest = min(range(3), key=lambda j: abs(x[1, j] - 4))
    print(nearest, max(enumerate(x[1]), key=lambda pair: pair[1]), max(x[0, 3:], default=-1), max(2, n, key=abs))
    print(min((x[1, j] % 2 + 2 * (j == 1), j) for j in range(3)), max((1, n), (1, 2)), (1, n) < (1, 2), (n,) < (n,), (n,) <= (n,))
