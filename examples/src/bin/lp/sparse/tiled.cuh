// A warp's part in a sparse product. `tiled.rs` cuts the matrix into tiles, and has the same sizes.

constexpr unsigned TILE_ENTRIES = 128, PIECE_ENTRIES = 512, BLOCK = 256;

// The first of each `lanes` neighbouring threads gets the result. They are a power of two, and the same in the whole warp.
template <typename Combine>
__device__ double across(unsigned lanes, double value, Combine combine) {
#pragma unroll
    for (unsigned offset = 16; offset; offset /= 2)
        if (offset < lanes) value = combine(value, __shfl_down_sync(~0u, value, offset, 32));
    return value;
}

struct Add {
    __device__ double operator()(double a, double b) const { return a + b; }
};

// The first parameters of a kernel that has a warp for each tile, and its own warp's tile.
#define MATRIX                                                                                                    \
    const uint4 *tiles, unsigned tile_count, const unsigned *starts, const unsigned *indices, const double *values, \
        double *partials, unsigned *arrivals
#define TILE_OR_RETURN(tile)                                                          \
    const unsigned tile##_index = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;       \
    if (tile##_index >= tile_count) return;                                           \
    const Tile tile = {tiles[tile##_index], tile##_index, starts, indices, values, partials, arrivals}

struct Tile {
    // Its first row, how many it has, its first entry, and the end of its entries.
    uint4 extent;
    unsigned index;
    const unsigned *starts, *indices;
    const double* values;
    volatile double* partials;
    unsigned* arrivals;

    // The logarithm of how many threads share each row.
    __device__ unsigned shift() const { return __clz(extent.y - 1) - 27; }

    __device__ unsigned row() const { return extent.x + min(threadIdx.x % 32 >> shift(), extent.y - 1); }

    // Combines a row's terms, from zero and in a fixed order. True for the one thread that gets the result.
    template <typename Combine = Add>
    __device__ bool multiply(const double* vector, double& result, Combine combine = {}) const {
        const unsigned lane = threadIdx.x % 32, lanes = 1 << shift(), begin = extent.z, end = extent.w;
        const unsigned from = starts[row()], to = starts[row() + 1];
        result = 0;
        if (extent.y == 1) {
#pragma unroll 4
            for (unsigned at = begin + lane; at < end; at += 32) result = combine(result, values[at] * vector[indices[at]]);
            result = across(32, result, combine);
            return to - from <= PIECE_ENTRIES ? lane == 0 : join_pieces(begin - from, to - from, result, combine);
        }

        // The warp reads the entries side by side, whichever rows they are in. All its loads are under way at once.
        __shared__ double terms_by_warp[BLOCK / 32][TILE_ENTRIES];
        double *terms = terms_by_warp[threadIdx.x / 32], factors[TILE_ENTRIES / 32];
        unsigned columns[TILE_ENTRIES / 32];
#define EACH_ENTRY _Pragma("unroll") for (unsigned k = 0, at = begin + lane; k < TILE_ENTRIES / 32; ++k, at += 32) if (at < end)
        EACH_ENTRY columns[k] = indices[at], factors[k] = values[at];
        EACH_ENTRY factors[k] *= vector[columns[k]];
        EACH_ENTRY terms[at - begin] = factors[k];
        __syncwarp();
        const bool has_row = lane >> shift() < extent.y;
        for (unsigned at = from + (lane & (lanes - 1)); has_row && at < to; at += lanes) result = combine(result, terms[at - begin]);
        result = across(lanes, result, combine);
        return has_row && (lane & (lanes - 1)) == 0;
    }

    // The last of a long row's warps to arrive combines their results. Each layer of the grid has its own.
    template <typename Combine>
    __device__ bool join_pieces(unsigned offset, unsigned len, double& result, Combine combine) const {
        const unsigned lane = threadIdx.x % 32, first = index - offset / PIECE_ENTRIES, count = (len - 1) / PIECE_ENTRIES + 1;
        const auto place = [](unsigned tile) { return tile * gridDim.y + blockIdx.y; };
        bool is_last = false;
        if (lane == 0) {
            partials[place(index)] = result;
            __threadfence();
            is_last = atomicInc(&arrivals[place(first)], count - 1) == count - 1;
        }
        if (!__shfl_sync(~0u, is_last, 0, 32)) return false;
        __threadfence();
        result = 0;
#pragma unroll 4
        for (unsigned piece = lane; piece < count; piece += 32) result = combine(result, partials[place(first + piece)]);
        result = across(32, result, combine);
        return lane == 0;
    }
};
