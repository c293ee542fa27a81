//! A plan as tables and as JSON, and a rejected plan's diagnostics.

use std::time::Duration;

use hsdk_core::prelude::*;
use serde_json::{Value, json};

use crate::kit::*;

fn graph() -> Graph {
    graph! {
        let camera = feed_in::<Pinned, _>(frames(1));
        let upload = Upload::new();
        let scale = affine(2, 0);
        let copy = Duplicate::new();
        let display = collect(&Log::new());
        let ticks = Count(1);
        camera -> upload -> scale -> copy;
        copy -[queue_depth = 4, when_full = drop_oldest]-> display;
        region work: cuda_graph, profile = real_time { scale, upload }
        region timed: bounded_memory + latency_budget(Duration::from_millis(2)) { copy, display }
        partition vision { camera, upload, scale, copy }
        partition control { ticks }
        auto_partition_remaining;
        restartable ticks;
        display depends_on ticks;
    }
}

fn bound() -> Options {
    options().partition("control", Binding::new().no_gpu().cpus([0, 1]).wait(Wait::Spin))
}

#[test]
fn the_tables_list_every_part_of_the_plan() {
    let expected = "
operator  partition     region  profile
camera    vision        -       standard
upload    vision        work    real_time
scale     vision        work    real_time
copy      vision        -       standard
display   auto:display  -       standard
ticks     control       -       standard

output         carries        slots
camera.output  u32[3] pinned  1
upload.output  u32[3] device  1
scale.output   u32[3] device  1
copy.output    u32[3] device  6
ticks.output   u64            0

edge                           depth  when full
camera.output -> upload.input  1      wait
upload.output -> scale.input   1      wait
scale.output -> copy.input     1      wait
copy.output -> display.input   4      drop_oldest

partition     device  stream  CPUs    wait
vision        0       0       -       sleep
control       -       -       [0, 1]  spin
auto:display  0       2       -       sleep

region  constraint                            members
work    cuda_graph                            upload -> scale
timed   bounded_memory + latency_budget(2ms)  copy, display

slot memory  device  bytes at most
pinned       0       512
device       0       4096";
    let text = graph().compile(bound()).unwrap().to_string();
    assert_eq!(text.split_once('\n').unwrap().1, expected);
}

#[test]
fn the_json_is_versioned_and_holds_the_options() {
    let options = bound().dispatch(Dispatch::Ordinary).streams(Streams::PerDevice);
    let plan = plan_of(graph(), options.run_ahead(7.try_into().unwrap()));
    let header = ["version", "backend", "dispatch", "streams", "run_ahead"].map(|key| &plan[key]);
    let backend = backend().to_string().to_lowercase();
    assert_eq!(json!(header), json!([1, backend, "ordinary", "per_device", 7]));
}

#[test]
fn the_json_describes_each_part_and_keeps_members_visible() {
    let plan = plan_of(graph(), bound());
    let regions = json!([null, "work", "work", null, null, null]);
    assert_eq!(column(&plan["operators"], "region"), regions);

    let tensor = json!({ "element": "u32", "extents": [3], "strides": null, "memory": "device", "bytes": 12 });
    let member = json!({
        "name": "scale", "capture_eligible": true, "partition": "vision", "region": "work",
        "profile": "real_time", "restartable": false, "depends_on": [], "inputs": ["input"],
        "outputs": [{ "name": "output", "carries": "u32[3] device", "tensor": tensor, "slots": 1 }],
    });
    assert_eq!(plan["operators"][2], member);

    let edge = json!({
        "from": "copy.output", "to": "display.input",
        "queue_depth": 4, "when_full": "drop_oldest", "crosses_streams": true,
    });
    assert_eq!(plan["edges"][3], edge);

    let partition = json!({
        "name": "control", "declared": true, "device": null, "stream": null,
        "requested_sms": null, "granted_sms": null, "cpus": [0, 1], "wait": "spin", "operators": ["ticks"],
    });
    assert_eq!(plan["partitions"][1], partition);

    let regions = &plan["regions"];
    assert_eq!(column(regions, "members"), json!([["upload", "scale"], ["copy", "display"]]));
    let options = json!({ "fuse": true, "slots": 1, "repeat": 1, "until_limit": null, "only_if": false, "resident": false, "branching": false, "shapes": null, "decided_on_host": false });
    assert_eq!(column(regions, "cuda_graph"), json!([options, null]));
    assert_eq!(column(regions, "bounded_memory"), json!([false, true]));
    assert_eq!(column(regions, "latency_budget_us"), json!([null, 2000.0]));
    assert_eq!(column(&plan["slot_memory"], "max_bytes"), json!([512, 4096]));
}

#[test]
fn the_same_graph_and_options_give_the_same_text() {
    let text = || graph().compile(bound()).unwrap().to_json();
    let first = text();
    (0..10).for_each(|_| assert_eq!(text(), first));
}

#[test]
fn an_output_has_slots_for_its_emits_and_each_consumers_queue_history_and_hand() {
    #[operator]
    #[input(input: Row, queue_depth = 4, history = 2)]
    #[output(output: Row, storage = pass_through)]
    struct Remembering;

    impl Compute for Remembering {
        fn compute(&mut self, _: RememberingPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    let graph = graph! {
        let source = feed(frames(1));
        let remembering = Remembering;
        let sink = collect(&Log::new());
        source -> remembering;
        source -[queue_depth = 3]-> sink;
    };
    let operators = &plan_of(graph, options())["operators"];
    assert_eq!(operators[0]["outputs"][0]["slots"], 1 + (4 + 2 + 1) + (3 + 1));
    assert_eq!(operators[1]["outputs"][0]["slots"], 0);
}

/// The codes of a rejection, as its JSON gives them.
#[track_caller]
fn rejection(graph: Graph, options: Options) -> Value {
    let error = graph.compile(options).unwrap_err();
    let document: Value = serde_json::from_str(&error.to_json()).unwrap();
    let messages = Value::from_iter(error.diagnostics().map(|(_, message)| message));
    assert_eq!(document["version"], 1);
    assert_eq!(column(&document["diagnostics"], "message"), messages);
    column(&document["diagnostics"], "code")
}

#[test]
fn a_rejected_plan_gives_all_its_diagnostics_as_json() {
    let graph = graph! {
        let source = feed(frames(1));
        let reshape = Reshape::<Dyn2, _, _, _>::new([2, 2]);
        source -> reshape;
        restartable source;
    };
    let options = options().profile(Profile::RealTime).partition("nowhere", Binding::new());
    assert_eq!(rejection(graph, options), json!(["HSDK0401", "HSDK0113", "HSDK0114"]));
}

#[test]
fn a_fault_in_the_wiring_does_not_hide_a_bad_binding() {
    fn unpooled() -> impl Stage<Row, Row> {
        forward()
    }

    let graph = graph! {
        let source = feed(frames(1));
        let relay = unpooled();
        let member = affine(1, 0);
        source -> relay -> member;
        region work: cuda_graph { member }
    };
    let options = options().partition("nowhere", Binding::new());
    assert_eq!(rejection(graph, options), json!(["HSDK0233", "HSDK0401"]));
}

#[test]
fn the_slot_memory_includes_a_regions_copies_of_its_ingresses() {
    let bytes = |slots: usize| {
        let graph = graph! {
            let left = feed(frames(1));
            let right = feed(frames(1));
            let blend = crate::branching::Blend;
            left -> blend.left;
            right -> blend.right;
            region work: cuda_graph(branching, slots = slots) { blend }
        };
        column(&plan_of(graph, options())["slot_memory"], "max_bytes")
    };
    // Each set has three tensors, and a fourth for the copy if there are several sets.
    assert_eq!([1, 2].map(bytes), [json!([3 * 512]), json!([2 * 4 * 512])]);
}
