//! Regions that are captured for several shapes.

use hsdk_core::prelude::*;

use crate::branching::Blend;
use crate::kit::*;

fn rows(lengths: &[u32]) -> Vec<Vec<u32>> {
    lengths.iter().zip(0..).map(|(&len, first)| (first..first + len).collect()).collect()
}

/// Reverses the first half, rounded up.
#[operator(capture_eligible)]
#[input(input: Row)]
#[output(output: Row, shape = [input[0].div_ceil(2)])]
struct Halve;

impl Capture for Halve {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(io.input.slice(0..io.output.len()).reverse(0), io.output)
    }
}

#[test]
fn switching_loses_no_frame_and_captures_nothing() {
    let frames = rows(&[8, 3, 3, 8, 5, 8, 5, 3]);
    let halved = |row: &Vec<u32>| {
        Vec::from_iter(row[..row.len().div_ceil(2)].iter().rev().map(|x| 2 * x + 1))
    };
    for (slots, dispatch) in
        [(1, Dispatch::Captured), (3, Dispatch::Captured), (2, Dispatch::Ordinary)]
    {
        let log = Log::new();
        let graph = graph! {
            let camera = feed_in::<Pinned, u32>(frames.clone());
            let upload = Upload::new();
            let twice = affine(2, 0);
            let halve = Halve;
            let outside = affine(1, 1);
            let sink = collect(&log);
            camera -> upload -> twice -> halve -> outside -> sink;
            region work: cuda_graph(shapes = [[3], [8], [5]], slots = slots) { upload, twice, halve }
        };
        let region = run_as(graph, dispatch).regions.remove(0);
        assert_eq!(log.take(), Vec::from_iter(frames.iter().map(halved)));
        assert_eq!(region.captures, if dispatch == Dispatch::Captured { 3 * slots } else { 0 });
    }
}

#[test]
fn all_shapes_share_slots_of_the_largest() {
    let memory = |shapes: &[[usize; 1]]| {
        let graph = || {
            graph! {
                let camera = feed(rows(&[1000]));
                let first = affine(2, 0);
                let second = affine(2, 0);
                let sink = collect(&Log::new());
                camera -> first -> second -> sink;
                region work: cuda_graph(shapes = shapes, fuse = false) { first, second }
            }
        };
        (plan_of(graph(), options())["slot_memory"].clone(), run(graph()).regions[0].internal_bytes)
    };
    assert_eq!(memory(&[[10], [1000], [700]]), memory(&[[1000]]));
    assert_eq!(memory(&[[1000]]).1, 4000);
}

#[test]
fn another_shape_is_an_error_that_lists_the_set() {
    let graph = graph! {
        let camera = feed(rows(&[8, 4]));
        let twice = affine(2, 0);
        camera -> twice;
        region work: cuda_graph(shapes = [[8], [3]]) { twice }
    };
    assert_fails(try_run(graph, options()), 304, &["`camera`", "[4]", "[8], [3]"]);
}

#[test]
fn each_ingress_can_have_extents_of_its_own() {
    #[operator(capture_eligible)]
    #[input(luma: Row)]
    #[input(chroma: Row)]
    #[output(output: Row)]
    struct Colour;

    impl Capture for Colour {
        fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.generate(io.output, |[i]| io.luma.at([i]) * 10 + io.chroma.at([i / 2]))
        }
    }

    let run = |chroma: &[u32]| {
        let log = Log::new();
        let graph = graph! {
            let luma = feed(rows(&[4, 2]));
            let chroma = feed(rows(chroma));
            let colour = Colour;
            let sink = collect(&log);
            luma -> colour.luma;
            chroma -> colour.chroma;
            colour -> sink;
            region work: cuda_graph(branching, shapes = [([4], [2]), ([2], [1])]) { colour }
        };
        try_run(graph, options()).map(|_| log.take())
    };
    assert_eq!(run(&[2, 1]).unwrap(), [vec![0, 10, 21, 31], vec![11, 21]]);
    assert_fails(
        run(&[2, 2]),
        304,
        &["region `work`", "[[2], [2]] together", "[[4], [2]], [[2], [1]]"],
    );
}

#[test]
fn a_region_behind_another_must_have_its_shapes() {
    let run = |later: Vec<Vec<usize>>| {
        let log = Log::new();
        let graph = graph! {
            let camera = feed(rows(&[4, 2, 4]));
            let halve = Halve;
            let blend = Blend;
            let sink = collect(&log);
            camera -> halve -> blend.left;
            halve -> blend.right;
            blend -> sink;
            region first: cuda_graph(branching, shapes = [[4], [2]]) { halve }
            region second: cuda_graph(branching, shapes = later) { blend }
        };
        try_run(graph, options()).map(|_| log.take())
    };
    assert_eq!(run(vec![vec![1], vec![2]]).unwrap(), [vec![1001, 0], vec![1001], vec![3003, 2002]]);
    assert_fails(run(vec![vec![2]]), 206, &["region `second`", "[[2], [1]]", "`shapes`"]);
}

#[test]
fn shapes_that_cannot_be_meant_are_refused() {
    let compiled = |shapes: Vec<Vec<usize>>| {
        let graph = graph! {
            let camera = feed(rows(&[8]));
            let twice = affine(2, 0);
            camera -> twice;
            region work: cuda_graph(shapes = shapes) { twice }
        };
        graph.compile(options())
    };
    assert_fails(compiled(vec![]), 206, &["`shapes` is empty"]);
    assert_fails(compiled(vec![vec![9]]), 206, &["[9]", "`camera.output`", "at most [8]"]);
    assert_fails(compiled(vec![vec![0]]), 206, &["has a zero"]);
    assert_fails(compiled(vec![vec![1; 9]]), 206, &["rank"]);
    assert_fails(compiled(vec![vec![1]; 257]), 112, &["257"]);
}

#[test]
fn a_frozen_value_is_noticed_in_any_shape() {
    let calls = std::sync::atomic::AtomicU32::new(0);
    let graph = graph! {
        let camera = feed(rows(&[8]));
        let drifting = step::<u32>(move |gpu, x, y| {
            let addend = calls.fetch_add((x.len() == 3).into(), std::sync::atomic::Ordering::Relaxed);
            gpu.map(x, y, |value| value + addend * u32::from(x.len() == 3))
        });
        camera -> drifting;
        region work: cuda_graph(shapes = [[8], [3]]) { drifting }
    };
    assert_fails(try_run(graph, options()), 306, &["member `drifting`"]);
}

#[test]
fn regions_that_share_an_output_must_have_the_same_shapes() {
    let run = |shapes: [[usize; 1]; 2]| {
        let graph = graph! {
            let camera = feed(rows(&[8, 3]));
            let left = affine(2, 0);
            let right = affine(3, 0);
            camera -> left;
            camera -> right;
            region one: cuda_graph(branching, shapes = [[8], [3]]) { left }
            region other: cuda_graph(branching, shapes = shapes) { right }
        };
        try_run(graph, options())
    };
    assert_eq!(run([[3], [8]]).unwrap().regions[1].launches, 2);
    assert_fails(run([[8], [4]]), 206, &["`other`", "region `one` takes [[8], [3]]"]);
}
