//! A frame keeps its id and its capture time, and is joined with its own results.

use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Stepper};

use crate::kit::*;

/// Passes on the numbers that a function accepts, with a plain `emit`, or with the frame id that it gives.
#[operator]
#[input(input: u64)]
#[output(output: u64)]
struct Pick(fn(u64) -> Option<Option<u64>>);

impl Compute for Pick {
    fn compute(&mut self, mut io: PickPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let number = *io.input.receive()?;
        match self.0(number) {
            None => Ok(()),
            Some(None) => io.output.emit(number),
            Some(Some(id)) => io.output.emit_with(number, Metadata::new(id, cx.time())),
        }
    }
}

#[operator(trigger = on_all)]
#[input(left: u64, queue_depth = 16)]
#[input(right: u64, queue_depth = 16)]
#[output(pairs: [u64; 2])]
struct Join;

impl Compute for Join {
    fn compute(&mut self, mut io: JoinPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        let right = *io.right.receive()?;
        io.pairs.emit([*io.left.receive()?, right])
    }
}

/// An inlet that has sent these frame ids, each as its value too, and captured that many seconds after `epoch`.
fn numbered(epoch: Instant, ids: &[u64]) -> Inlet<u64> {
    let (inlet, sender) = Inlet::new(ids.len());
    for &id in ids {
        sender.send_with(id, Metadata::new(id, epoch + Duration::from_secs(id))).unwrap();
    }
    inlet
}

fn identities<P: 'static>(log: &Log<[u64; 3]>, epoch: Instant) -> Sink<P> {
    noting(log, move |sample: Sample<P>| {
        let metadata = sample.metadata();
        [metadata.sequence, metadata.frame_id, (metadata.capture_time - epoch).as_secs()]
    })
}

#[test]
fn emit_passes_on_the_id_and_the_capture_time_and_numbers_anew() {
    #[operator]
    #[input(input: u64, history = 1)]
    #[output(output: ())]
    struct EmitsUnseen;

    impl Compute for EmitsUnseen {
        fn compute(&mut self, mut io: EmitsUnseenPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.output.emit(())
        }
    }

    // It lies before anything that the library has seen.
    let (epoch, log) = (Instant::now().checked_sub(HOUR).unwrap(), Log::new());
    run(graph! {
        let source = numbered(epoch, &[10, 11, 12, 13]);
        let odd = Pick(|it| (it % 2 == 1).then_some(None));
        let unseen = EmitsUnseen;
        let sink = identities(&log, epoch);
        source -> odd -> unseen -> sink;
    });
    assert_eq!(log.take(), [[0, 11, 11], [1, 13, 13]]);
}

#[test]
fn among_several_samples_the_one_that_was_received_counts() {
    #[operator]
    #[input(first: u64, queue_depth = 4, select = all)]
    #[input(second: u64)]
    #[output(output: u64, max_emits = 5)]
    struct Merge;

    impl Compute for Merge {
        fn compute(&mut self, mut io: MergePorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.first.receive_all().try_for_each(|it| io.output.emit(*it))?;
            io.second.try_receive().map_or(Ok(()), |it| io.output.emit(*it))
        }
    }

    let (epoch, merged, joined) = (Instant::now(), Log::new(), Log::new());
    run(graph! {
        let low = bursts(&[&[0, 1, 2], &[3]]);
        let high = numbered(epoch, &[20, 21]);
        let merge = Merge;
        let sink = noting(&merged, |it: Sample<u64>| [*it, it.metadata().frame_id]);
        let join = Join;
        let pairs = noting(&joined, |it: Sample<[u64; 2]>| it.metadata().frame_id);
        low -> merge.first;
        high -> merge.second;
        merge -> sink;
        high -> join.left;
        low -> join.right;
        join -> pairs;
    });
    let merged = merged.take();
    assert!(merged.len() == 6 && merged.iter().all(|[value, id]| value == id), "{merged:?}");
    // A join follows its first input, in whichever order it receives.
    assert_eq!(joined.take(), [20, 21]);
}

#[test]
fn an_inlet_stamps_at_send_by_the_sessions_clock() {
    let ((inlet, sender), times) = (Inlet::new(4), Log::new());
    sender.send(0).unwrap();
    let graph = graph! {
        let source = inlet;
        let sink = noting(&times, |it: Sample<u64>| it.metadata().capture_time);
        source -> sink;
    };
    let mut stepper = Stepper::start(graph, options()).unwrap();
    let began = stepper.now();
    stepper.advance(HOUR).unwrap();
    sender.send(1).unwrap();
    stepper.advance(HOUR).unwrap();
    assert_eq!(times.take(), [began, began + HOUR]);

    let (inlet, sender) = TensorInlet::<u32, Dyn1>::new([1], 1);
    let (before, (), after) = (Instant::now(), sender.send(vec![1]).unwrap(), Instant::now());
    drop(sender);
    run(graph! {
        let source = inlet;
        let sink = noting(&times, |it: Sample<Row<u32, Pinned>>| it.metadata().capture_time);
        source -> sink;
    });
    assert!((before..=after).contains(&times.take()[0]));
}

fn joined(ids: &[u64], pick: Pick) -> (Vec<[u64; 2]>, u64) {
    let graph = graph! {
        let source = numbered(Instant::now(), ids);
        let pick = pick;
        let join = Join;
        source -> join.left;
        source -> pick -> join.right;
    };
    let results = testing::run(graph, options()).unwrap();
    (results.values("join"), counts(results.report(), "join").discarded)
}

#[test]
fn branches_of_one_source_are_paired_by_frame_id() {
    let third = Pick(|it| (it % 3 == 2).then_some(None));
    assert_eq!(joined(&[0, 1, 2, 3, 4, 5, 6], third), (vec![[2, 2], [5, 5]], 5));
    // The ids begin again just after one has been lost.
    let lossy = Pick(|it| (it != 9).then_some(None));
    assert_eq!(joined(&[8, 9, 0, 1], lossy), (vec![[8, 8], [0, 0], [1, 1]], 1));
}

#[test]
fn frames_that_are_numbered_apart_are_paired_in_order() {
    assert_eq!(joined(&[1, 2], Pick(|it| Some(Some(it + 100)))), (vec![[1, 1], [2, 2]], 0));
    // Ids that begin again are no reason to drop anything.
    assert_eq!(
        joined(&[8, 9, 0, 1], Pick(|_| Some(None))),
        (vec![[8, 8], [9, 9], [0, 0], [1, 1]], 0)
    );

    let graph = graph! {
        let left = numbered(Instant::now(), &[0, 1]);
        let right = numbered(Instant::now(), &[5, 6]);
        let join = Join;
        left -> join.left;
        right -> join.right;
    };
    assert_eq!(
        testing::run(graph, options()).unwrap().values::<[u64; 2]>("join"),
        [[0, 5], [1, 6]]
    );
}

#[test]
fn an_operator_that_gathers_frames_is_paired_in_order_or_by_the_ids_that_it_gives_back() {
    /// Emits each three together. If it is told to lose one, it rebuilds the metadata of the others.
    #[operator]
    #[input(input: u64)]
    #[output(output: u64, max_emits = 3)]
    struct Gather(Vec<Sample<u64>>, Option<u64>);

    impl Compute for Gather {
        fn compute(&mut self, mut io: GatherPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            self.0.push(io.input.receive()?);
            let full = if self.0.len() == 3 { std::mem::take(&mut self.0) } else { Vec::new() };
            full.iter().try_for_each(|it| match self.1 {
                None => io.output.emit(**it),
                Some(lost) if lost == **it => Ok(()),
                Some(_) => {
                    io.output.emit_with(**it, Metadata::new(**it, it.metadata().capture_time))
                }
            })
        }
    }

    for lost in [None, Some(1)] {
        let graph = graph! {
            let source = numbered(Instant::now(), &[0, 1, 2, 3, 4, 5]);
            let gather = Gather(Vec::new(), lost);
            let join = Join;
            source -> join.left;
            source -> gather -> join.right;
        };
        let expected = Vec::from_iter((0..6).filter(|&it| Some(it) != lost).map(|it| [it; 2]));
        assert_eq!(testing::run(graph, options()).unwrap().values::<[u64; 2]>("join"), expected);
    }
}

#[test]
fn one_result_for_each_sample_is_paired_by_its_id_however_it_is_emitted() {
    /// It could emit twice, and fails at its first try.
    #[operator]
    #[input(input: u64)]
    #[output(output: u64, max_emits = 2)]
    struct Roomy(bool);

    impl Compute for Roomy {
        fn compute(&mut self, mut io: RoomyPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            let number = *io.input.receive()?;
            if std::mem::take(&mut self.0) { Err("once".into()) } else { io.output.emit(number) }
        }
    }

    let restamps = Pick(|it| (it != 1).then_some(Some(it)));
    assert_eq!(joined(&[0, 1, 2], restamps), (vec![[0, 0], [2, 2]], 1));

    let graph = graph! {
        let source = numbered(Instant::now(), &[0, 1, 2, 3]);
        let odd = Pick(|it| (it % 2 == 1).then_some(None));
        let roomy = Roomy(true);
        let join = Join;
        source -> join.left;
        source -> odd -> roomy -> join.right;
        restartable roomy;
    };
    assert_eq!(
        testing::run(graph, options()).unwrap().values::<[u64; 2]>("join"),
        [[1, 1], [3, 3]]
    );
}

#[test]
fn a_join_does_not_wait_for_the_frames_that_only_if_has_skipped() {
    #[operator(capture_eligible)]
    #[input(plain: Row)]
    #[input(gated: Row)]
    #[output(output: Row)]
    struct Add;

    impl Capture for Add {
        fn record(&self, io: AddPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map((io.plain, io.gated), io.output, |(a, b)| a * 100 + b)
        }
    }

    let gate = |flag: &DeviceFlag, divisor: u32| {
        let flag = flag.clone();
        step(move |gpu, x, y| gpu.map(x, (y, &flag), move |x| (x, x % divisor)))
    };
    macro_rules! check {
        ($($partitions:tt)*) => {{
            let (odd, no_third, results) = (DeviceFlag::new(), DeviceFlag::new(), Log::new());
            let report = run(graph! {
                let source = feed((1..=12).map(|it| vec![it]));
                let first_gate = gate(&odd, 2);
                let first = affine(1, 0);
                let second_gate = gate(&no_third, 3);
                let second = affine(1, 0);
                let copy = Duplicate::new();
                let add = Add;
                let sink = noting(&results, |it: Sample<Row>| it.to_vec().unwrap()[0]);
                source -> add.plain;
                source -> first_gate -> first -> second_gate -> second -> copy -> add.gated;
                add -> sink;
                region one: cuda_graph(only_if = odd) { first }
                region two: cuda_graph(only_if = no_third) { second }
                $($partitions)*
            });
            assert_eq!((results.take(), counts(&report, "add").discarded), (vec![101, 505, 707, 1111], 8));
        }};
    }
    check!();
    check!(partition far { add, sink } partition near { source, first_gate, first, second_gate, second, copy });
}

/// The join is often asked while a sample from the other thread arrives.
#[test]
fn a_sample_from_another_thread_is_never_joined_unchecked() {
    const FRAMES: u64 = 30_000;
    let pairs = Log::new();
    let graph = graph! {
        let source = Count(FRAMES);
        let third = Pick(|it| (it % 3 == 2).then_some(None));
        let join = Join;
        let sink = noting(&pairs, |it: Sample<[u64; 2]>| *it);
        source -> join.left;
        source -> third -> join.right;
        join -> sink;
        partition near { source, join, sink }
        partition far { third }
    };
    try_run(graph, options()).unwrap();
    let pairs = pairs.take();
    assert_eq!((pairs.iter().find(|[a, b]| a != b), pairs.len() as u64), (None, FRAMES / 3));
}

#[test]
fn a_join_keeps_a_skipped_frame_that_another_operator_makes_up_for() {
    /// Passes on each frame's number, with or without a detection, and is slower than the region.
    #[operator(trigger = on_each(frame))]
    #[input(frame: Row, optional)]
    #[input(detection: Row)]
    #[output(output: u64)]
    struct Tracker;

    impl Compute for Tracker {
        fn compute(&mut self, mut io: TrackerPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            std::thread::sleep(Duration::from_millis(5));
            io.output.emit(io.frame.receive()?.metadata().frame_id)
        }
    }

    #[operator(trigger = on_all)]
    #[input(frame: Row)]
    #[input(track: u64)]
    struct Overlay;

    impl Compute for Overlay {
        fn compute(&mut self, mut io: OverlayPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            assert_eq!(io.frame.receive()?.metadata().frame_id, *io.track.receive()?);
            Ok(())
        }
    }

    let report = run(graph! {
        let source = feed(frames(4));
        let copy = Duplicate::new();
        let detector = affine(1, 0);
        let tracker = Tracker;
        let overlay = Overlay;
        source -> overlay.frame;
        source -> tracker.frame;
        source -> copy -> detector -> tracker.detection;
        tracker -> overlay.track;
        region work: cuda_graph(only_if = DeviceFlag::new()) { detector }
        partition slow { tracker }
        partition main { source, copy, detector, overlay }
    });
    assert_eq!((counts(&report, "overlay").activations, report.regions[0].skipped), (4, 4));
}
