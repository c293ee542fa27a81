use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let first = Camera;
        let second = Camera;
        let split = Split;
        let merge = Merge;
        let other_split = Split;
        let other_merge = Merge;
        first -> split;
        second -> other_split;
        split.left -> merge.left;
        other_split.left -> other_merge.left;
        split.right -> other_merge.right;
        other_split.right -> merge.right;
        region work: cuda_graph(branching) { split, merge, other_split, other_merge }
    });
}
