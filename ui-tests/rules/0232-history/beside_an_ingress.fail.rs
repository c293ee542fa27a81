use hsdk_core::prelude::*;
use ui_tests::*;

operators! {
    #[operator]
    #[input(input: Frame, history = 2)]
    Preview: Compute;
}

fn main() {
    accept(graph! {
        let camera = Camera;
        let blur = Filter;
        let screen = Preview;
        camera -> blur;
        camera -> screen;
        region work: cuda_graph(branching) { blur }
    });
}
