// Leaves the sizes of `HSDK_KERNEL`'s parameters in the code object, behind a tag and before a zero. It comes after a user's source.

template <typename>
struct HsdkParameters;

template <typename... HsdkEach>
struct HsdkParameters<void(HsdkEach...)> {
    char tag[16] = {'h', 's', 'd', 'k', ' ', 'p', 'a', 'r', 'a', 'm', 'e', 't', 'e', 'r', 's', ':'};
    unsigned sizes[sizeof...(HsdkEach) + 1] = {sizeof(HsdkEach)..., 0};
};

__attribute__((used)) __device__ HsdkParameters<decltype(HSDK_KERNEL)> hsdk_parameters = {};
