//! Random programs of indexed reads, views, loops and reductions give what plain loops give, however they are fused.

mod kernels;
mod program;
mod reference;

use hsdk_core::RegionReport;
use hsdk_core::prelude::*;
use program::Program;

use crate::kit::*;

/// The contents of each tensor that the program shows, after two launches.
fn results(program: &Program, fuse: bool, options: Options) -> (Vec<Vec<i32>>, RegionReport) {
    let shown = program.shown.iter().map(|&it| Buffer::<i32>::zeros(program.tensors[it].len()));
    let (shown, log): (Vec<_>, _) = (shown.collect(), Log::new());
    let (own, targets, results) = (program.clone(), shown.clone(), log.clone());
    // An edge cannot carry an empty tensor.
    let frame = [&program.input[..], &[0]].concat();
    let graph = graph! {
        let source = feed([vec![7; frame.len()], frame.clone()]);
        let member = step(move |gpu, input, output| {
            kernels::record(&own, gpu, input, &targets)?;
            gpu.fill(output, 0)
        });
        let sink = sink::<Row<i32>>(move |_, cx| {
            results.push(shown.iter().map(|it| cx.download(it)).collect::<Result<_>>()?);
            Ok(())
        });
        source -> member -> sink;
        region work: cuda_graph(fuse = fuse) { member }
    };
    let mut report = try_run(graph, options).unwrap_or_else(|error| panic!("{error}\n{program:?}"));
    (log.take().pop().unwrap(), report.regions.remove(0))
}

/// With `HSDK_SEEDS`, each of the four tests takes its quarter of those.
fn agree(quarter: u64) {
    let (mut tiles, mut saved) = (0, 0);
    for seed in seeds(0..48).filter(|it| it % 4 == quarter) {
        let program = Program::random(seed);
        let expected = reference::run(&program);
        let ways = [
            ("unfused", false, options()),
            ("fused", true, options()),
            ("fused at random", true, options().__fuse_at_random(seed)),
            ("research", true, options().profile(Profile::Research)),
            ("ordinary", true, options().dispatch(Dispatch::Ordinary)),
        ];
        let regions = ways.map(|(name, fuse, options)| {
            let (actual, region) = results(&program, fuse, options);
            for ((actual, expected), tensor) in actual.iter().zip(&expected).zip(&program.shown) {
                let wrong = actual.iter().zip(expected).enumerate().find(|(_, (a, b))| a != b);
                assert_eq!(wrong, None, "seed {seed}, {name}, tensor {tensor} of {program:?}");
            }
            region
        });
        tiles += regions[2].kernels.iter().map(|it| it.tiles).sum::<usize>();
        saved += regions[0].nodes.total() - regions[1].nodes.total();
    }
    assert!(tiles > 0 && saved > 0, "these programs do not put fusion to the test");
}

#[test]
fn first_quarter() {
    agree(0);
}

#[test]
fn second_quarter() {
    agree(1);
}

#[test]
fn third_quarter() {
    agree(2);
}

#[test]
fn fourth_quarter() {
    agree(3);
}
