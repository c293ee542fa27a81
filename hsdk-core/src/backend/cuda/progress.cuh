// The GPU's half of the protocol in `progress_words.rs`.

typedef unsigned long long u64;

// In pinned memory.
struct ProgressWords {
    u64 bell;
    u64 gap[15];
    u64 done;
    u64 present;
};

// In device memory.
struct Counts {
    u64 done;
    unsigned blocks_done;
};

__device__ inline void store_now(u64* word, u64 value) { *(volatile u64*)word = value; }

// Later loads see all that the host wrote before this word.
__device__ inline u64 load_acquire(const u64* word) {
    u64 value;
#if __CUDA_ARCH__ >= 700
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
#else
    value = *(const volatile u64*)word;
    __threadfence_system();
#endif
    return value;
}

__device__ inline u64 nanoseconds() {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// Tells the host that the work so far is done, once its writes have arrived.
__device__ inline void report_done(ProgressWords* progress, Counts* counts, u64 done) {
#if __CUDA_ARCH__ >= 700
    asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(&progress->done), "l"(done) : "memory");
#else
    __threadfence_system();
    store_now(&progress->done, done);
#endif
    counts->done = done;
}

// Waits for a ring that has not been answered. False if it is time to leave the GPU instead.
//
// It also leaves after a second without a ring. Any call that waits for the whole context would
// otherwise wait forever, and not all such calls are ours.
__device__ inline bool await_ring(ProgressWords* progress, u64 answered) {
    const u64 since = nanoseconds();
    for (unsigned polls = 1;; ++polls) {
        const u64 bell = load_acquire(&progress->bell);
        if (bell >> 1 > answered) return true;
        if (bell & 1 || (polls % 1024 == 0 && nanoseconds() - since > 1000000000)) {
            store_now(&progress->present, 0);
            __threadfence_system();
            if (load_acquire(&progress->bell) >> 1 <= answered) return false;
            store_now(&progress->present, 1);
        }
    }
}
