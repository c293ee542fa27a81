//! Stands in for the driver. It runs no work, but keeps graphs and enforces a few of CUDA's rules.
//! Each `setting` is an environment variable. It frees nothing.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::alloc::{Layout, alloc_zeroed};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::Duration;

const INVALID_VALUE: u32 = 1;
const INVALID_IMAGE: u32 = 200;
const ILLEGAL_STATE: u32 = 401;
const GREEN: usize = 0x6000;

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(format!("STAND_IN_{name}")).map_or(default, |value| value.parse().unwrap())
}

fn leak<T>(value: T) -> *mut T {
    Box::leak(Box::new(value))
}

static MANAGED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

fn is_managed(address: usize) -> bool {
    MANAGED.lock().unwrap().iter().any(|range| range.contains(&address))
}

unsafe fn allocate(to: *mut usize, bytes: usize) -> u32 {
    *to = alloc_zeroed(Layout::from_size_align(bytes, 256).unwrap()) as usize;
    0
}

/// The cubins of the stand-in for NVRTC end in their release.
unsafe fn load(image: *const [u8; 66]) -> u32 {
    if *image.cast::<u8>() != 0x7f {
        return 0;
    }
    let release = u32::from((*image)[64]) * 1000 + u32::from((*image)[65]) * 10;
    let newest = setting("NEWEST_CUBIN", setting("VERSION", 13000) / 1000 * 1000 + 999);
    if release > newest { INVALID_IMAGE } else { 0 }
}

/// Fails if another thread is in a call that names the Green Context.
fn name_context(context: usize) -> u32 {
    static IN_USE: Mutex<()> = Mutex::new(());
    if context != GREEN {
        return 0;
    }
    IN_USE.try_lock().map_or(ILLEGAL_STATE, |_in_use| {
        std::thread::sleep(Duration::from_millis(1));
        0
    })
}

#[derive(Default)]
struct Graph {
    nodes: Vec<*mut Node>,
    is_body: bool,
}

struct Node {
    kind: u32,
    /// What a copy or a fill reads and writes.
    ends: [usize; 2],
}

/// The graph that it is capturing, if any.
type Stream = *mut *mut Graph;

unsafe fn enqueue(stream: Stream, kind: u32, ends: [usize; 2]) -> u32 {
    if let Some(graph) = (*stream).as_mut() {
        graph.nodes.push(leak(Node { kind, ends }));
    }
    0
}

/// `CUgraphNodeParams`, as words.
unsafe fn add_node(graph: *mut Graph, parameters: *mut [usize; 32]) -> u32 {
    match (*parameters)[0] {
        4 => {
            let child = &*((*parameters)[2] as *const Graph);
            let is_forbidden = |node: &*mut Node| (**node).ends.into_iter().any(is_managed);
            if (*graph).is_body && child.nodes.iter().any(is_forbidden) { INVALID_VALUE } else { 0 }
        }
        13 => {
            (*parameters)[4] = leak(leak(Graph { nodes: Vec::new(), is_body: true })) as usize;
            name_context((*parameters)[5])
        }
        _ => 0,
    }
}

macro_rules! export {
    ($($name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 $body
    )*};
    ($($name:ident)*) => { export!($($name() { 0 })*); };
}

export! {
    cuInit cuDeviceGet cuDeviceGetName cuGetErrorString cuCtxGetDevice
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxPushCurrent_v2 cuCtxPopCurrent_v2
    cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent cuStreamUpdateCaptureDependencies_v2
    cuEventCreate cuEventRecord cuEventSynchronize cuEventDestroy_v2 cuMemFree_v2 cuMemFreeHost
    cuModuleGetFunction cuModuleUnload cuFuncLoad cuLibraryGetModule
    cuGraphInstantiateWithFlags cuGraphUpload cuGraphLaunch cuGraphDestroy cuGraphExecDestroy
    cuDevResourceGenerateDesc cuGreenCtxGetDevResource cuGreenCtxDestroy
}

export! {
    cuDriverGetVersion(version: *mut u32) { *version = setting("VERSION", 13000); 0 }
    cuDeviceGetCount(count: *mut u32) { *count = 1; 0 }
    cuDeviceGetAttribute(value: *mut u32, attribute: u32) {
        *value = match attribute {
            18 => setting("INTEGRATED", 0),
            75 => setting("ARCHITECTURE", 90) / 10,
            76 => setting("ARCHITECTURE", 90) % 10,
            89 => 1,
            _ => 0,
        };
        0
    }

    cuMemGetInfo_v2(free: *mut usize) { *free = setting("FREE", 1 << 30) as usize; 0 }
    cuMemAlloc_v2(to: *mut usize, bytes: usize) { allocate(to, bytes) }
    cuMemHostAlloc(to: *mut usize, bytes: usize) { allocate(to, bytes) }
    cuMemAllocManaged(to: *mut usize, bytes: usize) {
        allocate(to, bytes);
        MANAGED.lock().unwrap().push(*to..*to + bytes);
        0
    }
    cuPointerGetAttribute(value: *mut u32, attribute: u32, address: usize) {
        *value = u32::from(attribute == 8 && is_managed(address));
        0
    }

    cuModuleLoadDataEx(_: usize, image: *const [u8; 66]) { load(image) }
    cuLibraryLoadData(_: usize, image: *const [u8; 66]) { load(image) }

    cuStreamCreateWithPriority(stream: *mut Stream) { *stream = leak(null_mut()); 0 }
    cuStreamQuery() { setting("STATUS", 0) }
    cuMemcpyAsync(to: usize, from: usize, _: usize, stream: Stream) { enqueue(stream, 1, [from, to]) }
    cuMemsetD8Async(to: usize, _: u8, _: usize, stream: Stream) { enqueue(stream, 2, [0, to]) }
    cuLaunchKernel(_: usize, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, stream: Stream) {
        enqueue(stream, 0, [0; 2])
    }

    cuStreamBeginCapture_v2(stream: Stream) { *stream = leak(Graph::default()); 0 }
    cuStreamBeginCaptureToGraph(stream: Stream, graph: *mut Graph) { *stream = graph; 0 }
    cuStreamIsCapturing(_: Stream, status: *mut u32) { *status = 1; 0 }
    cuStreamGetCaptureInfo_v3(stream: Stream, status: *mut u32, _: usize, graph: *mut *mut Graph) {
        (*status, *graph) = (1, *stream);
        0
    }
    cuStreamEndCapture(stream: Stream, graph: *mut *mut Graph) { *graph = stream.replace(null_mut()); 0 }

    cuGraphCreate(graph: *mut *mut Graph) { *graph = leak(Graph::default()); 0 }
    cuGraphConditionalHandleCreate(_: usize, _: usize, context: usize) { name_context(context) }
    cuGraphAddNode_v2(_: usize, graph: *mut Graph, _: usize, _: usize, _: usize, it: *mut [usize; 32]) {
        add_node(graph, it)
    }
    cuGraphGetNodes(graph: &Graph, nodes: *mut *mut Node, count: *mut usize) {
        *count = graph.nodes.len();
        if !nodes.is_null() {
            nodes.copy_from(graph.nodes.as_ptr(), *count);
        }
        0
    }
    cuGraphNodeGetType(node: &Node, kind: *mut u32) { *kind = setting("NODE_TYPE", node.kind); 0 }
    cuGraphMemsetNodeGetParams(node: &Node, to: *mut usize) { *to = node.ends[1]; 0 }
    cuGraphMemcpyNodeGetParams(node: &Node, words: &mut [usize; 25]) {
        let memory_type = setting("MEMORY_TYPE", 4) as usize;
        [words[4], words[15]] = [memory_type; 2];
        [words[6], words[17]] = node.ends;
        0
    }

    cuGreenCtxCreate(green: *mut usize) { *green = GREEN; 0 }
    cuCtxFromGreenCtx(context: *mut usize) { *context = GREEN; 0 }
    cuGreenCtxStreamCreate(stream: *mut Stream, green: usize) { *stream = leak(null_mut()); name_context(green) }
    cuStreamGetGreenCtx(_: Stream, green: *mut usize) { *green = GREEN; 0 }
}
