//! Foreign CUDA code in a region: cuBLAS, and the calls that a graph cannot replay.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, LazyLock};

use hsdk_core::RawStream;
use hsdk_core::prelude::*;
use libloading::Library;

use crate::kit::*;

fn open(names: &[&str]) -> Library {
    // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
    names.iter().find_map(|name| unsafe { Library::new(*name) }.ok()).expect(names[0])
}

static CUBLAS: LazyLock<Library> = LazyLock::new(|| open(&["libcublas.so.13", "libcublas.so.12"]));
pub(crate) static DRIVER: LazyLock<Library> = LazyLock::new(|| open(&["libcuda.so.1"]));

/// Calls a C function that returns a status. Must stand in an `unsafe` block.
macro_rules! call {
    ($library:ident.$function:ident($($argument:expr => $ty:ty),*)) => {
        $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($function)).unwrap()($($argument),*)
    };
}
pub(crate) use call;

pub(crate) fn succeeded(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("status {status}").into()) }
}

/// A `cublasHandle_t`.
struct Handle(usize);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the graph that used it is gone.
        unsafe { call!(CUBLAS.cublasDestroy_v2(self.0 => usize)) };
    }
}

const SIDE: u8 = 48;

/// Multiplies a square, column-major matrix by its weights.
#[operator(capture_eligible)]
#[input(input: Row<f32>)]
#[output(output: Row<f32>)]
struct Product {
    weights: Buffer<f32>,
    workspace: Buffer<u8>,
    handle: Option<Arc<Handle>>,
    calls: Log<()>,
}

impl Capture for Product {
    fn setup(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        let mut handle = 0;
        // SAFETY: `handle` is writable.
        succeeded(unsafe { call!(CUBLAS.cublasCreate_v2(&raw mut handle => *mut usize)) })?;
        self.handle = Some(Arc::new(Handle(handle)));
        Ok(())
    }

    fn record(&self, io: ProductPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        type Pointers = (*const f32, *const f32, *mut f32, *mut u8);
        let handle = self.handle.clone().ok_or("no handle")?;
        let (calls, bytes, n) = (self.calls.clone(), self.workspace.len(), c_int::from(SIDE));
        let multiply = move |stream: RawStream, (weights, input, output, workspace): Pointers| {
            calls.push(());
            // SAFETY: the three matrices are n by n, and the workspace has `bytes` bytes.
            unsafe {
                succeeded(
                    call!(CUBLAS.cublasSetStream_v2(handle.0 => usize, stream.as_ptr() => *mut c_void)),
                )?;
                succeeded(
                    call!(CUBLAS.cublasSetWorkspace_v2(handle.0 => usize, workspace => *mut u8, bytes => usize)),
                )?;
                succeeded(call!(CUBLAS.cublasSgemm_v2(
                    handle.0 => usize, 0 => c_int, 0 => c_int, n => c_int, n => c_int, n => c_int,
                    &1.0 => &f32, weights => *const f32, n => c_int, input => *const f32, n => c_int,
                    &0.0 => &f32, output => *mut f32, n => c_int
                )))
            }
        };
        // SAFETY: cuBLAS works on the stream, within these four.
        unsafe { gpu.raw((&self.weights, io.input, io.output, &self.workspace), multiply) }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn cublas_between_two_maps_replays() {
    // Small integers, so that the order of summation cannot matter.
    let side = usize::from(SIDE);
    let matrix = |seed: u16| {
        Vec::from_iter((0..u16::from(SIDE).pow(2)).map(|i| f32::from((i * 7 + seed) % 13)))
    };
    let (weights, inputs) = (matrix(100), Vec::from_iter((0..25).map(matrix)));
    let expected = inputs.iter().map(|input| {
        let cell = |i: usize| {
            let terms = (0..side)
                .map(|k| weights[k * side + i % side] * (input[i / side * side + k] - 6.0));
            terms.sum::<f32>().max(0.0)
        };
        Vec::from_iter((0..side * side).map(cell))
    });
    let expected = Vec::from_iter(expected);

    for (dispatch, expected_calls) in [(Dispatch::Captured, 1), (Dispatch::Ordinary, 25)] {
        let (results, calls) = (Log::new(), Log::new());
        let graph = graph! {
            let source = feed(inputs.clone());
            let centre = step::<f32>(|gpu, input, output| gpu.map(input, output, |x| x - 6.0));
            let product = Product {
                weights: Buffer::from_slice(&weights),
                workspace: Buffer::zeros(32 << 20),
                handle: None,
                calls: calls.clone(),
            };
            let rectify = step::<f32>(|gpu, input, output| gpu.map(input, output, |x| x.max(0.0)));
            let sink = collect(&results);
            source -> centre -> product -> rectify -> sink;
            region layer: cuda_graph { centre, product, rectify }
        };
        try_run(graph, Options::new().dispatch(dispatch)).unwrap();
        assert!(results.take() == expected, "{dispatch}");
        assert_eq!(calls.take().len(), expected_calls);
    }
}

/// A member that hands the stream and its output to `call`.
fn foreign(call: impl Fn(*mut c_void, *mut u32) -> c_int + Clone + Send + 'static) -> Step<u32> {
    step(move |gpu, _, output| {
        let call = call.clone();
        // The status is ignored, as careless code would.
        let call = move |stream: RawStream, (output,): (*mut u32,)| {
            call(stream.as_ptr(), output);
            Ok(())
        };
        // SAFETY: each closure here is refused before its work can run, or enqueues none.
        unsafe { gpu.raw((output,), call) }
    })
}

#[test]
fn the_host_runs_a_twin_in_the_place_of_raw() {
    type Pointers = (*const u32, *mut u32);
    let copying = |is_aliased: bool| {
        step::<u32>(move |gpu, input, output| {
            let copy = |stream: RawStream, (from, to): Pointers| {
                // SAFETY: both have the three elements of a frame.
                succeeded(unsafe {
                    call!(DRIVER.cuMemcpyDtoDAsync_v2(to => *mut u32, from => *const u32, 12 => usize, stream.as_ptr() => *mut c_void))
                })
            };
            let twin = |(from, to): (&[u32], &mut [u32])| -> Result<()> {
                to.copy_from_slice(from);
                if from[0] < 6 { Ok(()) } else { Err("the twin gives up".into()) }
            };
            // SAFETY: the copy is on the stream, and stays within its arguments.
            unsafe {
                gpu.raw_with_twin::<Pointers>((input, output), copy, twin)?;
                if is_aliased {
                    gpu.raw_with_twin::<Pointers>((output, output), copy, twin)
                } else {
                    Ok(())
                }
            }
        })
    };
    let on = |backend| Options::new().backend(backend);
    for dispatch in DISPATCHES {
        let (results, _) =
            through_region(frames(2), copying(false), on(backend()).dispatch(dispatch)).unwrap();
        assert_eq!(results, frames(2));
    }
    assert_fails(
        through_region(frames(3), copying(false), on(Backend::Host)),
        305,
        &["member `member`", "gives up"],
    );
    assert_fails(
        through_region(frames(1), copying(true), on(Backend::Host)),
        308,
        &["pass it once"],
    );
}

#[test]
fn the_host_refuses_raw() {
    let result =
        through_region(frames(1), foreign(|_, _| 0), Options::new().backend(Backend::Host));
    assert_fails(result, 308, &["region `work`", "member `member`", "`raw`"]);
}

#[test]
#[ignore = "needs a GPU"]
fn capture_has_a_private_stream() {
    for dispatch in DISPATCHES {
        let streams = Log::new();
        let (inside, outside) = (streams.clone(), streams.clone());
        let graph = graph! {
            let source = feed(frames(1));
            let member = foreign(move |stream, _| {
                inside.push(stream.addr());
                0
            });
            let sink = sink::<Row>(move |_, cx| {
                let log = outside.clone();
                let note = move |stream: RawStream, ()| {
                    log.push(stream.as_ptr().addr());
                    Ok(())
                };
                // SAFETY: it enqueues nothing.
                unsafe { cx.gpu().raw((), note) }
            });
            source -> member -> sink;
            region work: cuda_graph { member }
        };
        try_run(graph, Options::new().dispatch(dispatch)).unwrap();
        let streams = streams.take();
        assert_eq!(streams.len(), 2);
        assert_eq!(streams[0] == streams[1], dispatch == Dispatch::Ordinary);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn what_cannot_be_replayed_is_refused() {
    let capture = |member| through_region(frames(1), member, Options::new());

    // SAFETY: the stream is alive.
    let waits =
        foreign(|stream, _| unsafe { call!(DRIVER.cuStreamSynchronize(stream => *mut c_void)) });
    assert_fails(capture(waits), 302, &["member `member`", "invalidated the capture"]);

    // SAFETY: the address is writable.
    let allocates = foreign(|stream, _| unsafe {
        call!(DRIVER.cuMemAllocAsync(&mut 0 => &mut u64, 64 => usize, stream => *mut c_void))
    });
    assert_fails(capture(allocates), 303, &["member `member`", "an allocation"]);

    // SAFETY: both ranges have 12 bytes, and the copy is only recorded.
    let copies = foreign(|stream, output| unsafe {
        let temporary = Box::new([1_u32, 2, 3]);
        let from = temporary.as_ptr();
        call!(DRIVER.cuMemcpyHtoDAsync_v2(output => *mut u32, from => *const u32, 12 => usize, stream => *mut c_void))
    });
    assert_fails(capture(copies), 303, &["member `member`", "pageable"]);

    let panics = foreign(|_, _| panic!("out of tune"));
    assert_fails(capture(panics), 302, &["member `member`", "panicked: out of tune"]);

    assert_eq!(capture(affine(1, 0)).unwrap().0, frames(1), "no capture was left open");
}

#[test]
#[ignore = "needs a GPU"]
fn a_host_function_is_refused_in_a_conditional_body() {
    extern "C" fn nothing(_: usize) {}

    let never = DeviceFlag::new();
    let graph = graph! {
        let source = feed(frames(1));
        // SAFETY: the function does nothing with its argument.
        let member = foreign(|stream, _| unsafe {
            call!(DRIVER.cuLaunchHostFunc(stream => *mut c_void, nothing => extern "C" fn(usize), 0 => usize))
        });
        source -> member;
        region work: cuda_graph(until = never, limit = 2) { member }
    };
    assert_fails(try_run(graph, Options::new()), 303, &["member `member`", "host function"]);
}
