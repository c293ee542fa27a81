use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let blur = Filter;
        let tone = Filter;
        camera -> blur;
        camera -> tone;
        region one: cuda_graph(branching, slots = 2) { blur }
        region other: cuda_graph(branching, slots = 3) { tone }
    });
}
