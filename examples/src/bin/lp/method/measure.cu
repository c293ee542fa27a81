// What is measured after a window. `measure.rs` names the sums, and has a twin of each kernel.

// A side has so many. The last is no sum, but the largest error.
constexpr unsigned SUMS = 11;

struct Combine {
    unsigned sum;

    __device__ double operator()(double a, double b) const { return sum % SUMS < SUMS - 1 ? a + b : fmax(a, b); }
};

// See `quality.rs`.
__device__ double relative(double error, double stated, double terms, double floor) {
    const double SLIGHT = 1e-2;
    return fabs(error) / (fmax(fabs(stated), floor) + (fabs(stated) < SLIGHT * floor ? terms : SLIGHT * terms));
}

// The grid has a layer for the columns, and one for the rows. Each warp writes its part of each sum.
extern "C" __global__ void measure(const double* columns, unsigned column_count, const double* rows, unsigned row_count, double* parts) {
    const bool is_row = blockIdx.y;
    const Side<const double> side = {is_row ? rows : columns, is_row ? row_count : column_count};
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    double sums[SUMS] = {};
    for (unsigned i = thread; i < side.len; i += gridDim.x * blockDim.x) {
        const double value = side(Candidate, i), product = side(Product, i), cost = side(Cost, i);
        const double lower = side(Lower, i), upper = side(Upper, i);
        double gap, residual, stated;
        if (is_row) {
            stated = clamp(product, lower, upper), residual = product - stated;
            gap = value == 0 ? 0 : value * (product - (value > 0 ? lower : upper));
        } else {
            const bool has_room = cost - product > 0 ? value > lower : value < upper;
            stated = cost, residual = has_room ? cost - product : 0;
            gap = residual * value;
        }
        const double error = relative(residual, stated, side(Terms, i), side(Floor, i));
        const double first = side(FirstMove, i), last = side(LastMove, i), drift = value - side(Anchor, i);
        const double terms[SUMS] = {first * first, last * last, first * side(FirstProduct, i), last * side(LastProduct, i),
                                    drift * drift, cost * value, fabs(cost * value), gap, gap * gap, error * error, error};
#pragma unroll
        for (unsigned sum = 0; sum < SUMS; ++sum) sums[sum] = Combine{sum}(sums[sum], terms[sum]);
    }
#pragma unroll
    for (unsigned sum = 0; sum < SUMS; ++sum) {
        const double part = across(32, sums[sum], Combine{sum});
        if (thread % 32 == 0) parts[(thread / 32 * 2 + is_row) * SUMS + sum] = part;
    }
}

// A warp for each sum combines its parts.
extern "C" __global__ void total(const double* parts, unsigned warps, double* totals) {
    const Combine combine = {blockIdx.x};
    double value = 0;
#pragma unroll 8
    for (unsigned warp = threadIdx.x; warp < warps; warp += 32) value = combine(value, parts[warp * 2 * SUMS + blockIdx.x]);
    value = across(32, value, combine);
    if (threadIdx.x == 0) totals[blockIdx.x] = value;
}
