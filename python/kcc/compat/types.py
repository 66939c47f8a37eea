"""Numba's scalar types, of which signatures are made."""

from ._signatures import Scalar, tuple_result

__all__ = ["b1", "bool_", "boolean", "byte", "c8", "c16", "complex64", "complex128", "double", "none", "void"]
__all__ += ["f2", "f4", "f8", "float16", "float32", "float64", "i1", "i2", "i4", "i8", "int_", "intc", "intp"]
__all__ += ["int8", "int16", "int32", "int64", "u1", "u2", "u4", "u8", "uint", "uintc", "uintp"]
__all__ += ["Tuple", "UniTuple", "uint8", "uint16", "uint32", "uint64"]

Tuple = UniTuple = tuple_result
void = none = Scalar("numba", "void")
boolean = bool_ = b1 = Scalar("numba", "boolean")
int8 = i1 = Scalar("numba", "int8")
int16 = i2 = Scalar("numba", "int16")
int32 = i4 = intc = Scalar("numba", "int32")
int64 = i8 = intp = int_ = Scalar("numba", "int64")
uint8 = u1 = byte = Scalar("numba", "uint8")
uint16 = u2 = Scalar("numba", "uint16")
uint32 = u4 = uintc = Scalar("numba", "uint32")
uint64 = u8 = uintp = uint = Scalar("numba", "uint64")
float16 = f2 = Scalar("numba", "float16")
float32 = f4 = Scalar("numba", "float32")
float64 = f8 = double = Scalar("numba", "float64")
complex64 = c8 = Scalar("numba", "complex64")
complex128 = c16 = Scalar("numba", "complex128")
