//! The rules on process groups, and their plans. `hsdk-net` tests their runs.

use std::time::Duration;

use hsdk_core::Code;
use hsdk_core::builder::GraphBuilder;
use hsdk_core::prelude::*;

use crate::kit::options;

/// A chain of `source`, `a`, `b` and `c`, each in a partition of its name.
fn chain(groups: &[(&str, &[&str])]) -> GraphBuilder {
    let mut graph = Graph::builder();
    let mut last = graph.add("source", TensorInlet::<f32, Dyn1, Device>::new([2], 1).0).output();
    graph.partition("source", ["source"]);
    for name in ["a", "b", "c"] {
        let copy = graph.add(name, Duplicate::new());
        graph.connect(std::mem::replace(&mut last, copy.output()), copy.input());
        graph.partition(name, [name]);
    }
    groups.iter().for_each(|&(name, partitions)| graph.process(name, partitions));
    graph
}

fn halves() -> GraphBuilder {
    chain(&[("front", &["source", "a"]), ("back", &["b", "c"])])
}

#[test]
fn a_builders_mistakes_have_their_codes() {
    let with = |change: fn(&mut GraphBuilder)| {
        let mut graph = halves();
        change(&mut graph);
        graph
    };
    let cases = [
        (
            chain(&[("all", &["source", "a", "b"])]),
            Code::Misplaced,
            "partition `c` is in no process group",
        ),
        (with(|it| it.process("more", ["a"])), Code::Misplaced, "already in `front`"),
        (with(|it| it.process("more", ["d"])), Code::BadName, "no partition named `d`"),
        (with(|it| it.process("back", ["d"])), Code::BadName, "two process groups"),
        (with(|it| it.process("more", [""; 0])), Code::Malformed, "is empty"),
        (with(|it| _ = it.cuda_graph("work", ["a"])), Code::SplitBoundary, "`b` is in `back`"),
        (
            with(|it| _ = it.cuda_graph("work", ["b"])),
            Code::SplitBoundary,
            "`a` is in process group `front`",
        ),
        (with(|it| it.depends_on("c", "a")), Code::Misplaced, "`depends_on`"),
        (with(|it| it.background("source")), Code::Misplaced, "`background`"),
        (
            with(|it| _ = it.region("timed", ["a", "b"]).latency_budget(Duration::from_secs(1))),
            Code::Misplaced,
            "`latency_budget`",
        ),
        (
            with(|it| {
                it.add("stray", Inlet::<u8>::new(1).0);
                it.auto_partition_remaining();
            }),
            Code::Misplaced,
            "`stray` is in no process group",
        ),
    ];
    for (graph, code, words) in cases {
        let error = graph.build().compile(options()).unwrap_err();
        assert!(error.code() == code && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn the_plan_shows_the_groups_and_their_edges() {
    let mut graph = halves();
    graph.cuda_graph("work", ["c"]);
    let plan = graph.build().compile(options()).unwrap();
    let json: serde_json::Value = serde_json::from_str(&plan.to_json()).unwrap();
    assert_eq!(
        json["processes"][1],
        serde_json::json!({ "name": "back", "partitions": ["b", "c"] })
    );
    let edge = serde_json::json!({
        "from": "a.output", "to": "b.input", "from_process": "front", "to_process": "back",
        "carries": "f32[2] in device memory", "queue_depth": 1, "when_full": "wait",
    });
    assert_eq!(json["process_edges"], serde_json::json!([edge]));
    assert!(
        plan.to_dot().contains("process back")
            && plan.to_string().contains("edge between processes")
    );
}

#[test]
fn it_runs_in_one_process_only_if_it_is_told_to() {
    let run = |options| halves().build().compile(options).unwrap().run();
    assert_eq!(run(options()).unwrap_err().code(), Code::Unsupported);
    assert!(run(options().one_process(true)).unwrap().operators.iter().all(|it| it.finished));
}
