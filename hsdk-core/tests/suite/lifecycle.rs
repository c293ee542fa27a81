//! Hooks run in order, on one thread, and a failure anywhere rolls back.

use std::thread::{self, ThreadId};

use hsdk_core::prelude::*;

use crate::kit::*;

type Events = Log<(String, ThreadId)>;

/// Logs each call, and fails or panics in the one whose entry is `faulty`.
#[operator(capture_eligible)]
#[input(input: Row)]
#[output(output: Row)]
struct Traced {
    name: &'static str,
    events: Events,
    faulty: &'static str,
}

impl Traced {
    fn note(&self, hook: &str) -> Result<()> {
        let event = format!("{hook} {}", self.name);
        self.events.push((event.clone(), thread::current().id()));
        assert!(self.faulty.strip_prefix("panic in ") != Some(&event), "as planned");
        if self.faulty == event { Err(std::io::Error::other("as planned").into()) } else { Ok(()) }
    }
}

impl Capture for Traced {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        assert_eq!((cx.extents("input")?, cx.extents("output")?), (&[3][..], &[3][..]));
        assert!(cx.extents("missing").is_err());
        self.note("setup")
    }

    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.note("start")
    }

    fn record(&self, io: TracedPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.note("record")?;
        gpu.copy(io.input, io.output)
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.note("stop")
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        self.note("drop").unwrap();
    }
}

/// Returns how the run ended, and the calls apart from the two drops that end each run.
fn trace(faulty: &'static str) -> (Result<hsdk_core::Report, Error>, String) {
    let events = Log::new();
    let traced = |name| Traced { name, events: events.clone(), faulty };
    let graph = graph! {
        let source = feed(frames(2));
        let b = traced("b");
        let a = traced("a");
        source -> a -> b;
        region work: cuda_graph { a, b }
    };
    let result = try_run(graph, options());

    let (mut calls, threads): (Vec<_>, Vec<_>) = events.take().into_iter().unzip();
    assert!(threads.iter().all(|&id| id == threads[0] && id != thread::current().id()));
    assert!(calls.split_off(calls.len() - 2).iter().all(|call| call.starts_with("drop")));
    (result, calls.join(", "))
}

/// The region is recorded again after each of its two launches, and at the end.
const WHOLE_RUN: &str = "setup a, setup b, start a, start b, record a, record b, \
    record a, record b, record a, record b, record a, record b, stop b, stop a";

#[test]
fn recording_follows_every_start_and_stops_come_in_reverse() {
    let (result, calls) = trace("");
    result.unwrap();
    assert_eq!(calls, WHOLE_RUN);
}

#[test]
fn only_what_has_started_is_stopped() {
    for (faulty, place, expected) in [
        ("setup b", "`b` failed in `setup`", "setup a, setup b"),
        ("start b", "`b` failed in `start`", "setup a, setup b, start a, start b, stop a"),
        ("panic in start a", "`a` failed in `start`", "setup a, setup b, start a"),
        (
            "record b",
            "member `b`",
            "setup a, setup b, start a, start b, record a, record b, stop b, stop a",
        ),
        ("panic in stop b", "`b` failed in `stop`", WHOLE_RUN),
    ] {
        let (result, calls) = trace(faulty);
        assert_fails(result, 302, &["region `work`", place, "as planned"]);
        assert_eq!(calls, expected, "{faulty}");
    }
}

#[test]
fn a_panicking_destructor_is_an_error() {
    assert_fails(trace("panic in drop a").0, 310, &["dropping `a`", "as planned"]);
}

#[test]
fn an_operators_error_is_kept_as_the_source() {
    let error = once(|_| Ok("x".parse::<u8>()?)).unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().is::<std::num::ParseIntError>());
    assert_eq!(
        format!("{error:?}"),
        "[HSDK0310] operator `once` failed: invalid digit found in string"
    );
}

#[test]
fn dropping_a_session_stops_and_joins_it() {
    #[operator(trigger = on_spin)]
    struct Endless(Log<&'static str>);

    impl Compute for Endless {
        fn compute(&mut self, _: EndlessPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }

        fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
            self.0.push("stopped");
            Ok(())
        }
    }

    let log = Log::new();
    let graph = graph! { let endless = Endless(log.clone()); };
    drop(graph.compile(options()).unwrap().start().unwrap());
    assert_eq!(log.take(), ["stopped"]);
}

#[test]
fn the_plan_and_the_report_name_the_back_end() {
    let graph = graph! {
        let source = feed(frames(2));
        let member = affine(1, 0);
        source -> member;
        region work: cuda_graph { member }
    };
    let plan = graph.compile(options()).unwrap();
    let expected = format!(
        "plan for the {} back end, with captured dispatch

operator  partition  region  profile
source    main       -       standard
member    main       work    standard

output         carries        slots
source.output  u32[3] device  1
member.output  u32[3] device  1

edge                           depth  when full
source.output -> member.input  1      wait

partition  device  stream  CPUs  wait
main       0       0       -     sleep

region  constraint  members
work    cuda_graph  member

slot memory  device  bytes at most
device       0       1024",
        backend()
    );
    assert_eq!(plan.to_string(), expected);

    let report = plan.run().unwrap().to_string();
    assert!(report.contains(&format!("on the {} back end", backend())), "{report}");
    assert!(report.contains("work    captured  1  "), "{report}");
    assert!(report.ends_with("  2         1      -"), "{report}");
}
