// What generated kernels need on every device. The dialect's prelude comes before this.

HSDK_FUNCTION int clamped(int index, int extent) {
    const int raised = index < 0 ? 0 : index;
    return raised < extent ? raised : extent - 1;
}

HSDK_FUNCTION int mirrored(int index, int extent) {
    const unsigned period = extent > 1 ? 2u * (extent - 1) : 1;
    const unsigned phase = (index < 0 ? 0u - index : index) % period;
    return phase < period - phase ? phase : period - phase;
}

HSDK_FUNCTION int wrapped(int index, int extent) {
    const int rest = index % extent;
    return rest < 0 ? rest + extent : rest;
}

template <typename To, typename From>
HSDK_FUNCTION To from_bits(From bits) {
    To value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// N neighbouring elements, which one instruction loads or stores, or the parts of a complex number.
template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
    T at[N];
};

HSDK_FUNCTION float bf16_to_f32(unsigned short bits) { return from_bits<float>((unsigned)bits << 16); }

// Rounds to nearest even.
HSDK_FUNCTION unsigned short f32_to_bf16(float value) {
    const unsigned bits = from_bits<unsigned>(value);
    return value != value ? (bits >> 16) | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// Rust's `as` from a float to the integer type T: saturating, and 0 for NaN. A dialect may have an overload.
template <typename T, typename F>
HSDK_FUNCTION T saturate_to(T, F value) {
    const bool is_signed = T(-1) < T(0);
    const T high = T(~0ull >> (64 - 8 * sizeof(T) + is_signed));
    const T low = T(~high);
    return value != value ? T(0) : value <= F(low) ? low : value >= F(high) ? high : T(value);
}
