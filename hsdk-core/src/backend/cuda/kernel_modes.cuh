// What a generated kernel does around its threads' work, which is the body of
//
//     for (Mode mode{..}; mode.begin(); mode.end())
//
// `progress.cuh` comes before this.

struct Plain {
    bool is_done;

    __device__ bool begin() {
        if (is_done) return false;
#if __CUDA_ARCH__ >= 900
        // Lets the next kernel start, and waits for the one before. Unless a launch asks for that
        // overlap, neither does anything.
        asm volatile("griddepcontrol.launch_dependents;");
        asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
        return true;
    }

    __device__ void end() { is_done = true; }
};

// The last block to finish tells the host.
struct Reporting {
    ProgressWords* progress;
    Counts* counts;
    Plain plain;
    u64 earlier;

    __device__ bool begin() {
        if (!plain.begin()) return false;
        // Loaded now, so that it arrives with the operands.
        if (threadIdx.x == 0) earlier = counts->done;
        return true;
    }

    __device__ void end() {
        plain.end();
        __syncthreads();
        if (threadIdx.x != 0) return;
        if (gridDim.x > 1) {
            __threadfence_system();
            if (atomicInc(&counts->blocks_done, gridDim.x - 1) != gridDim.x - 1) return;
            __threadfence();
        }
        report_done(progress, counts, earlier + 1);
    }
};

// One block stays on the GPU, and does the work once for each ring.
struct Resident {
    ProgressWords* progress;
    Counts* counts;
    u64 answered = counts->done;

    __device__ bool begin() {
        return __syncthreads_or(threadIdx.x == 0 && await_ring(progress, answered));
    }

    __device__ void end() {
        __syncthreads();
        if (threadIdx.x == 0) report_done(progress, counts, ++answered);
    }
};
