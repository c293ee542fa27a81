use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let before = Filter;
        let blur = Filter;
        let after = Filter;
        let screen = Screen;
        camera -> before -> blur -> after -> screen;
        region work: cuda_graph { blur }
        partition front { camera }
        partition middle { before, blur, after }
        partition back { screen }
        process ends { front }
        process gpu { middle }
    });
}
