// The one-thread kernels that stand around a region's own work. `progress.cuh` comes before this.

extern "C" __device__ void cudaGraphSetConditional(u64 handle, unsigned value);

extern "C" __global__ void hsdk_report_done(ProgressWords* progress, Counts* counts) {
    report_done(progress, counts, counts->done + 1);
}

// Decides whether a resident loop makes another pass, after reporting the one before, if any.
extern "C" __global__ void hsdk_await(ProgressWords* progress, Counts* counts, u64 condition, u64 passes) {
    const u64 answered = counts->done + passes;
    if (passes) report_done(progress, counts, answered);
    cudaGraphSetConditional(condition, await_ring(progress, answered));
}

extern "C" __global__ void hsdk_decide(const unsigned* word, u64 condition) {
    cudaGraphSetConditional(condition, *word != 0);
}
