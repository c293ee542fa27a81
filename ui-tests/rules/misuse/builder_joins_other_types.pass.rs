use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    let mut graph = Graph::builder();
    let camera = graph.add("camera", Camera);
    let outlet = graph.add("outlet", Outlet::<Frame>::new().0);
    graph.connect(camera.output(), outlet.input());
    accept(graph.build());
}
