//! Once a graph runs, its threads allocate nothing. With `HSDK_TEST_BACKEND=cuda` this runs on a GPU.

#![cfg(not(feature = "nvtx"))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hsdk_core::prelude::*;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the conditions are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the conditions are the same.
        unsafe { System.dealloc(pointer, layout) };
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const FRAMES: u64 = 2000;

/// Fails if its thread allocates once the first frames have been through.
#[derive(Default)]
struct Watch(u64);

impl Watch {
    fn check(&mut self, cx: &Activation<'_>) -> Result<()> {
        let before = std::mem::replace(&mut self.0, ALLOCATIONS.get());
        if cx.index() > 20 && self.0 != before {
            return Err(
                format!("{} allocations before frame {}", self.0 - before, cx.index()).into()
            );
        }
        Ok(())
    }
}

type Row<M = Device> = Tensor<u64, Shape1<8>, M>;

#[operator(trigger = on_spin, complete_after = FRAMES)]
#[output(row: Row<Pinned>)]
#[output(label: [u64; 8])]
struct Source(Watch);

impl Compute for Source {
    fn compute(&mut self, mut io: SourcePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let mut row = io.row.loan()?;
        cx.write(&mut row)?.fill(cx.index());
        io.row.emit(row)?;
        io.label.emit([cx.index() + 2; 8])?;
        self.0.check(cx)
    }
}

#[operator(capture_eligible)]
#[input(input: Row<M>)]
#[output(output: Row<Pinned>)]
struct Increment<M: hsdk_core::GpuVisible>(std::marker::PhantomData<M>);

impl<M: hsdk_core::GpuVisible> Capture for Increment<M> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        // All elements are equal.
        let (next, largest) = (gpu.scratch([8])?, gpu.scratch([1])?);
        gpu.generate(&next, |[i]| io.input.border(Border::Wrap).at([i + 1]) + 1)?;
        gpu.reduce(Max, &next, [0], &largest)?;
        gpu.map(&next, io.output, |x| x.min(largest.at([0])))
    }
}

#[operator(capture_eligible)]
#[input(left: Row)]
#[input(right: Row)]
#[output(output: Row)]
struct Larger;

impl Capture for Larger {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.left, io.right), io.output, |(left, right)| left.max(right))
    }
}

#[operator(trigger = on_all)]
#[input(row: Row<Pinned>, history = 2)]
#[input(label: [u64; 8], queue_depth = 8)]
struct Sink {
    watch: Watch,
    keeps_a_vector: bool,
}

impl Compute for Sink {
    fn compute(&mut self, mut io: SinkPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        assert_eq!(cx.read(&io.row.receive()?)?, *io.label.receive()?);
        if self.keeps_a_vector {
            std::hint::black_box(vec![0_u8; 1]);
        }
        self.watch.check(cx)
    }
}

macro_rules! pipeline {
    ($keeps_a_vector:expr, $options:tt $(, $($partitions:tt)*)?) => {
        graph! {
            let source = Source(Watch::default());
            let upload = Upload::new();
            let inside = Increment(std::marker::PhantomData);
            let outside = Increment(std::marker::PhantomData);
            let sink = Sink { watch: Watch::default(), keeps_a_vector: $keeps_a_vector };
            source.row -> upload -> inside -> outside -> sink.row;
            source.label -> sink.label;
            region work: cuda_graph $options { upload, inside }
            $($($partitions)*)?
        }
    };
}

fn options() -> Options {
    let on_gpu = std::env::var("HSDK_TEST_BACKEND").as_deref() == Ok("cuda");
    Options::new().backend(if on_gpu { Backend::Cuda } else { Backend::Host })
}

#[test]
fn the_steady_state_allocates_nothing() {
    let apart = pipeline!(false, (), partition near { source, upload, inside } partition far { outside, sink });
    let forked = graph! {
        let source = Source(Watch::default());
        let other = Source(Watch::default());
        let upload = Upload::new();
        let also = Upload::new();
        let larger = Larger;
        let twice = Increment(std::marker::PhantomData);
        let outside = Increment(std::marker::PhantomData);
        let beside = Upload::new();
        let sink = Sink { watch: Watch::default(), keeps_a_vector: false };
        source.row -> upload -> larger.left;
        other.row -> also -> larger.right;
        larger -> twice -> outside -> sink.row;
        source.row -> beside;
        source.label -> sink.label;
        region work: cuda_graph(branching, slots = 2) { upload, also, larger, twice }
    };
    let runs = [
        (forked, options()),
        (pipeline!(false, ()), options()),
        (pipeline!(false, ()), options().dispatch(Dispatch::Ordinary)),
        (pipeline!(false, (slots = 3)), options()),
        (
            pipeline!(false, (resident)),
            options().partition("main", Binding::new().wait(Wait::Spin)),
        ),
        (apart, options()),
    ];
    for (index, (graph, options)) in runs.into_iter().enumerate() {
        let report = graph.compile(options).unwrap().run();
        let report = report.unwrap_or_else(|error| panic!("run {index}: {error}"));
        assert_eq!(report.operator("sink").unwrap().activations, FRAMES);
    }
}

#[test]
fn an_allocation_would_be_noticed() {
    let failure = pipeline!(true, ()).compile(options()).unwrap().run().unwrap_err();
    assert!(failure.to_string().contains("1 allocations before frame 21"), "{failure}");
}
