// For tests only: the functions of HIP, hipRTC and comgr that hsdk-hip calls, on an NVIDIA GPU. This tries our calls and
// our HIP sources, and nothing of AMD's. Error codes, node types and most flags have the same numbers in both.
//
//     nvcc -shared -Xcompiler -fPIC over_cuda.cpp -lcuda -lnvrtc -o lib/libamdhip64.so.6
//
// `libhiprtc.so.6` and `libamd_comgr.so.2` are links to that, and ROCM_PATH names the folder above `lib`.

#include <cuda.h>
#include <cuda_runtime.h>
#include <nvrtc.h>

#include <cstring>
#include <string>
#include <vector>

#ifndef CUDA_INCLUDE
#define CUDA_INCLUDE "/usr/local/cuda/include"
#endif

// What hipRTC has built in, and NVRTC has not.
static const char BUILT_IN[] = R"(
struct HipFloat16 {
    unsigned short bits;
    HipFloat16() = default;
    __device__ HipFloat16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    __device__ operator float() const { float value; asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits)); return value; }
};
#define _Float16 HipFloat16
template <typename T> __device__ T cuda_shfl(T value, int lane, int width) { return __shfl_sync(~0u, value, lane, width); }
template <typename T> __device__ T cuda_down(T value, int by, int width) { return __shfl_down_sync(~0u, value, by, width); }
__device__ inline void cuda_syncwarp() { __syncwarp(); }
#define __shfl cuda_shfl
#define __shfl_down cuda_down
#define __builtin_amdgcn_wave_barrier cuda_syncwarp
)";

struct Properties {
    char name[256], before_integrated[140];
    int integrated;
    char before_managed[276];
    int concurrent_managed_access;
    char before_target[480], target[256], rest[56];
};

// The driver's calls need a context, which the runtime makes current at its first use on a thread.
static void enter() {
    int device = 0;
    cudaGetDevice(&device), cudaSetDevice(device);
}

#define SAME(name, parameters, arguments) \
    int hip##name parameters { return cuda##name arguments; }

extern "C" {

SAME(EventCreateWithFlags, (cudaEvent_t* event, unsigned flags), (event, flags))
SAME(EventDestroy, (cudaEvent_t event), (event))
SAME(EventElapsedTime, (float* time, cudaEvent_t start, cudaEvent_t stop), (time, start, stop))
SAME(EventRecord, (cudaEvent_t event, cudaStream_t stream), (event, stream))
SAME(EventSynchronize, (cudaEvent_t event), (event))
SAME(Free, (void* memory), (memory))
SAME(GetDevice, (int* device), (device))
SAME(GetDeviceCount, (int* count), (count))
SAME(GraphChildGraphNodeGetGraph, (cudaGraphNode_t node, cudaGraph_t* graph), (node, graph))
SAME(GraphDestroy, (cudaGraph_t graph), (graph))
SAME(GraphExecDestroy, (cudaGraphExec_t executable), (executable))
SAME(GraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count), (graph, nodes, count))
SAME(GraphInstantiateWithFlags, (cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long flags), (made, graph, flags))
SAME(GraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream), (executable, stream))
SAME(GraphNodeGetType, (cudaGraphNode_t node, cudaGraphNodeType* kind), (node, kind))
SAME(GraphUpload, (cudaGraphExec_t executable, cudaStream_t stream), (executable, stream))
SAME(HostGetDevicePointer, (void** on_device, void* on_host, unsigned flags), (on_device, on_host, flags))
SAME(HostRegister, (void* memory, size_t bytes, unsigned flags), (memory, bytes, flags))
SAME(HostUnregister, (void* memory), (memory))
SAME(Malloc, (void** memory, size_t bytes), (memory, bytes))
SAME(MallocManaged, (void** memory, size_t bytes, unsigned flags), (memory, bytes, flags))
SAME(MemGetInfo, (size_t* free, size_t* total), (free, total))
SAME(Memcpy2DAsync,
     (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t bytes, size_t rows, cudaMemcpyKind kind, cudaStream_t stream),
     (to, to_pitch, from, from_pitch, bytes, rows, kind, stream))
SAME(MemcpyAsync, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream), (to, from, bytes, kind, stream))
SAME(RuntimeGetVersion, (int* version), (version))
SAME(SetDevice, (int device), (device))
SAME(StreamBeginCapture, (cudaStream_t stream, cudaStreamCaptureMode mode), (stream, mode))
SAME(StreamCreateWithFlags, (cudaStream_t* stream, unsigned flags), (stream, flags))
SAME(StreamDestroy, (cudaStream_t stream), (stream))
SAME(StreamEndCapture, (cudaStream_t stream, cudaGraph_t* graph), (stream, graph))
SAME(StreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* status), (stream, status))
SAME(StreamQuery, (cudaStream_t stream), (stream))
SAME(StreamSynchronize, (cudaStream_t stream), (stream))
SAME(StreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags))

const char* hipGetErrorString(cudaError_t code) { return cudaGetErrorString(code); }
int hipHostFree(void* memory) { return cudaFreeHost(memory); }

// CUDA's pinned memory is always coherent.
int hipHostMalloc(void** memory, size_t bytes, unsigned flags) { return cudaHostAlloc(memory, bytes, flags & ~0x40000000); }

int hipGetDevicePropertiesR0600(Properties* properties, int device) {
    cudaDeviceProp found;
    if (const int code = cudaGetDeviceProperties(&found, device)) return code;
    *properties = {};
    std::strcpy(properties->name, found.name);
    std::strcpy(properties->target, "gfx942:sramecc+:xnack-");
    properties->integrated = found.integrated, properties->concurrent_managed_access = found.concurrentManagedAccess;
    return 0;
}

int hipMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream on) { return cuMemsetD8Async(to, value, count, on); }
int hipMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream on) { return cuMemsetD16Async(to, value, count, on); }
int hipMemsetD32Async(CUdeviceptr to, int value, size_t count, CUstream on) { return cuMemsetD32Async(to, value, count, on); }

int hipModuleLoadData(CUmodule* module, const void* image) { return enter(), cuModuleLoadData(module, image); }
int hipModuleUnload(CUmodule module) { return cuModuleUnload(module); }

// HIP has no lazy loading, and gives each kernel up to 64 KiB of shared memory.
int hipModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    if (const int code = cuModuleGetFunction(function, module, name)) return code;
    cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 << 10);
    return cuFuncLoad(*function);
}

int hipModuleLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                          unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
    return cuLaunchKernel(function, x, y, z, width, height, depth, shared_bytes, stream, arguments, extra);
}

int hipStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph, const CUgraphNode** nodes,
                               size_t* count) {
    return cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}

int hipStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, size_t count, unsigned flags) {
    return cuStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}

int amd_comgr_get_isa_count(size_t* count) { return *count = 1, 0; }
int amd_comgr_get_isa_name(size_t, const char** name) { return *name = "amdgcn-amd-amdhsa--gfx942", 0; }

int hiprtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int count, const char** headers, const char** names) {
    const std::string halves = std::strstr(source, "__half") ? "#include \"" CUDA_INCLUDE "/cuda_fp16.h\"\n" : "";
    return nvrtcCreateProgram(program, (halves + BUILT_IN + "#line 1\n" + source).c_str(), name, count, headers, names);
}

int hiprtcCompileProgram(nvrtcProgram program, int count, const char** options) {
    cudaDeviceProp device;
    cudaGetDeviceProperties(&device, 0);
    const std::string architecture = "-arch=sm_" + std::to_string(10 * device.major + device.minor);
    std::vector<const char*> own = {architecture.c_str(), "-I" CUDA_INCLUDE};
    for (int at = 0; at < count; ++at) {
        if (!std::strcmp(options[at], "-ffp-contract=off")) own.push_back("--fmad=false");
        if (!std::strncmp(options[at], "-std=", 5)) own.push_back(options[at]);
    }
    return nvrtcCompileProgram(program, own.size(), own.data());
}

int hiprtcDestroyProgram(nvrtcProgram* program) { return nvrtcDestroyProgram(program); }
int hiprtcGetCode(nvrtcProgram program, char* code) { return nvrtcGetCUBIN(program, code); }
int hiprtcGetCodeSize(nvrtcProgram program, size_t* bytes) { return nvrtcGetCUBINSize(program, bytes); }
int hiprtcGetProgramLog(nvrtcProgram program, char* log) { return nvrtcGetProgramLog(program, log); }
int hiprtcGetProgramLogSize(nvrtcProgram program, size_t* bytes) { return nvrtcGetProgramLogSize(program, bytes); }
}
