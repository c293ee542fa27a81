//! What ten times as much of something costs: for a frame, to start, and in memory.
//!
//! It runs on the host back end with tensors of one element, so all that it measures is hsdk's own.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use hsdk_core::prelude::*;
use hsdk_examples::micros;

use crate::affinity::two_cpus;
use crate::heap::peak_of;
use crate::race::{Purpose, Race, Remark, Variant};
use crate::relays::{Count, Relays, Timer, Times};

type Value = Tensor<u32, Shape1<1>>;

/// In each activation it sets each of its parameters, and launches a `map` that reads it.
#[operator(trigger = on_spin)]
#[output(output: Value)]
struct Source {
    params: Vec<DeviceParam<u32>>,
    /// Set if no sink is timed.
    times: Option<Times>,
}

impl Compute for Source {
    fn compute(&mut self, mut io: SourcePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.times.iter_mut().for_each(|times| times.note(cx));
        let (loan, frame) = (io.output.loan()?, u32::try_from(cx.index())?);
        cx.gpu().fill(&loan, frame)?;
        for param in &self.params {
            param.set(frame);
            cx.gpu().map((&loan, param), &loan, |(sum, param)| sum + param)?;
        }
        io.output.emit(loan)
    }
}

#[operator(capture_eligible)]
#[input(input: Value)]
#[output(output: Value)]
struct Increment;

impl Capture for Increment {
    fn record(&self, io: IncrementPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| x + 1)
    }
}

/// A row of regions, each of one member and with its name.
macro_rules! regions {
    ($times:ident, $slots:ident, $($name:ident)*) => {
        graph! {
            let source = Source { params: Vec::new(), times: None };
            $(let $name = Increment;)*
            let sink = Timer::<Value>::new($times);
            source $(-> $name)* -> sink;
            $(region $name: cuda_graph(slots = $slots) { $name })*
        }
    };
}

fn regions(count: u32, slots: usize, times: &Times) -> Graph {
    match count {
        10 => regions!(times, slots, a0 a1 a2 a3 a4 a5 a6 a7 a8 a9),
        _ => regions!(times, slots,
            a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4
            c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9
            f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 g0 g1 g2 g3 g4 g5 g6 g7 g8 g9 h0 h1 h2 h3 h4
            h5 h6 h7 h8 h9 i0 i1 i2 i3 i4 i5 i6 i7 i8 i9 j0 j1 j2 j3 j4 j5 j6 j7 j8 j9
        ),
    }
}

/// A graph, and what has to live as long as its run.
type Built = (Graph, Option<hsdk_core::Receiver<Value>>);

/// A source behind a queue that is always full.
macro_rules! full_queue {
    ($depth:literal, $times:ident) => {{
        let ((outlet, unread), mut times) = (Outlet::<Value>::new(), $times.clone());
        times.warm_up += $depth;
        let graph = graph! {
            let source = Source { params: Vec::new(), times: Some(times) };
            let sink = outlet;
            source -[queue_depth = $depth, when_full = drop_newest]-> sink;
        };
        (graph, Some(unread))
    }};
}

/// One thing that there can be more of.
struct Dimension {
    /// Those of the rows for a frame, and for `compile` and `start`.
    names: [&'static str; 2],
    smaller: u32,
    frames: u32,
    build: fn(u32, &Times) -> Built,
}

const DIMENSIONS: [Dimension; 5] = [
    Dimension {
        names: ["operators", "operators_start"],
        smaller: 100,
        frames: 1000,
        build: |count, times| {
            let graph = graph! {
                let source = Count;
                let relays = Relays(count - 2);
                let sink = Timer::<u64>::new(times);
                source.output -> relays -> sink;
            };
            (graph, None)
        },
    },
    Dimension {
        names: ["regions", "regions_start"],
        smaller: 10,
        frames: 1000,
        build: |count, times| (regions(count, 1, times), None),
    },
    Dimension {
        names: ["streams", "streams_start"],
        smaller: 20,
        frames: 1000,
        build: |count, times| (regions(count / 2, 2, times), None),
    },
    Dimension {
        names: ["depth", "depth_start"],
        smaller: 600,
        frames: 20_000,
        build: |depth, times| {
            if depth == 600 { full_queue!(600, times) } else { full_queue!(6000, times) }
        },
    },
    Dimension {
        names: ["params", "params_start"],
        smaller: 100,
        frames: 50,
        build: |count, times| {
            let params = (0..count).map(DeviceParam::new).collect();
            (graph! { let source = Source { params, times: Some(times.clone()) }; }, None)
        },
    },
];

/// The time for a frame, and that from building the graph to the end of `start`.
fn measure(dimension: &Dimension, size: u32, purpose: Purpose) -> anyhow::Result<[Vec<f64>; 2]> {
    let binding = Binding::new().cpus([two_cpus()?[0]]);
    let options = Options::new().backend(Backend::Host).partition("main", binding);
    let (times, began) = (Times::new(purpose.count(dimension.frames)), Instant::now());
    let (graph, _unread) = (dimension.build)(size, &times);
    let session = graph.compile(options)?.start()?;
    let started = began.elapsed();
    session.wait()?;
    Ok([times.per_frame()?, vec![micros(started)]])
}

pub(crate) fn run(race: &mut Race) -> anyhow::Result<()> {
    for dimension in &DIMENSIONS {
        let sizes = [1, 10]
            .map(|factor| (factor * dimension.smaller, RefCell::new(Vec::new()), Cell::new(0)));
        let variants = sizes.iter().map(|(size, starts, heap)| {
            let variant = Variant::new(dimension.names[0], |purpose| {
                if purpose == Purpose::Check {
                    let (measured, bytes) = peak_of(|| measure(dimension, *size, purpose));
                    heap.set(bytes);
                    return measured.map(|[frame, _]| frame);
                }
                let [frame, start] = measure(dimension, *size, purpose)?;
                starts.borrow_mut().push(start);
                Ok(frame)
            });
            variant.of_size(*size)
        });
        if !race.run("scale", dimension.smaller, variants)?.is_empty() {
            for (size, starts, heap) in sizes {
                race.report(
                    "scale",
                    dimension.names[1],
                    size,
                    starts.take(),
                    Remark::Heap(heap.get()),
                )?;
            }
        }
    }
    Ok(())
}
