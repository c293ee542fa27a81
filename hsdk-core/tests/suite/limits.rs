//! Each stated limit is accepted, and what is far past it is refused before the work is done.
//!
//! No test reads a clock: the requests are so large that doing them first would never end.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hsdk_core::endpoint::{EventSource, SourceState};
use hsdk_core::prelude::*;

use crate::kit::*;

/// A row of this many stages, halved again and again into embedded graphs.
#[operator(embedded)]
#[input(input: u64)]
#[output(output: u64)]
struct Halves(u64);

impl Compose for Halves {
    fn compose(self) -> Graph {
        if self.0 == 1 {
            return graph! { let stage = forward::<u64>(); self.input -> stage -> self.output; };
        }
        graph! {
            let left = Halves(self.0 / 2);
            let right = Halves(self.0 - self.0 / 2);
            self.input -> left -> right -> self.output;
        }
    }
}

#[test]
fn operators_are_counted_through_embedded_graphs() {
    let results = Log::new();
    let row = |operators: u64| {
        graph! {
            let source = Count(3);
            let stages = Halves(operators - 2);
            let sink = numbers(&results);
            source -> stages -> sink;
        }
    };
    assert_fails(row(u64::MAX).compile(options()), 112, &["more than 1024 operators"]);
    assert_fails(row(1025).compile(options()), 112, &["1025 operators, more than 1024"]);
    assert_eq!(run(row(1024)).operators.len(), 1024);
    assert_eq!(results.take(), [0, 1, 2]);
}

/// One operator inside this many embedded graphs. With none left to count down, it panics.
#[operator(embedded)]
struct Nest(usize);

impl Compose for Nest {
    fn compose(self) -> Graph {
        match self.0.checked_sub(1).expect("a nest has a level") {
            0 => graph! { let source = Count(1); },
            rest => graph! { let inner = Nest(rest); },
        }
    }
}

#[test]
fn embedded_graphs_nest_128_deep() {
    let nest = |depth| graph! { let nest = Nest(depth); };
    assert_fails(nest(129).compile(options()), 112, &["nested more than 128 deep"]);
    assert!(std::panic::catch_unwind(|| nest(0)).is_err());
    // Neither of those has left anything behind on this thread.
    run(nest(128));
}

#[test]
fn a_graph_that_embeds_itself_without_end_is_refused() {
    #[operator(embedded)]
    struct Hydra;

    impl Compose for Hydra {
        fn compose(self) -> Graph {
            graph! { let left = Hydra; let right = Hydra; }
        }
    }

    assert_fails(graph! { let hydra = Hydra; }.compile(options()), 112, &["embed itself"]);
}

/// Arithmetic on a parameter hides the counts from the compiler, and leaves them to `compile`.
#[operator]
#[input(input: u64, queue_depth = DEPTH / 2, history = HISTORY / 2)]
#[output(output: u64, max_emits = EMITS / 2)]
struct Halved<const DEPTH: usize, const HISTORY: usize, const EMITS: usize>;

impl<const D: usize, const H: usize, const E: usize> Compute for Halved<D, H, E> {
    fn compute(&mut self, mut io: HalvedPorts<'_, D, H, E>, _: &mut Activation<'_>) -> Result<()> {
        io.output.emit(*io.input.receive()?)
    }
}

#[test]
fn depth_history_and_emits_go_up_to_65536() {
    const FULL: usize = 2 * 65_536;

    fn through<const D: usize, const H: usize, const E: usize>() -> Result<Vec<u64>, Error> {
        let results = Log::new();
        let graph = graph! {
            let source = Count(3);
            let stage = Halved::<D, H, E>;
            let sink = numbers(&results);
            source -> stage -> sink;
        };
        try_run(graph, options()).map(|_| results.take())
    }

    assert_eq!(through::<FULL, FULL, FULL>().unwrap(), [0, 1, 2]);
    let parts = ["`queue_depth` is", "`history` is", "`max_emits` is", "more than 65536"];
    assert_fails(through::<{ FULL + 2 }, { FULL + 2 }, { FULL + 2 }>(), 112, &parts);
    assert_fails(through::<{ usize::MAX }, { usize::MAX }, { usize::MAX }>(), 112, &parts);
}

/// The results of two frames, and the nodes of one launch.
fn repeated(member: Step<u32>, slots: u64, repeat: u64) -> Result<(Vec<Vec<u32>>, usize), Error> {
    let results = Log::new();
    let graph = graph! {
        let source = feed(frames(2));
        let member = member;
        let sink = collect(&results);
        source -> member -> sink;
        region work: cuda_graph(slots = slots, repeat = repeat) { member }
    };
    let report = try_run(graph, options())?;
    Ok((results.take(), report.regions[0].nodes.copies))
}

/// Records `copies(iteration)` nodes.
fn copying(copies: impl Fn(usize) -> usize + Send + 'static) -> Step<u32> {
    step(move |gpu, input, output| {
        (0..copies(gpu.iteration())).try_for_each(|_| gpu.copy(input, output))
    })
}

#[test]
fn a_region_has_up_to_16_slots() {
    assert_eq!(repeated(copying(|_| 1), 16, 1).unwrap(), (frames(2), 1));
    assert_fails(repeated(copying(|_| 1), u64::MAX, 1), 112, &["`slots`", "more than 16"]);
}

#[test]
fn a_region_has_up_to_100_000_nodes() {
    assert_eq!(repeated(copying(|_| 1), 1, 100_000).unwrap(), (frames(2), 100_000));
    let one_more = copying(|iteration| if iteration == 0 { 2 } else { 1 });
    assert_fails(repeated(one_more, 1, 100_000), 112, &["member `member`", "more than 100000"]);
}

#[test]
fn recording_ends_at_the_node_past_the_limit() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let member = copying(move |_| {
        counter.fetch_add(1, Relaxed);
        50_000
    });
    assert_fails(repeated(member, 16, 100_000), 112, &["more than 100000"]);
    assert_eq!(calls.load(Relaxed), 3);
}

#[test]
fn iterations_that_record_nothing_count_towards_the_limit_on_repeat() {
    let idling = || copying(|iteration| usize::from(iteration == 0));
    assert_eq!(repeated(idling(), 1, 100_000).unwrap(), (frames(2), 1));
    assert_fails(repeated(idling(), 1, u64::MAX), 112, &["`repeat`", "more than 100000"]);
}

#[test]
fn a_map_far_past_its_limit_is_refused_in_a_region() {
    let member = step(|gpu, input, output| {
        gpu.map(input, output, |x: Val<u32>| (0..200_000).fold(x, |x, _| x * x + 1))
    });
    assert_fails(repeated(member, 1, 100_000), 112, &["member `member`", "4096 operations"]);
}

/// Has an output of these extents, and never writes it.
#[operator(trigger = on_clock(HOUR))]
#[output(output: Tensor<u8, Dyn2>, shape = self.0)]
struct Reserve([usize; 2]);

impl Compute for Reserve {
    fn compute(&mut self, _: ReservePorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_size_that_overflows_is_refused() {
    let reserve = |extents| graph! { let source = Reserve(extents); };
    assert_fails(reserve([usize::MAX, 2]).compile(options()), 221, &["overflows"]);

    // Here only the sum of the slots does.
    let graph = graph! {
        let source = Reserve([isize::MAX.unsigned_abs(), 1]);
        let sink = sink(|_, _| Ok(()));
        source -[queue_depth = 65_536]-> sink;
    };
    assert_fails(try_run(graph, options()), 112, &["slots do not fit"]);
}

/// Turns any row into one of this length.
#[operator(capture_eligible)]
#[input(input: Row<u8>)]
#[output(output: Row<u8>, shape = [self.0])]
struct Resize(usize);

impl Capture for Resize {
    fn record(&self, io: ResizePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.fill(io.output, 1)
    }
}

#[test]
fn the_tensors_inside_a_region_are_refused_together() {
    const BYTES: usize = 1 << 40;
    let graph = graph! {
        let source = feed([vec![0_u8]]);
        let one = Resize(BYTES);
        let two = Resize(BYTES);
        source -> one -> two;
        region work: cuda_graph(slots = 16) { one, two }
    };
    let all = format!("{} bytes of device memory are needed", 2 * 16 * BYTES);
    assert_fails(try_run(graph, options()), 112, &["region `work`", &all]);
}

/// Linux would grant both, and kill the process once they are written.
#[test]
fn host_memory_that_is_not_written_yet_is_not_free() {
    let start = |bytes| {
        let graph = graph! { let source = Reserve([bytes, 1]); };
        graph.compile(Options::new().backend(Backend::Host))?.start()
    };
    let refusal = start(1 << 60).unwrap_err().to_string();
    let free: usize = refusal.split(' ').rev().find_map(|word| word.parse().ok()).unwrap();

    let first = start(free / 3 * 2).unwrap();
    assert_fails(start(free / 3 * 2), 112, &["slots do not fit"]);
    first.stop().unwrap();
    start(free / 3 * 2).unwrap().stop().unwrap();
}

#[test]
fn spare_samples_count_towards_the_slots() {
    #[operator]
    #[input(input: Row)]
    struct Hoarder;

    impl EventSource for Hoarder {
        fn state(&self) -> SourceState {
            SourceState::Shut
        }

        fn spare_samples(&self) -> usize {
            usize::MAX
        }
    }

    impl Compute for Hoarder {
        fn endpoint(&self) -> Option<std::sync::Arc<dyn EventSource>> {
            Some(std::sync::Arc::new(Self))
        }

        fn compute(&mut self, _: HoarderPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Err("it is never run".into())
        }
    }

    let graph = graph! {
        let source = feed(frames(1));
        let hoarder = Hoarder;
        source -> hoarder;
    };
    assert_fails(graph.compile(options()), 112, &["`source.output` needs more than"]);
}
