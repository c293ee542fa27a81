use hsdk_core::prelude::*;
use ui_tests::*;

operators! {
    #[operator(capture_eligible, trigger = on_clock(std::time::Duration::from_millis(20)))]
    #[output(output: Frame)]
    Pattern: Capture;

    #[operator(capture_eligible, trigger = on_clock(std::time::Duration::from_millis(30)))]
    #[output(output: Frame)]
    Noise: Capture;
}

fn main() {
    accept(graph! {
        let pattern = Pattern;
        let noise = Noise;
        let merge = Merge;
        pattern -> merge.left;
        noise -> merge.right;
        region work: cuda_graph(branching) { pattern, noise, merge }
    });
}
