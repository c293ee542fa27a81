//! Neighbouring `map`s become one kernel, and nothing else changes.

use hsdk_core::NodeCounts;
use hsdk_core::prelude::*;

use crate::kit::*;

fn kinds(nodes: NodeCounts) -> (usize, usize, usize) {
    (nodes.kernels, nodes.copies, nodes.fills)
}

/// Runs frames of this length between an `Upload` and a `Download`.
fn transferred(len: u32, first: Step<u32>, second: Step<u32>) -> (Vec<Vec<u32>>, NodeCounts) {
    let results = Log::new();
    let report = run(graph! {
        let source = feed_in::<Pinned, _>([0, 5].map(|start| (start..start + len).collect()));
        let upload = Upload::new();
        let first = first;
        let second = second;
        let download = Download::new();
        let sink = collect(&results);
        source -> upload -> first -> second -> download -> sink;
        region work: cuda_graph { upload, first, second, download }
    });
    (results.take(), report.regions[0].nodes)
}

fn expected(len: u32, function: impl Fn(u32) -> u32) -> [Vec<u32>; 2] {
    [0, 5].map(|start| (start..start + len).map(&function).collect())
}

#[test]
fn small_transfers_join_the_kernel_and_large_ones_stay_copies() {
    for (len, copies) in [(1, 0), (16_384, 0), (16_385, 2)] {
        let (results, nodes) = transferred(len, affine(2, 1), affine(3, 4));
        assert_eq!(results, expected(len, |x| (x * 2 + 1) * 3 + 4));
        assert_eq!(kinds(nodes), (1, copies, 0));
    }
}

#[test]
fn a_tensor_that_later_work_reads_is_still_written() {
    let other = Buffer::<u32>::zeros(2);
    let nothing = Kernel::<(*mut u32,)>::cuda_c(
        "nothing",
        r#"extern "C" __global__ void nothing(unsigned*) {}"#,
    )
    .host_twin(|_, _| {});
    let interrupted = step(move |gpu, input, output| {
        gpu.map(input, output, |x| x + 1)?;
        // SAFETY: the kernel touches nothing.
        unsafe { gpu.launch(&nothing, LaunchConfig::new([1; 3], [1; 3]), (&other,))? };
        gpu.map((input, output), output, |(x, y)| x * y)
    });
    let (results, nodes) = transferred(7, affine(2, 0), interrupted);
    assert_eq!(results, expected(7, |x| 2 * x * (2 * x + 1)));
    assert_eq!(kinds(nodes), (3, 0, 0));
}

#[test]
fn a_buffer_that_is_written_and_then_read_in_one_kernel_is_kept_up_to_date() {
    let total = Buffer::<u32>::zeros(3);
    let seen = total.clone();
    let add =
        step(move |gpu, x, output| gpu.map((x, &total), (output, &total), |(x, t)| (t, x + t)));
    let read = step(move |gpu, x, output| gpu.map((x, &seen), output, |(x, t)| x * 100 + t));
    let (results, nodes) = transferred(3, add, read);
    assert_eq!(results, [[0, 1, 2], [5, 107, 209]]);
    assert_eq!(kinds(nodes), (1, 0, 0));
}

#[test]
fn maps_of_different_lengths_stay_apart() {
    let count = Buffer::<u32>::zeros(2);
    let counting = step(move |gpu, input, output| {
        gpu.map(&count, &count, |count| count + 1)?;
        gpu.map(input, output, |x| x + 1)
    });
    let (results, nodes) = transferred(3, affine(2, 0), counting);
    assert_eq!(results, expected(3, |x| 2 * x + 1));
    assert_eq!(kinds(nodes), (2, 0, 0));
}

#[test]
fn a_chain_too_long_for_one_kernel_becomes_several() {
    let long = || {
        step(|gpu, x, y| {
            gpu.map(x, y, |x| x)?;
            (0..50).try_for_each(|_| gpu.map((x, y), y, |(x, y)| y.min(0) + x + 1))
        })
    };
    let (results, nodes) = transferred(9, long(), long());
    assert_eq!(results, expected(9, |x| x + 2));
    assert!((2..10).contains(&nodes.kernels), "{nodes:?}");
}
