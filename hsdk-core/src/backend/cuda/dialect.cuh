// What the kernel compiler needs of CUDA. NVRTC has no headers, so halves are held as their bits.

#define HSDK_FUNCTION __device__ inline
#define HSDK_SHARED __shared__

HSDK_FUNCTION float f16_to_f32(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

HSDK_FUNCTION unsigned short f32_to_f16(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// From a float to at most 32 bits, the instruction saturates, and gives 0 for NaN.
#define SATURATE_TO(type, name)                                             \
    HSDK_FUNCTION int saturate_to(type, float value) {                      \
        int result;                                                         \
        asm("cvt.rzi." name ".f32 %0, %1;" : "=r"(result) : "f"(value));    \
        return result;                                                      \
    }
SATURATE_TO(unsigned char, "u8")
SATURATE_TO(signed char, "s8")
SATURATE_TO(unsigned short, "u16")
SATURATE_TO(short, "s16")
SATURATE_TO(unsigned, "u32")
SATURATE_TO(int, "s32")

// Narrow integers are held as ints, and wrapped where the optimiser cannot see it. Left to narrow the
// arithmetic itself, CUDA 13.0 computes some unrolled chains of `signed char` wrongly.
#define WRAP_TO(name, conversion)                                \
    HSDK_FUNCTION int wrap_to_##name(int value) {                \
        int wrapped;                                             \
        asm(conversion " %0, %1;" : "=r"(wrapped) : "r"(value)); \
        return wrapped;                                          \
    }
WRAP_TO(u8, "cvt.u32.u8")
WRAP_TO(i8, "cvt.s32.s8")
WRAP_TO(u16, "cvt.u32.u16")
WRAP_TO(i16, "cvt.s32.s16")

HSDK_FUNCTION void barrier() { __syncthreads(); }

HSDK_FUNCTION void add_atomically(unsigned* word, unsigned value) { atomicAdd(word, value); }

// The count publishes the block's writes, and lets the last block see those of all.
HSDK_FUNCTION bool is_last_block(unsigned* counter, unsigned blocks) {
    unsigned before = blocks;
    if (threadIdx.x == 0) {
#if __CUDA_ARCH__ >= 700
        asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(counter), "r"(blocks - 1) : "memory");
#else
        __threadfence();
        before = atomicInc(counter, blocks - 1);
        __threadfence();
#endif
    }
    return __syncthreads_or(before == blocks - 1);
}
