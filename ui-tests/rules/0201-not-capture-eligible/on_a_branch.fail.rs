use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let blur = Filter;
        let tone = Filter;
        let logger = Logger;
        camera -> blur -> tone;
        blur -> logger;
        region work: cuda_graph(branching) { blur, tone, logger }
    });
}
