use hsdk_core::prelude::*;
use ui_tests::*;

operators! {
    #[operator(capture_eligible, trigger = on_all)]
    #[input(left: Frame)]
    #[input(right: Frame)]
    #[output(output: Frame)]
    Pair: Capture;
}

fn main() {
    accept(graph! {
        let first = Camera;
        let second = Camera;
        let pair = Pair;
        first -> pair.left;
        second -> pair.right;
        region work: cuda_graph(branching) { pair }
    });
}
