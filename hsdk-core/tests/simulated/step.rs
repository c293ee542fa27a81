//! The capture-eligible operator of the random graphs, which also works a region's flags.

use std::marker::PhantomData;
use std::sync::Arc;

use hsdk_core::GpuVisible;
use hsdk_core::prelude::*;

use crate::operators::{Frame, LEN, Witness, counted_hooks};
use crate::scenario::Role;

#[derive(Clone, Default)]
pub(crate) struct Steering {
    /// With the number of trips after which it is raised.
    pub(crate) until: Option<(DeviceFlag, u32)>,
    pub(crate) only_if: Option<DeviceFlag>,
    is_apart: bool,
}

impl Steering {
    pub(crate) fn of(role: Role) -> Self {
        let Role::Region { trips, is_gated, is_apart, .. } = role else { return Self::default() };
        let until = trips.map(|trips| (DeviceFlag::new(), trips));
        Self { until, only_if: is_gated.then(DeviceFlag::new), is_apart }
    }
}

#[operator(capture_eligible)]
#[input(input: Frame<From>)]
#[output(output: Frame<To>)]
pub(crate) struct Step<From: GpuVisible, To: GpuVisible> {
    /// Holds the frame between two kernels, where another frame must not meet it.
    scratch: Option<[Buffer<u32>; 2]>,
    steering: Steering,
    /// The trips of all launches.
    trips: Buffer<u32>,
    factor: DeviceParam<u32>,
    witness: Witness,
    memory: PhantomData<(From, To)>,
}

pub(crate) fn step<From: GpuVisible, To: GpuVisible>(has_state: bool) -> Step<From, To> {
    Step {
        scratch: has_state.then(|| [LEN, 1].map(Buffer::zeros)),
        steering: Steering::default(),
        trips: Buffer::zeros(LEN),
        factor: DeviceParam::new(0),
        witness: Witness::default(),
        memory: PhantomData,
    }
}

impl<From: GpuVisible, To: GpuVisible> Step<From, To> {
    pub(crate) fn steered(self, steering: Steering, witness: &Witness) -> Self {
        Self { steering, witness: Arc::clone(witness), ..self }
    }
}

impl<From: GpuVisible, To: GpuVisible> Capture for Step<From, To> {
    counted_hooks!(witness);

    fn waits_for_semaphores(&self) -> bool {
        self.steering.is_apart
    }

    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.factor.set(3);
        self.steering.only_if.iter().try_for_each(|flag| cx.gpu().fill(flag, 1))
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let is_last = gpu.iteration() + 1 == gpu.iterations();
        if let Some((flag, due)) = self.steering.until.as_ref().filter(|_| is_last) {
            gpu.map(flag.trips(), flag, |earlier| (earlier + 1).eq(*due).cast())?;
            // The frame is right only after the very trip that raises the flag.
            return gpu.map((io.input, &self.trips), (io.output, &self.trips), |(x, trips)| {
                (x * 3 + 7 + (trips + 1) % *due, trips + 1)
            });
        }
        let Some([scratch, other]) = &self.scratch else {
            return gpu.map(io.input, io.output, |x| x * 3 + 7);
        };
        gpu.map((io.input, &self.factor), scratch, |(x, factor)| x * factor)?;
        gpu.fill(other, 0)?;
        gpu.map(scratch, io.output, |x| x + 7)
    }
}
