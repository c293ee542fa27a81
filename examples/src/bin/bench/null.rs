//! A graph of empty kernels, which shows what the library adds to a launch.

use anyhow::ensure;
use hsdk_core::prelude::*;

use crate::countdown::Countdown;
use crate::race::{Race, Variant, mean};

const KERNELS: u32 = 100;
const LAUNCHES: u32 = 300;

#[operator(capture_eligible, trigger = on_spin)]
struct Idle(Kernel<()>);

impl Capture for Idle {
    fn record(&self, _: IdlePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        // SAFETY: the kernel touches nothing.
        (0..KERNELS)
            .try_for_each(|_| unsafe { gpu.launch(&self.0, LaunchConfig::new([1; 3], [1; 3]), ()) })
    }
}

pub(crate) fn run(race: &mut Race, options: &Options) -> anyhow::Result<()> {
    let empty =
        Kernel::cuda_c("empty", r#"extern "C" __global__ void empty() {}"#).host_twin(|_, ()| {});
    let ours = Variant::new("graph", |purpose| {
        let launches = purpose.count(LAUNCHES);
        let graph = graph! {
            let idle = Idle(empty.clone());
            let countdown = Countdown(launches);
            region nothing: cuda_graph { idle }
        };
        let report = graph.compile(options.clone())?.start()?.wait()?;
        let region = &report.regions[0];
        ensure!(
            (region.nodes.kernels, region.launches) == (KERNELS as usize, launches.into()),
            "{report}"
        );
        Ok(mean(report.elapsed, launches))
    });
    let by_hand = race.by_hand("null", &["hand_graph"], KERNELS, LAUNCHES)?;
    race.run("null", KERNELS, [ours].into_iter().chain(by_hand)).map(drop)
}
