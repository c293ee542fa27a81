//! Regions are recorded once and replayed, whatever their boundaries.

use std::sync::mpsc;
use std::time::Duration;

use hsdk_core::prelude::*;

use crate::kit::*;

#[test]
fn one_capture_serves_a_thousand_frames() {
    for dispatch in DISPATCHES {
        let recordings = Log::new();
        let log = recordings.clone();
        let counted = step(move |gpu, input, output| {
            log.push(());
            gpu.map(input, output, |x| x * 2 + 3)
        });
        let (results, report) =
            through_region(frames(1000), counted, options().dispatch(dispatch)).unwrap();

        assert_eq!(results, frames_after(1000, |x| x * 2 + 3));
        // One to capture, four after the first launches, one at the end, and at most four a second.
        let periodic = recordings.take().len() - 6;
        assert!(periodic as u128 <= report.elapsed.as_millis() / 250 + 1, "{periodic}");
        let region = report.region("work").unwrap();
        let captures = u64::from(dispatch == Dispatch::Captured);
        assert_eq!((region.dispatch, region.captures, region.launches), (dispatch, captures, 1000));
        assert_eq!(report.operator("member").unwrap().activations, 1000);
    }
}

#[test]
fn outside_a_region_record_runs_at_every_activation() {
    let (calls, results) = (Log::new(), Log::new());
    let log = calls.clone();
    run(graph! {
        let source = feed(frames(5));
        let free = step(move |gpu, input, output| {
            log.push(());
            gpu.copy(input, output)
        });
        let sink = collect(&results);
        source -> free -> sink;
    });
    assert_eq!(results.take(), frames(5));
    assert_eq!(calls.take().len(), 1 + 5, "once beforehand, to find its kernels");
}

#[test]
fn the_graph_has_a_node_for_each_operation() {
    let (results, scratch) = (Log::new(), Buffer::zeros(3));
    let report = run(graph! {
        let source = feed_in::<Pinned, _>(frames(10));
        let upload = Upload::new();
        let double = affine(2, 0);
        let shift = step(move |gpu, input, output| {
            gpu.fill(&scratch, 7)?;
            gpu.map((input, &scratch), output, |(x, y)| x + y)
        });
        let download = Download::new();
        let sink = collect(&results);
        source -> upload -> double -> shift -> download -> sink;
        region work: cuda_graph(fuse = false) { shift, download, upload, double }
    });
    assert_eq!(results.take(), frames_after(10, |x| x * 2 + 7));
    let nodes = report.regions[0].nodes;
    assert_eq!((nodes.kernels, nodes.copies, nodes.fills, nodes.others), (2, 2, 1, 0));
}

#[test]
fn several_regions_feed_one_another() {
    for dispatch in DISPATCHES {
        let results = Log::new();
        let report = run_as(
            graph! {
                let sink = collect(&results);
                let source = feed(frames(50));
                let a = affine(2, 0);
                let b = affine(1, 5);
                let between = affine(3, 0);
                let c = affine(1, 1);
                source -> a -> b -> between -> c -> sink;
                region third: cuda_graph { c }
                region first: cuda_graph { a }
                region second: cuda_graph { b }
            },
            dispatch,
        );
        assert_eq!(results.take(), frames_after(50, |x| (x * 2 + 5) * 3 + 1));
        let regions: Vec<_> = report.regions.iter().map(|it| (&*it.name, it.launches)).collect();
        assert_eq!(regions, [("third", 50), ("first", 50), ("second", 50)]);
    }
}

/// Counts in device memory.
#[operator(capture_eligible, trigger = on_clock(Duration::from_micros(50)), complete_after = 20)]
#[output(output: Tensor<u32, Shape1<1>>)]
struct Ticker(Buffer<u32>);

impl Capture for Ticker {
    fn record(&self, io: TickerPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(&self.0, (&self.0, io.output), |count| (count + 1, count + 1))
    }
}

#[operator(capture_eligible)]
#[input(input: Row)]
struct Total(Buffer<u32>);

impl Capture for Total {
    fn record(&self, io: TotalPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.input, &self.0), &self.0, |(x, total)| total + x)
    }
}

fn contents(buffer: &Buffer<u32>) -> Vec<u32> {
    let buffer = buffer.clone();
    once(move |cx| cx.download(&buffer)).unwrap()
}

#[test]
fn a_region_may_have_only_an_egress() {
    for dispatch in DISPATCHES {
        let results = Log::new();
        let graph = graph! {
            let ticker = Ticker(Buffer::zeros(1));
            let scale = affine(10, 0);
            let sink = collect(&results);
            ticker -> scale -> sink;
            region work: cuda_graph { ticker, scale }
        };
        run_as(graph, dispatch);
        assert_eq!(results.take(), Vec::from_iter((1..=20).map(|tick| vec![10 * tick])));
    }
}

#[test]
fn a_region_may_have_only_an_ingress() {
    for dispatch in DISPATCHES {
        let sums = Buffer::zeros(3);
        let graph = graph! {
            let source = feed(frames(4));
            let total = Total(sums.clone());
            source -> total;
            region work: cuda_graph { total }
        };
        run_as(graph, dispatch);
        assert_eq!(contents(&sums), [18, 22, 26]);
    }
}

#[test]
fn a_region_may_have_no_boundary() {
    for dispatch in DISPATCHES {
        let sum = Buffer::zeros(1);
        let graph = graph! {
            let ticker = Ticker(Buffer::zeros(1));
            let total = Total(sum.clone());
            ticker -> total;
            region work: cuda_graph { ticker, total }
        };
        assert_eq!(run_as(graph, dispatch).regions[0].launches, 20);
        assert_eq!(contents(&sum), [(1..=20).sum::<u32>()]);
    }
}

#[test]
fn an_unconnected_output_is_scratch() {
    #[operator(capture_eligible)]
    #[input(input: Row)]
    #[output(spare: Row)]
    #[output(unreachable: Row<u32, Pageable>)]
    #[output(output: Row)]
    struct Detour;

    impl Capture for Detour {
        fn record(&self, io: DetourPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map(io.input, io.spare, |x| x + 1)?;
            gpu.copy(io.spare, io.unreachable)?;
            gpu.copy(io.unreachable, io.output)
        }
    }

    let results = Log::new();
    run(graph! {
        let source = feed(frames(3));
        let detour = Detour;
        let sink = collect(&results);
        source -> detour;
        detour.output -> sink;
        region work: cuda_graph { detour }
    });
    assert_eq!(results.take(), frames_after(3, |x| x + 1));
}

/// Large frames keep the upload busy while the source is already back for the slot.
#[test]
fn the_host_waits_before_it_touches_a_pinned_slot() {
    const LEN: usize = 4 << 20;

    #[operator(trigger = on_spin, complete_after = 12)]
    #[output(output: Tensor<u32, Shape1<LEN>, Pinned>)]
    struct Camera;

    impl Compute for Camera {
        fn compute(&mut self, mut io: CameraPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let mut frame = io.output.loan()?;
            // The last element first: an upload that is still running has not reached it.
            cx.write(&mut frame)?[LEN - 1] = u32::try_from(cx.index())?;
            io.output.emit(frame)
        }
    }

    for dispatch in DISPATCHES {
        let sums = Buffer::zeros(LEN);
        let graph = graph! {
            let camera = Camera;
            let upload = Upload::new();
            let total = Total(sums.clone());
            camera -> upload -> total;
            region work: cuda_graph { upload, total }
        };
        run_as(graph, dispatch);
        assert_eq!(contents(&sums)[LEN - 1], (0..12).sum::<u32>());

        let lasts = Log::new();
        let log = lasts.clone();
        let graph = graph! {
            let camera = Camera;
            let upload = Upload::new();
            let download = Download::new();
            let sink = sink::<Row<u32, Pinned>>(move |frame, cx| {
                log.push(cx.read(&frame)?[LEN - 1]);
                Ok(())
            });
            camera -> upload -> download -> sink;
            region work: cuda_graph { upload, download }
        };
        run_as(graph, dispatch);
        assert_eq!(lasts.take(), Vec::from_iter(0..12));
    }
}

#[test]
fn a_held_egress_holds_back_the_next_launch() {
    let (samples, received) = mpsc::channel();
    let graph = graph! {
        let source = feed(frames(30));
        let member = affine(1, 100);
        let sink = sink::<Row>(move |sample, _| Ok(samples.send(sample)?));
        source -> member -> sink;
        region work: cuda_graph { member }
    };
    let session = graph.compile(options()).unwrap().start().unwrap();
    let hold = |sample: Sample<Row>| {
        std::thread::sleep(Duration::from_millis(1));
        sample.to_vec().unwrap()
    };
    assert_eq!(Vec::from_iter(received.into_iter().map(hold)), frames_after(30, |x| x + 100));
    session.wait().unwrap();
}

#[test]
fn a_member_that_records_nothing_is_refused() {
    let result = through_region(frames(1), step(|_, _, _| Ok(())), options());
    assert_fails(result, 301, &["region `work`", "member `member`", "no work"]);
}

#[test]
fn a_member_that_fails_or_panics_is_named() {
    let result = through_region(frames(1), step(|_, _, _| Err("out of tune".into())), options());
    assert_fails(result, 302, &["region `work`", "member `member`", "out of tune"]);

    let result = through_region(frames(1), step(|_, _, _| panic!("out of tune")), options());
    assert_fails(result, 302, &["member `member`", "panicked: out of tune"]);
}

#[test]
fn a_captured_edge_lends_only_its_own_shape() {
    let result = through_region(vec![vec![1, 2, 3], vec![4]], affine(1, 0), options());
    assert_fails(result, 304, &["operator `source`", "output `output`", "[1]", "[3]"]);
}

#[test]
fn a_region_has_a_limit_on_its_nodes() {
    let endless = step(|gpu, input, output| {
        loop {
            gpu.copy(input, output)?;
        }
    });
    assert_fails(through_region(frames(1), endless, options()), 112, &["100000"]);
}

#[test]
fn sessions_capture_and_end_on_several_threads_at_once() {
    std::thread::scope(|scope| {
        for factor in 1..=4 {
            scope.spawn(move || {
                for _ in 0..5 {
                    let (results, _) =
                        through_region(frames(8), affine(factor, 1), options()).unwrap();
                    assert_eq!(results, frames_after(8, |x| x * factor + 1));
                }
            });
        }
    });
}
