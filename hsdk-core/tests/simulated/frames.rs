//! In a random pipeline with shared state, decisions, failures, drops and a tail, each result is made of its own
//! frame alone, and each frame that gives none is counted.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use hsdk_core::__simulator::Simulator;
use hsdk_core::Outcome;
use hsdk_core::WhenFull;
use hsdk_core::prelude::*;
use hsdk_core::testing::Feed;

use crate::random_graphs::seeds;

type Value = Tensor<u32, Shape1<1>>;

const FRAMES: u32 = 24;
const LIMIT: u32 = 3;

/// What is written for each frame, upstream of where it is read.
#[derive(Clone)]
struct State {
    buffer: Buffer<u32>,
    /// The frame from which on the parameter is set.
    first_set: u32,
    param: DeviceParam<u32>,
    wanted: DeviceFlag,
}

fn is_wanted(frame: u32) -> bool {
    frame % 3 != 1
}

/// How many trips a frame would need.
fn trips(frame: u32) -> u32 {
    frame % 5 + 1
}

#[operator(capture_eligible)]
#[input(input: Value)]
#[output(output: Value)]
struct Writer(State);

impl Capture for Writer {
    fn record(&self, io: WriterPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, (io.output, &self.0.buffer, &self.0.wanted), |x| {
            (x, x, (x % 3).ne(1).cast())
        })
    }
}

/// Copies with a plain `emit`, perhaps sets the parameter, and fails once at each of some frames, before or
/// after it has emitted.
#[operator]
#[input(input: Value)]
#[output(output: Value)]
struct Relay {
    state: Option<State>,
    failures: Vec<u64>,
    fails_late: bool,
}

impl Compute for Relay {
    fn compute(&mut self, mut io: RelayPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (sample, loan) = (io.input.receive()?, io.output.loan()?);
        let fails = self.failures.pop_if(|it| *it == cx.index()).is_some();
        if fails && !self.fails_late {
            return Err("as planned".into());
        }
        let frame = sample.metadata().frame_id.try_into()?;
        self.state.iter().filter(|it| frame >= it.first_set).for_each(|it| it.param.set(frame));
        cx.gpu().copy(&sample, &loan)?;
        io.output.emit(loan)?;
        if fails { Err("as planned".into()) } else { Ok(()) }
    }
}

/// Gives its input, if all the state is that frame's.
#[operator(capture_eligible)]
#[input(input: Value)]
#[output(output: Value)]
struct Reader(State, DeviceFlag);

impl Capture for Reader {
    fn record(&self, io: ReaderPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Self(State { buffer, first_set, param, .. }, done) = self;
        gpu.map(
            (io.input, buffer, param, done.trips()),
            (io.output, done),
            |(x, buffer, param, trips)| {
                let set = x.ge(*first_set).select(x, 0);
                ((x.eq(buffer) & set.eq(param)).select(x, u32::MAX), trips.ge(x % 5).cast())
            },
        )
    }
}

/// Is one frame behind, and so has a tail.
#[operator]
#[input(input: Value)]
#[output(output: u32)]
struct Delay(Option<(u32, Metadata)>);

impl Compute for Delay {
    fn compute(&mut self, mut io: DelayPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let sample = io.input.receive()?;
        let earlier = self.0.replace((cx.download(&sample)?[0], sample.metadata()));
        earlier.map_or(Ok(()), |(value, metadata)| io.output.emit_with(value, metadata))
    }

    fn end_of_stream(&mut self, mut io: DelayPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        self.0.take().map_or(Ok(()), |(value, metadata)| io.output.emit_with(value, metadata))
    }
}

/// Notes each frame with whether its result is flagged.
#[operator(trigger = on_all)]
#[input(frame: Value)]
#[input(result: u32)]
struct Pair(Arc<Mutex<Vec<(u32, bool)>>>);

impl Compute for Pair {
    fn compute(&mut self, mut io: PairPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (frame, result) = (io.frame.receive()?, io.result.receive()?);
        assert_eq!(cx.download(&frame)?, [*result]);
        assert_eq!(frame.metadata().capture_time, result.metadata().capture_time);
        self.0.lock().unwrap().push((*result, result.metadata().flags == Metadata::AT_LIMIT));
        Ok(())
    }
}

#[derive(Debug)]
struct Pipeline {
    relays: usize,
    failures: Vec<u64>,
    writer_slots: Option<usize>,
    reader_slots: usize,
    is_gated: bool,
    loops: bool,
}

impl Pipeline {
    fn random(rng: &mut Rng) -> Self {
        let is_gated = rng.bool();
        Self {
            relays: rng.usize(1..=3),
            failures: (0..FRAMES.into()).rev().filter(|_| rng.u8(..150) == 0).collect(),
            writer_slots: rng.bool().then(|| rng.usize(1..=3)),
            reader_slots: if is_gated { 1 } else { rng.usize(1..=3) },
            is_gated,
            loops: rng.bool(),
        }
    }

    /// source, copy, writer, relays, reader, delay and pair, with a second edge from the first to the last.
    fn graph(&self, rng: &mut Rng, pair: Pair) -> Graph {
        let state = State {
            buffer: Buffer::zeros(1),
            first_set: if rng.bool() { 0 } else { rng.u32(..FRAMES) },
            param: DeviceParam::new(0),
            wanted: DeviceFlag::new(),
        };
        let (mut builder, done) = (Graph::builder(), DeviceFlag::new());
        let (writer, reader) = (2, 3 + self.relays);
        builder.add("source", Feed::<u32, Shape1<1>>::new((0..FRAMES).map(|it| [it])));
        builder.add("copy", Duplicate::<u32, Shape1<1>, Device>::new());
        builder.add("writer", Writer(state.clone()));
        for index in 0..self.relays {
            let (state, failures) = if index == 0 {
                (Some(state.clone()), self.failures.clone())
            } else {
                (None, Vec::new())
            };
            builder.add(format!("relay{index}"), Relay { state, failures, fails_late: rng.bool() });
        }
        builder.add("reader", Reader(state.clone(), done.clone()));
        builder.add("delay", Delay(None));
        builder.add("pair", pair);
        builder.restartable("relay0");

        let relays = (0..self.relays).map(|index| format!("relay{index}"));
        let [before, after] = [["source", "copy", "writer"], ["reader", "delay", "pair"]]
            .map(|it| it.map(String::from));
        let names: Vec<_> = before.into_iter().chain(relays).chain(after).collect();
        let policies = [WhenFull::Wait, WhenFull::DropOldest, WhenFull::DropNewest];
        for from in 0..reader + 2 {
            let is_captured = [reader - 1, reader].contains(&from)
                || (self.writer_slots.is_some() && [writer - 1, writer].contains(&from));
            let (depth, when_full) = (rng.usize(1..=4), rng.choice(policies).unwrap());
            let edge = builder.connect_named(
                &names[from],
                if from == reader + 1 { "pair.result" } else { &names[from + 1] },
            );
            if !is_captured {
                edge.queue_depth(depth).when_full(when_full);
            }
        }
        builder.connect_named("source", "pair.frame").queue_depth(FRAMES as usize);

        if let Some(slots) = self.writer_slots {
            builder.cuda_graph("writing", ["writer"]).slots(slots);
        }
        let reading = builder.cuda_graph("reading", ["reader"]).slots(self.reader_slots);
        if self.loops {
            reading.until(&done, LIMIT as usize);
        }
        if self.is_gated {
            reading.only_if(&state.wanted);
        }

        let (near, far): (Vec<_>, Vec<_>) =
            (0..=reader + 2).partition(|it| [writer, reader].contains(it) || rng.bool());
        builder.partition("near", near.iter().map(|&it| &names[it]));
        if !far.is_empty() {
            builder.partition("far", far.iter().map(|&it| &names[it]));
        }
        builder.build()
    }
}

#[test]
fn each_result_is_its_own_frames() {
    let on_gpu = std::env::var("HSDK_TEST_BACKEND").as_deref() == Ok("cuda");
    for seed in seeds(0..200) {
        let (rng, pairs) = (&mut Rng::with_seed(seed), Arc::default());
        let pipeline = Pipeline::random(rng);
        let replay = format!("replay with HSDK_SEEDS={seed}..{}: {pipeline:?}", seed + 1);
        let options = if on_gpu { Options::new() } else { Simulator::new(seed).options() };
        let wait = if rng.u8(..5) == 0 { Wait::Spin } else { Wait::Sleep };
        let options =
            options.partition("near", Binding::new().wait(wait)).restart_back_off(Duration::ZERO);
        let session = pipeline
            .graph(rng, Pair(Arc::clone(&pairs)))
            .compile(options)
            .unwrap()
            .start()
            .unwrap();
        let report = session.wait_timeout(Duration::from_mins(1)).expect(&replay);

        let (pairs, region) = (pairs.lock().unwrap(), report.region("reading").unwrap());
        let dropped: u64 = report.operators.iter().map(|it| it.dropped).sum();
        assert_eq!(
            (report.outcome, pairs.len() as u64 + dropped + region.skipped),
            (Outcome::Completed, FRAMES.into()),
            "{replay}"
        );
        assert!(pairs.is_sorted_by(|a, b| a.0 < b.0), "{replay}");
        for &(frame, is_flagged) in &*pairs {
            assert!(is_wanted(frame) || !pipeline.is_gated, "{replay}");
            assert_eq!(is_flagged, pipeline.loops && trips(frame) > LIMIT, "{replay}");
        }
        let flagged = pairs.iter().filter(|it| it.1).count() as u64;
        assert!(
            (flagged..=flagged + report.operator("pair").unwrap().dropped)
                .contains(&region.at_limit),
            "{replay}"
        );
        assert!(region.skipped == 0 || pipeline.is_gated, "{replay}");
    }
}
