//! All of one task's ports.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Instant;

use smallvec::SmallVec;

use super::inbox::Inbox;
use super::outbox::{Frames, Outbox};
use super::port::Select;
use super::queue::Listeners;
use super::skips::Skips;
use super::stamp::Stamp;
use crate::base::each;

/// An operator's, in their order, or a region's ingresses and egresses.
///
/// The usual single port and queue lie in the task itself, so a large partition's tasks are read from memory in order.
/// What few tasks need is boxed, so that more of them fit in the cache.
#[repr(C)] // What each activation touches comes first, and so shares cache lines.
pub(crate) struct Ports {
    /// The outputs share it.
    pub(crate) stamp: Arc<Stamp>,
    /// `None` if no output is connected.
    pub(crate) listeners: Option<Listeners>,
    pub(crate) causes: Causes,
    /// False while all its inputs are connected, and all its neighbours are on its thread and have not finished.
    /// Their memory is then left alone.
    pub(crate) may_meet_end: bool,
    pub(crate) inputs: SmallVec<[Inbox; 1]>,
    pub(crate) outputs: SmallVec<[Outbox; 1]>,
    /// For a join, those of the regions before it.
    pub(crate) skips: Box<[Arc<Skips>]>,
}

/// Which samples give their frame to what an activation emits.
#[derive(Clone, Copy)]
pub(crate) enum Causes {
    None,
    /// The oldest on the only input, which is plain.
    Sole,
    /// Those of the inputs that have been ranked.
    Ranked,
}

impl Ports {
    /// Has each activation pass on the frame of a sample on one of these inputs.
    pub(crate) fn take_frames_from(&mut self, driving: Range<usize>) {
        self.causes = match &self.inputs[..] {
            _ if self.outputs.is_empty() => Causes::None,
            [only] if only.is_plain() && self.outputs.iter().all(|it| it.max_emits == 1) => {
                Causes::Sole
            }
            _ => {
                // A reused or optional sample is less likely to be the frame than to be about it.
                let mut inputs: Vec<_> = self.inputs[driving].iter_mut().collect();
                inputs.sort_by_key(|input| (input.select == Select::Latest, input.optional));
                inputs
                    .into_iter()
                    .zip(0..)
                    .for_each(|(input, rank)| input.rank_as_cause(rank, &self.stamp));
                self.outputs.iter_mut().for_each(|output| output.frames = Frames::Ranked);
                Causes::Ranked
            }
        };
    }

    /// For a source: what it emits from now on was captured then, or with `None` when the stamp says.
    #[inline]
    pub(crate) fn begin_frames_at(&mut self, time: Option<Instant>) {
        each(&mut self.outputs, |output| output.frames = Frames::New(time));
    }

    /// Before an activation, makes its frame that of the sample that has fired it.
    #[inline]
    pub(crate) fn follow_cause(&mut self) {
        match self.causes {
            Causes::None => {}
            Causes::Sole => {
                if let Some(sample) = self.inputs[0].peek() {
                    each(
                        &mut self.outputs,
                        #[inline(always)]
                        |output| output.frames = Frames::Of(sample.metadata.by_fields()),
                    );
                }
            }
            Causes::Ranked => self.follow_ranked(),
        }
    }

    #[inline(never)]
    fn follow_ranked(&mut self) {
        let firing = self.inputs.iter_mut().filter_map(|input| Some((input.firing_rank()?, input)));
        let first = firing.min_by_key(|&(rank, _)| rank).and_then(|(_, input)| input.peek());
        first.inspect(|sample| self.stamp.follow(&sample.metadata));
        self.stamp.forget_rank();
    }

    /// Settles what an activation is offered, and returns whether any of that is new.
    #[inline(always)]
    pub(crate) fn offer(&mut self) -> bool {
        let mut has_new = false;
        each(
            &mut self.inputs,
            #[inline(always)]
            |input| has_new |= input.offer(),
        );
        has_new
    }

    /// Whether there is a new sample, and room for an activation. If so, all is ready for that.
    #[inline(always)]
    pub(crate) fn offer_if_room(&mut self) -> bool {
        let [input] = &mut self.inputs[..] else { return self.offer_any_if_room() };
        if !input.is_plain() {
            return self.offer_any_if_room();
        }
        let Some(sample) = input.offer_plain() else { return false };
        let mut have_room = true;
        each(
            &mut self.outputs,
            #[inline(always)]
            |output| {
                output.frames = Frames::Of(sample.metadata.by_fields());
                have_room &= output.blocked().is_none();
            },
        );
        have_room
    }

    #[inline(never)]
    fn offer_any_if_room(&mut self) -> bool {
        let is_due = self.offer() && self.have_room();
        if is_due {
            self.follow_cause();
        }
        is_due
    }

    /// Whether every output has room for a whole activation.
    #[inline(always)]
    pub(crate) fn have_room(&mut self) -> bool {
        let mut have_room = true;
        each(
            &mut self.outputs,
            #[inline(always)]
            |output| have_room &= output.blocked().is_none(),
        );
        have_room
    }

    /// Returns whether only a producer can give any input anything more to do.
    #[inline(always)]
    pub(crate) fn end_activation(&mut self) -> bool {
        let (mut is_idle, may_meet_end) = (true, self.may_meet_end);
        each(
            &mut self.inputs,
            #[inline(always)]
            |input| {
                is_idle &= input.end_activation()
                    && !(may_meet_end && input.is_closed() && input.is_connected());
            },
        );
        is_idle
    }

    /// Whether it has consumers, and they have all finished.
    #[inline]
    pub(crate) fn nobody_listens(&self) -> bool {
        self.may_meet_end
            && self.listeners.as_ref().is_some_and(|listeners| listeners.load(Acquire) == 0)
    }
}
