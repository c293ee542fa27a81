use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let fork = Filter;
        let blur = Filter;
        let tone = Filter;
        camera -> fork -> blur;
        fork -> tone;
        region work: cuda_graph(branching) { fork, blur, tone }
        partition near { fork, blur, tone }
        partition far { camera }
    });
}
