//! Compares a graph's results under the two kinds of dispatch.

use super::results::Results;
use super::run;
use crate::base::Dispatch;
use crate::graph::Graph;
use crate::observe::{Emitted, PortLog};
use crate::plan::Options;

/// Runs a graph with its regions captured, and again as plain launches, and asserts that every output
/// emits the same tensors, bit for bit, and as many plain values. Returns the captured run's results.
///
/// `build` makes the graph anew, with buffers of its own, for each run. Its results must not depend on
/// timing.
///
/// # Panics
/// If they differ, naming the first output that does; if a run fails; or if no tensor leaves a
/// captured region, since none of its work would then have been compared.
#[track_caller]
pub fn assert_same_captured_and_ordinary(build: impl Fn() -> Graph, options: Options) -> Results {
    let captured = match run(build(), options.clone().dispatch(Dispatch::Captured)) {
        Ok(results) => results,
        Err(error) => panic!("the captured run failed: {error}"),
    };
    let is_captured = captured.report().regions.iter().any(|it| it.dispatch == Dispatch::Captured);
    let mut egresses = captured.logs.iter().filter(|log| log.of_a_member);
    assert!(
        is_captured && egresses.any(|log| log.emitted.as_ref().is_some_and(|it| !it.is_empty())),
        "no tensor left a captured `cuda_graph` region, so there is nothing to compare",
    );
    let ordinary = match run(build(), options.dispatch(Dispatch::Ordinary)) {
        Ok(results) => results,
        Err(error) => panic!("the ordinary run failed: {error}"),
    };

    let paths =
        |results: &Results| results.logs.iter().map(|it| it.path.clone()).collect::<Vec<_>>();
    assert!(paths(&captured) == paths(&ordinary), "the two graphs have different outputs");
    for (one, other) in captured.logs.iter().zip(&ordinary.logs) {
        if let Some(difference) = difference(one, other) {
            panic!(
                "`{}` differs between the captured and the ordinary run: {difference}",
                one.path
            );
        }
    }
    captured
}

fn difference(captured: &PortLog, ordinary: &PortLog) -> Option<String> {
    let size = captured.payload.tensor.map_or(1, |tensor| tensor.element.size());
    let (captured, ordinary) = (captured.emitted.as_ref()?, ordinary.emitted.as_ref()?);
    let mut pairs = captured.iter().zip(ordinary).enumerate();
    let in_contents = pairs.find_map(|(sample, pair)| match pair {
        (Emitted::Tensor { extents: one, .. }, Emitted::Tensor { extents: other, .. })
            if one != other =>
        {
            Some(format!("sample {sample} has the extents {one:?} and {other:?}"))
        }
        (Emitted::Tensor { bytes: one, .. }, Emitted::Tensor { bytes: other, .. }) => {
            let byte = one.iter().zip(&**other).position(|(one, other)| one != other)?;
            Some(format!("first in element {} of sample {sample}", byte / size))
        }
        _ => None,
    });
    let (one, other) = (captured.len(), ordinary.len());
    in_contents.or_else(|| (one != other).then(|| format!("it emitted {one} and {other} samples")))
}
