//! The operators from which `idle` and `scale` build graphs of any size.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use hsdk_core::prelude::*;

use crate::race::mean;

/// Sends 0, 1, 2 and so on, and nothing on its second output.
#[operator(trigger = on_spin)]
#[output(output: u64)]
#[output(silent: u64)]
pub(crate) struct Count;

impl Compute for Count {
    fn compute(&mut self, mut io: CountPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        io.output.emit(cx.index())
    }
}

#[operator]
#[input(input: u64)]
#[output(output: u64)]
struct Relay;

impl Compute for Relay {
    fn compute(&mut self, mut io: RelayPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let sample = io.input.receive()?;
        if *sample != cx.index() {
            return Err("the output is wrong".into());
        }
        io.output.emit_with(*sample, sample.metadata())
    }
}

/// A row of this many relays.
#[operator(embedded)]
#[input(input: u64)]
#[output(output: u64)]
pub(crate) struct Relays(pub(crate) u32);

impl Compose for Relays {
    fn compose(self) -> Graph {
        if self.0 == 1 {
            return graph! { let relay = Relay; self.input -> relay -> self.output; };
        }
        graph! {
            let left = Relays(self.0 / 2);
            let right = Relays(self.0 - self.0 / 2);
            self.input -> left -> right -> self.output;
        }
    }
}

/// Times some activations of one operator, and then stops the run.
#[derive(Clone)]
pub(crate) struct Times {
    /// How many come before those that are timed.
    pub(crate) warm_up: u32,
    frames: u32,
    began: Option<Instant>,
    took: Arc<OnceLock<Duration>>,
}

impl Times {
    pub(crate) fn new(frames: u32) -> Self {
        Self { warm_up: 4, frames, began: None, took: Arc::default() }
    }

    pub(crate) fn note(&mut self, cx: &Activation<'_>) {
        if cx.index() == u64::from(self.warm_up) {
            self.began = Some(Instant::now());
        } else if let Some(began) =
            self.began.filter(|_| cx.index() == u64::from(self.warm_up + self.frames))
        {
            self.took.get_or_init(|| began.elapsed());
            cx.request_stop();
        }
    }

    pub(crate) fn per_frame(&self) -> anyhow::Result<Vec<f64>> {
        Ok(mean(*self.took.get().context("frames were lost")?, self.frames))
    }
}

/// A sink that is timed.
#[operator]
#[input(input: P)]
pub(crate) struct Timer<P: Send + Sync + 'static>(Times, PhantomData<P>);

impl<P: Send + Sync + 'static> Timer<P> {
    pub(crate) fn new(times: &Times) -> Self {
        Self(times.clone(), PhantomData)
    }
}

impl<P: Send + Sync + 'static> Compute for Timer<P> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.0.note(cx);
        io.input.receive().map(drop)
    }
}
