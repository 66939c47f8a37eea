"""Numba's vector types, and CUDA's names for them."""


def _of(lane):
    return vec[lane, 2], vec[lane, 3], vec[lane, 4]


int8x2, int8x3, int8x4 = char2, char3, char4 = _of(i8)
int16x2, int16x3, int16x4 = short2, short3, short4 = _of(i16)
int32x2, int32x3, int32x4 = int2, int3, int4 = _of(i32)
int64x2, int64x3, int64x4 = long2, long3, long4 = _of(i64)
uint8x2, uint8x3, uint8x4 = uchar2, uchar3, uchar4 = _of(u8)
uint16x2, uint16x3, uint16x4 = ushort2, ushort3, ushort4 = _of(u16)
uint32x2, uint32x3, uint32x4 = uint2, uint3, uint4 = _of(u32)
uint64x2, uint64x3, uint64x4 = ulong2, ulong3, ulong4 = _of(u64)
float32x2, float32x3, float32x4 = float2, float3, float4 = _of(f32)
float64x2, float64x3, float64x4 = double2, double3, double4 = _of(f64)
