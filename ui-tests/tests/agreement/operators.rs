//! The operators of the random graphs. The program that has those in `graph!` includes this file too.

use std::time::Duration;

use hsdk_core::prelude::*;
pub(crate) use ui_tests::{Camera, Filter, Logger, Merge, Screen, Split};
use ui_tests::{Frame, operators};

operators! {
    #[operator(capture_eligible, trigger = on_spin)]
    #[output(output: Frame)]
    Pattern: Capture;

    #[operator(capture_eligible, trigger = on_clock(Duration::from_millis(1)))]
    #[output(output: Frame)]
    Clocked: Capture;

    #[operator(trigger = on_spin)]
    #[output(output: Frame, max_emits = 2)]
    Burst: Compute;

    #[operator(trigger = on_spin)]
    #[output(output: Frame, storage = foreign)]
    Driver: Compute;

    #[operator]
    #[input(input: Frame)]
    #[output(output: Frame, storage = pass_through)]
    Relay: Compute;

    #[operator(capture_eligible)]
    #[input(input: Frame, history = 1)]
    #[output(output: Frame)]
    Remember: Capture;

    #[operator(capture_eligible)]
    #[input(input: Frame, select = latest)]
    #[output(output: Frame)]
    Newest: Capture;

    #[operator(capture_eligible)]
    #[input(input: Frame, queue_depth = 3)]
    #[output(output: Frame)]
    Deep: Capture;

    #[operator(capture_eligible, max_start_delay = Duration::from_millis(1))]
    #[input(input: Frame)]
    #[output(output: Frame)]
    Hurried: Capture;

    #[operator(capture_eligible, trigger = on_all)]
    #[input(left: Frame)]
    #[input(right: Frame)]
    #[output(output: Frame)]
    Pair: Capture;

    #[operator(capture_eligible, trigger = on_aligned(Duration::from_millis(1)))]
    #[input(left: Frame)]
    #[input(right: Frame)]
    #[output(output: Frame)]
    Align: Capture;

    #[operator(capture_eligible)]
    #[input(input: Frame)]
    #[output(output: Tensor<f32, Shape2<4, 4>, Pinned>)]
    Down: Capture;

    #[operator(capture_eligible)]
    #[input(input: Tensor<f32, Shape2<4, 4>, Pinned>)]
    #[output(output: Frame)]
    Up: Capture;

    #[operator(capture_eligible)]
    #[input(input: Frame)]
    #[output(output: Tensor<f32, Shape2<4, 4>, Pageable>)]
    Save: Capture;

    #[operator(capture_eligible)]
    #[input(input: Tensor<f32, Shape2<4, 4>, Pageable>)]
    #[output(output: Frame)]
    Load: Capture;
}

#[operator(embedded)]
#[input(input: Frame)]
#[output(output: Frame)]
pub(crate) struct Twice;

impl Compose for Twice {
    fn compose(self) -> Graph {
        graph! {
            let first = Filter;
            let second = Filter;
            self.input -> first -> second -> self.output;
        }
    }
}

/// On one line: the plan, or the codes of the errors.
pub(crate) fn verdict(graph: Graph) -> String {
    match graph.compile(Options::new()) {
        Ok(plan) => plan.to_json().replace('\n', ""),
        Err(error) => error.diagnostics().map(|it| it.0.to_string()).collect::<Vec<_>>().join(" "),
    }
}
