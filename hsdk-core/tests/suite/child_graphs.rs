//! Graphs that other code has captured.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use hsdk_core::interop::ChildGraph;
use hsdk_core::prelude::*;
use hsdk_cuda as cuda;

use crate::kit::*;
use crate::raw::{DRIVER, call, succeeded};

/// Given a capturing stream, its input and its output.
type Enqueue = unsafe fn(*mut c_void, usize, usize) -> c_int;

/// Stands for a framework that owns a graph, and the memory that it was captured with.
#[operator(capture_eligible)]
#[input(input: Row)]
#[output(output: Row)]
struct Model(Enqueue, Option<(ChildGraph, [Buffer<u32>; 2])>);

/// Captures work on two buffers of `len` elements.
pub(crate) fn adopt(
    cx: &mut Lifecycle<'_>,
    len: usize,
    enqueue: Enqueue,
) -> Result<(ChildGraph, [Buffer<u32>; 2])> {
    let context = cuda::Context::primary(cuda::Device::new(0)?)?;
    let [x, y] =
        [(); 2].map(|()| cuda::Memory::new(&context, cuda::MemoryKind::Device, 4 * len).unwrap());
    let (stream, mut graph) = (cuda::Stream::new(&context)?, ptr::null_mut::<c_void>());
    // SAFETY: the stream is ours, the work stays within the two allocations, and the buffers own those.
    unsafe {
        succeeded(call!(DRIVER.cuStreamBeginCapture_v2(stream.as_raw() => *mut c_void, 1 => u32)))?;
        succeeded(enqueue(stream.as_raw(), x.address(), y.address()))?;
        succeeded(
            call!(DRIVER.cuStreamEndCapture(stream.as_raw() => *mut c_void, &raw mut graph => *mut *mut c_void)),
        )?;
        let child = cx.child_graph(NonNull::new(graph).unwrap());
        succeeded(call!(DRIVER.cuGraphDestroy(graph => *mut c_void)))?;
        let buffers = [x, y].map(|memory| {
            let first = NonNull::new(ptr::with_exposed_provenance_mut(memory.address())).unwrap();
            cx.foreign_buffer(first, len, memory).unwrap()
        });
        Ok((child?, buffers))
    }
}

impl Capture for Model {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.1 = Some(adopt(cx, 3, self.0)?);
        Ok(())
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (graph, [x, y]) = self.1.as_ref().ok_or("`setup` has not run")?;
        gpu.copy(io.input, x)?;
        // SAFETY: it reads the one and writes the other.
        unsafe { gpu.child_graph::<(*const u32, *mut u32)>(graph, (x, y))? };
        gpu.copy(y, io.output)
    }
}

/// Shifts three elements by one, and puts 7 last.
pub(crate) unsafe fn shift(stream: *mut c_void, x: usize, y: usize) -> c_int {
    // SAFETY: the work is only recorded, and stays within the three elements.
    unsafe {
        call!(DRIVER.cuMemcpyDtoDAsync_v2(y => usize, x + 4 => usize, 8 => usize, stream => *mut c_void))
            | call!(DRIVER.cuMemsetD32Async(y + 8 => usize, 7 => u32, 1 => usize, stream => *mut c_void))
    }
}

#[test]
#[ignore = "needs a GPU"]
fn it_runs_as_a_child_beside_other_work_and_outside_regions() {
    let expected = frames(20).into_iter().map(|it| vec![it[2] * 2002, 14 * 1001, 7 * 1001]);
    let expected = Vec::from_iter(expected);
    for (dispatch, slots, limit) in [
        (Dispatch::Captured, 2, None),
        (Dispatch::Captured, 1, Some(2)),
        (Dispatch::Ordinary, 1, None),
    ] {
        let (mut graph, log) = (Graph::builder(), Log::new());
        graph.add("source", feed(frames(20)));
        graph.add("twice", affine(2, 0));
        graph.add("blend", crate::branching::Blend);
        graph.add("sink", collect::<u32, Dyn1, Device>(&log));
        for (name, from, to) in [
            ("outside", "source", "twice"),
            ("left", "twice", "blend.left"),
            ("right", "twice", "blend.right"),
        ] {
            graph.add(name, Model(shift, None));
            graph.connect_named(from, name);
            graph.connect_named(name, to);
        }
        graph.connect_named("blend", "sink");
        let region =
            graph.cuda_graph("work", ["twice", "left", "right", "blend"]).branching().slots(slots);
        limit.inspect(|&limit| _ = region.until(&DeviceFlag::new(), limit));

        let region =
            try_run(graph.build(), Options::new().dispatch(dispatch)).unwrap().regions.remove(0);
        assert_eq!(log.take(), expected, "{dispatch}");
        if slots == 2 {
            assert_eq!(
                (region.nodes.kernels, region.nodes.fills, region.longest_path),
                (2, 2, 3),
                "{region:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn its_nodes_are_checked_like_those_of_raw() {
    unsafe fn allocates(stream: *mut c_void, _: usize, _: usize) -> c_int {
        // SAFETY: the address is writable.
        unsafe {
            call!(DRIVER.cuMemAllocAsync(&mut 0 => &mut u64, 64 => usize, stream => *mut c_void))
        }
    }
    unsafe fn copies(stream: *mut c_void, _: usize, y: usize) -> c_int {
        static PAGEABLE: [u32; 3] = [1, 2, 3];
        // SAFETY: both ranges have 12 bytes.
        unsafe {
            call!(DRIVER.cuMemcpyHtoDAsync_v2(y => usize, PAGEABLE.as_ptr() => *const u32, 12 => usize, stream => *mut c_void))
        }
    }
    unsafe fn branches(stream: *mut c_void, _: usize, _: usize) -> c_int {
        // The words of a `CUgraphNodeParams` for an `if` with one body. Its condition and its context are filled in below.
        let mut node = [0_usize; 32];
        (node[0], node[3]) = (13, 1 << 32);
        let mut graph = 0;
        // SAFETY: each pointer is to enough writable words, or is null where that may be. The graph is the one being captured.
        unsafe {
            call!(DRIVER.cuStreamGetCaptureInfo_v3(stream => *mut c_void, &mut 0 => &mut u32, 0 => usize, &mut graph => &mut usize, 0 => usize, 0 => usize, 0 => usize))
                | call!(DRIVER.cuStreamGetCtx(stream => *mut c_void, &mut node[5] => &mut usize))
                | call!(DRIVER.cuGraphConditionalHandleCreate(&raw mut node[2] => *mut usize, graph => usize, node[5] => usize, 0 => u32, 1 => u32))
                | call!(DRIVER.cuGraphAddNode_v2(&mut 0 => &mut usize, graph => usize, 0 => usize, 0 => usize, 0 => usize, &mut node => &mut [usize; 32]))
        }
    }
    let run = |enqueue: Enqueue, options| {
        let graph = graph! {
            let source = feed(frames(1));
            let model = Model(enqueue, None);
            source -> model;
            partition all { source, model }
        };
        try_run(graph, options)
    };
    assert_fails(
        run(allocates, Options::new()),
        303,
        &["`model`", "the child graph holds an allocation"],
    );
    assert_fails(run(copies, Options::new()), 303, &["pageable"]);
    assert_fails(run(branches, Options::new()), 303, &["`model`", "holds a conditional node"]);
}

#[test]
fn the_host_refuses_it_but_takes_a_foreign_buffer() {
    #[operator(trigger = on_spin)]
    struct Setup(Option<Vec<u32>>, Log<Vec<u32>>);

    impl Compute for Setup {
        fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
            let mut owner = self.0.take().unwrap();
            // SAFETY: on the host back end a vector's elements will do, and no graph is looked at.
            unsafe {
                let buffer =
                    cx.foreign_buffer(NonNull::from(&mut owner[..]).cast::<u32>(), 3, owner)?;
                cx.gpu().map(&buffer, &buffer, |x| x * 2)?;
                self.1.push(cx.download(&buffer)?);
                cx.child_graph(NonNull::dangling()).map(drop)
            }
        }

        fn compute(&mut self, _: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
            Err("`setup` has not failed".into())
        }
    }

    let log = Log::new();
    let graph = graph! { let setup = Setup(Some(vec![1, 2, 3]), log.clone()); };
    assert_fails(
        try_run(graph, Options::new().backend(Backend::Host)),
        308,
        &["a child graph needs a GPU"],
    );
    assert_eq!(log.take(), [[2, 4, 6]]);
}
