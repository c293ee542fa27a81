use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let split = Split;
        let screen = Screen;
        let preview = Screen;
        camera -> split;
        split.left -> screen;
        split.right -[queue_depth = 2]-> preview;
        region work: cuda_graph(branching) { split }
    });
}
