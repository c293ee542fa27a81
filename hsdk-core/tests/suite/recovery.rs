//! A `restartable` operator that fails is tried again.

use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Stepper};

use crate::kit::*;

const SECOND: Duration = Duration::from_secs(1);

/// Passes numbers on. Each call of `start` or `compute` is logged, and fails if its place in the log is listed.
#[operator]
#[input(input: u64)]
#[output(output: u64)]
struct Flaky {
    calls: Log<&'static str>,
    made: usize,
    failing: &'static [usize],
}

impl Flaky {
    fn new(calls: &Log<&'static str>, failing: &'static [usize]) -> Self {
        Self { calls: calls.clone(), made: 0, failing }
    }

    fn call(&mut self, name: &'static str) -> Result<()> {
        self.calls.push(name);
        self.made += 1;
        if self.failing.contains(&(self.made - 1)) { Err("unplugged".into()) } else { Ok(()) }
    }
}

impl Compute for Flaky {
    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.call("start")
    }

    fn compute(&mut self, mut io: FlakyPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        let number = *io.input.receive()?;
        self.call("compute")?;
        io.output.emit(number)
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.call("stop")
    }
}

fn graph(flaky: Flaky) -> Graph {
    graph! {
        let source = Count(3);
        let flaky = flaky;
        let other = Count(3);
        source -> flaky;
        restartable flaky;
    }
}

#[test]
fn it_is_restarted_after_a_pause_that_doubles_and_gets_the_same_sample() {
    let calls = Log::new();
    let mut stepper = Stepper::start(
        graph(Flaky::new(&calls, &[2, 3, 4])),
        options().restart_back_off(2 * SECOND),
    )
    .unwrap();
    let by_second =
        [(); 6].map(|()| stepper.advance(SECOND).map(|()| calls.take().join(" ")).unwrap());
    assert_eq!(
        by_second,
        ["start compute compute stop", "start", "", "", "", "start compute compute stop"]
    );
    let results = stepper.results();
    let flaky = counts(results.report(), "flaky");
    assert_eq!(
        (results.values::<u64>("flaky"), flaky.failures, flaky.restarts),
        (vec![0, 1, 2], 2, 1)
    );
}

#[test]
fn the_limit_counts_failures_in_a_row_also_of_the_first_start() {
    let run = |limit, failing| {
        let options = options().restart_limit(limit).restart_back_off(Duration::from_millis(1));
        testing::run(graph(Flaky::new(&Log::new(), failing)), options)
            .map(|it| it.values::<u64>("flaky"))
    };
    assert_eq!(run(2, &[0, 1]).unwrap(), [0, 1, 2]);
    assert_eq!(run(1, &[1, 5]).unwrap(), [0, 1, 2]);
    assert_fails(run(1, &[1, 4]), 310, &["`flaky` failed: unplugged", "2 times in a row"]);
    assert_fails(run(0, &[1]), 310, &["`flaky` failed: unplugged"]);
}

#[test]
fn a_panic_is_not_tried_again() {
    let tries = Log::new();
    let log = tries.clone();
    let graph = graph! {
        let broken = repeat(9, move |_| { log.push(()); panic!("as planned") });
        restartable broken;
    };
    assert_fails(try_run(graph, options()), 310, &["panicked: as planned"]);
    assert_eq!(tries.take().len(), 1);
}

#[test]
fn a_completion_does_not_wait_for_a_source_to_recover() {
    let graph = graph! {
        let camera = repeat(9, |_| Err("unplugged".into()));
        restartable camera;
    };
    let mut stepper = Stepper::start(graph, options().restart_back_off(HOUR)).unwrap();
    stepper.advance(SECOND).unwrap();
    stepper.control().request_completion();
    assert_fails(stepper.advance(SECOND), 310, &["`camera` failed: unplugged"]);
}

#[test]
fn what_it_had_emitted_does_not_come_twice() {
    #[operator]
    #[input(input: u64)]
    #[output(output: u64)]
    struct FailsLate(&'static [u64]);

    impl Compute for FailsLate {
        fn compute(&mut self, mut io: FailsLatePorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            let number = *io.input.receive()?;
            io.output.emit(number)?;
            if self.0.contains(&number) { Err("unplugged".into()) } else { Ok(()) }
        }
    }

    let run = |failing| {
        let graph = graph! { let source = Count(5); let late = FailsLate(failing); let next = forward::<u64>(); source -> late -> next; restartable late; };
        testing::run(graph, options().restart_limit(1).restart_back_off(Duration::ZERO))
            .map(|it| (it.values::<u64>("next"), counts(it.report(), "late").failures))
    };
    assert_eq!(run(&[0, 2, 4]).unwrap(), (vec![0, 1, 2, 3, 4], 3));
    assert_fails(run(&[1, 2]), 310, &["2 times in a row"]);
}

#[test]
fn a_failed_batch_is_tried_again_if_nobody_has_had_any_of_it_and_else_the_rest_is_counted() {
    /// Fails once, at this number.
    #[operator]
    #[input(input: u64, queue_depth = 4, select = all)]
    #[output(output: u64, max_emits = 4)]
    #[output(status: ())]
    struct Batch(Option<u64>);

    impl Compute for Batch {
        fn compute(&mut self, mut io: BatchPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.status.emit(())?;
            for number in Vec::from_iter(io.input.receive_all().map(|it| *it)) {
                if self.0.take_if(|it| *it == number).is_some() {
                    return Err("once".into());
                }
                io.output.emit(number)?;
            }
            Ok(())
        }
    }

    for (failing, expected, discarded) in [(0, &[0, 1, 2][..], 0), (1, &[0], 2)] {
        let log = Log::new();
        let report = run(graph! {
            let source = bursts(&[&[0, 1, 2]]);
            let batch = Batch(Some(failing));
            let sink = numbers(&log);
            source -> batch;
            batch.output -> sink;
            restartable batch;
        });
        assert_eq!((&log.take()[..], counts(&report, "batch").discarded), (expected, discarded));
    }
}
