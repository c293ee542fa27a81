//! Passes frames to Vulkan and back without a copy, checks each, and times that beside a trip through the host.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::time::Instant;

use anyhow::{Error, Result, ensure};
use clap::Parser;
use hsdk_core::prelude::{
    Activation, Binding, Capture, Compute, Download, Dyn1, Gpu, Graph, Outlet, Pinned, Shape1,
    Tensor, TensorInlet, Upload, Val, Wait, graph, operator,
};
use hsdk_core::{Elements, Session};
use hsdk_examples::vulkan::{Export, Import, Link, Peer, Transfer};
use hsdk_examples::{RunFlags, exit_code, micros, percentile, receive};

/// The frames that are checked, and those that are timed.
const CHECKED: usize = 640 * 360;
const TIMED: usize = 1920 * 1080;
const ROUNDS: u32 = 300;
/// So many frames are under way.
const AHEAD: usize = 4;

/// Passes frames to Vulkan and back without a copy. It needs an NVIDIA GPU and a Vulkan loader, and no display.
#[derive(Parser)]
#[command(name = "vulkan")]
struct Arguments {
    /// How many are checked in each direction
    #[arg(long, default_value_t = 10_000)]
    frames: u32,

    #[command(flatten)]
    run: RunFlags,
}

fn start(graph: Graph, flags: &RunFlags) -> Result<Session> {
    flags.start(graph.compile(flags.options().partition("main", Binding::new().wait(Wait::Spin)))?)
}

/// Each number that is sent becomes a frame.
fn exporting(link: &Arc<Link>, flags: &RunFlags) -> Result<(Session, hsdk_core::Sender<Vec<u32>>)> {
    let (inlet, numbers) = TensorInlet::<u32, Shape1<1>>::new([1], AHEAD);
    let graph = graph! {
        let source = inlet;
        let upload = Upload::new();
        let export = Export::new(link);
        source -> upload -> export;
        region draw: cuda_graph { upload, export }
    };
    Ok((start(graph, flags)?, numbers))
}

type Extremes = hsdk_core::Receiver<Tensor<u32, Shape1<2>, Pinned>>;

fn importing(link: &Arc<Link>, frames: u32, flags: &RunFlags) -> Result<(Session, Extremes)> {
    let (outlet, extremes) = Outlet::new();
    let graph = graph! {
        let import = Import::new(link, frames.into());
        let download = Download::new();
        let sink = outlet;
        import -> download -> sink;
        region read: cuda_graph { import, download }
    };
    Ok((start(graph, flags)?, extremes))
}

fn is_frame(words: &[u32], number: u32) -> bool {
    words.iter().zip(1_u32..).all(|(&word, place)| word == number.wrapping_mul(place))
}

/// Vulkan copies each frame to the host, where it is checked while later ones are under way.
fn check_to_vulkan(peer: &mut Peer, frames: u32, flags: &RunFlags) -> Result<()> {
    let link = Arc::new(Link::new(peer, CHECKED, 1)?);
    let copies = (0..AHEAD).map(|_| peer.map(CHECKED)).collect::<Result<Vec<_>>>()?;
    let (session, numbers) = exporting(&link, flags)?;
    let mut under_way = std::collections::VecDeque::new();
    for number in 1..=frames {
        let (value, copy) = (number.into(), &copies[number as usize % AHEAD]);
        numbers.send(vec![number])?;
        // SAFETY: the semaphores guard the frame, and that copy's last frame has been checked.
        let ticket = unsafe {
            peer.submit(
                Some((&link.ready, value)),
                (&link.frame, &[Transfer::Read(copy)]),
                Some((&link.taken, value + 1)),
            )?
        };
        under_way.push_back((ticket, number, copy));
        while let Some((ticket, number, copy)) = {
            let is_due = under_way.len() == AHEAD || number == frames;
            under_way.pop_front_if(|_| is_due)
        } {
            peer.finish(ticket)?;
            // SAFETY: Vulkan has written it, and has no more work on it.
            ensure!(is_frame(unsafe { &*copy.words }, number), "frame {number} is wrong");
        }
    }
    drop(numbers);
    let region = &RunFlags::wait(session)?.regions[0];
    println!(
        "to Vulkan: {frames} frames are right, after {} launches and {} capture",
        region.launches, region.captures
    );
    Ok(())
}

fn check_from_vulkan(peer: &mut Peer, frames: u32, flags: &RunFlags) -> Result<()> {
    let link = Arc::new(Link::new(peer, CHECKED, 0)?);
    let (session, extremes) = importing(&link, frames, flags)?;
    let mut submitted = 0;
    for number in 1..=frames {
        while submitted < frames.min(number.saturating_add(AHEAD.try_into()?)) {
            let (before, fill) = (submitted.into(), [Transfer::Fill(submitted + 1)]);
            // SAFETY: the semaphores guard the frame.
            unsafe {
                peer.submit(
                    Some((&link.taken, before)),
                    (&link.frame, &fill),
                    Some((&link.ready, before + 1)),
                )?
            };
            submitted += 1;
        }
        ensure!(receive(&extremes)? == [number; 2], "frame {number} is wrong");
    }
    let region = &RunFlags::wait(session)?.regions[0];
    println!(
        "from Vulkan: {frames} frames are right, after {} launches and {} capture",
        region.launches, region.captures
    );
    Ok(())
}

/// The median of one frame at a time, in microseconds.
fn time(mut frame: impl FnMut(u32) -> Result<()>) -> Result<f64> {
    let times = (1..=ROUNDS).map(|number| {
        let began = Instant::now();
        frame(number).map(|()| micros(began.elapsed()))
    });
    Ok(percentile(&mut times.collect::<Result<Vec<_>>>()?, 50))
}

#[operator(capture_eligible)]
#[input(input: Tensor<u32, Shape1<1>>)]
#[output(output: Tensor<u32, Dyn1>, shape = [TIMED])]
struct Draw;

impl Capture for Draw {
    fn record(&self, io: DrawPorts<'_>, gpu: &mut Gpu<'_>) -> hsdk_core::Result<()> {
        gpu.generate(io.output, |[i]: [Val<i32>; 1]| io.input.at([0]) * (i.cast::<u32>() + 1))
    }
}

/// Copies each frame into a buffer of Vulkan's on the host, and counts it.
#[operator]
#[input(input: Tensor<u32, Dyn1, Pinned>)]
struct Stage {
    words: AtomicPtr<u32>,
    count: Arc<AtomicU32>,
}

impl Compute for Stage {
    fn compute(
        &mut self,
        mut io: StagePorts<'_>,
        cx: &mut Activation<'_>,
    ) -> hsdk_core::Result<()> {
        let frame = io.input.receive()?;
        // SAFETY: both have that many words. Nobody uses the buffer between sending a number and seeing it counted.
        unsafe { self.words.get_mut().copy_from_nonoverlapping(cx.read(&frame)?.as_ptr(), TIMED) };
        self.count.fetch_add(1, Ordering::Release);
        Ok(())
    }
}

/// From a number to when Vulkan's queue has the frame in device memory.
fn time_to_vulkan(peer: &mut Peer, flags: &RunFlags) -> Result<[f64; 2]> {
    let (link, staged) = (Arc::new(Link::new(peer, TIMED, 1)?), peer.map(TIMED)?);
    let (session, numbers) = exporting(&link, flags)?;
    let direct = time(|number| {
        numbers.send(vec![number])?;
        let value = number.into();
        // SAFETY: it touches nothing.
        unsafe {
            peer.submit(
                Some((&link.ready, value)),
                (&link.frame, &[]),
                Some((&link.taken, value + 1)),
            )
        }
        .and_then(|it| peer.finish(it))
    })?;
    drop(numbers);
    RunFlags::wait(session)?;

    let (inlet, numbers) = TensorInlet::<u32, Shape1<1>>::new([1], 1);
    let count = Arc::new(AtomicU32::new(0));
    let graph = graph! {
        let source = inlet;
        let upload = Upload::new();
        let draw = Draw;
        let download = Download::new();
        let sink = Stage { words: AtomicPtr::new(staged.words.cast()), count: Arc::clone(&count) };
        source -> upload -> draw -> download -> sink;
        region work: cuda_graph { upload, draw, download }
    };
    let _session = start(graph, flags)?;
    let through_host = time(|number| {
        numbers.send(vec![number])?;
        let began = Instant::now();
        while count.load(Ordering::Acquire) < number {
            ensure!(began.elapsed().as_secs() < 10, "frame {number} has not arrived");
        }
        // SAFETY: only this thread has work on the two buffers, and waits for each submission.
        unsafe {
            peer.submit(None, (&link.frame, &[Transfer::Write(&staged)]), None)
                .and_then(|it| peer.finish(it))
        }
    })?;
    Ok([direct, through_host])
}

#[operator(capture_eligible)]
#[input(input: Tensor<u32, Dyn1>)]
#[output(output: Tensor<u32, Shape1<2>>)]
struct Measure;

impl Capture for Measure {
    fn record(&self, io: MeasurePorts<'_>, gpu: &mut Gpu<'_>) -> hsdk_core::Result<()> {
        Import::extremes(gpu, io.input, io.output)
    }
}

/// From Vulkan's submission to hsdk's answer on the host.
fn time_from_vulkan(peer: &mut Peer, flags: &RunFlags) -> Result<[f64; 2]> {
    let (link, staged) = (Arc::new(Link::new(peer, TIMED, 0)?), peer.map(TIMED)?);
    let (session, extremes) = importing(&link, ROUNDS, flags)?;
    let direct = time(|number| {
        let value = u64::from(number);
        // SAFETY: the semaphores guard the frame.
        unsafe {
            peer.submit(
                Some((&link.taken, value - 1)),
                (&link.frame, &[Transfer::Fill(number)]),
                Some((&link.ready, value)),
            )?
        };
        ensure!(receive(&extremes)? == [number; 2], "frame {number} is wrong");
        Ok(())
    })?;
    RunFlags::wait(session)?;

    let ((inlet, mut lender), (outlet, extremes)) =
        (TensorInlet::<u32, Dyn1>::lending([TIMED]), Outlet::new());
    let graph = graph! {
        let source = inlet;
        let upload = Upload::new();
        let measure = Measure;
        let download = Download::new();
        let sink = outlet;
        source -> upload -> measure -> download -> sink;
        region work: cuda_graph { upload, measure, download }
    };
    let _session = start(graph, flags)?;
    let through_host = time(|number| {
        let mut loan = lender.loan().map_err(Error::msg)?;
        // SAFETY: only this thread has work on the two buffers, and waits for each submission.
        unsafe {
            peer.submit(
                None,
                (&link.frame, &[Transfer::Fill(number), Transfer::Read(&staged)]),
                None,
            )
            .and_then(|it| peer.finish(it))?;
            loan.as_mut_slice().map_err(Error::msg)?.copy_from_slice(&*staged.words);
        }
        loan.send().map_err(Error::msg)?;
        ensure!(receive(&extremes)? == [number; 2], "frame {number} is wrong");
        Ok(())
    })?;
    Ok([direct, through_host])
}

fn run(Arguments { frames, run }: &Arguments) -> Result<()> {
    let peer = &mut Peer::new()?;
    check_to_vulkan(peer, *frames, run)?;
    check_from_vulkan(peer, *frames, run)?;
    for (way, [direct, through_host]) in
        [("to", time_to_vulkan(peer, run)?), ("from", time_from_vulkan(peer, run)?)]
    {
        println!(
            "a 1080p frame {way} Vulkan: {direct:.0} µs, or {through_host:.0} µs through the host"
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}
