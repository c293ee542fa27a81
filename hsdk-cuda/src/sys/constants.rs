//! The members of the driver's enums, and its flags, as plain numbers.

pub(crate) const CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER: u32 = 36;
pub(crate) const CUDA_ERROR_INVALID_VALUE: u32 = 1;
pub(crate) const CUDA_ERROR_NOT_FOUND: u32 = 500;
pub(crate) const CUDA_ERROR_NOT_READY: u32 = 600;
pub(crate) const CUDA_ERROR_NO_DEVICE: u32 = 100;
pub(crate) const CUDA_ERROR_STUB_LIBRARY: u32 = 34;

pub(crate) const CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM: u32 = 91;
pub(crate) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub(crate) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub(crate) const CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: u32 = 89;
pub(crate) const CU_DEVICE_ATTRIBUTE_INTEGRATED: u32 = 18;
pub(crate) const CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: u32 = 17;
pub(crate) const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub(crate) const CU_DEV_RESOURCE_TYPE_SM: u32 = 1;

pub(crate) const CU_EVENT_BLOCKING_SYNC: u32 = 1;
pub(crate) const CU_EVENT_DEFAULT: u32 = 0;
pub(crate) const CU_EVENT_DISABLE_TIMING: u32 = 2;

pub(crate) const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

pub(crate) const CU_GRAPH_COND_ASSIGN_DEFAULT: u32 = 1;
pub(crate) const CU_GRAPH_COND_TYPE_IF: u32 = 0;
pub(crate) const CU_GRAPH_COND_TYPE_WHILE: u32 = 1;
pub(crate) const CU_GRAPH_NODE_TYPE_CONDITIONAL: u32 = 13;
pub(crate) const CU_GRAPH_NODE_TYPE_EMPTY: u32 = 5;
pub(crate) const CU_GRAPH_NODE_TYPE_EVENT_RECORD: u32 = 7;
pub(crate) const CU_GRAPH_NODE_TYPE_GRAPH: u32 = 4;
pub(crate) const CU_GRAPH_NODE_TYPE_HOST: u32 = 3;
pub(crate) const CU_GRAPH_NODE_TYPE_KERNEL: u32 = 0;
pub(crate) const CU_GRAPH_NODE_TYPE_MEMCPY: u32 = 1;
pub(crate) const CU_GRAPH_NODE_TYPE_MEMSET: u32 = 2;
pub(crate) const CU_GRAPH_NODE_TYPE_MEM_ALLOC: u32 = 10;
pub(crate) const CU_GRAPH_NODE_TYPE_MEM_FREE: u32 = 11;
pub(crate) const CU_GRAPH_NODE_TYPE_WAIT_EVENT: u32 = 6;

pub(crate) const CU_GREEN_CTX_DEFAULT_STREAM: u32 = 1;

pub(crate) const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
pub(crate) const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;

pub(crate) const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

pub(crate) const CU_MEMHOSTALLOC_DEVICEMAP: u32 = 2;
pub(crate) const CU_MEMHOSTALLOC_PORTABLE: u32 = 1;
pub(crate) const CU_MEMHOSTREGISTER_DEVICEMAP: u32 = 2;
pub(crate) const CU_MEMHOSTREGISTER_PORTABLE: u32 = 1;
pub(crate) const CU_MEMORYTYPE_ARRAY: u32 = 3;
pub(crate) const CU_MEMORYTYPE_DEVICE: u32 = 2;
pub(crate) const CU_MEMORYTYPE_HOST: u32 = 1;
pub(crate) const CU_MEMORYTYPE_UNIFIED: u32 = 4;
pub(crate) const CU_MEM_ACCESS_FLAGS_PROT_READWRITE: u32 = 3;
pub(crate) const CU_MEM_ALLOCATION_TYPE_PINNED: u32 = 1;
pub(crate) const CU_MEM_ALLOC_GRANULARITY_MINIMUM: u32 = 0;
pub(crate) const CU_MEM_ATTACH_GLOBAL: u32 = 1;
pub(crate) const CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR: u32 = 1;
pub(crate) const CU_MEM_LOCATION_TYPE_DEVICE: u32 = 1;

pub(crate) const CU_POINTER_ATTRIBUTE_IS_MANAGED: u32 = 8;
pub(crate) const CU_POINTER_ATTRIBUTE_MEMORY_TYPE: u32 = 2;

pub(crate) const CU_STREAM_CAPTURE_MODE_THREAD_LOCAL: u32 = 1;
pub(crate) const CU_STREAM_CAPTURE_STATUS_NONE: u32 = 0;
pub(crate) const CU_STREAM_CAPTURE_STATUS_ACTIVE: u32 = 1;
pub(crate) const CU_STREAM_NON_BLOCKING: u32 = 1;
pub(crate) const CU_STREAM_SET_CAPTURE_DEPENDENCIES: u32 = 1;

pub(crate) const CUDA_EXTERNAL_MEMORY_DEDICATED: u32 = 1;
pub(crate) const CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD: u32 = 1;
pub(crate) const CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD: u32 = 1;
pub(crate) const CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD: u32 = 9;
pub(crate) const CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL: u32 = 8;
pub(crate) const CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT: u32 = 9;
