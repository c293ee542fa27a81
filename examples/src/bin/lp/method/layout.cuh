// What the kernels and the host both read. `layout.rs` has the same layouts.

enum Field { Iterate, Reflected, Anchor, Candidate, FirstMove, LastMove, Product, Terms, FirstProduct, LastProduct,
             Cost, Lower, Upper, Floor };

struct Step {
    double primal, dual, iterations_since_restart;
    unsigned long long restarts;

    // Halpern's step goes towards the reflection, and ever less towards the anchor.
    __device__ double weight_at(unsigned position) const {
        const double k = iterations_since_restart + position;
        return k / (k + 1);
    }
};

// The columns' or the rows' vectors, one after the other.
template <typename T>
struct Side {
    T* fields;
    size_t len;

    __device__ T& operator()(Field field, unsigned index) const { return fields[field * len + index]; }
};

__device__ double clamp(double value, double lower, double upper) { return value < lower ? lower : value > upper ? upper : value; }
