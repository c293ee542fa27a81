// What a kernel in CUDA C expects, and HIP lacks or spells otherwise. It comes before a user's source.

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

// With anything but another half, a half becomes a float.
#define HSDK_MIXED(op, Other)                                                                      \
    __device__ inline auto operator op(const __half& a, Other b) { return __half2float(a) op b; } \
    __device__ inline auto operator op(Other a, const __half& b) { return a op __half2float(b); }
#define HSDK_WITH(Other)                                                                    \
    HSDK_MIXED(+, Other) HSDK_MIXED(-, Other) HSDK_MIXED(*, Other) HSDK_MIXED(/, Other)     \
    HSDK_MIXED(<, Other) HSDK_MIXED(>, Other) HSDK_MIXED(<=, Other) HSDK_MIXED(>=, Other)   \
    HSDK_MIXED(==, Other) HSDK_MIXED(!=, Other)
HSDK_WITH(float) HSDK_WITH(double) HSDK_WITH(int) HSDK_WITH(unsigned) HSDK_WITH(int64_t) HSDK_WITH(uint64_t)

// A warp has 32 threads, and is a half of a wave of 64. A wave's threads run in step, so the masks are not needed.
#define warpSize 32
#define HSDK_SHUFFLE(how, value, lane, width, ...) how(value, lane, width)
#define __shfl_sync(mask, ...) HSDK_SHUFFLE(__shfl, __VA_ARGS__, 32, 0)
#define __shfl_up_sync(mask, ...) HSDK_SHUFFLE(__shfl_up, __VA_ARGS__, 32, 0)
#define __shfl_down_sync(mask, ...) HSDK_SHUFFLE(__shfl_down, __VA_ARGS__, 32, 0)
#define __shfl_xor_sync(mask, ...) HSDK_SHUFFLE(__shfl_xor, __VA_ARGS__, 32, 0)
#define __ballot_sync(mask, ...) (unsigned(__ballot(__VA_ARGS__) >> (__lane_id() & 32)) & (mask))
#define __any_sync(mask, ...) (__ballot_sync(mask, __VA_ARGS__) != 0)
#define __all_sync(mask, ...) (__ballot_sync(mask, !(__VA_ARGS__)) == 0)
#define __syncwarp(...) (__threadfence_block(), __builtin_amdgcn_wave_barrier())
