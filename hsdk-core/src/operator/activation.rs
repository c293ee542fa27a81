//! What `compute` can do besides using its ports.

use std::sync::Arc;
use std::time::Instant;

use hsdk_kernel::Element;

use super::endings::EndRequest;
use super::ids::OperatorId;
use super::live::Live;
use super::requests::Requests;
use super::sample::{Loan, Sample};
use crate::base::{Result, lock, opaque_debug};
use crate::edge::Stamp;
use crate::report::Counters;
use crate::submit::Submitter;
use crate::tensor::{HostVisible, Layout, Shape, Tensor};

/// Declares what both [`Activation`] and [`Lifecycle`](super::Lifecycle) can do with their submitter.
macro_rules! device_access {
    () => {
        /// Enqueues GPU work on the partition's stream.
        pub fn gpu(&mut self) -> $crate::Gpu<'_> {
            $crate::Gpu::immediate(self.submitter)
        }

        /// The back end that runs the graph.
        pub fn backend(&self) -> $crate::Backend {
            self.submitter.backend()
        }

        /// Waits for the GPU work so far, and copies a tensor or buffer to the host.
        pub fn download<R: $crate::Readable>(&mut self, source: R) -> Result<Vec<R::Element>> {
            self.submitter.download(source.operand())
        }

        /// Copies `values` to a loan or buffer of the same length, and waits for the copy.
        pub fn upload<W: $crate::Writable>(
            &mut self,
            values: &[W::Element],
            target: W,
        ) -> Result<()> {
            self.submitter.upload(values, target.operand())
        }
    };
}
pub(super) use device_access;

/// One activation of a [`Compute`](super::Compute) operator.
pub struct Activation<'a> {
    pub(crate) submitter: &'a mut Submitter,
    pub(crate) operator: &'a Running,
}

/// What all activations of one operator share.
#[repr(C)] // What each activation touches comes first, and so shares cache lines.
pub(crate) struct Running {
    pub(crate) counts: Arc<Counters>,
    /// When its first activation began.
    pub(crate) first: Option<Instant>,
    /// When the current one began, if it is a source.
    pub(crate) began: Option<Instant>,
    pub(crate) stamp: Arc<Stamp>,
    pub(crate) requests: Arc<Requests>,
    pub(crate) id: OperatorId,
    pub(crate) name: String,
    /// Whether no edge leads to it.
    pub(crate) is_source: bool,
}

impl Running {
    pub(crate) fn time(&self) -> Instant {
        self.began.unwrap_or_else(|| self.stamp.time())
    }
}

impl Activation<'_> {
    device_access!();

    /// The operator's name in the graph.
    pub fn name(&self) -> &str {
        &self.operator.name
    }

    /// How many activations of this operator came before. One that is tried again counts once.
    #[inline]
    pub fn index(&self) -> u64 {
        self.operator.counts.activations.get()
    }

    /// When this activation began. For an operator with inputs the clock is read only when this, or
    /// an emit, first needs it.
    pub fn time(&self) -> Instant {
        self.operator.time()
    }

    /// The operator's mean activations per second so far. `None` in its first.
    #[expect(clippy::cast_precision_loss, reason = "a rate is approximate")]
    pub fn rate(&self) -> Option<f64> {
        let first = self.operator.first.filter(|_| self.index() > 0)?;
        Some(self.index() as f64 / (self.time() - first).as_secs_f64())
    }

    /// Whether it began later than `max_start_delay` allows, under `on_violation = degrade`.
    pub fn is_degraded(&self) -> bool {
        self.operator.stamp.is_degraded()
    }

    /// A parameter's current value.
    pub fn live<T: Clone>(&self, parameter: &Live<T>) -> T {
        lock(&parameter.0).clone()
    }

    /// A host-visible sample's elements, in place, once the GPU has written them.
    pub fn read<'s, T: Element, S: Shape, M: HostVisible, L: Layout>(
        &self,
        sample: &'s Sample<Tensor<T, S, M, L>>,
    ) -> Result<&'s [T]> {
        sample.host_slice()
    }

    /// A host-visible loan's elements, in place, once the GPU has finished with the slot.
    pub fn write<'l, T: Element, S: Shape, M: HostVisible, L: Layout>(
        &self,
        loan: &'l mut Loan<Tensor<T, S, M, L>>,
    ) -> Result<&'l mut [T]> {
        loan.host_slice_mut()
    }

    /// Whether the session is waiting for this activation to return: for a stop, a failure or a restart, or to complete
    /// a source. An operator that blocks should look at this now and then.
    pub fn is_stopping(&self) -> bool {
        let Running { id, is_source, requests, .. } = self.operator;
        requests.is_stopping()
            || requests.is_paused(*id)
            || (*is_source && requests.is_completing(*id))
    }

    /// Whether a signal, here or in another process group, has ended the sources early. If so, a stream that ends is not whole.
    pub fn is_interrupted(&self) -> bool {
        self.operator.requests.is_interrupted()
    }

    /// Ends this operator alone, after this activation. What it has sent is still processed, and all others go on.
    pub fn finish(&self) {
        self.operator.requests.request_ending(self.operator.id, EndRequest::Finish);
    }

    /// Ends every source after its current activation. What they have sent is still processed.
    pub fn request_completion(&self) {
        self.operator.requests.request_completion();
    }

    /// Ends the run after this activation, and discards what is queued.
    pub fn request_stop(&self) {
        self.operator.requests.request_stop();
    }

    /// Has a `restartable` operator, and all that depend on it, stopped and started again. None of
    /// them begins another activation before that.
    pub fn request_restart(&self, operator: &str) -> Result<()> {
        self.operator.requests.request_restart(operator)
    }
}

opaque_debug!([] Activation<'_>);
