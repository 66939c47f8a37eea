"""Numba's scalar types. Its short names count bytes. Signature strings are evaluated here."""

from kcc import bool_, complex64, complex128, float16, float32, float64, int8, int16, int32, int64, intp
from kcc import uint8, uint16, uint32, uint64, uintp

void = none = None
b1 = boolean = bool_
i1, i2, i4, i8 = int8, int16, int32, int64
u1, u2, u4, u8 = uint8, uint16, uint32, uint64
f2, f4, f8, c8, c16 = float16, float32, float64, complex64, complex128
char, short, intc, int_, long_, longlong = i1, i2, i4, i8, i8, i8
byte, uchar, ushort, uintc, uint, ulong, ulonglong = u1, u1, u2, u4, u8, u8, u8
double = float64


def CPointer(dtype):
    return ptr[dtype]


def Tuple(types):
    """As a signature's result, it leaves the tuple as the function made it."""


def UniTuple(dtype, count):
    """As `Tuple`."""
