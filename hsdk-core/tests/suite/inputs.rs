//! An input's options: `select`, `history` and `optional`.

use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::{Input, Report};

use crate::kit::*;

/// What an activation was offered, and its history.
type Seen = (Vec<u64>, Vec<u64>);

fn look(input: &mut Input<'_, u64>) -> Seen {
    let offered = input.receive_all().map(|number| *number).collect();
    (offered, input.history().map(|number| *number).collect())
}

/// Runs a source into an input with these options, of an operator that runs in every round.
macro_rules! watch {
    ($source:expr $(, $($option:tt)+)?) => {{
        #[operator(trigger = on_each(tick))]
        #[input(tick: u64)]
        #[input(input: u64, queue_depth = 8 $(, $($option)+)?)]
        struct Watch(Log<Seen>);

        impl Compute for Watch {
            fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
                self.0.push(look(&mut io.input));
                io.tick.receive().map(drop)
            }
        }

        let log = Log::new();
        let report: Report = run(graph! {
            let source = $source;
            let tick = Count(4);
            let watch = Watch(log.clone());
            source -> watch.input;
            tick -> watch.tick;
        });
        let (offered, history): (Vec<_>, Vec<_>) = log.take().into_iter().unzip();
        Watched { offered, history, discarded: counts(&report, "watch").discarded }
    }};
}

struct Watched {
    offered: Vec<Vec<u64>>,
    history: Vec<Vec<u64>>,
    discarded: u64,
}

/// Three samples at once, then a gap, then two.
fn uneven() -> Bursts {
    bursts(&[&[1, 2, 3], &[], &[4, 5]])
}

#[test]
fn by_default_an_activation_is_offered_the_oldest_sample_and_no_history() {
    let watched = watch!(uneven());
    assert_eq!(watched.offered, [[1], [2], [3], [4]]);
    assert_eq!((watched.history.concat(), watched.discarded), (vec![], 1));
}

#[test]
fn latest_reuses_the_newest_sample_and_counts_those_passed_over() {
    let watched = watch!(uneven(), select = latest);
    assert_eq!(watched.offered, [[3], [3], [5], [5]]);
    assert_eq!(watched.discarded, 3);
}

#[test]
fn all_offers_everything_queued() {
    let watched = watch!(uneven(), select = all);
    assert_eq!(watched.offered, [&[1, 2, 3][..], &[], &[4, 5], &[]]);
    assert_eq!(watched.discarded, 0);
}

#[test]
fn latest_within_leaves_out_a_sample_that_is_too_old() {
    // The first is stale by the time that it arrives, and the second will not be for an hour.
    let epoch = Instant::now().checked_sub(Duration::from_secs(2)).unwrap();
    let source = bursts_since(epoch, &[&[0], &[], &[3600]]);
    let watched = watch!(source, select = latest_within(Duration::from_secs(1)));
    assert_eq!(watched.offered, [&[][..], &[], &[3600], &[3600]]);
    assert_eq!(watched.discarded, 1);
}

#[test]
fn latest_within_stops_reusing_a_sample_once_it_has_aged() {
    const AGE: Duration = Duration::from_millis(20);

    #[operator(trigger = on_each(tick))]
    #[input(tick: u64)]
    #[input(input: u64, select = latest_within(AGE))]
    struct Slow(Log<bool>);

    impl Compute for Slow {
        fn compute(&mut self, mut io: SlowPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            self.0.push(io.input.try_receive().is_some());
            std::thread::sleep(2 * AGE);
            Ok(())
        }
    }

    let present = Log::new();
    run(graph! {
        let source = Count(1);
        let tick = Count(2);
        let slow = Slow(present.clone());
        source -> slow.input;
        tick -> slow.tick;
    });
    assert!(matches!(present.take()[..], [_, false]));
}

#[test]
fn a_latest_input_holds_no_producer_back_while_its_operator_is_idle() {
    #[operator(trigger = on_each(tick))]
    #[input(tick: u64)]
    #[input(input: Row, select = latest)]
    struct Idle;

    impl Compute for Idle {
        fn compute(&mut self, _: IdlePorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Err("nothing ticks".into())
        }
    }

    let (sender, received) = std::sync::mpsc::channel();
    let session = start(graph! {
        let source = feed(frames(20));
        let tick = silent();
        let idle = Idle;
        let sink = sink::<Row>(move |sample, cx| Ok(sender.send(cx.download(sample)?)?));
        source -> idle.input;
        source -> sink;
        tick -> idle.tick;
    });
    frames(20).into_iter().for_each(|frame| assert_eq!(expect(&received), frame));
    assert_eq!(counts(&session.stop().unwrap(), "idle").discarded, 20);
}

#[test]
fn history_holds_the_previous_samples_newest_first() {
    assert_eq!(watch!(uneven(), history = 2).history, [&[][..], &[1], &[2, 1], &[3, 2]]);
    let all = watch!(uneven(), history = 2, select = all);
    assert_eq!(all.history, [&[][..], &[3, 2], &[3, 2], &[5, 4]]);
    let latest = watch!(uneven(), history = 2, select = latest);
    assert_eq!(latest.history, [&[][..], &[], &[3], &[3]]);
}

#[test]
fn tensors_in_the_history_are_not_overwritten() {
    #[operator]
    #[input(input: Row, history = 3)]
    struct Oldest(Log<Vec<u32>>);

    impl Compute for Oldest {
        fn compute(&mut self, mut io: OldestPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            io.input.receive()?;
            if let Some(sample) = io.input.history().nth(2) {
                self.0.push(cx.download(sample)?);
            }
            Ok(())
        }
    }

    let results = Log::new();
    run(graph! {
        let source = feed(frames(50));
        let oldest = Oldest(results.clone());
        source -> oldest;
        partition producer { source }
        partition consumer { oldest }
    });
    assert_eq!(results.take(), frames(47));
}

#[operator(trigger = on_all)]
#[input(input: u64)]
#[input(extra: u64, optional)]
struct WithExtra(Log<(bool, Option<u64>)>);

impl Compute for WithExtra {
    fn compute(&mut self, mut io: WithExtraPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        self.0.push((io.extra.is_connected(), io.extra.try_receive().as_deref().copied()));
        io.input.receive().map(drop)
    }
}

#[test]
fn an_optional_input_may_be_unconnected() {
    let log = Log::new();
    run(graph! {
        let source = Count(2);
        let join = WithExtra(log.clone());
        source -> join.input;
    });
    assert_eq!(log.take(), [(false, None); 2]);
}

#[test]
fn no_trigger_waits_for_an_optional_input() {
    let log = Log::new();
    run(graph! {
        let source = Count(3);
        let extra = bursts(&[&[], &[7]]);
        let join = WithExtra(log.clone());
        source -> join.input;
        extra -> join.extra;
    });
    assert_eq!(log.take(), [(true, None), (true, Some(7)), (true, None)]);
}

#[test]
fn receiving_from_an_empty_input_is_an_error_that_names_it() {
    #[operator(trigger = on_spin)]
    #[input(extra: u64, optional)]
    struct Eager;

    impl Compute for Eager {
        fn compute(&mut self, mut io: EagerPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.extra.receive().map(drop)
        }
    }

    let result = try_run(graph! { let eager = Eager; }, options());
    assert_fails(result, 310, &["`eager`", "input `extra` has no sample", "try_receive"]);
}
