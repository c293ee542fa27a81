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
        split.right -> preview;
        region work: cuda_graph(branching) { split }
    });
}
