//! `testing::Stepper`: a graph under a manual clock.

use std::time::Duration;

use hsdk_core::Outcome;
use hsdk_core::prelude::*;
use hsdk_core::testing::Stepper;

use crate::kit::*;

/// Sends how many hours have passed since its first tick.
#[operator(trigger = on_clock(self.period), complete_after = self.ticks, max_start_delay = HOUR / 2)]
#[output(output: u64)]
struct Chime {
    period: Duration,
    ticks: u64,
    first: Option<std::time::Instant>,
}

fn chime(hours: u32, ticks: u64) -> Chime {
    Chime { period: HOUR * hours, ticks, first: None }
}

impl Compute for Chime {
    fn compute(&mut self, mut io: ChimePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let since = cx.time() - *self.first.get_or_insert(cx.time());
        io.output.emit(since.as_secs() / HOUR.as_secs())
    }
}

/// Each hour sends the latest number, unless that is over 90 minutes old.
#[operator(trigger = on_clock(HOUR))]
#[input(input: u64, select = latest_within(HOUR * 3 / 2))]
#[output(output: Option<u64>)]
struct Glance;

impl Compute for Glance {
    fn compute(&mut self, mut io: GlancePorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        io.output.emit(io.input.try_receive().map(|number| *number))
    }
}

fn stepper(graph: Graph) -> Stepper {
    Stepper::start(graph, options()).unwrap()
}

#[test]
fn advancing_stops_at_each_tick_of_each_partition() {
    let mut stepper = stepper(graph! {
        let slow = chime(3, 100);
        let glance = Glance;
        let fast = chime(2, 100);
        slow -> glance;
        partition one { slow, glance }
        partition other { fast }
    });
    let began = stepper.now();
    assert_eq!(stepper.results().values::<u64>("slow"), [0; 0]);
    stepper.advance(HOUR * 4).unwrap();
    stepper.advance(HOUR * 3 / 2).unwrap();
    assert_eq!(stepper.now() - began, HOUR * 11 / 2);

    let results = stepper.stop().unwrap();
    assert_eq!(results.values::<u64>("slow"), [0, 3]);
    assert_eq!(results.values::<u64>("fast"), [0, 2, 4]);
    let glances = [Some(0), Some(0), None, Some(3), Some(3), None];
    assert_eq!(results.values::<Option<u64>>("glance"), glances);
    assert_eq!(counts(results.report(), "slow").late_starts, 0);
    assert_eq!(results.report().outcome, Outcome::Stopped);
}

#[test]
fn a_jump_misses_ticks_and_starts_late() {
    let mut stepper = stepper(graph! { let chime = chime(1, 100); });
    stepper.jump(HOUR * 4).unwrap();
    let results = stepper.results();
    assert_eq!(results.values::<u64>("chime"), [0, 4]);
    let chime = counts(results.report(), "chime");
    assert_eq!((chime.missed_ticks, chime.late_starts), (3, 1));
}

#[test]
fn a_step_takes_one_frame_through_a_region() {
    let mut stepper = stepper(graph! {
        let source = feed(frames(9));
        let double = affine(2, 0);
        source -> double;
        region work: cuda_graph { double }
    });
    for steps in 1..=3 {
        stepper.step().unwrap();
        assert_eq!(stepper.results().tensors::<u32>("double"), frames_after(steps, |x| 2 * x));
    }
}

#[test]
fn a_source_that_polls_hides_no_tick() {
    #[operator(trigger = on_spin(false))]
    struct Never;

    impl Compute for Never {
        fn compute(&mut self, _: NeverPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Err("it was not due".into())
        }
    }
    let mut stepper = stepper(graph! {
        let never = Never;
        let chime = chime(1, 100);
    });
    stepper.advance(HOUR * 2).unwrap();
    assert_eq!(stepper.results().values::<u64>("chime"), [0, 1, 2]);
}

#[test]
fn posts_and_restarts_wait_for_a_step() {
    let notifier = Notifier::new(4);
    let mut stepper = stepper(graph! {
        let posted = Posted(notifier.clone());
        restartable posted;
    });
    notifier.post().unwrap();
    (0..1000).for_each(|_| stepper.control().request_restart("posted").unwrap());
    assert_eq!(stepper.results().values::<u64>("posted"), [0; 0]);
    stepper.advance(Duration::ZERO).unwrap();
    let results = stepper.results();
    assert_eq!(results.values::<u64>("posted"), [0]);
    assert_eq!(counts(results.report(), "posted").restarts, 1);
}

#[test]
fn a_graph_that_ends_is_torn_down() {
    let mut stepper = stepper(graph! {
        let chime = chime(1, 2);
        let sink = numbers(&Log::new());
        chime -> sink;
    });
    stepper.advance(HOUR * 10).unwrap();
    assert_eq!(stepper.results().report().outcome, Outcome::Completed);
    stepper.step().unwrap();
    assert_eq!(stepper.stop().unwrap().values::<u64>("chime"), [0, 1]);
}

#[test]
fn a_failure_is_returned_by_the_step_that_meets_it() {
    let mut stepper = stepper(graph! {
        let chime = chime(1, 100);
        let sink = sink(|hour: Sample<u64>, _| if *hour < 2 { Ok(()) } else { Err("too late".into()) });
        chime -> sink;
    });
    stepper.advance(HOUR).unwrap();
    assert_fails(stepper.advance(HOUR), 310, &["`sink`", "too late"]);
    assert_eq!(stepper.results().values::<u64>("chime"), [0, 1, 2]);
}

#[test]
fn what_would_never_end_is_refused() {
    let mut stepper = stepper(graph! { let endless = ENDLESS; });
    assert_fails(stepper.advance(Duration::MAX), 112, &["100 years"]);
    assert_fails(stepper.advance(HOUR), 312, &["still busy", "`step`"]);
}

#[test]
fn a_standstill_is_an_error() {
    #[operator(trigger = on_all)]
    #[input(early: u64)]
    #[input(never: u64)]
    struct Join;

    impl Compute for Join {
        fn compute(&mut self, _: JoinPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    #[operator]
    #[input(input: u64)]
    #[output(output: u64)]
    struct Swallow;

    impl Compute for Swallow {
        fn compute(&mut self, _: SwallowPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }
    let mut stepper = stepper(graph! {
        let chime = chime(1, 100);
        let swallow = Swallow;
        let join = Join;
        chime -> join.early;
        chime -> swallow -> join.never;
    });
    assert_fails(stepper.advance(HOUR), 309, &["`join` waits for a sample on `never`"]);
}

#[test]
fn kept_samples_stall_it_after_the_timeout() {
    let graph = graph! {
        let source = feed(frames(9));
        let hoard = noting(&Log::new(), |sample: Sample<Row>| sample);
        source -> hoard;
    };
    let mut stepper = Stepper::start(graph, options().stall_timeout(HOUR * 2)).unwrap();
    stepper.advance(HOUR).unwrap();
    assert_fails(stepper.advance(HOUR), 309, &["a slot of output `output`"]);
}

#[test]
fn spinning_partitions_miss_no_tick_either() {
    let log = Log::new();
    let graph = graph! {
        let source = chime(1, 100);
        let sink = numbers(&log);
        source -> sink;
        partition one { source }
        partition other { sink }
    };
    let spinning = || Binding::new().wait(Wait::Spin);
    let options = options().partition("one", spinning()).partition("other", spinning());
    Stepper::start(graph, options).unwrap().advance(HOUR * 11 / 2).unwrap();
    assert_eq!(log.take(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_sample_that_grows_too_old_is_let_go_though_nothing_wakes_its_holder() {
    #[operator(trigger = on_all)]
    #[input(recent: u64, select = latest_within(HOUR))]
    #[input(never: u64)]
    struct Holder;

    impl Compute for Holder {
        fn compute(&mut self, _: HolderPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Err("it has no sample on `never`".into())
        }
    }

    let mut stepper = stepper(graph! {
        let once = chime(100, 2);
        let silent = silent();
        let holder = Holder;
        once -> holder.recent;
        silent -> holder.never;
    });
    let mut discarded_after = |time| {
        stepper.advance(time).unwrap();
        counts(&stepper.control().report(), "holder").discarded
    };
    assert_eq!([discarded_after(HOUR / 2), discarded_after(HOUR)], [0, 1]);
}
