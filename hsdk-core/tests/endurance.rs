//! Long runs and many sessions leave memory flat. It measures its whole process, so it is one test.
//!
//! `HSDK_ACTIVATIONS` and `HSDK_SESSIONS` say how long and how many.

use std::sync::mpsc;

use hsdk_core::prelude::*;

const LEN: usize = 4;
type Frame<M> = Tensor<u64, Shape1<LEN>, M>;

/// The allocator's own caches may grow by this much.
const HOST_SLACK: usize = 1 << 20;

#[operator(trigger = on_spin, complete_after = self.0)]
#[output(output: Frame<Pinned>)]
struct Source(u64);

impl Compute for Source {
    fn compute(&mut self, mut io: SourcePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (mut loan, index) = (io.output.loan()?, cx.index());
        cx.write(&mut loan)?.fill(index);
        io.output.emit(loan)
    }
}

/// Its result depends on every frame so far.
#[operator(capture_eligible)]
#[input(input: Frame<Device>)]
#[output(output: Frame<Device>)]
struct Accumulate(Buffer<u64>, Doorbell);

impl Capture for Accumulate {
    fn record(&self, io: AccumulatePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        // Its kernel has a system-wide fence, as has a `map` that ends a spinning partition's region.
        gpu.ring(&self.1)?;
        gpu.map((io.input, &self.0), (io.output, &self.0), |(x, sum)| (sum + x, sum + x))
    }
}

/// Checks each frame, and takes a reading after the first tenth and after the last.
#[operator]
#[input(input: Frame<Pinned>)]
struct Check {
    frames: u64,
    gauge: Gauge,
    readings: mpsc::Sender<Reading>,
}

impl Compute for Check {
    fn compute(&mut self, mut io: CheckPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (frame, index) = (io.input.receive()?, cx.index());
        assert_eq!(cx.read(&frame)?, [index * (index + 1) / 2; LEN]);
        if [self.frames / 10, self.frames - 1].contains(&index) {
            self.readings.send(self.gauge.read())?;
        }
        Ok(())
    }
}

/// It keeps the device's context alive between sessions, as a program with other GPU work would.
#[derive(Clone)]
struct Gauge(Option<hsdk_cuda::Context>);

#[derive(Debug)]
struct Reading {
    resident_bytes: usize,
    free_device_bytes: Option<usize>,
    descriptors: usize,
}

impl Gauge {
    fn read(&self) -> Reading {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap();
        Reading {
            resident_bytes: resident.parse::<usize>().unwrap() << 10,
            free_device_bytes: self.0.as_ref().map(|context| context.free_memory().unwrap()),
            descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
        }
    }

    fn run(&self, frames: u64) -> Vec<Reading> {
        let (readings, taken) = mpsc::channel();
        let graph = graph! {
            let source = Source(frames);
            let upload = Upload::new();
            let accumulate = Accumulate(Buffer::zeros(LEN), Doorbell::new());
            let download = Download::new();
            let check = Check { frames, gauge: self.clone(), readings };
            source -> upload -> accumulate -> download -> check;
            region work: cuda_graph { upload, accumulate, download }
        };
        let backend = if self.0.is_some() { Backend::Cuda } else { Backend::Host };
        let options = Options::new().partition("main", Binding::new().wait(Wait::Spin));
        let report = graph.compile(options.backend(backend)).unwrap().run().unwrap();
        assert_eq!(report.operator("check").unwrap().activations, frames);
        taken.into_iter().collect()
    }
}

#[track_caller]
fn assert_flat(what: &str, readings: &[Reading]) {
    println!("over {what}:");
    readings.iter().for_each(|reading| println!("{reading:?}"));
    let [before, .., after] = readings else { panic!("there is nothing to compare") };
    assert!(after.resident_bytes <= before.resident_bytes + HOST_SLACK);
    assert!(after.free_device_bytes >= before.free_device_bytes);
    assert_eq!(after.descriptors, before.descriptors);
}

#[test]
fn memory_stays_flat() {
    let count = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().expect(name));
    let (frames, sessions) = (count("HSDK_ACTIVATIONS", 100_000), count("HSDK_SESSIONS", 100));
    let on_gpu = std::env::var("HSDK_TEST_BACKEND").as_deref() == Ok("cuda");
    let context = || hsdk_cuda::Context::primary(hsdk_cuda::Device::new(0).unwrap()).unwrap();
    let gauge = Gauge(on_gpu.then(context));

    let readings = gauge.run(frames);
    assert_flat(&format!("{frames} activations"), &readings);

    let after_a_tenth = |_| {
        (0..sessions / 10).for_each(|_| drop(gauge.run(20)));
        gauge.read()
    };
    let readings: Vec<_> = (0..=10).map(after_a_tenth).collect();
    assert_flat(&format!("{sessions} sessions"), &readings);
}
