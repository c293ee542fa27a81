use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let blur = Filter;
        let tone = Filter;
        let download = Download::new();
        let upload = Upload::new();
        camera -> blur -> tone;
        blur -> download -> upload;
        region work: cuda_graph(branching) { blur, tone, download }
    });
}
