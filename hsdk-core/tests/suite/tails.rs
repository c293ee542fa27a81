//! Endings lose nothing, and tell the truth.

use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Stepper};
use hsdk_core::{Outcome, SendError};

use crate::kit::*;

/// Keeps all that comes, and emits it at the end.
#[operator]
#[input(input: u64)]
#[output(output: u64)]
#[derive(Default)]
struct Hoard(Vec<u64>);

impl Compute for Hoard {
    fn compute(&mut self, mut io: HoardPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        io.input.receive().map(|it| self.0.push(*it))
    }

    fn end_of_stream(&mut self, mut io: HoardPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        assert!(io.input.try_receive().is_none());
        self.0.drain(..).try_for_each(|it| io.output.emit(it))
    }
}

#[test]
fn a_tail_of_any_length_passes_through_shallow_queues_and_other_tails() {
    let log = Log::new();
    let report = run(graph! {
        let source = Count(50);
        let first = Hoard::default();
        let second = Hoard::default();
        let sink = numbers(&log);
        source -> first -> second -> sink;
        partition far { second }
        auto_partition_remaining;
    });
    assert_eq!(log.take(), Vec::from_iter(0..50));
    assert!(report.operators.iter().all(|it| it.finished && it.activations == 50), "{report}");
}

#[test]
fn a_stop_calls_for_no_tail_and_counts_one_that_is_under_way() {
    let stopped_after = |steps| {
        let graph = graph! {
            let source = Count(9);
            let hoard = Hoard::default();
            let sink = numbers(&Log::new());
            source -> hoard -> sink;
        };
        let mut stepper = Stepper::start(graph, options()).unwrap();
        (0..steps).for_each(|_| stepper.step().unwrap());
        let results = stepper.stop().unwrap();
        let sink = counts(results.report(), "sink");
        (results.values::<u64>("hoard").len(), sink.activations, sink.discarded)
    };
    assert_eq!(stopped_after(5), (0, 0, 0));
    assert_eq!(stopped_after(12), (9, 3, 6));
}

#[test]
fn a_tail_of_tensors_waits_for_the_slots_of_a_region() {
    #[operator]
    #[input(input: u64)]
    #[output(output: Row, shape = [1], backpressure = retry)]
    struct Frames(Vec<u32>);

    impl Compute for Frames {
        fn compute(&mut self, mut io: FramesPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            self.0.push((*io.input.receive()?).try_into()?);
            Ok(())
        }

        fn end_of_stream(
            &mut self,
            mut io: FramesPorts<'_>,
            cx: &mut Activation<'_>,
        ) -> Result<()> {
            while let Some(&last) = self.0.last() {
                let loan = io.output.loan()?;
                cx.gpu().fill(&loan, last)?;
                io.output.emit(loan)?;
                self.0.pop();
            }
            Ok(())
        }
    }

    let results = Log::new();
    run(graph! {
        let source = Count(5);
        let frames = Frames(Vec::new());
        let member = affine(2, 0);
        let sink = collect(&results);
        source -> frames -> member -> sink;
        region work: cuda_graph { member }
    });
    assert_eq!(results.take().concat(), [8, 6, 4, 2, 0]);
}

fn finishing_at(last: u64) -> Repeat {
    repeat(u64::MAX, move |cx| {
        if cx.index() == last {
            cx.finish();
        }
        Ok(())
    })
}

#[test]
fn a_source_ends_itself_alone() {
    let graph = graph! { let short = finishing_at(2); let long = finishing_at(99); };
    let results = testing::run(graph, options()).unwrap();
    assert_eq!(["short", "long"].map(|it| results.values::<u64>(it).len()), [3, 100]);
    assert_eq!(results.report().outcome, Outcome::Completed);
}

#[test]
fn a_consumer_that_leaves_cuts_the_run_short_only_if_a_source_had_more() {
    let outcome = |source: Count| {
        let report = run(graph! {
            let source = source;
            let leaver = sink::<u64>(|it, cx| { if *it == 4 { cx.finish(); } Ok(()) });
            source -> leaver;
        });
        assert_eq!(
            report.to_string().contains("`source` had more to send"),
            counts(&report, "source").cut_short
        );
        (report.outcome, counts(&report, "source").cut_short, counts(&report, "leaver").activations)
    };
    assert_eq!(
        [outcome(Count(100)), outcome(Count(5))],
        [(Outcome::CutShort, true, 5), (Outcome::Completed, false, 5)]
    );
}

#[operator(trigger = on_clock(Duration::from_millis(1)))]
#[output(output: u64)]
struct Ticks;

impl Compute for Ticks {
    fn compute(&mut self, mut io: TicksPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        io.output.emit(cx.index())
    }
}

#[test]
fn a_background_helper_runs_until_the_rest_has_finished_and_then_drains() {
    let (inlet, sender) = Inlet::<u64>::new(1);
    let graph = graph! {
        let source = inlet;
        let helper = Ticks;
        let logger = Hoard::default();
        helper -> logger;
        background helper;
    };
    let mut stepper = Stepper::start(graph, options()).unwrap();
    stepper.advance(Duration::from_millis(3)).unwrap();
    drop(sender);
    stepper.advance(HOUR).unwrap();
    let results = stepper.results();
    assert_eq!(
        (results.values::<u64>("logger"), results.report().outcome),
        (vec![0, 1, 2, 3], Outcome::Completed)
    );

    let alone = || graph! { let helper = Ticks; background helper; };
    assert_eq!(run(alone()).outcome, Outcome::Completed);
    assert_eq!(plan_of(alone(), options())["background"][0], "helper");
}

#[operator(trigger = on_doorbell(self.0))]
struct Rung(Doorbell);

impl Compute for Rung {
    fn compute(&mut self, _: RungPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn each_post_and_ring_is_answered_or_counted_and_the_last_handle_ends_its_source() {
    for completes in [false, true] {
        let (posts, bell) = (Notifier::new(10), Doorbell::new());
        let graph = graph! { let posted = Posted(posts.clone()); let rung = Rung(bell.clone()); };
        let mut stepper = Stepper::start(graph, options()).unwrap();
        stepper.advance(HOUR).unwrap();
        (0..10).for_each(|_| posts.post().map(|()| bell.ring()).unwrap());
        (0..3).for_each(|_| stepper.step().unwrap());
        if completes {
            stepper.control().request_completion();
        } else {
            drop((posts, bell));
        }
        stepper.advance(HOUR).unwrap();
        let report = stepper.control().report();
        let seen = ["posted", "rung"]
            .map(|it| (counts(&report, it).activations, counts(&report, it).discarded));
        assert_eq!(
            (report.outcome, seen),
            (Outcome::Completed, [if completes { (3, 7) } else { (10, 0) }; 2])
        );
    }
}

#[test]
fn both_ends_of_the_application_can_tell_a_failure_from_the_end() {
    for fails in [false, true] {
        let ((inlet, sender), (outlet, receiver)) = (Inlet::<u64>::new(1), Outlet::<u64>::new());
        let session = start(graph! {
            let source = inlet;
            let outlet = outlet;
            let ender = repeat(1, move |cx| if fails { Err("corrupt".into()) } else { cx.request_completion(); Ok(()) });
            source -> outlet;
        });
        assert!(receiver.receive().is_none());
        assert_eq!(
            receiver.failure().map(|it| it.to_string()),
            session.wait().err().map(|it| it.to_string())
        );
        assert!(matches!(sender.send(1), Err(SendError::Closed(1))));
        assert_eq!([receiver.failure().is_some(), sender.failure().is_some()], [fails; 2]);
    }
}

#[test]
fn a_finish_waits_for_the_activation_that_is_tried_again() {
    let mut has_failed = false;
    let graph = graph! {
        let source = repeat(9, move |cx| {
            if cx.index() < 2 { return Ok(()); }
            cx.finish();
            if std::mem::replace(&mut has_failed, true) { Ok(()) } else { Err("once".into()) }
        });
        restartable source;
    };
    let results = testing::run(graph, options().restart_back_off(Duration::ZERO)).unwrap();
    assert_eq!(results.values::<u64>("source"), [0, 1, 2]);
}

#[test]
fn a_dropped_receiver_also_cuts_short_an_idle_source_and_a_tail() {
    let (posts, (outlet, receiver)) = (Notifier::new(1), Outlet::new());
    let session = start(
        graph! { let source = Posted(posts.clone()); let outlet = outlet; source -> outlet; },
    );
    drop(receiver);
    assert_eq!(session.wait().unwrap().outcome, Outcome::CutShort);

    let (outlet, receiver) = Outlet::new();
    let session = start(
        graph! { let source = Count(50); let hoard = Hoard::default(); let outlet = outlet; source -> hoard -> outlet; },
    );
    assert_eq!(receiver.take(2).count(), 2);
    let report = session.wait().unwrap();
    assert_eq!((report.outcome, counts(&report, "outlet").discarded), (Outcome::CutShort, 48));
}

#[test]
fn a_background_source_serves_the_frames_that_it_is_joined_with_to_the_last() {
    macro_rules! frames_through {
        ($trigger:ident) => {{
            #[operator(trigger = $trigger)]
            #[input(frame: u64, queue_depth = 8)]
            #[input(tick: u64)]
            #[output(output: u64)]
            struct Paced;

            impl Compute for Paced {
                fn compute(
                    &mut self,
                    mut io: Self::Ports<'_>,
                    _: &mut Activation<'_>,
                ) -> Result<()> {
                    io.tick.try_receive();
                    io.frame.try_receive().map_or(Ok(()), |it| io.output.emit(*it))
                }
            }

            let graph = graph! {
                let source = Count(20);
                let clock = Ticks;
                let paced = Paced;
                source -> paced.frame;
                clock -> paced.tick;
                background clock;
            };
            let results = testing::run(graph, options()).unwrap();
            assert!(results.report().operators.iter().all(|it| !it.cut_short));
            results.values::<u64>("paced")
        }};
    }
    assert_eq!(
        [frames_through!(on_all), frames_through!(on_any_input)],
        [(); 2].map(|()| Vec::from_iter(0..20))
    );
}
