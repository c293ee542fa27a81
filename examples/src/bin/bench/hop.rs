//! A 64-byte value from one operator to the next, beside bare queues. No GPU takes part.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use anyhow::{Context, ensure};
use crossbeam_queue::ArrayQueue;
use hsdk_core::prelude::*;
use hsdk_examples::micros;

use crate::affinity::{on_cpu, two_cpus};
use crate::race::{Race, Variant, mean};

const HOPS: u32 = 10;
const VALUES: u32 = 100_000;
const CROSSINGS: u32 = 20_000;

#[derive(Clone, Copy)]
struct Parcel {
    sent: Instant,
    words: [u64; 6],
}

const _: () = assert!(size_of::<Parcel>() == 64);

/// The two ends of each variant, which differ only in what lies between them.
#[derive(Clone)]
struct Ends {
    words: [u64; 6],
    count: u32,
    /// If this is set, a parcel is timed, and sent only once the one before it has arrived.
    arrivals: Option<Arc<AtomicU32>>,
    done: u32,
    began: Instant,
    latencies: Vec<f64>,
}

impl Ends {
    fn new(count: u32, one_at_a_time: bool) -> Self {
        let (words, arrivals) =
            ([(); 6].map(|()| fastrand::u64(..)), one_at_a_time.then(Arc::default));
        Self { words, count, arrivals, done: 0, began: Instant::now(), latencies: Vec::new() }
    }

    fn may_send(&self) -> bool {
        self.arrivals.as_ref().is_none_or(|arrivals| arrivals.load(Acquire) == self.done)
    }

    fn next_words(&mut self) -> [u64; 6] {
        self.done += 1;
        self.words.map(|word| word ^ u64::from(self.done))
    }

    fn pack(&mut self) -> Parcel {
        let words = self.next_words();
        Parcel { sent: if self.arrivals.is_some() { Instant::now() } else { self.began }, words }
    }

    fn unpack(&mut self, parcel: Parcel) -> anyhow::Result<()> {
        if let Some(arrivals) = &self.arrivals {
            self.latencies.push(micros(parcel.sent.elapsed()));
            arrivals.store(self.done + 1, Release);
        }
        ensure!(parcel.words == self.next_words(), "the output is wrong");
        Ok(())
    }
}

#[operator(trigger = on_spin(self.0.may_send()), complete_after = self.0.count)]
#[output(output: Parcel)]
struct Post(Ends);

impl Compute for Post {
    fn compute(&mut self, mut io: PostPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        io.output.emit(self.0.pack())
    }
}

#[operator]
#[input(input: Parcel)]
#[output(output: Parcel)]
struct Relay;

impl Compute for Relay {
    fn compute(&mut self, mut io: RelayPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        let sample = io.input.receive()?;
        io.output.emit_with(*sample, sample.metadata())
    }
}

#[operator]
#[input(input: Parcel)]
struct Collect(Ends, mpsc::Sender<Ends>);

impl Compute for Collect {
    fn compute(&mut self, mut io: CollectPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        Ok(self.0.unpack(*io.input.receive()?)?)
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        Ok(self.1.send(self.0.clone())?)
    }
}

pub(crate) fn binding(cpu: usize) -> Binding {
    Binding::new().no_gpu().cpus([cpu]).wait(Wait::Spin)
}

fn same_partition(count: u32, cpu: usize) -> anyhow::Result<Vec<f64>> {
    let (ends, (sender, collected)) = (Ends::new(count, false), mpsc::channel());
    let graph = graph! {
        let post = Post(ends.clone());
        let r1 = Relay; let r2 = Relay; let r3 = Relay; let r4 = Relay; let r5 = Relay;
        let r6 = Relay; let r7 = Relay; let r8 = Relay; let r9 = Relay;
        let collect = Collect(ends, sender);
        post -> r1 -> r2 -> r3 -> r4 -> r5 -> r6 -> r7 -> r8 -> r9 -> collect;
    };
    let report = graph.compile(Options::new().partition("main", binding(cpu)))?.start()?.wait()?;
    ensure!(collected.recv()?.done == count, "parcels were lost");
    Ok(mean(report.elapsed, count * HOPS))
}

fn array_queue(count: u32) -> anyhow::Result<Vec<f64>> {
    let queues: Vec<_> = (0..HOPS).map(|_| ArrayQueue::new(1)).collect();
    let mut post = Ends::new(count, false);
    let mut collect = post.clone();
    for _ in 0..count {
        let hop =
            |parcel, queue: &ArrayQueue<_>| queue.push(parcel).ok().and_then(|()| queue.pop());
        collect.unpack(
            black_box(&queues).iter().try_fold(post.pack(), hop).context("a parcel was lost")?,
        )?;
    }
    Ok(mean(post.began.elapsed(), count * HOPS))
}

fn cross_partition(count: u32, [near, far]: [usize; 2]) -> anyhow::Result<Vec<f64>> {
    let (ends, (sender, collected)) = (Ends::new(count, true), mpsc::channel());
    let graph = graph! {
        let post = Post(ends.clone());
        let collect = Collect(ends, sender);
        post -> collect;
        partition near { post }
        partition far { collect }
    };
    let options = Options::new().partition("near", binding(near)).partition("far", binding(far));
    graph.compile(options)?.start()?.wait()?;
    Ok(collected.recv()?.latencies)
}

fn spsc_ring(count: u32, [near, far]: [usize; 2]) -> anyhow::Result<Vec<f64>> {
    let (mut post, (mut producer, mut consumer)) =
        (Ends::new(count, true), rtrb::RingBuffer::new(1));
    let mut collect = post.clone();
    let send = move || {
        while post.done < count && !producer.is_abandoned() {
            if post.may_send() {
                producer.push(post.pack())?;
            }
            spin_loop();
        }
        Ok(())
    };
    let receive = move || {
        while collect.done < count {
            match consumer.pop() {
                Ok(parcel) => collect.unpack(parcel)?,
                Err(_) => spin_loop(),
            }
        }
        Ok(collect.latencies)
    };
    thread::scope(|scope| {
        let receiver = scope.spawn(|| on_cpu(far, receive));
        on_cpu(near, send)?;
        receiver.join().ok().context("the receiver panicked")?
    })
}

pub(crate) fn run(race: &mut Race) -> anyhow::Result<()> {
    let pair @ [cpu, _] = two_cpus()?;
    ensure!(pair[0] != pair[1], "`hop` needs two CPUs");

    let within = [
        Variant::new("same_partition", |it| same_partition(it.count(VALUES), cpu)),
        Variant::new("array_queue", |it| on_cpu(cpu, || array_queue(it.count(VALUES)))),
    ];
    race.run("hop", HOPS, within)?;
    let across = [
        Variant::new("cross_partition", |it| cross_partition(it.count(CROSSINGS), pair)),
        Variant::new("spsc_ring", |it| spsc_ring(it.count(CROSSINGS), pair)),
    ];
    race.run("hop", 1, across).map(drop)
}
