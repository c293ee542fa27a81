//! A frame of ten hops, alone and beside 1,000 operators that have nothing to do. No GPU takes part.

use std::io::{PipeReader, pipe};
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use hsdk_core::prelude::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::affinity::two_cpus;
use crate::hop::binding;
use crate::race::{Race, Variant};
use crate::relays::{Count, Relays, Timer, Times};

const IDLE: u32 = 1000;
const FRAMES: u32 = 100_000;

/// What an idle operator waits for.
#[derive(Clone)]
enum Awaits {
    Sample,
    Post,
    Tick,
    Descriptor(Arc<PipeReader>),
}

#[operator]
#[input(input: u64)]
struct OnSample;

/// A notifier that is a field, and has no other handle, would end it at once.
#[operator(trigger = on_notified(*self.0))]
#[input(input: u64)]
struct OnPost(Box<Notifier>);

#[operator(trigger = on_clock(Duration::from_hours(1)))]
#[input(input: u64)]
struct OnTick;

#[operator(trigger = on_readable(*self.0))]
#[input(input: u64)]
struct OnDescriptor(Arc<PipeReader>);

macro_rules! do_nothing {
    ($($name:ident),*) => {$(
        impl Compute for $name {
            fn compute(&mut self, _: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
                Ok(())
            }
        }
    )*};
}
do_nothing!(OnSample, OnPost, OnTick, OnDescriptor);

/// This many idle operators, all on one input.
#[operator(embedded)]
#[input(input: u64)]
struct Crowd(u32, Awaits);

impl Compose for Crowd {
    fn compose(self) -> Graph {
        match (self.0, self.1.clone()) {
            (1, Awaits::Sample) => graph! { let one = OnSample; self.input -> one; },
            (1, Awaits::Post) => {
                graph! { let one = OnPost(Box::new(Notifier::new(1))); self.input -> one; }
            }
            (1, Awaits::Tick) => graph! { let one = OnTick; self.input -> one; },
            (1, Awaits::Descriptor(pipe)) => {
                graph! { let one = OnDescriptor(pipe); self.input -> one; }
            }
            (count, awaits) => graph! {
                let left = Crowd(count / 2, awaits.clone());
                let right = Crowd(count - count / 2, awaits);
                self.input -> left;
                self.input -> right;
            },
        }
    }
}

fn frames(count: u32, awaits: Option<&Awaits>, cpu: usize) -> anyhow::Result<Vec<f64>> {
    let times = Times::new(count);
    let graph = match awaits.cloned() {
        None => graph! {
            let source = Count;
            let relays = Relays(9);
            let sink = Timer::<u64>::new(&times);
            source.output -> relays -> sink;
        },
        Some(awaits) => graph! {
            let source = Count;
            let relays = Relays(9);
            let sink = Timer::<u64>::new(&times);
            let crowd = Crowd(IDLE, awaits);
            source.output -> relays -> sink;
            source.silent -> crowd;
        },
    };
    let report = graph.compile(Options::new().partition("main", binding(cpu)))?.start()?.wait()?;
    // A clock's first tick is due at once.
    let mut crowd = report.operators.iter().filter(|it| it.name.starts_with("crowd/"));
    ensure!(crowd.all(|it| it.activations <= 1), "an idle operator ran");
    times.per_frame()
}

pub(crate) fn run(race: &mut Race) -> anyhow::Result<()> {
    // Each operator has a descriptor of its own, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let (cpu, (pipe, _kept_open)) = (two_cpus()?[0], pipe()?);
    let variants = [
        ("alone", None),
        ("on_sample", Some(Awaits::Sample)),
        ("on_notified", Some(Awaits::Post)),
        ("on_clock", Some(Awaits::Tick)),
        ("on_readable", Some(Awaits::Descriptor(pipe.into()))),
    ];
    let variants = variants.map(|(name, awaits)| {
        Variant::new(name, move |it| frames(it.count(FRAMES), awaits.as_ref(), cpu))
    });
    race.run("idle", IDLE, variants).map(drop)
}
