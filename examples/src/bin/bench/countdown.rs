//! Ends a graph that has no source to end it.

use hsdk_core::prelude::*;

/// Runs once after each launch, because it shares the region's partition.
#[operator(trigger = on_spin)]
pub(crate) struct Countdown(pub(crate) u32);

impl Compute for Countdown {
    fn compute(&mut self, _: CountdownPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if cx.index() + 1 == u64::from(self.0) {
            cx.request_completion();
        }
        Ok(())
    }
}
