//! What the profiles and `bounded_memory` admit and check.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hsdk_core::prelude::*;

use crate::kit::*;

fn real_time() -> Options {
    options().profile(Profile::RealTime)
}

fn research() -> Options {
    options().profile(Profile::Research)
}

/// Hides a `pass_through` output from `graph!`.
fn unpooled() -> impl Stage<Row, Row> {
    forward()
}

#[test]
fn every_profile_gives_the_same_results() {
    for profile in [Profile::Standard, Profile::RealTime, Profile::Research] {
        let results = Log::new();
        let graph = graph! {
            let source = feed_in::<Pinned, _>(frames(20));
            let upload = Upload::new();
            let member = affine(2, 0);
            let after = affine(1, 1);
            let sink = collect(&results);
            source -> upload -> member -> after -> sink;
            region work: cuda_graph { upload, member }
            partition other { after }
            auto_partition_remaining;
        };
        try_run(graph, options().profile(profile)).unwrap();
        assert_eq!(results.take(), frames_after(20, |x| 2 * x + 1), "{profile}");
    }
}

#[test]
fn bounded_memory_rejects_only_its_own_unpooled_members() {
    let inside = graph! {
        let source = feed(frames(1));
        let relay = unpooled();
        source -> relay;
        region bounded: bounded_memory { source, relay }
    };
    assert_fails(inside.compile(options()), 113, &["`bounded`", "`relay", "`pass_through`"]);

    run(graph! {
        let source = feed(frames(1));
        let relay = unpooled();
        source -> relay;
        region bounded: bounded_memory { source }
    });
}

#[test]
fn real_time_admits_no_unpooled_output_and_no_restart() {
    let graph = graph! {
        let source = feed(frames(1));
        let relay = forward();
        let sink = collect(&Log::new());
        source -> relay -> sink;
        restartable source;
        sink depends_on source;
    };
    let faults = ["`source`: it can be restarted", "`relay`: its output", "`sink`: it can be"];
    assert_fails(graph.compile(real_time()), 113, &faults);
}

/// Squares a buffer at its activation, and perhaps also in `setup`.
#[operator(trigger = on_spin, complete_after = 1)]
#[output(output: u64)]
struct Square {
    buffer: Buffer<u32>,
    warm_up: fn(&mut Gpu<'_>, &Buffer<u32>) -> Result<()>,
}

fn square(gpu: &mut Gpu<'_>, buffer: &Buffer<u32>) -> Result<()> {
    gpu.map(buffer, buffer, |x| x * x)
}

impl Compute for Square {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        (self.warm_up)(&mut cx.gpu(), &self.buffer)
    }

    fn compute(&mut self, _: SquarePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        square(&mut cx.gpu(), &self.buffer)
    }
}

#[test]
fn real_time_allocates_and_compiles_only_at_start_up() {
    let squaring = |warm_up| {
        let graph = graph! { let square = Square { buffer: Buffer::zeros(2), warm_up }; };
        try_run(graph, real_time())
    };
    assert_fails(squaring(|_, _| Ok(())), 113, &["`square`", "allocates only at start-up"]);
    assert_fails(squaring(|gpu, it| gpu.fill(it, 1)), 113, &["`square`", "loads a `map`"]);
    squaring(square).unwrap();
}

#[test]
fn a_regions_profile_overrides_the_graphs_for_its_members_alone() {
    let cold = || Square { buffer: Buffer::zeros(2), warm_up: |_, _| Ok(()) };
    let graph = graph! {
        let relaxed = cold();
        let strict = cold();
        region lenient: bounded_memory, profile = standard { relaxed }
    };
    assert_fails(try_run(graph, real_time()), 113, &["`strict`"]);

    let graph = graph! {
        let relaxed = cold();
        let strict = cold();
        region demanding: bounded_memory, profile = real_time { strict }
    };
    assert_fails(try_run(graph, options()), 113, &["`strict`"]);
}

/// It is given its output to write, and does not.
fn forgetful<T: Element>() -> Kernel<(*mut T,)> {
    Kernel::cuda_c("forget", r#"extern "C" __global__ void forget(void*) {}"#).host_twin(|_, _| {})
}

#[test]
fn research_poisons_a_slot_before_it_is_lent() {
    #[operator(trigger = on_spin, complete_after = 5)]
    #[output(output: Row<f32, M>, shape = [3])]
    struct Forgetful<M: Memory>(Forget<M>);

    type Forget<M> = fn(&mut Loan<Row<f32, M>>, &mut Activation<'_>) -> Result<()>;

    impl<M: Memory> Compute for Forgetful<M> {
        fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let mut loan = io.output.loan()?;
            self.0(&mut loan, cx)?;
            io.output.emit(loan)
        }
    }

    fn poisoned<M: Memory>(forget: Forget<M>) -> usize {
        let results = Log::<Vec<f32>>::new();
        let graph = graph! {
            let source = Forgetful(forget);
            let sink = collect(&results);
            source -> sink;
        };
        try_run(graph, research()).unwrap();
        results.take().concat().into_iter().filter(|element| element.is_nan()).count()
    }

    // SAFETY: the kernel touches nothing.
    let on_device = poisoned::<Device>(|loan, cx| unsafe {
        cx.gpu().launch(&forgetful(), LaunchConfig::covering(1), (loan,))
    });
    let pinned = poisoned::<Pinned>(|loan, cx| cx.write(loan).map(drop));
    let pageable = poisoned::<Pageable>(|loan, cx| cx.write(loan).map(drop));
    assert_eq!([on_device, pinned, pageable], [15; 3]);
}

#[test]
fn research_poisons_an_output_that_a_member_does_not_write() {
    // SAFETY: the kernel touches nothing.
    let forgetful = step(|gpu, _, output| unsafe {
        gpu.launch(&forgetful(), LaunchConfig::covering(1), (output,))
    });
    let (results, _) = through_region(frames(2), forgetful, research()).unwrap();
    assert_eq!(results, [[u32::MAX; 3]; 2]);
}

#[test]
fn research_reports_a_value_that_capture_froze() {
    let drifting = || {
        let calls = Arc::new(AtomicU32::new(0));
        step(move |gpu, input, output| {
            let addend = calls.fetch_add(1, Ordering::Relaxed) / 3;
            gpu.map(input, output, |x| x + addend)
        })
    };

    let graph = graph! {
        let source = feed(frames(5));
        let steady = affine(1, 0);
        let drifting = drifting();
        source -> steady -> drifting;
        region work: cuda_graph, profile = research { steady, drifting }
    };
    assert_fails(try_run(graph, options()), 306, &["region `work`", "member `drifting`"]);
}

#[test]
fn research_reports_frozen_metadata() {
    let stamping = step(|gpu, input, output| {
        output.set_capture_time(std::time::Instant::now());
        gpu.copy(input, output)
    });
    assert_fails(through_region(frames(2), stamping, research()), 306, &["member `member`"]);
}
