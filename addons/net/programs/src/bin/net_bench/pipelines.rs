//! The cases as graphs. A frame's first word is its number, which the receiver reads and checks.

use std::marker::PhantomData;
use std::sync::mpsc;
use std::time::Instant;

use hsdk_core::GpuVisible;
use hsdk_core::prelude::*;
use hsdk_examples::micros;
use hsdk_net::{Network, Publish, PublishValues, Subscribe, SubscribeValues, Topic};

use crate::{FRAME, FRAMES, Side, TRIPS, keys, median_trip, rate};

type Frame<M> = Tensor<u32, Dyn1, M>;

/// How a frame's first word is written and read where it lies.
pub(crate) trait Stamped: GpuVisible + Sized {
    fn write(frame: &mut Loan<Frame<Self>>, word: u32, cx: &mut Activation<'_>) -> Result<()>;
    fn read(
        frame: &Sample<Frame<Self>>,
        answer: &mut Loan<Frame<Pinned>>,
        cx: &mut Activation<'_>,
    ) -> Result<u32>;
}

impl Stamped for Pinned {
    fn write(frame: &mut Loan<Frame<Self>>, word: u32, cx: &mut Activation<'_>) -> Result<()> {
        cx.write(frame).map(|it| it[0] = word)
    }

    fn read(
        frame: &Sample<Frame<Self>>,
        _: &mut Loan<Frame<Pinned>>,
        cx: &mut Activation<'_>,
    ) -> Result<u32> {
        Ok(cx.read(frame)?[0])
    }
}

impl Stamped for Device {
    fn write(frame: &mut Loan<Frame<Self>>, word: u32, cx: &mut Activation<'_>) -> Result<()> {
        cx.gpu().fill(frame.slice(0..1), word)
    }

    fn read(
        frame: &Sample<Frame<Self>>,
        answer: &mut Loan<Frame<Pinned>>,
        cx: &mut Activation<'_>,
    ) -> Result<u32> {
        cx.gpu().map(frame.slice(0..1), &mut *answer, |it| it)?;
        Ok(cx.write(answer)?[0])
    }
}

#[operator(trigger = on_notified(self.next), complete_after = self.frames)]
#[output(output: Frame<M>, shape = [self.bytes / 4], keep_contents)]
struct Stamp<M: Stamped> {
    next: Notifier,
    bytes: usize,
    frames: usize,
    /// So many steps of arithmetic for each pixel come first.
    work: u32,
    began: mpsc::Sender<Instant>,
    memory: PhantomData<M>,
}

impl<M: Stamped> Compute for Stamp<M> {
    fn compute(&mut self, mut io: StampPorts<'_, M>, cx: &mut Activation<'_>) -> Result<()> {
        self.began.send(Instant::now())?;
        let mut frame = io.output.loan()?;
        if self.work > 0 {
            cx.gpu().generate(&mut frame, |[i]| {
                fold(0..self.work, i.cast::<u32>(), |it, _| (it ^ (it >> 15)) * 0x2c1b_3c6d)
            })?;
        }
        M::write(&mut frame, cx.index().try_into()?, cx)?;
        io.output.emit(frame)
    }
}

#[operator]
#[input(input: Frame<M>)]
#[output(word: u32)]
#[output(scratch: Frame<Pinned>, shape = [1])]
struct Read<M: Stamped>(PhantomData<M>);

impl<M: Stamped> Compute for Read<M> {
    fn compute(&mut self, mut io: ReadPorts<'_, M>, cx: &mut Activation<'_>) -> Result<()> {
        io.word.emit(M::read(&io.input.receive()?, &mut io.scratch.loan()?, cx)?)
    }
}

#[operator]
#[input(input: u32)]
struct Check {
    next: Option<Notifier>,
    ended: mpsc::Sender<Instant>,
}

impl Compute for Check {
    fn compute(&mut self, mut io: CheckPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if u64::from(*io.input.receive()?) != cx.index() {
            return Err("a frame has another number than its own".into());
        }
        self.ended.send(Instant::now())?;
        Ok(self.next.iter().try_for_each(Notifier::post)?)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Zenoh,
    Tls,
    Local,
    /// Locally, between partitions that do not sleep.
    Spinning,
}

fn topics(side: &Side<'_>, way: Way) -> [Topic; 2] {
    let with = if side.leads { Network::listen } else { Network::connect };
    let network = match way {
        Way::Zenoh => with(Network::new().trusted().remote_only(), side.address),
        Way::Tls => with(Network::new().tls(keys::paths(side.keys)).remote_only(), side.address),
        Way::Local | Way::Spinning => Network::new(),
    };
    ["frames", "answers"].map(|it| {
        Topic::new(format!("net_bench/{}/{it}", side.address.replace(':', "/"))).on(&network)
    })
}

pub(crate) fn round_trip<M: Stamped>(
    side: &Side<'_>,
    bytes: usize,
    way: Way,
) -> anyhow::Result<f64> {
    let ([frames, answers], next) = (topics(side, way), Notifier::new(1));
    let ((began, beginnings), (ended, ends)) = (mpsc::channel(), mpsc::channel());
    next.post()?;
    let graph = if side.leads {
        graph! {
            let stamp = Stamp::<M> { next: next.clone(), bytes, frames: TRIPS, work: 0, began, memory: PhantomData };
            let publish = Publish::new(frames);
            let subscribe = SubscribeValues::new(answers);
            let check = Check { next: Some(next), ended };
            stamp -> publish;
            subscribe -> check;
        }
    } else {
        graph! {
            let subscribe = Subscribe::<u32, Dyn1, M>::new(frames, [bytes / 4]);
            let read = Read(PhantomData);
            let publish = PublishValues::new(answers);
            subscribe -> read;
            read.word -> publish;
        }
    };
    let binding = Binding::new().wait(if way == Way::Spinning { Wait::Spin } else { Wait::Sleep });
    side.run.run(graph.compile(side.run.options().partition("main", binding))?)?;
    Ok(median_trip(
        beginnings
            .try_iter()
            .zip(ends.try_iter())
            .map(|(began, ended)| micros(ended - began))
            .collect(),
    ))
}

/// A source of frames that waits for nothing but its slots, and the times at which it has begun them.
fn stream<M: Stamped>(work: u32) -> anyhow::Result<(Stamp<M>, mpsc::Receiver<Instant>)> {
    let (next, (began, beginnings)) = (Notifier::new(FRAMES), mpsc::channel());
    (0..FRAMES).try_for_each(|_| next.post())?;
    Ok((Stamp { next, bytes: FRAME, frames: FRAMES, work, began, memory: PhantomData }, beginnings))
}

/// The frames are made in `M`, and arrive in pinned memory.
pub(crate) fn throughput<M: Stamped>(side: &Side<'_>, way: Way, work: u32) -> anyhow::Result<f64> {
    let ([frames, _], (stamp, _beginnings)) = (topics(side, way), stream::<M>(work)?);
    let (ended, ends) = mpsc::channel();
    let graph = if side.leads {
        graph! {
            let subscribe = Subscribe::<u32, Dyn1>::new(frames, [FRAME / 4]);
            let read = Read(PhantomData);
            let check = Check { next: None, ended };
            subscribe -> read;
            read.word -> check;
        }
    } else {
        graph! {
            let stamp = stamp;
            let publish = Publish::new(frames);
            stamp -> publish;
        }
    };
    side.run.run(graph.compile(side.run.options())?)?;
    Ok(rate(&ends.try_iter().collect::<Vec<_>>()))
}

/// In the leading process alone.
pub(crate) fn work_alone(side: &Side<'_>, work: u32) -> anyhow::Result<f64> {
    let ((stamp, _beginnings), (ended, ends)) = (stream::<Device>(work)?, mpsc::channel());
    if side.leads {
        side.run.run(
            graph! {
                let stamp = stamp;
                let read = Read(PhantomData);
                let check = Check { next: None, ended };
                stamp -> read;
                read.word -> check;
            }
            .compile(side.run.options())?,
        )?;
    }
    Ok(rate(&ends.try_iter().collect::<Vec<_>>()))
}
