//! One value through some stages, from the start of the source's activation to the sink's read.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_examples::micros;

use crate::race::{Race, Variant};

const REQUESTS: u32 = 2000;

type Value<M = Device> = Tensor<u32, Shape1<1>, M>;

/// Sends a random value, which is also its frame's id, once `pause` has passed since the last.
#[operator(trigger = on_spin(self.sent.elapsed() >= self.pause), complete_after = self.requests)]
#[output(output: Value<Pinned>)]
struct Ask {
    requests: u32,
    pause: Duration,
    sent: Instant,
}

impl Compute for Ask {
    fn compute(&mut self, mut io: AskPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (mut loan, value) = (io.output.loan()?, fastrand::u32(..));
        cx.write(&mut loan)?[0] = value;
        let mut metadata = io.output.next_metadata();
        (metadata.frame_id, self.sent) = (value.into(), cx.time());
        io.output.emit_with(loan, metadata)
    }
}

#[operator(capture_eligible)]
#[input(input: Value)]
#[output(output: Value)]
struct Triple;

impl Capture for Triple {
    fn record(&self, io: TriplePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| x * 3 + 1)
    }
}

#[operator]
#[input(input: Value<Pinned>)]
struct Verify {
    stages: u32,
    latencies: Vec<f64>,
    results: mpsc::Sender<Vec<f64>>,
}

impl Compute for Verify {
    fn compute(&mut self, mut io: VerifyPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let sample = io.input.receive()?;
        let (answer, metadata) = (cx.read(&sample)?[0], sample.metadata());
        self.latencies.push(micros(metadata.capture_time.elapsed()));
        let sent = u32::try_from(metadata.frame_id)?;
        let expected = (0..self.stages).fold(sent, |x, _| x.wrapping_mul(3).wrapping_add(1));
        if answer == expected { Ok(()) } else { Err("the output is wrong".into()) }
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        Ok(self.results.send(std::mem::take(&mut self.latencies))?)
    }
}

macro_rules! pipeline {
    ($ask:expr, $verify:expr, $options:tt, $($stage:ident)*) => {
        graph! {
            let ask = $ask;
            let upload = Upload::new();
            $(let $stage = Triple;)*
            let download = Download::new();
            let verify = $verify;
            ask -> upload $(-> $stage)* -> download -> verify;
            region stages: cuda_graph $options { upload, $($stage,)* download }
        }
    };
}

pub(crate) fn run(race: &mut Race, options: &Options) -> anyhow::Result<()> {
    for stages in [2, 8] {
        let ours = [("fused", false), ("resident", true)].map(|(name, resident)| {
            Variant::new(name, move |purpose| {
                let (requests, (results, latencies)) = (purpose.count(REQUESTS), mpsc::channel());
                let pause = Duration::from_micros(if resident { 50 } else { 0 });
                let ask = Ask { requests, pause, sent: Instant::now() };
                let verify =
                    Verify { stages, latencies: Vec::with_capacity(requests as usize), results };
                let graph = match (stages, resident) {
                    (2, false) => pipeline!(ask, verify, (), s1 s2),
                    (2, true) => pipeline!(ask, verify, (resident), s1 s2),
                    (_, false) => pipeline!(ask, verify, (), s1 s2 s3 s4 s5 s6 s7 s8),
                    (_, true) => pipeline!(ask, verify, (resident), s1 s2 s3 s4 s5 s6 s7 s8),
                };
                graph.compile(options.clone())?.start()?.wait()?;
                Ok(latencies.recv()?)
            })
        });
        let by_hand =
            race.by_hand("round_trip", &["hand_graph", "hand_fused"], stages, REQUESTS)?;
        race.run("round_trip", stages, ours.into_iter().chain(by_hand))?;
    }
    Ok(())
}
