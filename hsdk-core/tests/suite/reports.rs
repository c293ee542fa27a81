//! What a report says, during the run and after it.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use hsdk_core::Outcome;
use hsdk_core::prelude::*;
use serde_json::{Value, json};

use crate::kit::*;

const A_WHILE: Duration = Duration::from_millis(2);

/// Its sink takes at least a while. Its region's members can be fused.
fn pipeline() -> Graph {
    graph! {
        let source = feed(frames(4));
        let double = affine(2, 0);
        let shift = affine(1, 1);
        let blank = step::<u32>(|gpu, _, output| gpu.fill(output, 0));
        let sink = sink::<Row>(|_, _| {
            thread::sleep(A_WHILE);
            Ok(())
        });
        source -> double -> shift -> blank -> sink;
        region work: cuda_graph { double, shift, blank }
    }
}

#[test]
fn times_are_there_only_on_request() {
    let untimed = run(pipeline());
    assert!(untimed.operators.iter().all(|it| it.time.is_none() && it.latency.is_none()));
    assert_eq!(untimed.regions[0].time, None);

    let report = try_run(pipeline(), options().timing(true)).unwrap();
    let has =
        |name| [counts(&report, name).time, counts(&report, name).latency].map(|it| it.is_some());
    assert_eq!(["source", "double", "sink"].map(has), [[true, false], [false; 2], [true; 2]]);
    let (time, text) = (counts(&report, "sink").time.unwrap(), report.to_string());
    assert!(A_WHILE <= time.median && time.median <= time.p99 && time.p99 <= time.max);
    assert!(text.contains("launch      work") && text.contains("latency     sink"), "{text}");
}

#[test]
fn latency_counts_from_the_capture_time() {
    let age = Duration::from_secs(5);
    let graph = graph! {
        let source = bursts_since(Instant::now().checked_sub(age).unwrap(), &[&[0]]);
        let relay = forward();
        let sink = numbers(&Log::new());
        source -> relay -> sink;
    };
    let report = try_run(graph, options().timing(true)).unwrap();
    assert!(counts(&report, "sink").latency.unwrap().median >= age);
}

#[test]
fn it_says_what_was_fused_also_as_json() {
    let report = try_run(pipeline(), options().timing(true)).unwrap();
    assert_eq!(report.regions[0].fused, [["double", "shift", "blank"]]);
    assert!(run_as(pipeline(), Dispatch::Ordinary).regions[0].fused.is_empty());

    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!([&json["version"], &json["outcome"]], [&json!(1), &json!("completed")]);
    assert_eq!(column(&json["operators"], "activations"), json!([4, 4, 4, 4, 4]));
    assert!(json["operators"][4]["time"]["median_us"].as_f64().unwrap() >= 2000.0);
    let region = &json["regions"][0];
    assert_eq!(
        [&region["fused"], &region["captures"]],
        [&json!([["double", "shift", "blank"]]), &json!(1)]
    );
    assert_eq!(region["nodes"], json!({ "kernels": 1, "copies": 0, "fills": 0, "others": 0 }));
}

#[test]
fn it_can_be_read_while_an_operator_is_busy_and_after_a_failure() {
    let ((sender, arrivals), (verdict, awaited)) = (mpsc::channel(), mpsc::channel::<()>());
    let session = start(graph! {
        let source = ENDLESS;
        let sink = sink::<u64>(move |number, _| {
            sender.send(*number)?;
            if *number == 3 { Ok(awaited.recv()?) } else { Ok(()) }
        });
        source -> sink;
    });
    while expect(&arrivals) < 3 {}
    let control = session.control();
    let report = control.report();
    let activations = ["source", "sink"].map(|name| counts(&report, name).activations);
    assert_eq!((report.outcome, activations), (Outcome::Running, [4, 3]));

    drop(verdict);
    session.wait().unwrap_err();
    assert_eq!(control.report().outcome, Outcome::Failed);
    assert_eq!(control.report().elapsed, control.report().elapsed);
}

#[test]
fn activations_that_waited_for_room_are_counted() {
    /// Takes a sample in every other round.
    #[operator(trigger = on_spin)]
    #[input(input: u64)]
    struct Leisurely;

    impl Compute for Leisurely {
        fn compute(&mut self, mut io: LeisurelyPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            if cx.index() % 2 == 1 {
                io.input.try_receive();
            }
            Ok(())
        }
    }

    let report = run(graph! {
        let held = Count(5);
        let slow = Leisurely;
        let free = Count(5);
        let quick = numbers(&Log::new());
        held -> slow;
        free -> quick;
    });
    assert_eq!(["held", "free"].map(|name| counts(&report, name).backpressure_waits), [4, 0]);
}
