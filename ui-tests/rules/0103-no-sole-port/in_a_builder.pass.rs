use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    let mut graph = Graph::builder();
    let (camera, split) = (graph.add("camera", Camera), graph.add("split", Split));
    let screen = graph.add("screen", Screen);
    graph.connect(camera.output(), split.input());
    graph.connect(split.output_at(|ports| &ports.left), screen.input());
    accept(graph.build());
}
