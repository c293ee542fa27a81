// The iteration of restarted, reflected Halpern PDHG. `kernels.rs` has a twin of each kernel.

// One column's or row's part of an iteration. It is made before its product, so that its operands arrive meanwhile.
template <bool IS_COLUMN>
struct Update {
    // `moving` has the iterate and the reflection, and may be a copy in faster memory.
    Side<double> side, moving;
    unsigned i;
    double old = moving(Iterate, i), anchor = side(Anchor, i), cost = IS_COLUMN ? side(Cost, i) : 0;
    double lower = side(Lower, i), upper = side(Upper, i);

    __device__ void finish(double product, Step step, double weight, unsigned position, unsigned window) const {
        const double free = IS_COLUMN ? old - step.primal * (cost - product) : step.dual * product - old;
        const double candidate = IS_COLUMN ? clamp(free, lower, upper) : clamp(free, step.dual * lower, step.dual * upper) - free;
        const double reflected = 2 * candidate - old;
        if (IS_COLUMN) moving(Reflected, i) = reflected;
        moving(Iterate, i) = weight * reflected + (1 - weight) * anchor;
        if (position == 1) side(FirstMove, i) = candidate - old;
        if (position == window) side(LastMove, i) = candidate - old, side(Candidate, i) = candidate;
    }
};

__device__ void restart_at(Side<double> side, unsigned i, Step step) {
    if (step.restarts) side(Iterate, i) = side(Anchor, i) = side(Candidate, i);
}

extern "C" __global__ void restart(double* fields, unsigned len, const Step* step) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) restart_at({fields, len}, i, *step);
}

#define SIDES double *own, unsigned len, const double *other, unsigned other_len

// A product with one of the other side's fields, fused with the update that uses it.
#define UPDATE_KERNEL(name, IS_COLUMN, FIELD)                                                                    \
    extern "C" __global__ void __launch_bounds__(BLOCK) name(MATRIX, SIDES, const Step* step, unsigned position, \
                                                             unsigned window) {                                  \
        TILE_OR_RETURN(tile);                                                                                    \
        const Update<IS_COLUMN> update = {{own, len}, {own, len}, tile.row()};                                   \
        const double weight = step->weight_at(position);                                                         \
        double product;                                                                                          \
        if (tile.multiply(&Side<const double>{other, other_len}(FIELD, 0), product))                             \
            update.finish(product, *step, weight, position, window);                                             \
    }

UPDATE_KERNEL(primal, true, Iterate)
UPDATE_KERNEL(dual, false, Reflected)

// What is measured after a window. Each layer of the grid has one field, from `Product` on.
extern "C" __global__ void __launch_bounds__(BLOCK) products(MATRIX, SIDES) {
    TILE_OR_RETURN(tile);
    const Field field = Field(Product + blockIdx.y);
    const Field factor = field == FirstProduct ? FirstMove : field == LastProduct ? LastMove : Candidate;
    const auto add = [=](double sum, double term) { return sum + (field == Terms ? fabs(term) : term); };
    double product;
    if (tile.multiply(&Side<const double>{other, other_len}(factor, 0), product, add))
        Side<double>{own, len}(field, tile.row()) = product;
}

// A small matrix, as `shares.rs` deals it out to the threads of one block.
struct Shares {
    static constexpr unsigned GROUP = 4, NO_ROW = ~0u;

    const uint4* threads;
    unsigned thread_count;
    const unsigned* indices;
    const double* values;

    // The threads come in whole warps, so each warp goes through the loops together.
    template <bool IS_COLUMN, typename... Rest>
    __device__ void update(Side<double> side, Side<double> moving, const double* vector, Rest... rest) const {
        for (unsigned thread = threadIdx.x; thread < thread_count; thread += blockDim.x) {
            const uint4 share = threads[thread];
            const Update<IS_COLUMN> update = {side, moving, share.z == NO_ROW ? 0 : share.z};
            double product = 0;
#pragma unroll 1
            for (unsigned at = share.x; at < share.y; at += 32 * GROUP) {
                const auto term = [&](unsigned k) { return values[at + 32 * k] * vector[indices[at + 32 * k]]; };
                product += (term(0) + term(1)) + (term(2) + term(3));
            }
            product = across(share.w, product, Add());
            if (share.z != NO_ROW) update.finish(product, rest...);
        }
        __syncthreads();
    }
};

#define SHARES(of) const uint4 *of##_threads, unsigned of##_thread_count, const unsigned *of##_indices, const double *of##_values

// A whole window in one block, with the iterates and reflections in shared memory.
extern "C" __global__ void __launch_bounds__(1024)
whole_window(SHARES(column), double* column_fields, unsigned column_count,
             SHARES(row), double* row_fields, unsigned row_count, const Step* steps, unsigned window) {
    extern __shared__ double shared[];
    const Shares by_column = {column_threads, column_thread_count, column_indices, column_values};
    const Shares by_row = {row_threads, row_thread_count, row_indices, row_values};
    const Side<double> columns = {column_fields, column_count}, x = {shared, column_count};
    const Side<double> rows = {row_fields, row_count}, y = {shared + 2 * column_count, row_count};
    const Step step = *steps;

    for (unsigned j = threadIdx.x; j < column_count; j += blockDim.x) restart_at(columns, j, step), x(Iterate, j) = columns(Iterate, j);
    for (unsigned i = threadIdx.x; i < row_count; i += blockDim.x) restart_at(rows, i, step), y(Iterate, i) = rows(Iterate, i);
    __syncthreads();
    double weights;
    for (unsigned position = 1; position <= window; ++position) {
        // A division takes long, so a warp does 32 at once.
        if (position % 32 == 1) weights = step.weight_at(position + threadIdx.x % 32);
        const double weight = __shfl_sync(~0u, weights, (position - 1) % 32, 32);
        by_column.update<true>(columns, x, &y(Iterate, 0), step, weight, position, window);
        by_row.update<false>(rows, y, &x(Reflected, 0), step, weight, position, window);
    }
    for (unsigned j = threadIdx.x; j < column_count; j += blockDim.x) columns(Iterate, j) = x(Iterate, j);
    for (unsigned i = threadIdx.x; i < row_count; i += blockDim.x) rows(Iterate, i) = y(Iterate, i);
}
