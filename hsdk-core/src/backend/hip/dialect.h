// What the kernel compiler needs of HIP. Threads meet only at barriers, so a wave may have 32 of them or 64.

#define HSDK_FUNCTION __device__ inline
#define HSDK_SHARED __shared__

// The one mode of a generated kernel: it does its work once.
struct Plain {
    bool is_done;

    __device__ bool begin() { return !is_done; }
    __device__ void end() { is_done = true; }
};

HSDK_FUNCTION float f16_to_f32(unsigned short bits) {
    _Float16 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

HSDK_FUNCTION unsigned short f32_to_f16(float value) {
    const _Float16 rounded = value;
    unsigned short bits;
    memcpy(&bits, &rounded, sizeof bits);
    return bits;
}

HSDK_FUNCTION int wrap_to_u8(int value) { return (unsigned char)value; }
HSDK_FUNCTION int wrap_to_i8(int value) { return (signed char)value; }
HSDK_FUNCTION int wrap_to_u16(int value) { return (unsigned short)value; }
HSDK_FUNCTION int wrap_to_i16(int value) { return (short)value; }

HSDK_FUNCTION void barrier() { __syncthreads(); }

HSDK_FUNCTION void add_atomically(unsigned* word, unsigned value) { atomicAdd(word, value); }

// Every thread fences, since the waves of a block need not share a cache. The first fence publishes the
// block's writes, and the second lets the last block see those of all.
HSDK_FUNCTION bool is_last_block(unsigned* counter, unsigned blocks) {
    __threadfence();
    __syncthreads();
    const bool is_last = __syncthreads_or(threadIdx.x == 0 && atomicInc(counter, blocks - 1) == blocks - 1);
    __threadfence();
    return is_last;
}
