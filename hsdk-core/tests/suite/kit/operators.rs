//! Small operators from which the tests of the runtime build their graphs.

use std::marker::PhantomData;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;

use super::{Log, Sink, sink};

/// Longer than any test takes, on any machine.
pub(crate) const HOUR: Duration = Duration::from_hours(1);

/// Waits for what another thread must send, and fails rather than hangs if it does not.
#[track_caller]
pub(crate) fn expect<T>(receiver: &mpsc::Receiver<T>) -> T {
    receiver.recv_timeout(Duration::from_mins(2)).expect("the other thread answers")
}

/// Sends 0, 1, 2 and so on, as plain values.
#[operator(trigger = on_spin, complete_after = self.0)]
#[output(output: u64)]
pub(crate) struct Count(pub(crate) u64);

pub(crate) const ENDLESS: Count = Count(u64::MAX);

impl Compute for Count {
    fn compute(&mut self, mut io: CountPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        io.output.emit(cx.index())
    }
}

/// Sends one list of numbers in each activation. A number says when it was captured: that many
/// seconds after the epoch.
#[operator(trigger = on_spin, complete_after = self.bursts.len())]
#[output(output: u64, max_emits = 8)]
pub(crate) struct Bursts {
    bursts: Vec<Vec<u64>>,
    epoch: Instant,
}

pub(crate) fn bursts(bursts: &[&[u64]]) -> Bursts {
    bursts_since(Instant::now(), bursts)
}

pub(crate) fn bursts_since(epoch: Instant, bursts: &[&[u64]]) -> Bursts {
    Bursts { bursts: bursts.iter().map(|burst| burst.to_vec()).collect(), epoch }
}

impl Compute for Bursts {
    fn compute(&mut self, mut io: BurstsPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.bursts[usize::try_from(cx.index())?].iter().try_for_each(|&number| {
            let mut metadata = io.output.next_metadata();
            metadata.capture_time = self.epoch + Duration::from_secs(number);
            io.output.emit_with(number, metadata)
        })
    }
}

/// Sends its count of earlier activations, once for each post.
#[operator(trigger = on_notified(self.0))]
#[output(output: u64)]
pub(crate) struct Posted(pub(crate) Notifier);

impl Compute for Posted {
    fn compute(&mut self, mut io: PostedPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        io.output.emit(cx.index())
    }
}

/// Passes each sample on.
#[operator]
#[input(input: P)]
#[output(output: P, storage = pass_through)]
pub(crate) struct Forward<P>(PhantomData<fn(P)>);

pub(crate) fn forward<P>() -> Forward<P> {
    Forward(PhantomData)
}

impl<P: Send + Sync + 'static> Compute for Forward<P> {
    fn compute(&mut self, mut io: ForwardPorts<'_, P>, _: &mut Activation<'_>) -> Result<()> {
        io.output.emit(io.input.receive()?)
    }
}

type Body = dyn FnMut(&mut Activation<'_>) -> Result<()> + Send;

/// Runs a closure in each of its partition's rounds, a set number of times.
#[operator(trigger = on_spin, complete_after = self.count)]
#[output(done: u64)]
pub(crate) struct Repeat {
    count: u64,
    body: Box<Body>,
}

pub(crate) fn repeat(
    count: u64,
    body: impl FnMut(&mut Activation<'_>) -> Result<()> + Send + 'static,
) -> Repeat {
    Repeat { count, body: Box::new(body) }
}

impl Compute for Repeat {
    fn compute(&mut self, mut io: RepeatPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        (self.body)(cx)?;
        io.done.emit(cx.index())
    }
}

/// A sink that logs what `note` makes of each sample.
pub(crate) fn noting<P, T: Send + 'static>(
    log: &Log<T>,
    note: impl Fn(Sample<P>) -> T + Send + 'static,
) -> Sink<P> {
    let log = log.clone();
    sink(move |sample, _| {
        log.push(note(sample));
        Ok(())
    })
}

pub(crate) fn numbers(log: &Log<u64>) -> Sink<u64> {
    noting(log, |number| *number)
}

/// A sink that tells another thread each number.
pub(crate) fn telling() -> (Sink<u64>, mpsc::Receiver<u64>) {
    let (sender, receiver) = mpsc::channel();
    (sink(move |number, _| Ok(sender.send(*number)?)), receiver)
}

/// A source that waits for a post that never comes. Behind a pointer, its notifier may be another's too.
#[operator(trigger = on_notified(*self.0))]
#[output(output: u64)]
pub(crate) struct Silent(Box<Notifier>);

pub(crate) fn silent() -> Silent {
    Silent(Box::new(Notifier::new(1)))
}

impl Compute for Silent {
    fn compute(&mut self, _: SilentPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        Err("nobody has posted".into())
    }
}
