// The one-thread kernels of two operations.

// Rings a doorbell. The fence makes the stream's earlier writes visible to whoever sees the ring.
extern "C" __global__ void hsdk_ring(unsigned* counter) {
    __threadfence_system();
    atomicAdd_system(counter, 1u);
}

typedef unsigned long long Word;

// Writes 64 bytes that travel in the launch's own arguments, so the host may change them again at once.
extern "C" __global__ void hsdk_store(Word* to, Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {
    to[0] = a, to[1] = b, to[2] = c, to[3] = d, to[4] = e, to[5] = f, to[6] = g, to[7] = h;
}
