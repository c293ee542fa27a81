//! What an operator makes in each activation, and drops, does not pile up on the device.

use std::sync::{Arc, mpsc};

use hsdk_core::__simulator::Simulator;
use hsdk_core::prelude::*;

type Work = fn(&mut Gpu<'_>, &[Buffer<u32>]) -> Result<()>;

#[operator(trigger = on_spin, complete_after = 50)]
#[output(output: ())]
struct Wasteful {
    work: Work,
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

#[track_caller]
fn assert_does_not_pile_up(work: Work) {
    let (simulator, (live, counts)) = (Arc::new(Simulator::lazy()), mpsc::channel());
    let weights = (0..100).map(|_| Buffer::zeros(1)).collect();
    let graph = graph! {
        let wasteful = Wasteful { work, weights, simulator: simulator.clone(), live };
    };
    graph.compile(simulator.options()).unwrap().run().unwrap();
    let counts = Vec::from_iter(counts);
    assert_eq!(counts, [counts[0]; 50]);
    assert_eq!(simulator.census().uses_after_free, 0);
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
