//! The sending end of a port's edges: its room, and its loans. `emit.rs` sends through it.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::backpressure::Backpressure;
use super::content::{Content, Copyable};
use super::envelope::Envelope;
use super::foreign::ForeignStore;
use super::metadata::Carried;
use super::port::OutputDeclaration;
use super::queue::Pusher;
use super::skips::Skips;
use super::stamp::Stamp;
use crate::base::{Code, Error, Failure, Result, each};
use crate::tensor::{Extents, Pool};

/// A payload on its way out.
pub(crate) struct Outgoing {
    pub(crate) content: Content,
    /// The metadata of a received sample that is passed on.
    pub(crate) forwarded: Option<Carried>,
}

impl Outgoing {
    /// Whether it is a loan that still has to be written.
    #[inline]
    pub(crate) fn is_unwritten(&self) -> bool {
        self.content.view().is_some_and(|view| view.operand.storage.is_unwritten())
    }
}

/// Where an output's payloads live.
pub(crate) enum Store {
    Values,
    Slots(Box<Pool>),
    /// Slots that regions have recorded, with these extents.
    Captured(Box<Pool>, Box<[Extents]>),
    /// In other outputs' slots. Holds the greatest extents that its consumers expect.
    PassThrough(Option<Box<Extents>>),
    /// In memory that others own.
    Foreign(Box<ForeignStore>),
}

/// What an output with `backpressure = retry` remembers about its loans.
#[derive(Default)]
struct Demand {
    /// In the current activation.
    lent: usize,
    was_refused: bool,
    /// How many slots a retry needs, free or on loan, if the lack of one is what it was refused for.
    needed: Option<usize>,
}

/// Which frame a plain `emit` belongs to.
pub(super) enum Frames {
    /// A new one. A source knows its capture time beforehand.
    New(Option<Instant>),
    /// That of the sample that has fired the activation.
    Of(Carried),
    /// The same, where the stamp keeps track of it.
    Ranked,
}

/// The frame ids of an operator's own that an output has seen.
#[derive(Default)]
pub(super) struct Numbering {
    pub(super) latest: u64,
    /// How often they have gone down.
    pub(super) runs: u8,
}

/// An output port's state between activations.
#[repr(C)] // What each activation touches comes first, and so shares cache lines.
pub struct Outbox {
    /// In the current activation.
    pub(super) emits: usize,
    pub(crate) max_emits: usize,
    pub(super) sequence: u64,
    pub(super) stamp: Arc<Stamp>,
    /// `None` also with several consumers, who share one value, and where it emits no plain values.
    pub(super) copyable: Option<Copyable>,
    pub(crate) retries: bool,
    /// Whether each sample is stamped with the time of sending, and copied to `emitted`.
    pub(super) is_watched: bool,
    /// Only its own activations take room away, so an output that stays silent is not asked again.
    pub(super) is_known_free: bool,
    pub(super) frames: Frames,
    pub(super) queues: SmallVec<[Pusher; 1]>,
    pub(super) store: Store,
    pub(crate) name: &'static str,
    /// Whether a loan may be read or emitted as it is.
    pub(crate) keeps_contents: bool,
    /// What has not been logged yet, if the session keeps an emit log.
    pub(super) emitted: Option<Vec<Content>>,
    pub(super) numbering: Box<Numbering>,
    /// What waits for its operator's postponed sets.
    pub(super) postponed: Vec<Envelope>,
    /// Those of an egress under `only_if`, if there is a join behind it.
    pub(crate) skips: Option<Arc<Skips>>,
    /// For an endpoint's output with slots, which can also emit what another process shares.
    pub(crate) beside_slots: Option<Box<ForeignStore>>,
    demand: Demand,
}

impl Outbox {
    pub(crate) fn new(
        declaration: &OutputDeclaration,
        queues: SmallVec<[Pusher; 1]>,
        store: Store,
        stamp: Arc<Stamp>,
    ) -> Self {
        Self {
            name: declaration.name,
            max_emits: declaration.max_emits,
            retries: declaration.retry,
            keeps_contents: declaration.keep_contents,
            is_watched: false,
            emitted: None,
            copyable: declaration
                .payload
                .copyable
                .filter(|_| queues.len() <= 1 && matches!(store, Store::Values)),
            queues,
            store,
            sequence: 0,
            stamp,
            emits: 0,
            is_known_free: false,
            frames: Frames::New(None),
            numbering: Box::default(),
            postponed: Vec::new(),
            skips: None,
            beside_slots: None,
            demand: Demand::default(),
        }
    }

    pub(crate) fn is_connected(&self) -> bool {
        !self.queues.is_empty()
    }

    /// For a consumer that wants to know when each sample was sent.
    pub(crate) fn time_emits(&mut self) {
        self.is_watched = true;
    }

    /// For [`take_emitted`](Self::take_emitted).
    pub(crate) fn keep_emits(&mut self) {
        (self.is_watched, self.emitted) = (true, Some(Vec::new()));
    }

    pub(crate) fn take_emitted(&mut self) -> impl Iterator<Item = Content> {
        self.emitted.iter_mut().flat_map(|emitted| emitted.drain(..))
    }

    #[inline]
    pub(crate) fn pool(&mut self) -> Option<&mut Pool> {
        match &mut self.store {
            Store::Slots(pool) | Store::Captured(pool, _) => Some(pool),
            Store::Values | Store::PassThrough(_) | Store::Foreign(_) => None,
        }
    }

    /// Restricts an egress to one of its slots, or lifts that.
    pub(crate) fn lend_only(&mut self, slot: Option<usize>) {
        if let Store::Captured(pool, _) = &mut self.store {
            (pool.only, self.is_known_free) = (slot, false);
        }
    }

    #[inline(always)]
    fn has_full_queue(&self) -> bool {
        let mut is_full = false;
        each(
            &self.queues,
            #[inline(always)]
            |queue| is_full |= !queue.has_room(),
        );
        is_full
    }

    /// Why there is no room for a whole activation.
    #[inline(always)]
    pub(crate) fn blocked(&mut self) -> Option<Backpressure> {
        if self.is_known_free {
            return None;
        }
        if self.has_full_queue() {
            return Some(Backpressure::QueueFull);
        }
        self.is_known_free = self.pool().is_none() || self.has_slots();
        (!self.is_known_free).then_some(Backpressure::Exhausted)
    }

    fn has_slots(&mut self) -> bool {
        let emits = self.max_emits;
        self.pool().is_some_and(|pool| pool.has_room(emits)) && !self.is_short()
    }

    /// Whether a retry would be refused a loan again. The operator's own loans are no help to it.
    #[inline]
    pub(crate) fn is_short(&mut self) -> bool {
        let Some(slots) = self.demand.needed else { return false };
        self.pool().is_some_and(|pool| !(pool.has_room(slots) && pool.has_free_slot()))
    }

    /// Ends an activation that may be tried again. The first retry needs only one slot, since the
    /// operator may ask for less; a later one needs more than it had.
    pub(crate) fn note_refusal(&mut self, refusal: Option<Backpressure>) {
        let Demand { lent, was_refused, needed } = std::mem::take(&mut self.demand);
        if was_refused && refusal == Some(Backpressure::Exhausted) {
            self.is_known_free = false;
            self.demand.needed = Some(1 + needed.map_or(0, |_| lent.saturating_sub(self.emits)));
        }
    }

    /// Room at the first emit is room for all of an activation's.
    #[inline]
    pub(crate) fn is_backpressured(&self) -> bool {
        self.retries && self.emits == 0 && self.has_full_queue()
    }

    /// How many samples the current activation has sent to anyone.
    pub(crate) fn sent(&self) -> usize {
        if self.is_connected() { self.emits } else { 0 }
    }

    /// Returns whether it has emitted.
    #[inline]
    pub(crate) fn end_activation(&mut self) -> bool {
        std::mem::take(&mut self.emits) > 0
    }

    /// Lends a slot with these extents, or with the settled ones.
    pub(crate) fn lend(&mut self, extents: Option<Extents>) -> Result<Outgoing> {
        let name = self.name;
        let (pool, captured) = match &mut self.store {
            Store::Slots(pool) => (pool, None),
            Store::Captured(pool, recorded) => (pool, Some(recorded)),
            Store::PassThrough(_) => {
                return Err(self.misuse("is `pass_through`, so it has no slots"));
            }
            Store::Foreign(_) => return Err(self.misuse("is `foreign`, so it has no slots")),
            Store::Values => {
                return Err(self.misuse("has no slots: it is not declared as a `Tensor`"));
            }
        };
        let settled = pool.spec.extents;
        let extents = extents.unwrap_or(settled);
        let refuse = |why: String| {
            let message = format!("output `{name}` cannot lend a tensor of {extents:?}: {why}");
            Err(Error::new(Code::WrongLoanShape, message).into())
        };
        if let Some(recorded) = captured {
            if !recorded.contains(&extents) {
                let recorded: Vec<_> = recorded.iter().map(|it| format!("{it:?}")).collect();
                let recorded = recorded.join(", ");
                return refuse(format!(
                    "it feeds a region, which has recorded {recorded}; list each in its `shapes`"
                ));
            }
        } else if extents != settled && !pool.spec.covers(extents) {
            return refuse(format!("it is a {} of at most {settled:?}", pool.spec.ty));
        }
        match pool.lend(extents) {
            Some((view, lease)) => {
                self.demand.lent += usize::from(self.retries);
                view.operand.storage.expect_write(!self.keeps_contents && view.operand.len() > 0);
                let content = Content::tensor(view, &pool.spec.ty, Some(lease));
                Ok(Outgoing { content, forwarded: None })
            }
            None if self.retries => {
                self.demand.was_refused = true;
                Err(Backpressure::Exhausted.into())
            }
            None if self.max_emits == usize::MAX => Err(self
                .misuse("has no free slot for more of its tail; give it `backpressure = retry`")),
            None => Err(self.misuse("has no free slot; emit or drop its earlier loans first")),
        }
    }

    pub(super) fn misuse(&self, what: impl std::fmt::Display) -> Failure {
        Failure::msg(format_args!("output `{}` {what}", self.name))
    }
}
