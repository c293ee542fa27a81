// The iteration of restarted, reflected Halpern PDHG, and its measurements. `layout.rs` has the same
// layouts, and `kernels.rs` a twin of each kernel.

enum Field { Iterate, Anchor, Candidate, Reflected, Aside, Product, Terms, Cost, Lower, Upper, Floor };

enum Sum { PrimalMove, DualMove, Cross, PrimalDrift, DualDrift, Objective, ObjectiveTerms, RowGap, ColumnGap,
           GapSquares, RowErrors, ColumnErrors, WorstRow, WorstColumn, SUMS };

struct Step {
    double primal, dual, iterations_since_restart;
    unsigned long long restarts;
};

// The columns' or the rows' vectors, one after the other.
template <typename T>
struct Side {
    T* fields;
    size_t len;

    __device__ T& operator()(Field field, unsigned index) const { return fields[field * len + index]; }
};

__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ double clamp(double value, double lower, double upper) { return fmin(fmax(value, lower), upper); }

// The first of each `lanes` neighbouring threads gets their sum.
__device__ double sum_over(unsigned lanes, double value) {
    for (unsigned offset = 16; offset; offset /= 2) {
        const double other = __shfl_down_sync(~0u, value, offset);
        if (offset < lanes) value += other;
    }
    return value;
}

// One thread's part in a sparse product. `shares.rs` says how the rows are shared.
struct Share {
    static constexpr unsigned PIECE = 64;

    uint4 own;
    const uint2* pieces;
    const unsigned* indices;
    const double* values;
    volatile double* partial_sums;
    unsigned* arrivals;

    __device__ unsigned row() const { return own.z; }

    // True for the one thread that gets the whole row's product. The order of the sum is fixed.
    template <bool MAGNITUDES = false>
    __device__ bool multiply(const double* vector, double& product) const {
        const unsigned lanes = min(own.w, 32u), lane = threadIdx.x % 32, warp = thread_index() / 32;
        double sum = 0;
#pragma unroll 4
        for (unsigned at = own.x; at < own.y; at += lanes) {
            const double value = values[at], element = vector[indices[at]];
            sum = MAGNITUDES ? fma(fabs(value), fabs(element), sum) : fma(value, element, sum);
        }
        product = sum_over(lanes, sum);
        if (own.w != PIECE) return lanes && lane % lanes == 0;

        // The row's last warp to arrive adds up its pieces.
        const unsigned first = pieces[warp].x, count = pieces[warp].y;
        bool is_last = false;
        if (lane == 0) {
            partial_sums[warp] = product;
            __threadfence();
            is_last = atomicInc(&arrivals[first], count - 1) == count - 1;
        }
        if (!__any_sync(~0u, is_last)) return false;
        __threadfence();
        sum = 0;
        for (unsigned piece = lane; piece < count; piece += 32) sum += partial_sums[first + piece];
        product = sum_over(32, sum);
        return lane == 0;
    }
};

// A kernel with a thread for each share of one side's matrix. Its row's own operands are loaded first,
// so that they arrive while the product is under way.
#define SPARSE_KERNEL(name)                                                                            \
    __device__ void name##_of(Share, Side<double>, Side<const double>, Step, unsigned, bool);          \
    extern "C" __global__ void name(const uint4* shares, const uint2* pieces, const unsigned* indices, \
                                    const double* values, double* partial_sums, unsigned* arrivals,    \
                                    unsigned threads, double* own, unsigned len, const double* other,  \
                                    unsigned other_len, const Step* step, unsigned position,           \
                                    unsigned keeps) {                                                  \
        if (thread_index() >= threads) return;                                                         \
        name##_of({shares[thread_index()], pieces, indices, values, partial_sums, arrivals},           \
                  {own, len}, {other, other_len}, *step, position, keeps);                             \
    }                                                                                                  \
    __device__ void name##_of(Share share, Side<double> own, Side<const double> other, Step step,      \
                              unsigned position, bool keeps)

// Halpern's step: towards the reflection, and ever less towards the anchor.
__device__ double weight_at(Step step, unsigned position) {
    const double k = step.iterations_since_restart + position;
    return k / (k + 1);
}

SPARSE_KERNEL(primal) {
    const unsigned j = share.row();
    const double x = own(Iterate, j), anchor = own(Anchor, j), cost = own(Cost, j);
    const double lower = own(Lower, j), upper = own(Upper, j), weight = weight_at(step, position);
    double product;
    if (!share.multiply(&other(Iterate, 0), product)) return;

    const double free = x - step.primal * (cost - product), candidate = clamp(free, lower, upper);
    const double reflected = 2 * candidate - x;
    own(Reflected, j) = reflected;
    own(Iterate, j) = weight * reflected + (1 - weight) * anchor;
    if (keeps) own(Candidate, j) = candidate;
}

SPARSE_KERNEL(dual) {
    const unsigned i = share.row();
    const double y = own(Iterate, i), anchor = own(Anchor, i), shift = y / step.dual;
    const double lower = own(Lower, i), upper = own(Upper, i), weight = weight_at(step, position);
    double product;
    if (!share.multiply(&other(Reflected, 0), product)) return;

    const double free = product - shift, candidate = step.dual * (clamp(free, lower, upper) - free);
    const double reflected = 2 * candidate - y;
    own(Iterate, i) = weight * reflected + (1 - weight) * anchor;
    if (!keeps) return;
    own(Candidate, i) = candidate;
    own(Reflected, i) = reflected;
    own(Aside, i) = product;
}

// A window's iterations between its first and its last, in one block. No row may be in pieces. The
// threads come in whole warps, so each warp goes through a loop together.
extern "C" __global__ void __launch_bounds__(1024)
iterations(const uint4* column_shares, const unsigned* column_indices, const double* column_values,
           unsigned column_threads, double* columns, unsigned column_count,
           const uint4* row_shares, const unsigned* row_indices, const double* row_values,
           unsigned row_threads, double* rows, unsigned row_count, const Step* steps, unsigned end) {
    const Step step = *steps;
    for (unsigned position = 2; position < end; ++position) {
        for (unsigned at = threadIdx.x; at < column_threads; at += blockDim.x)
            primal_of({column_shares[at], nullptr, column_indices, column_values, nullptr, nullptr},
                      {columns, column_count}, {rows, row_count}, step, position, false);
        __syncthreads();
        for (unsigned at = threadIdx.x; at < row_threads; at += blockDim.x)
            dual_of({row_shares[at], nullptr, row_indices, row_values, nullptr, nullptr},
                    {rows, row_count}, {columns, column_count}, step, position, false);
        __syncthreads();
    }
}

SPARSE_KERNEL(multiply_candidate) {
    double product;
    if (share.multiply(&other(Candidate, 0), product)) own(Product, share.row()) = product;
}

SPARSE_KERNEL(size_terms) {
    double size;
    if (share.multiply<true>(&other(Candidate, 0), size)) own(Terms, share.row()) = size;
}

extern "C" __global__ void restart(double* fields, unsigned len, const Step* step) {
    const Side<double> side = {fields, len};
    const unsigned i = thread_index();
    if (step->restarts && i < len) side(Iterate, i) = side(Anchor, i) = side(Candidate, i);
}

__device__ double squared(double value) { return value * value; }

// See `quality.rs`.
__device__ double relative(double error, double stated, double terms, double floor) {
    const double SLIGHT = 1e-2;
    return fabs(error) / (fmax(fabs(stated), floor) + (fabs(stated) < SLIGHT * floor ? terms : SLIGHT * terms));
}

__device__ double combine(int sum, double a, double b) { return sum < WorstRow ? a + b : fmax(a, b); }

// The first thread of a warp gets the result.
__device__ double combine_warp(int sum, double value) {
    for (unsigned offset = 16; offset; offset /= 2) value = combine(sum, value, __shfl_down_sync(~0u, value, offset));
    return value;
}

// Each warp writes its part of each sum.
extern "C" __global__ void measure(const double* column_fields, unsigned column_count,
                                   const double* row_fields, unsigned row_count, double* parts) {
    const Side<const double> column = {column_fields, column_count}, row = {row_fields, row_count};
    const unsigned stride = gridDim.x * blockDim.x;
    double sums[SUMS] = {};
    for (unsigned j = thread_index(); j < column_count; j += stride) {
        const double x = column(Candidate, j), cost = column(Cost, j), reduced = cost - column(Product, j);
        const bool has_room = reduced > 0 ? x > column(Lower, j) : x < column(Upper, j);
        const double residual = has_room ? reduced : 0;
        sums[PrimalMove] += squared(column(Reflected, j) - x);
        sums[PrimalDrift] += squared(x - column(Anchor, j));
        sums[Objective] += cost * x;
        sums[ObjectiveTerms] += fabs(cost * x);
        sums[ColumnGap] += residual * x;
        sums[GapSquares] += squared(residual * x);
        const double error = relative(residual, cost, column(Terms, j), column(Floor, j));
        sums[ColumnErrors] += squared(error);
        sums[WorstColumn] = fmax(sums[WorstColumn], error);
    }
    for (unsigned i = thread_index(); i < row_count; i += stride) {
        const double y = row(Candidate, i), move = row(Reflected, i) - y, activity = row(Product, i);
        const double lower = row(Lower, i), upper = row(Upper, i), nearest = clamp(activity, lower, upper);
        const double gap = y == 0 ? 0 : y * (activity - (y > 0 ? lower : upper));
        sums[DualMove] += squared(move);
        sums[Cross] += move * (row(Aside, i) - activity);
        sums[DualDrift] += squared(y - row(Anchor, i));
        sums[RowGap] += gap;
        sums[GapSquares] += squared(gap);
        const double error = relative(activity - nearest, nearest, row(Terms, i), row(Floor, i));
        sums[RowErrors] += squared(error);
        sums[WorstRow] = fmax(sums[WorstRow], error);
    }
    for (int sum = 0; sum < SUMS; ++sum) {
        const double part = combine_warp(sum, sums[sum]);
        if (threadIdx.x % 32 == 0) parts[thread_index() / 32 * SUMS + sum] = part;
    }
}

// A warp for each sum combines its parts, into one row of the totals.
extern "C" __global__ void total(const double* parts, unsigned warps, double* totals, unsigned row) {
    const int sum = blockIdx.x;
    double value = 0;
    for (unsigned warp = threadIdx.x; warp < warps; warp += 32) value = combine(sum, value, parts[warp * SUMS + sum]);
    value = combine_warp(sum, value);
    if (threadIdx.x == 0) totals[row * SUMS + sum] = value;
}
