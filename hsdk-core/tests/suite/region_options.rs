//! `repeat` and `slots`, and the options that do not fit.

use hsdk_core::prelude::*;

use crate::kit::*;

#[test]
fn repeat_runs_the_chain_that_often_and_the_transfers_once() {
    for (dispatch, fuse) in
        [(Dispatch::Captured, true), (Dispatch::Captured, false), (Dispatch::Ordinary, true)]
    {
        let (results, recorded, total) = (Log::new(), Log::new(), Buffer::<u32>::zeros(3));
        let seen = recorded.clone();
        let graph = graph! {
            let source = feed_in::<Pinned, _>(frames(2));
            let upload = Upload::new();
            let add = step(move |gpu, x, output| {
                seen.push((gpu.iteration(), gpu.iterations()));
                gpu.map((x, &total), (output, &total), |(x, total)| (x + total, x + total))
            });
            let double = affine(2, 0);
            let download = Download::new();
            let sink = collect(&results);
            source -> upload -> add -> double -> download -> sink;
            region work: cuda_graph(repeat = 3_u8, fuse = fuse) { upload, add, double, download }
        };
        let report = run_as(graph, dispatch);
        assert_eq!(results.take(), [[0, 6, 12], [18, 30, 42]]);
        // It is recorded again after each of the two launches, and at the end.
        assert_eq!(recorded.take(), [(0, 3), (1, 3), (2, 3)].repeat(4));
        let region = &report.regions[0];
        let nodes = match dispatch {
            Dispatch::Captured if fuse => (3, 0),
            Dispatch::Captured => (6, 2),
            _ => (0, 0),
        };
        assert_eq!((region.launches, (region.nodes.kernels, region.nodes.copies)), (2, nodes));
    }
}

fn repeated(first: Step<u32>, second: Step<u32>, results: &Log<Vec<u32>>) -> Graph {
    graph! {
        let source = feed(frames(2));
        let first = first;
        let second = second;
        let sink = collect(results);
        source -> first -> second -> sink;
        region work: cuda_graph(repeat = 4) { first, second }
    }
}

#[test]
fn a_member_may_skip_iterations_but_not_all() {
    let only_in = |iteration| {
        step(
            move |gpu, x, y| {
                if gpu.iteration() == iteration { gpu.map(x, y, |x| x + 5) } else { Ok(()) }
            },
        )
    };
    let results = Log::new();
    run(repeated(only_in(1), affine(2, 0), &results));
    assert_eq!(results.take(), frames_after(2, |x| 2 * (x + 5)));

    let idle = try_run(repeated(affine(2, 0), only_in(4), &results), options());
    assert_fails(idle, 301, &["region `work`", "member `second`"]);
}

fn through_slots(
    slots: usize,
    member: Step<u32>,
    options: Options,
) -> (Vec<Vec<u32>>, hsdk_core::Report) {
    let results = Log::new();
    let graph = graph! {
        let source = feed_in::<Pinned, _>(frames(200));
        let upload = Upload::new();
        let member = member;
        let download = Download::new();
        let sink = collect(&results);
        source -> upload -> member -> download -> sink;
        region work: cuda_graph(slots = slots, fuse = false) { upload, member, download }
    };
    let report = try_run(graph, options).unwrap();
    (results.take(), report)
}

#[test]
fn each_set_of_slots_is_captured_from_one_recording_and_order_is_kept() {
    for slots in [2, 3, 16] {
        let records = Log::new();
        let log = records.clone();
        let member = step(move |gpu, x, y| {
            log.push(());
            gpu.map(x, y, |x| x + 1)
        });
        // This profile records twice more, to compare.
        let (results, report) = through_slots(slots, member, options().profile(Profile::RealTime));
        assert_eq!(results, frames_after(200, |x| x + 1));
        let region = &report.regions[0];
        assert_eq!(
            (records.take().len(), region.captures, region.nodes.total()),
            (3, slots as u64, 3)
        );
    }
}

#[test]
fn frames_in_several_slots_meet_a_buffer_in_turn() {
    let spinning = options().partition("main", Binding::new().wait(Wait::Spin));
    let others = [options().dispatch(Dispatch::Ordinary), options().profile(Profile::Research)];
    for options in [options(), spinning].into_iter().chain(others) {
        let previous = Buffer::<u32>::from_slice(&[0, 1, 2].map(|x: u32| x.wrapping_sub(3)));
        let change =
            step(move |gpu, x, y| gpu.map((x, &previous), (y, &previous), |(x, p)| (x - p, x)));
        assert_eq!(through_slots(3, change, options).0, [[3; 3]; 200]);
    }
}

#[test]
fn several_slots_let_the_consumer_hold_a_frame_until_the_next_has_come() {
    let run_with = |slots: u32| {
        let mut held = None;
        let graph = graph! {
            let source = feed(frames(20));
            let member = affine(1, 0);
            let sink = sink(move |sample: Sample<Row>, _| {
                held.replace(sample);
                Ok(())
            });
            source -> member -> sink;
            region work: cuda_graph(slots = slots) { member }
        };
        try_run(graph, options().stall_timeout(std::time::Duration::ZERO))
    };
    assert_eq!(run_with(2).unwrap().regions[0].launches, 20);
    assert_fails(run_with(1), 309, &["region `work` waits for a slot"]);
}

#[test]
fn an_operator_that_shares_a_buffer_with_the_slots_is_ordered_with_them() {
    let (count, results) = (Buffer::<u32>::zeros(3), Log::new());
    let counted = count.clone();
    run(graph! {
        let source = feed(frames(100));
        let member = step(move |gpu, x, y| gpu.map((x, &count), (y, &count), |(x, n)| (x, n + 1)));
        let after = step(move |gpu, _, y| gpu.map(&counted, (y, &counted), |n| (n, n + 1000)));
        let sink = collect(&results);
        source -> member -> after -> sink;
        region work: cuda_graph(slots = 2) { member }
    });
    // The region is held back until its frame has been through the reader.
    let expected = (0..100).map(|frame| vec![1000 * frame + frame + 1; 3]);
    assert_eq!(results.take(), Vec::from_iter(expected));
}

fn two_regions(slots: [i64; 2], repeat: i64) -> Result<hsdk_core::Plan, Error> {
    let graph = graph! {
        let source = feed(frames(1));
        let first = affine(1, 1);
        let second = affine(1, 1);
        source -> first -> second;
        region one: cuda_graph(slots = slots[0], repeat = repeat) { first }
        region two: cuda_graph(slots = slots[1]) { second }
    };
    graph.compile(options())
}

#[test]
fn counts_that_do_not_fit_are_refused() {
    assert!(
        two_regions([3, 3], 2).unwrap().to_string().contains("cuda_graph(slots = 3, repeat = 2)")
    );
    assert_fails(two_regions([2, 3], 1), 206, &["region `two`", "`slots = 3`", "region `one`"]);
    assert_fails(two_regions([0, 0], 1), 206, &["region `one`", "`slots` must be at least 1"]);
    assert_fails(two_regions([1, 1], -1), 206, &["`repeat` must be at least 1"]);
    assert_fails(two_regions([17, 17], 1), 112, &["`slots` is 17, more than 16"]);
    assert_fails(two_regions([1, 1], i64::MAX), 112, &["`repeat`", "more than 100000"]);
}
