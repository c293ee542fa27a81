use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let camera = Camera;
        let split = Split;
        let tone = Filter;
        let merge = Merge;
        camera -> split;
        split.left -> merge.left;
        split.right -> tone -> merge.right;
        region work: cuda_graph(branching) { split, tone, merge }
    });
}
