// Each case as one would write it by hand, with the CUDA runtime and no framework.

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

#include "work.cuh"
#include "vision.cuh"

// chain: y = max(x * 1.5 + 0.25 + r, 0)

__host__ __device__ float chain_of(float x, float r) { return fmaxf(x * 1.5f + 0.25f + r, 0.0f); }

template <int Link>
__device__ float link_of(float x, float r) {
    return Link == 0 ? x * 1.5f : Link == 1 ? x + 0.25f : Link == 2 ? x + r : fmaxf(x, 0.0f);
}

template <int Link>
__device__ float4 link_of(float4 x, float4 r) {
    return {link_of<Link>(x.x, r.x), link_of<Link>(x.y, r.y), link_of<Link>(x.z, r.z), link_of<Link>(x.w, r.w)};
}

template <typename T, int Link, bool Early>
__global__ void chain_link(const T* in, const T* r, T* out, unsigned count) {
#if __CUDA_ARCH__ >= 900
    if (Early) {
        cudaTriggerProgrammaticLaunchCompletion();
        cudaGridDependencySynchronize();
    }
#endif
    const unsigned i = thread_index();
    if (i < count) out[i] = link_of<Link>(in[i], Link == 2 ? r[i] : T{});
}

__global__ void chain_fused(const float4* x, const float4* r, float4* y, unsigned quads) {
    const unsigned i = thread_index();
    if (i >= quads) return;
    const float4 a = x[i], b = r[i];
    y[i] = {chain_of(a.x, b.x), chain_of(a.y, b.y), chain_of(a.z, b.z), chain_of(a.w, b.w)};
}

// Each thread has one `T`. The `wide` variants take four floats at a time, as fused kernels do, and so
// show how much of a speed-up is due to that and not to fusion.
template <typename T, bool Early>
std::function<void(unsigned)> four_kernels(Work& work, cudaStream_t stream, float* x, float* r, float* y, unsigned size) {
    const unsigned count = size / (sizeof(T) / sizeof(float));
    T *a = work.allocate<T>(count), *b = work.allocate<T>(count), *c = work.allocate<T>(count);
    return [=](unsigned) {
        launch(stream, count, Early, chain_link<T, 0, Early>, (T*)x, (T*)r, a, count);
        launch(stream, count, Early, chain_link<T, 1, Early>, a, (T*)r, b, count);
        launch(stream, count, Early, chain_link<T, 2, Early>, b, (T*)r, c, count);
        launch(stream, count, Early, chain_link<T, 3, Early>, c, (T*)r, (T*)y, count);
    };
}

void chain(Work& work, const std::string& variant, unsigned size) {
    const cudaStream_t stream = work.stream();
    if (variant == "copy_limit") {
        // The time in which a copy that no cache helps moves the fused chain's 12 bytes per element.
        const size_t bytes = size_t(1) << 30;
        char *from = work.allocate<char>(bytes), *to = work.allocate<char>(bytes);
        work.weight = 2.0 * bytes / (12.0 * size);
        work.step = [=](unsigned) { check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)); };
        return;
    }
    std::vector<float> host(3 * size_t(size));
    std::minstd_rand random(size);
    std::generate(host.begin(), host.end(), [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    float *x = work.allocate<float>(host.size()), *r = x + size, *y = r + size;
    check(cudaMemcpyAsync(x, host.data(), 4 * host.size(), cudaMemcpyDefault, stream));

    if (variant == "hand_launches") {
        work.step = four_kernels<float, false>(work, stream, x, r, y, size);
    } else if (variant == "hand_graph") {
        work.step = work.graph(stream, four_kernels<float, false>(work, stream, x, r, y, size));
    } else if (variant == "hand_graph_pdl") {
        work.step = work.graph(stream, four_kernels<float, true>(work, stream, x, r, y, size));
    } else if (variant == "hand_wide") {
        work.step = work.graph(stream, four_kernels<float4, false>(work, stream, x, r, y, size));
    } else if (variant == "hand_wide_pdl") {
        work.step = work.graph(stream, four_kernels<float4, true>(work, stream, x, r, y, size));
    } else {
        work.step = work.graph(stream, [=](unsigned) {
            launch(stream, size / 4, false, chain_fused, (float4*)x, (float4*)r, (float4*)y, size / 4);
        });
    }
    work.step(0);
    check(cudaMemcpyAsync(&host[2 * size], y, 4 * size_t(size), cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    for (unsigned i = 0; i < size; ++i) expect(host[2 * size + i] == chain_of(host[i], host[size + i]));
}

// round_trip: each stage takes x to 3 x + 1

__host__ __device__ unsigned after_stages(unsigned x, unsigned stages) {
    while (stages--) x = 3 * x + 1;
    return x;
}

__global__ void produce(unsigned* out, unsigned value) { *out = value; }

__global__ void run_stages(const unsigned* in, unsigned* out, unsigned stages) { *out = after_stages(*in, stages); }

void round_trip(Work& work, const std::string& variant, unsigned stages) {
    const cudaStream_t stream = work.stream();
    auto random = std::make_shared<std::minstd_rand>(stages);
    work.is_round_trip = true;
    if (variant == "hand_graph") {
        unsigned* values = work.allocate<unsigned>(stages + 1);
        const auto replay = work.graph(stream, [=](unsigned) {
            for (unsigned i = 0; i < stages; ++i) launch(stream, 1, false, run_stages, values + i, values + i + 1, 1u);
        });
        work.step = [=](unsigned) {
            unsigned value = (*random)(), result;
            launch(stream, 1, false, produce, values, value);
            replay(0);
            check(cudaMemcpyAsync(&result, values + stages, 4, cudaMemcpyDeviceToHost, stream));
            check(cudaStreamSynchronize(stream));
            expect(result == after_stages(value, stages));
        };
        return;
    }
    // One kernel on pinned memory. The host knows the answer, and polls for it.
    unsigned *in = work.allocate<unsigned>(64, true), *out = in + 32;
    const auto replay = work.graph(stream, [=](unsigned) { launch(stream, 1, false, run_stages, in, out, stages); });
    work.step = [=](unsigned) {
        const unsigned answer = after_stages(*in = (*random)(), stages);
        replay(0);
        for (unsigned polls = 0; *(volatile unsigned*)out != answer; ++polls) expect(polls < 4000000000u);
    };
}

// null

__global__ void empty() {}

void null(Work& work, unsigned kernels) {
    const cudaStream_t stream = work.stream();
    work.step = work.graph(stream, [=](unsigned) {
        for (unsigned i = 0; i < kernels; ++i) launch(stream, 1, false, empty);
    });
}

// branches: four of three kernels each, between a fork and a join

__global__ void busy(const unsigned* a, const unsigned* b, const unsigned* c, const unsigned* d, unsigned* y, unsigned inputs,
                     unsigned cycles) {
    for (long long began = clock64(); clock64() - began < cycles;) {}
    if (blockIdx.x + threadIdx.x == 0) *y = 1 + (inputs == 1 ? *a : *a + *b + *c + *d);
}

void branches(Work& work, bool is_forked, unsigned cycles) {
    const cudaStream_t stream = work.stream();
    cudaStream_t sides[4];
    for (cudaStream_t& side : sides) side = is_forked ? work.stream() : stream;
    cudaEvent_t event;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    work.owned.emplace_back(event, cudaEventDestroy);
    const auto follow = [=](cudaStream_t later, cudaStream_t earlier) {
        if (later == earlier) return;
        check(cudaEventRecord(event, earlier));
        check(cudaStreamWaitEvent(later, event));
    };
    // The first word stays zero, and each kernel writes one of its own.
    unsigned* words[15];
    for (unsigned*& word : words) word = uploaded(work, stream, std::vector<unsigned>(1));
    const auto next = [=](cudaStream_t on, const unsigned* x, unsigned* y) { busy<<<8, 128, 0, on>>>(x, x, x, x, y, 1, cycles); };
    work.step = work.graph(stream, [=](unsigned) {
        next(stream, words[0], words[1]);
        for (int branch = 0; branch < 4; ++branch) {
            unsigned* const* own = words + 2 + 3 * branch;
            follow(sides[branch], stream);
            for (int step = 0; step < 3; ++step) next(sides[branch], step ? own[step - 1] : words[1], own[step]);
        }
        for (cudaStream_t side : sides) follow(stream, side);
        busy<<<8, 128, 0, stream>>>(words[4], words[7], words[10], words[13], words[14], 4, cycles);
    });
    work.step(0);
    expect(downloaded(stream, words[14], 1)[0] == 17);
}

// frames: inverts the colours of RGBA pixels

__global__ void invert(const uint4* in, uint4* out, unsigned quads) {
    const unsigned i = thread_index(), mask = 0xFFFFFF;
    if (i < quads) out[i] = {in[i].x ^ mask, in[i].y ^ mask, in[i].z ^ mask, in[i].w ^ mask};
}

void frames(Work& work, unsigned slots, unsigned pixels) {
    std::vector<std::function<void(unsigned)>> launches;
    for (unsigned slot = 0; slot < slots; ++slot) {
        const cudaStream_t stream = work.stream();
        unsigned *in = work.allocate<unsigned>(pixels, true), *out = work.allocate<unsigned>(pixels, true);
        uint4 *before = work.allocate<uint4>(pixels / 4), *after = work.allocate<uint4>(pixels / 4);
        std::generate(in, in + pixels, std::mt19937(slot));
        const auto replay = work.graph(stream, [=](unsigned) {
            check(cudaMemcpyAsync(before, in, 4 * pixels, cudaMemcpyDefault, stream));
            launch(stream, pixels / 4, false, invert, before, after, pixels / 4);
            check(cudaMemcpyAsync(out, after, 4 * pixels, cudaMemcpyDefault, stream));
        });
        replay(0);
        check(cudaStreamSynchronize(stream));
        for (unsigned i = 0; i < pixels; ++i) expect(out[i] == (in[i] ^ 0xFFFFFF));
        launches.push_back([=](unsigned index) {
            check(cudaStreamSynchronize(stream));
            expect(out[0] == (in[0] ^ 0xFFFFFF));
            in[0] = index;
            replay(0);
        });
    }
    work.step = [=](unsigned index) { launches[index % slots](index); };
}

const char* outcome_of(const std::function<void()>& action) {
    static std::string message;
    try {
        action();
        return nullptr;
    } catch (const std::exception& error) {
        return (message = error.what()).c_str();
    }
}

}  // namespace

// `name` is the case, a slash, and the variant.
extern "C" const char* prepare(const char* name, unsigned size, void** handle) {
    return outcome_of([&] {
        const std::string path = name, kind = path.substr(0, path.find('/')), variant = path.substr(kind.size() + 1);
        auto work = std::make_unique<Work>();
        if (kind == "chain") chain(*work, variant, size);
        if (kind == "round_trip") round_trip(*work, variant, size);
        if (kind == "null") null(*work, size);
        if (kind == "branches") branches(*work, variant == "hand_forked", size);
        if (kind == "frames") frames(*work, variant.back() - '0', size);
        if (kind == "edges") edges(*work, variant, Frame(size));
        if (kind == "preprocess") preprocess(*work, variant, Frame(size));
        if (kind == "exposure") exposure(*work, variant, Frame(size));
        *handle = work.release();
    });
}

extern "C" const char* measure(void* handle, unsigned count, double* samples, unsigned* written) {
    return outcome_of([&] {
        const Work& work = *static_cast<Work*>(handle);
        const unsigned steps = std::max(1.0, count / work.weight);
        const double began = micros();
        for (unsigned index = 0; index < steps; ++index) {
            if (!work.is_round_trip) {
                work.step(index);
                continue;
            }
            const double sent = micros();
            work.step(index);
            samples[(*written)++] = micros() - sent;
        }
        check(cudaDeviceSynchronize());
        if (!work.is_round_trip) samples[(*written)++] = (micros() - began) / steps / work.weight;
    });
}

extern "C" void release(void* handle) { delete static_cast<Work*>(handle); }
