//! What an operator makes in each activation, and drops, does not pile up on the device.

use std::sync::{Arc, mpsc};

use hsdk_core::__simulator::Simulator;
use hsdk_core::prelude::*;

type Work = fn(&mut Gpu<'_>, &[Buffer<u32>]) -> Result<()>;

#[operator(trigger = on_spin, complete_after = self.activations)]
#[output(output: ())]
struct Wasteful {
    work: Work,
    activations: u32,
    weights: Vec<Buffer<u32>>,
    simulator: Arc<Simulator>,
    live: mpsc::Sender<usize>,
}

impl Compute for Wasteful {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.weights.iter().try_for_each(|weight| cx.gpu().fill(weight, 1))
    }

    fn compute(&mut self, _: WastefulPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        (self.work)(&mut cx.gpu(), &self.weights)?;
        Ok(self.live.send(self.simulator.census().live)?)
    }
}

/// After each activation, how much is alive on the device.
fn live_counts(work: Work, activations: u32) -> Vec<usize> {
    let (simulator, (live, counts)) = (Arc::new(Simulator::lazy()), mpsc::channel());
    let weights = (0..100).map(|_| Buffer::zeros(1)).collect();
    let graph = graph! {
        let wasteful = Wasteful { work, activations, weights, simulator: simulator.clone(), live };
    };
    graph.compile(simulator.options()).unwrap().run().unwrap();
    assert_eq!(simulator.census().uses_after_free, 0);
    Vec::from_iter(counts)
}

#[track_caller]
fn assert_does_not_pile_up(work: Work) {
    let counts = live_counts(work, 50);
    assert_eq!(counts, [counts[0]; 50]);
}

#[test]
fn a_parameter_for_each_activation() {
    assert_does_not_pile_up(|gpu, weights| {
        gpu.map((&weights[0], &DeviceParam::new(3)), &weights[0], |(x, by)| x * by)
    });
}

#[test]
fn a_large_buffer_for_each_activation_beside_many_small_ones() {
    assert_does_not_pile_up(|gpu, _| gpu.fill(Buffer::zeros(1 << 19), 1_u8));
}

#[test]
fn a_doorbell_for_each_activation() {
    let counts = live_counts(|gpu, _| gpu.ring(&Doorbell::new()), 2000);
    assert_eq!(counts[1000..].iter().max(), counts[..1000].iter().max());
}
