// What all hand-written cases share.

void check(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

void expect(bool is_right) {
    if (!is_right) throw std::runtime_error("the output is wrong");
}

double micros() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
}

// One variant, with all that it has to release.
struct Work {
    std::function<void(unsigned index)> step;
    // Whether a step waits for its result, and so is a sample. Otherwise a whole batch is one.
    bool is_round_trip = false;
    // How many times the case's work one step does.
    double weight = 1;
    std::vector<std::shared_ptr<void>> owned;

    template <typename T>
    T* allocate(size_t count, bool pinned = false) {
        void* memory;
        check(pinned ? cudaMallocHost(&memory, count * sizeof(T)) : cudaMalloc(&memory, count * sizeof(T)));
        owned.emplace_back(memory, pinned ? cudaFreeHost : cudaFree);
        return static_cast<T*>(memory);
    }

    cudaStream_t stream() {
        cudaStream_t stream;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        owned.emplace_back(stream, cudaStreamDestroy);
        return stream;
    }

    // Captures what `enqueue` does, and returns what replays it.
    std::function<void(unsigned)> graph(cudaStream_t stream, const std::function<void(unsigned)>& enqueue) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        enqueue(0);
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&executable, graph));
        owned.emplace_back(executable, cudaGraphExecDestroy);
        check(cudaGraphDestroy(graph));
        check(cudaGraphUpload(executable, stream));
        return [=](unsigned) { check(cudaGraphLaunch(executable, stream)); };
    }
};

template <typename... Parameters, typename... Arguments>
void launch(cudaStream_t stream, unsigned threads, bool early, void (*kernel)(Parameters...), Arguments... arguments) {
    cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {(threads + 255) / 256, std::min(threads, 256u), 0, stream, &overlap, early};
    check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
