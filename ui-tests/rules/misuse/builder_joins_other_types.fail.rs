use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    let mut graph = Graph::builder();
    let camera = graph.add("camera", Camera);
    let outlet = graph.add("outlet", Outlet::<u32>::new().0);
    graph.connect(camera.output(), outlet.input());
    accept(graph.build());
}
