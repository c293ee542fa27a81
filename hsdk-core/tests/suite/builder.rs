//! Graphs that are built at run time. `ui-tests` checks that their rules are those of `graph!`.

use hsdk_core::builder::GraphBuilder;
use hsdk_core::prelude::*;
use hsdk_core::testing::Feed as ShapedFeed;
use hsdk_core::{BoxedStage, WhenFull};

use crate::branching::Blend;
use crate::kit::*;

/// Applies each factor in turn.
#[operator(embedded)]
#[input(input: Row)]
#[output(output: Row)]
struct Factors(Vec<u32>, bool);

impl Compose for Factors {
    fn compose(self) -> Graph {
        let (mut graph, own) = Graph::builder_inside::<Self>();
        let mut last = own.input(|ports| &ports.input);
        for factor in self.0 {
            let next = graph.add(format!("by{factor}"), affine(factor, 0));
            graph.connect(std::mem::replace(&mut last, next.output()), next.input());
        }
        if self.1 {
            graph.connect(last, own.output(|ports| &ports.output));
        }
        graph.build()
    }
}

#[operator(embedded)]
#[output(output: Row)]
struct Unwired;

impl Compose for Unwired {
    fn compose(self) -> Graph {
        Graph::builder().build()
    }
}

fn stage(setting: &str) -> BoxedStage<Row, Row> {
    match setting {
        "next" => BoxedStage::new(affine(1, 1)),
        "factors" => BoxedStage::new(Factors(vec![2, 3], true)),
        "again" => BoxedStage::new(stage("next")),
        _ => BoxedStage::new(forward()),
    }
}

#[test]
fn cameras_in_a_loop_get_the_stages_that_a_setting_names() {
    let (mut graph, logs) = (Graph::builder(), [(); 3].map(|()| Log::new()));
    for (index, (setting, log)) in ["next", "again", "factors"].into_iter().zip(&logs).enumerate() {
        let camera = graph.add(format!("camera{index}"), feed(frames(2)));
        let stage = graph.add(format!("stage{index}"), stage(setting));
        let sink = graph.add(format!("sink{index}"), collect(log));
        graph.connect(camera.output(), stage.input());
        graph.connect(stage.output(), sink.input());
        let region = graph.cuda_graph(format!("work{index}"), [&stage]);
        if setting == "factors" {
            region.branching();
        }
    }
    graph.auto_partition_remaining();
    let report = run(graph.build());
    let [next, sixfold] = [frames_after(2, |x| x + 1), frames_after(2, |x| 6 * x)];
    assert_eq!(logs.map(|it| it.take()), [next.clone(), next, sixfold]);
    assert_eq!(counts(&report, "stage1").activations, 2);
    assert_eq!(report.regions[2].fused, [["stage2/by2", "stage2/by3"]]);
}

#[test]
fn the_macro_takes_a_boxed_stage_and_compile_judges_it() {
    let run = |setting| {
        let log = Log::new();
        let graph = graph! {
            let camera = feed(frames(2));
            let stage = stage(setting);
            let sink = collect(&log);
            camera -> stage -> sink;
            region work: cuda_graph(branching) { stage }
        };
        try_run(graph, options()).map(|_| log.take())
    };
    assert_eq!(run("next").unwrap(), frames_after(2, |x| x + 1));
    assert_fails(run("relay"), 201, &["member `stage`"]);
}

#[test]
fn it_gives_the_plan_that_the_macro_gives() {
    let (depth, budget, log) = (5, std::time::Duration::from_secs(1), Log::new());
    let written = graph! {
        let camera = feed(frames(1));
        let copy = Duplicate::new();
        let blend = Blend;
        let sink = collect(&log);
        camera -[queue_depth = 5, when_full = drop_newest]-> copy -> blend.left;
        copy -> blend.right;
        blend -> sink;
        region work: cuda_graph(branching, slots = 2, repeat = 3, fuse = false), profile = research { blend }
        region timed: bounded_memory + latency_budget(budget) { copy, blend }
        partition far { camera }
        auto_partition_remaining;
        restartable camera;
        background camera;
        sink depends_on camera;
    };
    let mut graph = Graph::builder();
    graph.depends_on("sink", "camera");
    let (camera, copy) =
        (graph.add("camera", feed(frames(1))), graph.add("copy", Duplicate::new()));
    let (blend, sink) = (graph.add("blend", Blend), graph.add("sink", collect(&log)));
    graph.connect(camera.output(), copy.input()).queue_depth(depth).when_full(WhenFull::DropNewest);
    graph.connect(copy.output(), blend.input_at(|ports| &ports.left));
    graph.connect_named("copy", "blend.right");
    graph.connect(blend.output_at(|ports| &ports.output), sink.input());
    graph
        .cuda_graph("work", [&blend])
        .branching()
        .slots(2)
        .repeat(3)
        .fuse(false)
        .profile(Profile::Research);
    graph.region("timed", ["copy", "blend"]).bounded_memory().latency_budget(budget);
    graph.partition("far", [&camera]);
    graph.auto_partition_remaining();
    graph.restartable(&camera);
    graph.background(&camera);
    assert_eq!(plan_of(graph.build(), options()), plan_of(written, options()));
}

#[test]
fn a_fixed_extent_feeds_a_dyn_one_by_type_or_by_name() {
    let (mut graph, [typed, named]) = (Graph::builder(), [(); 2].map(|()| Log::new()));
    let camera = graph.add("camera", ShapedFeed::<u32, Shape1<3>>::new(frames(2)));
    let generic = graph.add("generic", noting(&typed, |it: Sample<Row>| it.to_vec().unwrap()));
    graph.connect(camera.output().widened(), generic.input());
    graph.add("stage", stage("next"));
    graph.add("embedded", stage("factors"));
    graph.connect_named("camera", "embedded");
    graph.add("sink", collect::<u32, Dyn1, Device>(&named));
    graph.connect_named("camera", "stage");
    graph.connect_named("stage.output", "sink.input");
    run(graph.build());
    assert_eq!((typed.take(), named.take()), (frames(2), frames_after(2, |x| x + 1)));
}

#[test]
fn each_mistake_is_one_error_of_compile() {
    type Mistake = fn(&mut GraphBuilder);
    let mistakes: [(Mistake, u16, &str); 16] = [
        (|it| _ = it.add("empty", Unwired), 104, "`Graph::builder_inside`"),
        (|it| _ = it.connect_named("camera", "float"), 101, "cannot feed"),
        (|it| _ = it.connect_named("camera", "fixed"), 101, "cannot feed"),
        (|it| _ = it.connect_named("camera", "pinned"), 101, "cannot feed"),
        (|it| _ = it.connect_named("camra", "next"), 102, "no operator named `camra`"),
        (
            |it| _ = it.connect_named("camera.out", "blend.left"),
            102,
            "named `out`; write `camera.output`",
        ),
        (|it| _ = it.add("camera", Blend), 102, "two operators named `camera`"),
        (|it| _ = it.add("a.b", Blend), 102, "\"a.b\""),
        (|it| it.partition("nul\0", ["camera"]), 102, "NUL"),
        (|it| _ = it.cuda_graph("work", ["next", "next"]), 102, "lists `next` twice"),
        (|it| it.restartable("self"), 102, "no operator named `self`"),
        (|it| _ = it.connect_named("camera", "blend"), 103, "`blend.left` or `blend.right`"),
        (|it| _ = it.connect_named("next", "camera"), 103, "reversed"),
        (|it| _ = it.connect_named("camera", "next"), 105, "two producers"),
        (|it| _ = it.region("idle", ["next"]), 110, "demands nothing"),
        (|it| _ = it.add("open", Factors(vec![2], false)), 104, "`self.output`"),
    ];
    for (mistake, code, part) in mistakes {
        let mut graph = Graph::builder();
        graph.add("camera", feed(frames(1)));
        graph.add("next", affine(1, 1));
        graph.add("blend", Blend);
        graph.add("float", collect::<f32, Dyn1, Device>(&Log::new()));
        graph.add("fixed", collect::<u32, Shape1<3>, Device>(&Log::new()));
        graph.add("pinned", collect::<u32, Dyn1, Pinned>(&Log::new()));
        graph.connect_named("camera", "next");
        mistake(&mut graph);
        let refused = graph.build().compile(options());
        assert_eq!(refused.as_ref().unwrap_err().diagnostics().count(), 1, "{refused:?}");
        assert_fails(refused, code, &[part]);
    }
}

#[test]
fn a_handle_from_another_builder_cannot_smuggle_a_type_in() {
    let stray = Graph::builder().add("camera", feed([vec![1.0_f32]]));
    let mut graph = Graph::builder();
    graph.add("camera", feed(frames(1)));
    let sink = graph.add("sink", collect(&Log::new()));
    graph.connect(stray.output(), sink.input());
    assert_fails(graph.build().compile(options()), 101, &["`camera -> sink`"]);
}

#[test]
fn a_cycle_is_named_by_an_operator_that_is_on_it() {
    let mut graph = Graph::builder();
    for (name, from) in [("behind", "second"), ("first", "second"), ("second", "first")] {
        graph.add(name, affine(1, 1));
        graph.connect_named(from, name);
    }
    assert_fails(graph.build().compile(options()), 106, &["leads to `second` again"]);
}
