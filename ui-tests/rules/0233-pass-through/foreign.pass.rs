use hsdk_core::prelude::*;
use ui_tests::*;

operators! {
    #[operator(trigger = on_spin)]
    #[output(output: Frame, storage = foreign)]
    Driver: Compute;
}

fn main() {
    accept(graph! {
        let driver = Driver;
        let copy = Duplicate::new();
        let blur = Filter;
        driver -> copy -> blur;
        region work: cuda_graph { blur }
    });
}
