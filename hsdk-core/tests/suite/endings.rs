//! How a graph of several partitions completes, stops, stalls and fails.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::{Outcome, Report, Session};

use crate::kit::*;

/// Fills each frame with its index, for ever.
#[operator(trigger = on_spin)]
#[output(output: Row, shape = [3])]
struct Frames;

impl Compute for Frames {
    fn compute(&mut self, mut io: FramesPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (loan, index) = (io.output.loan()?, u32::try_from(cx.index())?);
        cx.gpu().fill(&loan, index)?;
        io.output.emit(loan)
    }
}

/// An endless pipeline with deep queues, whose sink checks each frame and calls `at_tenth` once.
fn endless(at_tenth: impl Fn(&mut Activation<'_>) -> Result<()> + Send + 'static) -> Graph {
    graph! {
        let source = Frames;
        let before = affine(1, 0);
        let member = affine(1, 0);
        let after = affine(1, 0);
        let sink = sink::<Row>(move |sample, cx| {
            assert_eq!(cx.download(sample)?, [u32::try_from(cx.index())?; 3]);
            if cx.index() == 9 { at_tenth(cx) } else { Ok(()) }
        });
        source -[queue_depth = 8]-> before -> member -> after -[queue_depth = 8]-> sink;
        region work: cuda_graph { member }
        partition vision { before, member, after }
        auto_partition_remaining;
    }
}

fn under_way() -> Session {
    let (sender, reached) = mpsc::channel();
    let session = start(endless(move |_| Ok(sender.send(())?)));
    expect(&reached);
    session
}

/// Asserts that every frame was received or counted, and returns how many were discarded.
#[track_caller]
fn discarded(report: &Report) -> u64 {
    let discarded = report.operators.iter().map(|operator| operator.discarded).sum();
    let [sent, received] = ["source", "sink"].map(|name| counts(report, name).activations);
    assert_eq!(sent, received + discarded, "{report}");
    discarded
}

#[test]
fn completion_from_an_operator_drains_every_partition() {
    let report = run(endless(|cx| {
        cx.request_completion();
        Ok(())
    }));
    assert_eq!((report.outcome, discarded(&report)), (Outcome::Completed, 0));
}

#[test]
fn completion_from_another_thread_drains_every_partition() {
    let session = under_way();
    session.control().request_completion();
    let report = session.wait().unwrap();
    assert_eq!((report.outcome, discarded(&report)), (Outcome::Completed, 0));
}

#[test]
fn a_stop_from_an_operator_is_its_last_activation() {
    let report = run(endless(|cx| {
        cx.request_stop();
        Ok(())
    }));
    assert_eq!((report.outcome, counts(&report, "sink").activations), (Outcome::Stopped, 10));
    discarded(&report);
}

#[test]
fn several_threads_may_stop_a_session_at_once_and_afterwards() {
    let session = under_way();
    let control = session.control();
    let report = thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| control.request_stop()));
        session.wait().unwrap()
    });
    assert_eq!(report.outcome, Outcome::Stopped);
    discarded(&report);
    control.request_stop();
    control.request_completion();
}

#[test]
fn a_session_can_be_stopped_as_soon_as_it_has_started() {
    for _ in 0..10 {
        let report = start(endless(|_| Ok(()))).stop().unwrap();
        assert_eq!(report.outcome, Outcome::Stopped);
        discarded(&report);
    }
}

#[test]
fn an_operator_may_drop_its_own_session() {
    let ((give, given), (alive, gone)) = (mpsc::channel::<Session>(), mpsc::channel::<()>());
    let session = start(endless(move |_| {
        drop(expect(&given));
        Ok(alive.send(())?)
    }));
    give.send(session).unwrap();
    assert_eq!(gone.iter().count(), 1, "the operator went on, and was then dropped");
}

#[test]
fn an_operator_cannot_wait_for_its_own_session() {
    let ((give, given), (tell, told)) = (mpsc::channel::<Session>(), mpsc::channel());
    let session = start(endless(move |_| Ok(tell.send(expect(&given).stop())?)));
    give.send(session).unwrap();
    assert_fails(expect(&told), 309, &["cannot wait for its own session"]);
}

#[test]
fn a_failure_or_a_panic_in_one_partition_ends_them_all() {
    let failed = try_run(endless(|_| Err("out of tune".into())), options());
    assert_fails(failed, 310, &["operator `sink` failed: out of tune"]);
    let panicked = try_run(endless(|_| panic!("out of tune")), options());
    assert_fails(panicked, 310, &["operator `sink`", "panicked: out of tune"]);
}

#[test]
fn a_failure_outweighs_a_stop_in_the_same_activation() {
    let graph = endless(|cx| {
        cx.request_stop();
        Err("out of tune".into())
    });
    assert_fails(try_run(graph, options()), 310, &["out of tune"]);
}

#[test]
fn a_capture_eligible_operator_outside_a_region_fails_like_any_other() {
    let graph = graph! {
        let source = feed(frames(1));
        let step = step::<u32>(|_, _, _| Err("out of tune".into()));
        source -> step;
    };
    assert_fails(try_run(graph, options()), 310, &["operator `step`", "out of tune"]);
}

#[test]
fn a_deadlock_across_partitions_is_found_whether_they_sleep_or_spin() {
    #[operator(trigger = on_all)]
    #[input(now: Row)]
    #[input(later: Row)]
    struct Join;

    impl Compute for Join {
        fn compute(&mut self, _: JoinPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    #[operator]
    #[input(input: Row)]
    #[output(output: Row)]
    struct Swallow;

    impl Compute for Swallow {
        fn compute(&mut self, _: SwallowPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    for wait in [Wait::Sleep, Wait::Spin] {
        let graph = graph! {
            let source = Frames;
            let member = affine(1, 0);
            let duplicate = Duplicate::new();
            let swallow = Swallow;
            let join = Join;
            source -> member -> duplicate -> join.now;
            duplicate -> swallow -> join.later;
            region work: cuda_graph { member }
            partition fusion { join }
            auto_partition_remaining;
        };
        let options = options().partition("fusion", Binding::new().wait(wait));
        let waits = ["region `work` waits for room", "`join` waits for a sample on `later`"];
        assert_fails(try_run(graph, options.stall_timeout(Duration::MAX)), 309, &waits);
    }
}

#[test]
fn a_partition_that_is_merely_slow_is_no_stall() {
    let graph = endless(|cx| {
        thread::sleep(Duration::from_millis(50));
        cx.request_completion();
        Ok(())
    });
    let report = try_run(graph, options().stall_timeout(Duration::ZERO)).unwrap();
    assert_eq!(discarded(&report), 0);
}

#[test]
fn a_destructor_that_panics_in_a_discard_names_the_operator_and_spares_its_stop_hook() {
    struct Fragile;

    impl Drop for Fragile {
        fn drop(&mut self) {
            panic!("out of tune");
        }
    }

    #[operator]
    #[input(input: Fragile)]
    struct Deaf(Log<()>);

    impl Compute for Deaf {
        fn compute(&mut self, _: DeafPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }

        fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
            self.0.push(());
            Ok(())
        }
    }

    let ((inlet, sender), stops) = (Inlet::new(1), Log::new());
    sender.send(Fragile).unwrap();
    let graph = graph! {
        let inlet = inlet;
        let deaf = Deaf(stops.clone());
        inlet -> deaf;
    };
    assert_fails(try_run(graph, options()), 310, &["operator `deaf`", "panicked: out of tune"]);
    assert_eq!(stops.take().len(), 1);
}
