// The types that a kernel's source gets without a CUDA toolkit: integers of fixed width, and halves.

#ifndef HSDK_TYPES
#define HSDK_TYPES

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
}

// Arithmetic on two halves is done in single precision and then rounded, as `Val<f16>` does it.
struct __half {
    unsigned short bits;

    __half() = default;
    __device__ __half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }

    __device__ operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }

    __device__ __half operator-() const { return -float(*this); }
};
typedef __half half;

// With anything but another half, the half becomes a float.
template <typename A, typename B>
struct __BothHalves {};
template <>
struct __BothHalves<__half, __half> {
    using Result = __half;
};

#define HSDK_HALF_OPERATOR(op, name)                                                                      \
    __device__ inline __half name(__half a, __half b) { return float(a) op float(b); }                    \
    __device__ inline __half& operator op##=(__half& a, __half b) { return a = name(a, b); }              \
    template <typename A, typename B>                                                                     \
    __device__ typename __BothHalves<A, B>::Result operator op(A a, B b) { return name(a, b); }
HSDK_HALF_OPERATOR(+, __hadd)
HSDK_HALF_OPERATOR(-, __hsub)
HSDK_HALF_OPERATOR(*, __hmul)
HSDK_HALF_OPERATOR(/, __hdiv)
#undef HSDK_HALF_OPERATOR

__device__ inline __half __float2half(float value) { return value; }
__device__ inline __half __float2half_rn(float value) { return value; }
__device__ inline float __half2float(__half value) { return value; }
__device__ inline unsigned short __half_as_ushort(__half value) { return value.bits; }

__device__ inline __half __ushort_as_half(unsigned short bits) {
    __half value;
    value.bits = bits;
    return value;
}

#endif
