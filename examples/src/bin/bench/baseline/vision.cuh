// The three frame pipelines by hand: a kernel for each stage, and one kernel for all.

#define BOTH __host__ __device__ inline

using Byte = unsigned char;

struct Frame {
    int height, width;

    // Every frame is 16 wide to 9 high.
    explicit Frame(unsigned pixels) : height(9 * std::lround(std::sqrt(pixels / 144.0))), width(pixels / height) {}

    BOTH int row(int y) const { return min(max(y, 0), height - 1); }
    BOTH int column(int x) const { return min(max(x, 0), width - 1); }
    BOTH int nearest(int y, int x) const { return row(y) * width + column(x); }
    BOTH int pixels() const { return height * width; }
};

BOTH float rounded(float level) { return roundf(fminf(fmaxf(level, 0), 255)); }

// Calls `body(y, x)` with one thread for each point.
template <typename Body>
__global__ void each_point(int height, int width, Body body) {
    const int y = 8 * blockIdx.y + threadIdx.y, x = 32 * blockIdx.x + threadIdx.x;
    if (y < height && x < width) body(y, x);
}

template <typename Body>
void over(cudaStream_t stream, int height, int width, Body body) {
    each_point<<<dim3((width + 31) / 32, (height + 7) / 8), dim3(32, 8), 0, stream>>>(height, width, body);
}

template <typename T>
std::vector<T> noise(size_t count, unsigned limit) {
    std::vector<T> values(count);
    std::minstd_rand random(count);
    for (T& value : values) value = random() % limit;
    return values;
}

template <typename T>
T* uploaded(Work& work, cudaStream_t stream, const std::vector<T>& values) {
    T* memory = work.allocate<T>(values.size());
    check(cudaMemcpyAsync(memory, values.data(), sizeof(T) * values.size(), cudaMemcpyDefault, stream));
    return memory;
}

template <typename T>
std::vector<T> downloaded(cudaStream_t stream, const T* memory, size_t count) {
    std::vector<T> values(count);
    check(cudaMemcpyAsync(values.data(), memory, sizeof(T) * count, cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    return values;
}

// edges

BOTH float luma(const Byte* rgb, int pixel) {
    return 0.299f * rgb[3 * pixel] + 0.587f * rgb[3 * pixel + 1] + 0.114f * rgb[3 * pixel + 2];
}

BOTH float weigh(float before, float centre, float after) { return before + (centre + centre) + after; }

#pragma nv_exec_check_disable
template <typename At>
BOTH float blur(At at) {
    float rows[3];
    for (int dy = -1; dy <= 1; ++dy) rows[dy + 1] = weigh(at(dy, -1), at(dy, 0), at(dy, 1));
    return weigh(rows[0], rows[1], rows[2]) * 0.0625f;
}

#pragma nv_exec_check_disable
template <typename At>
BOTH float sobel(At at) {
    float columns[2], rows[2];
    for (int side = 0; side < 2; ++side) {
        const int step = 2 * side - 1;
        columns[side] = weigh(at(-1, step), at(0, step), at(1, step));
        rows[side] = weigh(at(step, -1), at(step, 0), at(step, 1));
    }
    const float across = columns[1] - columns[0], down = rows[1] - rows[0];
    return sqrtf(across * across + down * down);
}

BOTH Byte to_byte(float strength) { return roundf(fminf(strength, 255)); }

// A block computes 64 by 32 pixels through two tiles, and a thread `Rows` pixels of a column at a time.
template <int Rows>
__global__ void __launch_bounds__(256) edges_in_tiles(const Byte* rgb, Byte* out, Frame frame) {
    constexpr int WIDTH = 64, HEIGHT = 32, STRIPS = (HEIGHT + 1) / Rows + 1;
    __shared__ float grey[STRIPS * Rows + 2][WIDTH + 4], smooth[STRIPS * Rows][WIDTH + 2];
    const int top = HEIGHT * blockIdx.y, left = WIDTH * blockIdx.x;
    const bool is_inside = top > 0 && left > 0 && top + HEIGHT < frame.height && left + WIDTH < frame.width;

    for (int point = threadIdx.x; point < (HEIGHT + 4) * (WIDTH + 4); point += 256) {
        const int y = point / (WIDTH + 4), x = point % (WIDTH + 4);
        grey[y][x] = luma(rgb, frame.nearest(top - 2 + y, left - 2 + x));
    }
    __syncthreads();
    for (int strip = threadIdx.x; strip < STRIPS * (WIDTH + 2); strip += 256) {
        const int first = strip / (WIDTH + 2) * Rows, x = strip % (WIDTH + 2);
        const auto around = [](int y, int x) { return blur([=](int dy, int dx) { return grey[y + dy][x + dx]; }); };
        float values[Rows];
        if (is_inside) {
            for (int y = 0; y < Rows; ++y) values[y] = around(first + y + 1, x + 1);
        } else {
            const int column = frame.column(left - 1 + x) - left + 2;
            for (int y = 0; y < Rows; ++y) values[y] = around(frame.row(top - 1 + first + y) - top + 2, column);
        }
        for (int y = 0; y < Rows; ++y) smooth[first + y][x] = values[y];
    }
    __syncthreads();
    for (int strip = threadIdx.x; strip < HEIGHT / Rows * WIDTH; strip += 256) {
        const int first = strip / WIDTH * Rows, x = strip % WIDTH;
        Byte values[Rows];
        for (int y = 0; y < Rows; ++y) {
            values[y] = to_byte(sobel([=](int dy, int dx) { return smooth[first + y + 1 + dy][x + 1 + dx]; }));
        }
        for (int y = 0; y < Rows; ++y) {
            const int row = top + first + y;
            if (row < frame.height && left + x < frame.width) out[row * frame.width + left + x] = values[y];
        }
    }
}

void edges(Work& work, const std::string& variant, Frame frame) {
    const cudaStream_t stream = work.stream();
    const int height = frame.height, width = frame.width, pixels = frame.pixels();
    const auto input = noise<Byte>(3 * pixels, 128);
    Byte *rgb = uploaded(work, stream, input), *out = work.allocate<Byte>(pixels);
    if (variant == "hand_graph") {
        float *grey = work.allocate<float>(pixels), *smooth = work.allocate<float>(pixels);
        float* strength = work.allocate<float>(pixels);
        work.step = work.graph(stream, [=](unsigned) {
            over(stream, height, width, [=] __device__(int y, int x) { grey[y * width + x] = luma(rgb, y * width + x); });
            over(stream, height, width, [=] __device__(int y, int x) {
                smooth[y * width + x] = blur([=](int dy, int dx) { return grey[frame.nearest(y + dy, x + dx)]; });
            });
            over(stream, height, width, [=] __device__(int y, int x) {
                strength[y * width + x] = sobel([=](int dy, int dx) { return smooth[frame.nearest(y + dy, x + dx)]; });
            });
            over(stream, height, width, [=] __device__(int y, int x) { out[y * width + x] = to_byte(strength[y * width + x]); });
        });
    } else {
        const auto kernel = variant == "hand_fused" ? edges_in_tiles<4> : edges_in_tiles<8>;
        work.step = work.graph(stream, [=](unsigned) {
            kernel<<<dim3((width + 63) / 64, (height + 31) / 32), 256, 0, stream>>>(rgb, out, frame);
        });
    }
    work.step(0);
    const auto output = downloaded(stream, out, pixels);
    for (int pixel = 0; pixel < pixels; pixel += 31) {
        expect(output[pixel] == to_byte(sobel([&](int dy, int dx) {
            const int y = frame.row(pixel / width + dy), x = frame.column(pixel % width + dx);
            return blur([&](int down, int across) { return luma(input.data(), frame.nearest(y + down, x + across)); });
        })));
    }
}

// preprocess

constexpr int SIDE = 640;

BOTH float colour(const Byte* nv12, Frame frame, int y, int x, int channel) {
    const Byte* chroma = nv12 + frame.pixels() + (y >> 1) * frame.width + (x & ~1);
    const float light = 1.164f * (nv12[y * frame.width + x] - 16.0f), u = chroma[0] - 128.0f, v = chroma[1] - 128.0f;
    const float levels[] = {light + 1.793f * v, light - 0.213f * u - 0.533f * v, light + 2.112f * u};
    return rounded(levels[channel]);
}

// Where a frame goes in the square.
struct Letterbox {
    Frame frame;
    float scale = float(frame.width) / SIDE;
    int rows = frame.height * SIDE / frame.width, top = (SIDE - rows) / 2;

#pragma nv_exec_check_disable
    template <typename At>
    BOTH float sample(int y, int x, At at) const {
        if (y < top || y >= top + rows) return 114;
        const float source_y = (y - top + 0.5f) * scale - 0.5f, source_x = (x + 0.5f) * scale - 0.5f;
        const int row = floorf(source_y), column = floorf(source_x);
        const float down = source_y - floorf(source_y), across = source_x - floorf(source_x);
        float lines[2];
        for (int dy = 0; dy < 2; ++dy) {
            const int line = frame.row(row + dy);
            lines[dy] = at(line, frame.column(column)) * (1 - across) + at(line, frame.column(column + 1)) * across;
        }
        return lines[0] * (1 - down) + lines[1] * down;
    }
};

BOTH float normalised(float level, int channel) {
    const float mean = channel == 0 ? 123.7f : channel == 1 ? 116.3f : 103.5f;
    return (level - mean) * (channel == 0 ? 0.01712f : channel == 1 ? 0.01751f : 0.01743f);
}

BOTH __half preprocessed(const Byte* nv12, const Letterbox& box, int channel, int y, int x) {
    const float level = box.sample(y, x, [&](int row, int column) { return colour(nv12, box.frame, row, column, channel); });
    return __float2half(normalised(level, channel));
}

void preprocess(Work& work, const std::string& variant, Frame frame) {
    const cudaStream_t stream = work.stream();
    const auto input = noise<Byte>(frame.pixels() * 3 / 2, 256);
    const Letterbox box{frame};
    const Byte* nv12 = uploaded(work, stream, input);
    __half* planes = work.allocate<__half>(3 * SIDE * SIDE);
    // Each thread reads for all three channels before it writes any, so that the loads overlap.
    const auto store_planes = [=] __device__(int y, int x, const __half(&values)[3]) {
        for (int channel = 0; channel < 3; ++channel) planes[(channel * SIDE + y) * SIDE + x] = values[channel];
    };
    if (variant == "hand_graph") {
        Byte* rgb = work.allocate<Byte>(3 * frame.pixels());
        float *square = work.allocate<float>(3 * SIDE * SIDE), *normal = work.allocate<float>(3 * SIDE * SIDE);
        work.step = work.graph(stream, [=](unsigned) {
            over(stream, frame.height, frame.width, [=] __device__(int y, int x) {
                float levels[3];
                for (int channel = 0; channel < 3; ++channel) levels[channel] = colour(nv12, frame, y, x, channel);
                for (int channel = 0; channel < 3; ++channel) rgb[3 * (y * frame.width + x) + channel] = levels[channel];
            });
            over(stream, SIDE, SIDE, [=] __device__(int y, int x) {
                float levels[3];
                for (int channel = 0; channel < 3; ++channel) {
                    const auto at = [=](int row, int column) { return float(rgb[3 * (row * frame.width + column) + channel]); };
                    levels[channel] = box.sample(y, x, at);
                }
                for (int channel = 0; channel < 3; ++channel) square[3 * (y * SIDE + x) + channel] = levels[channel];
            });
            over(stream, SIDE, 3 * SIDE, [=] __device__(int y, int x) {
                normal[3 * SIDE * y + x] = normalised(square[3 * SIDE * y + x], x % 3);
            });
            over(stream, SIDE, SIDE, [=] __device__(int y, int x) {
                const float* pixel = normal + 3 * (y * SIDE + x);
                store_planes(y, x, {__float2half(pixel[0]), __float2half(pixel[1]), __float2half(pixel[2])});
            });
        });
    } else {
        work.step = work.graph(stream, [=](unsigned) {
            over(stream, SIDE, SIDE, [=] __device__(int y, int x) {
                __half values[3];
                for (int channel = 0; channel < 3; ++channel) values[channel] = preprocessed(nv12, box, channel, y, x);
                store_planes(y, x, values);
            });
        });
    }
    work.step(0);
    const auto output = downloaded(stream, planes, 3 * SIDE * SIDE);
    for (int at = 0; at < 3 * SIDE * SIDE; ++at) {
        const __half expected = preprocessed(input.data(), box, at / (SIDE * SIDE), at / SIDE % SIDE, at % SIDE);
        expect(__half2float(output[at]) == __half2float(expected));
    }
}

// exposure

// Four for each multiprocessor of an H100.
constexpr int SUMMING_BLOCKS = 528;

struct Exposure {
    float gain = 0.03f;
    unsigned finished = 0, sums[SUMMING_BLOCKS] = {};
};

BOTH float next_gain(float gain, unsigned total, int pixels) {
    return gain * (0.9f + 11.8f / fmaxf(float(total) / pixels, 1));
}

// The result is that of the first warp.
__device__ unsigned sum_of_block(unsigned value, unsigned (&of_warps)[8]) {
    of_warps[threadIdx.x / 32] = __reduce_add_sync(0xFFFFFFFF, value);
    __syncthreads();
    return __reduce_add_sync(0xFFFFFFFF, threadIdx.x < 8 ? of_warps[threadIdx.x] : 0);
}

__device__ void publish_sum(Exposure* state, unsigned value) {
    __shared__ unsigned of_warps[8];
    value = sum_of_block(value, of_warps);
    if (threadIdx.x == 0) state->sums[blockIdx.x] = value;
}

__device__ void steer(Exposure* state, int pixels) {
    __shared__ unsigned of_warps[8];
    unsigned total = 0;
    for (int block = threadIdx.x; block < SUMMING_BLOCKS; block += 256) total += __ldcg(&state->sums[block]);
    total = sum_of_block(total, of_warps);
    if (threadIdx.x == 0) state->gain = next_gain(state->gain, total, pixels);
}

__global__ void amplify(const unsigned short* raw, const Exposure* state, float* levels, unsigned pixels) {
    if (thread_index() < pixels) levels[thread_index()] = raw[thread_index()] * state->gain;
}

__global__ void add_up(const Byte* bytes, Exposure* state, int pixels) {
    unsigned sum = 0;
    for (int pixel = thread_index(); pixel < pixels; pixel += 256 * SUMMING_BLOCKS) sum += bytes[pixel];
    publish_sum(state, sum);
}

__global__ void steer_alone(Exposure* state, int pixels) { steer(state, pixels); }

template <typename T>
struct alignas(8 * sizeof(T)) Eight {
    T at[8];
};

// The last block to finish steers.
__global__ void expose(const Eight<unsigned short>* raw, Eight<Byte>* out, Exposure* state, int pixels) {
    const float gain = state->gain;
    unsigned sum = 0;
    for (int group = thread_index(); group < pixels / 8; group += 256 * SUMMING_BLOCKS) {
        const auto levels = raw[group];
        Eight<Byte> bytes;
        for (int lane = 0; lane < 8; ++lane) sum += bytes.at[lane] = to_byte(levels.at[lane] * gain);
        out[group] = bytes;
    }
    publish_sum(state, sum);
    bool is_last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(&state->finished, SUMMING_BLOCKS - 1) == SUMMING_BLOCKS - 1;
    }
    if (__syncthreads_or(is_last)) steer(state, pixels);
}

void exposure(Work& work, const std::string& variant, Frame frame) {
    const cudaStream_t stream = work.stream();
    const int pixels = frame.pixels(), width = frame.width;
    const auto input = noise<unsigned short>(pixels, 4096);
    const unsigned short* raw = uploaded(work, stream, input);
    Exposure* state = uploaded(work, stream, std::vector<Exposure>(1));
    Byte* out = work.allocate<Byte>(pixels);
    if (variant == "hand_graph") {
        float* levels = work.allocate<float>(pixels);
        work.step = work.graph(stream, [=](unsigned) {
            launch(stream, pixels, false, amplify, raw, state, levels, pixels);
            over(stream, frame.height, width, [=] __device__(int y, int x) { out[y * width + x] = to_byte(levels[y * width + x]); });
            add_up<<<SUMMING_BLOCKS, 256, 0, stream>>>(out, state, pixels);
            steer_alone<<<1, 256, 0, stream>>>(state, pixels);
        });
    } else {
        work.step = work.graph(stream, [=](unsigned) {
            expose<<<SUMMING_BLOCKS, 256, 0, stream>>>((const Eight<unsigned short>*)raw, (Eight<Byte>*)out, state, pixels);
        });
    }
    work.step(0);
    const auto output = downloaded(stream, out, pixels);
    const float gain = Exposure{}.gain;
    for (int pixel = 0; pixel < pixels; ++pixel) expect(output[pixel] == to_byte(input[pixel] * gain));
    const unsigned total = std::accumulate(output.begin(), output.end(), 0u);
    expect(downloaded(stream, state, 1)[0].gain == next_gain(gain, total, pixels));
}
