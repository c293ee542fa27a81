//! State that one task writes, and one downstream reads, belongs to the frame at hand.

use std::ops::Range;

use hsdk_core::prelude::*;

use crate::kit::*;

fn values() -> Feed<u32> {
    feed((1..=30).map(|it| vec![it]))
}

/// Checks each frame late, so that all before it would run ahead.
fn slow(results: &Log<Vec<u32>>) -> Sink<Row> {
    noting(results, |it: Sample<Row>| {
        std::thread::sleep(std::time::Duration::from_micros(300));
        it.to_vec().unwrap()
    })
}

#[test]
fn only_if_goes_by_the_flag_of_its_own_frame_across_queues_and_threads() {
    let (flag, results) = (DeviceFlag::new(), Log::new());
    let own = flag.clone();
    run(graph! {
        let source = values();
        let gate = step(move |gpu, x, y| gpu.map(x, (y, &own), |x| (x, x % 2)));
        let far = forward();
        let copy = Duplicate::new();
        let member = affine(10, 0);
        let sink = slow(&results);
        source -> gate -[queue_depth = 8]-> far -[queue_depth = 8]-> copy -> member -> sink;
        region work: cuda_graph(only_if = flag) { member }
        partition main { source, gate, copy, member }
        auto_partition_remaining;
    });
    assert_eq!(results.take().concat(), Vec::from_iter((10..300).step_by(20)));
}

#[test]
fn a_parameter_that_is_set_for_each_frame_is_read_with_that_frame() {
    #[operator(trigger = on_spin, complete_after = 30)]
    #[output(output: Row, shape = [1])]
    struct Source(DeviceParam<u32>);

    impl Compute for Source {
        fn compute(&mut self, mut io: SourcePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let loan = io.output.loan()?;
            cx.gpu().fill(&loan, 0)?;
            self.0.set(cx.index().try_into()?);
            io.output.emit(loan)
        }
    }

    let (frame, results) = (DeviceParam::new(0), Log::new());
    run(graph! {
        let source = Source(frame.clone());
        let copy = Duplicate::new();
        let member = step(move |gpu, _, y| gpu.map(&frame, y, |frame| frame));
        let sink = slow(&results);
        source -[queue_depth = 8]-> copy -> member -> sink;
        region work: cuda_graph(slots = 3) { member }
        partition first { source }
        auto_partition_remaining;
    });
    assert_eq!(results.take().concat(), Vec::from_iter(0..30));
}

/// Logs its input beside the state.
#[operator]
#[input(input: Row)]
struct Reader {
    state: Buffer<u32>,
    declares: bool,
    log: Log<[u32; 2]>,
}

impl Compute for Reader {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        if self.declares {
            cx.will_read(&self.state);
        }
        Ok(())
    }

    fn compute(&mut self, mut io: ReaderPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.log.push([cx.download(io.input.receive()?)?[0], cx.download(&self.state)?[0]]);
        Ok(())
    }
}

#[test]
fn a_reader_that_shows_itself_too_late_is_refused_with_the_cure() {
    let run = |slots: usize, declares| {
        let (state, log) = (Buffer::zeros(1), Log::new());
        let graph = graph! {
            let source = values();
            let reader = Reader { state: state.clone(), declares, log: log.clone() };
            let member = step(move |gpu, x, y| gpu.map(x, (y, &state), |x| (x, x)));
            source -> member -> reader;
            region work: cuda_graph(slots = slots) { member }
        };
        try_run(graph, options()).map(|_| log.take())
    };
    let expected = Vec::from_iter((1..=30).map(|it| [it; 2]));
    assert_eq!([run(1, false).unwrap(), run(3, true).unwrap()], [expected.clone(), expected]);
    assert_fails(run(3, false), 307, &["`reader` reads", "region `work` writes", "`cx.will_read`"]);
}

#[test]
fn a_hold_that_cannot_end_is_a_deadlock_that_names_it() {
    #[operator(capture_eligible)]
    #[input(frame: Row, queue_depth = 4)]
    #[input(rare: u64)]
    #[output(output: Row)]
    struct Join(Buffer<u32>);

    impl Capture for Join {
        fn record(&self, io: JoinPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.copy(&self.0, io.output)
        }
    }

    #[operator]
    #[input(input: Row)]
    #[output(output: u64)]
    struct SkipsSecond;

    impl Compute for SkipsSecond {
        fn compute(&mut self, mut io: SkipsSecondPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            if cx.index() == 1 { Ok(()) } else { io.output.emit(0) }
        }
    }

    let state = Buffer::zeros(1);
    let graph = graph! {
        let source = values();
        let join = Join(state.clone());
        let writer = step(move |gpu, x, y| gpu.map(x, (y, &state), |x| (x, x)));
        let skip = SkipsSecond;
        source -> writer -> join.frame;
        writer -> skip -> join.rare;
    };
    assert_fails(
        try_run(graph, options()),
        309,
        &["`writer` waits for `join` to pass the frame whose state"],
    );
}

#[test]
fn a_late_reader_of_a_parameter_or_behind_a_dropping_edge_is_refused_too() {
    /// Writes its frame's number to the state that it has, and fills the last buffer only in `start`.
    #[operator(trigger = on_spin, complete_after = 9)]
    #[output(output: u32)]
    struct Writer(Option<Buffer<u32>>, Option<(DeviceParam<u32>, Range<u32>)>, Buffer<u32>);

    impl Compute for Writer {
        fn start(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
            cx.gpu().fill(&self.2, 7)
        }

        fn compute(&mut self, mut io: WriterPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let frame = cx.index().try_into()?;
            self.0.iter().try_for_each(|it| cx.gpu().fill(it, frame))?;
            self.1.iter().filter(|it| it.1.contains(&frame)).for_each(|it| it.0.set(frame));
            io.output.emit(frame)
        }
    }

    /// Takes a frame only in its sixth activation.
    #[operator(trigger = on_spin)]
    #[input(input: u32)]
    struct Late(Buffer<u32>, DeviceParam<u32>);

    impl Compute for Late {
        fn compute(&mut self, mut io: LatePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            if cx.index() < 5 || io.input.try_receive().is_none() {
                return Ok(());
            }
            cx.gpu().map((&self.0, &self.1), Buffer::zeros(1), |(a, b)| a + b)
        }
    }

    let run = |writes: bool, sets: Option<Range<u32>>| {
        let (buffer, param) = (Buffer::zeros(1), DeviceParam::new(0));
        let graph = graph! {
            let writer = Writer(writes.then(|| buffer.clone()), sets.map(|frames| (param.clone(), frames)), buffer.clone());
            let late = Late(buffer, param);
            writer -[when_full = drop_newest]-> late;
        };
        try_run(graph, options()).map(|report| counts(&report, "writer").backpressure_waits)
    };
    assert_fails(run(true, None), 307, &["`late` reads state that `writer` writes"]);
    for frames in [0..9, 1..2] {
        assert_fails(run(false, Some(frames)), 307, &["`late` reads state that `writer` writes"]);
    }
    // No frame comes before the first.
    run(false, Some(0..1)).unwrap();
    // What a hook has written holds nobody back.
    assert_eq!(run(false, None).unwrap(), 0);
}

/// Emits the parameter as its own work sees it, and sets it once, in the frame `at`.

#[operator(trigger = on_spin, complete_after = 12)]
#[output(output: Row, shape = [1])]
struct Tunes {
    gain: DeviceParam<u32>,
    at: u64,
    declares: bool,
}

impl Tunes {
    fn send(&self, mut io: TunesPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if cx.index() == self.at {
            self.gain.set(1);
        }
        let loan = io.output.loan()?;
        cx.gpu().map(&self.gain, &loan, |gain| gain)?;
        io.output.emit(loan)
    }
}

impl Compute for Tunes {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        if self.declares {
            cx.will_write(&self.gain);
        }
        Ok(())
    }

    fn compute(&mut self, io: TunesPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.send(io, cx)
    }

    fn end_of_stream(&mut self, io: TunesPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.send(io, cx)
    }
}

#[test]
fn a_first_set_is_seen_from_its_own_frame_on() {
    // The last frame is that of `end_of_stream`.
    for (at, declares) in [(0, false), (6, false), (11, false), (12, false), (6, true)] {
        macro_rules! check {
            ($($partitions:tt)*) => {{
                let (gain, results) = (DeviceParam::new(0), Log::new());
                run(graph! {
                    let source = Tunes { gain: gain.clone(), at, declares };
                    let reader = step(move |gpu, x, y| gpu.map((x, &gain), y, |(x, gain)| x * 10 + gain));
                    let sink = slow(&results);
                    source -[queue_depth = 8]-> reader -> sink;
                    $($partitions)*
                });
                let expected = Vec::from_iter((0..13).map(|it| 11 * u32::from(it >= at)));
                assert_eq!(results.take().concat(), expected, "set at {at}");
            }};
        }
        check!(partition first { source } auto_partition_remaining;);
        check!(partition first { source, reader } auto_partition_remaining;);
    }
}

#[test]
fn a_stop_lands_a_postponed_set_and_counts_its_frame() {
    let (gain, (outlet, _unread)) = (DeviceParam::new(0), Outlet::new());
    let own = gain.clone();
    let graph = graph! {
        let source = Tunes { gain: gain.clone(), at: 6, declares: false };
        let reader = step(move |gpu, _, y| gpu.map(&own, y, |gain| gain));
        let sink = outlet;
        source -[queue_depth = 8]-> reader -> sink;
    };
    let session = start(graph);
    eventually(|| counts(&session.control().report(), "source").activations == 7);
    let report = session.stop().unwrap();
    let reader = counts(&report, "reader");
    assert_eq!(
        (counts(&report, "source").activations, reader.activations + reader.discarded),
        (7, 7)
    );

    let results = Log::new();
    run(graph! {
        let source = feed([vec![0]]);
        let reader = step(move |gpu, _, y| gpu.map(&gain, y, |gain| gain));
        let sink = slow(&results);
        source -> reader -> sink;
    });
    assert_eq!(results.take(), [[1]]);
}

/// Passes each frame on twice, and in the fourth sets the parameter in between. It may then have itself restarted.
#[operator]
#[input(input: Row)]
#[output(left: Row, storage = pass_through)]
#[output(right: Row, storage = pass_through)]
struct SetsBetween(DeviceParam<u32>, bool);

impl Compute for SetsBetween {
    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.0.set(1);
        Ok(())
    }

    fn compute(&mut self, mut io: SetsBetweenPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let sample = io.input.receive()?;
        io.left.emit(sample.clone())?;
        if cx.index() == 3 {
            [7, 10].into_iter().for_each(|it| self.0.set(it));
            if self.1 {
                cx.request_restart("writer")?;
            }
        }
        io.right.emit(sample)
    }
}

#[operator(capture_eligible)]
#[input(left: Row, queue_depth = 8)]
#[input(right: Row, queue_depth = 8)]
#[output(output: Row)]
struct ScalesSum(DeviceParam<u32>);

impl Capture for ScalesSum {
    fn record(&self, io: ScalesSumPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.left, io.right, &self.0), io.output, |(a, b, gain)| (a + b) * gain)
    }
}

#[test]
fn a_first_set_passes_a_join_that_has_half_its_frame_and_undoes_no_later_set() {
    for restarts in [false, true] {
        let (gain, (outlet, results)) = (DeviceParam::new(0), Outlet::new());
        let session = start(graph! {
            let source = feed((1..=6).map(|it| vec![it]));
            let writer = SetsBetween(gain.clone(), restarts);
            let join = ScalesSum(gain);
            let sink = outlet;
            source -> writer;
            writer.left -> join.left;
            writer.right -> join.right;
            join -> sink;
            restartable writer;
        });
        // Until then the third frame is held up before the join.
        eventually(|| {
            let report = session.control().report();
            let writer = counts(&report, "writer");
            (writer.activations, writer.restarts) == (4, restarts.into())
        });
        let results: Vec<_> = results.map(|it| it.to_vec().unwrap()[0]).collect();
        assert_eq!(results, if restarts { [2, 4, 6, 8, 10, 12] } else { [2, 4, 6, 80, 100, 120] });
    }
}

#[test]
fn a_buffer_that_one_branch_writes_and_another_reads_is_refused() {
    let peak = |state: Buffer<u32>| {
        step::<u32>(move |gpu, x, y| gpu.reduce(Max, x, [0], &state).and(gpu.fill(y, 0)))
    };
    let less =
        |state: Buffer<u32>| step::<u32>(move |gpu, x, y| gpu.map(x, y, |x| state.at([0]) - x));
    let count = |state: Buffer<u32>| {
        step::<u32>(move |gpu, _, y| gpu.map(&state, &state, |n| n + 1).and(gpu.fill(y, 0)))
    };
    macro_rules! branches {
        ($left:ident, $right:ident, $($edge:tt)*) => {{
            let state = Buffer::zeros(1);
            let graph = graph! {
                let source = feed(frames(4));
                let left = $left(state.clone());
                let right = $right(state.clone());
                source $($edge)* left;
                source -> right;
            };
            try_run(graph, options()).and_then(|_| once(move |cx| cx.download(state)))
        }};
    }
    let parts = ["`right` reads a buffer that", "`left` writes on another branch"];
    assert_fails(branches!(peak, less, ->), 307, &parts);
    assert_fails(branches!(less, peak, ->), 307, &["`left` reads"]);
    assert_eq!(branches!(peak, less, -[when_full = drop_oldest]->).unwrap(), [11]);
    assert_eq!(branches!(count, count, ->).unwrap(), [8]);
}

#[test]
fn a_buffer_that_is_made_for_one_frame_can_travel_with_it() {
    #[operator(trigger = on_spin, complete_after = 20)]
    #[output(output: Buffer<u32>)]
    struct Maker;

    impl Compute for Maker {
        fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let (buffer, frame) = (Buffer::zeros(1), u32::try_from(cx.index())?);
            cx.gpu().fill(&buffer, frame)?;
            io.output.emit(buffer)
        }
    }

    let log = Log::new();
    let seen = log.clone();
    run(graph! {
        let maker = Maker;
        let relay = forward();
        let reader = sink::<Buffer<u32>>(move |buffer, cx| cx.download(&*buffer).map(|it| seen.push(it[0])));
        maker -[queue_depth = 4]-> relay -> reader;
        partition near { maker, reader }
        partition far { relay }
    });
    assert_eq!(log.take(), Vec::from_iter(0..20));
}
