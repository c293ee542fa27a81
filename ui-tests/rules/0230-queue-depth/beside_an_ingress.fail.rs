use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let blur = Filter;
        let screen = Screen;
        camera -> blur;
        camera -[queue_depth = 4]-> screen;
        region work: cuda_graph(branching) { blur }
    });
}
