//! Keeps a launch's result back until the GPU has told whether it is one.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::semaphore_waits::SemaphoreWaits;
use super::verdict::{Verdict, VerdictWord};
use crate::base::{Error, Profile, Wait};
use crate::command::SemaphoreUse;
use crate::edge::{Carried, Metadata, Moment, Outgoing, Received};
use crate::graph::RegionId;
use crate::order::{StreamId, Ticket, Timelines, Watcher};
use crate::plan::Blueprint;
use crate::report::Counters;
use crate::sync::{Reason, Waker};

/// A launch whose verdict has not been seen yet.
pub(super) struct Launch {
    pub(super) slot: usize,
    pub(super) entered: Option<Moment>,
    pub(super) is_skipped: bool,
}

/// What tells whether a launch has a result. Each list is by slot.
pub(super) enum Verdicts {
    Words(Vec<VerdictWord>),
    /// With how many waits are over once those of its launch are.
    Waits(SemaphoreWaits, Vec<u64>),
}

/// How the host learns of a verdict.
enum Learning {
    /// It waits for each launch.
    AtOnce,
    /// A spinning partition polls the word.
    Polled,
    /// Another thread waits, and wakes the task. It keeps the first failure.
    Watched(Watcher<()>, Arc<OnceLock<Error>>),
}

/// The launches of a region with `until`, `only_if` or a wait for a semaphore, oldest first. Each set of slots has at most one.
pub(super) struct Undecided {
    launches: VecDeque<(Launch, StreamId, Ticket)>,
    verdicts: Verdicts,
    /// By slot, what its launch will publish on each egress.
    pub(super) results: Vec<Vec<(Outgoing, Carried)>>,
    /// By slot, the ingresses of a launch that waits for a semaphore.
    kept: Vec<Vec<Received>>,
    learning: Learning,
    timelines: Timelines,
    counts: Arc<Counters>,
}

impl Undecided {
    /// `waker` is that of the region's task.
    pub(super) fn new(
        plan: &Blueprint,
        region: RegionId,
        verdicts: Verdicts,
        timelines: &Timelines,
        waker: Waker,
        counts: Arc<Counters>,
    ) -> Result<Self, Error> {
        let stream = plan.streams.regions[region].streams[0];
        let learning = match plan.streams.all[stream].wait {
            _ if plan.options.clock.is_manual() || timelines[stream].stream.is_immediate() => {
                Learning::AtOnce
            }
            // Its next launch would block the thread that has to publish this one.
            _ if plan.operators[plan.regions[region].members[0]].policy.profile
                == Profile::Research
                && matches!(verdicts, Verdicts::Waits(..)) =>
            {
                Learning::AtOnce
            }
            Wait::Spin => Learning::Polled,
            Wait::Sleep => {
                let failure = Arc::new(OnceLock::new());
                let first = Arc::clone(&failure);
                let wake = move |(), done: Result<(), Error>| {
                    let _ = done.map_err(|error| first.set(error));
                    waker.wake(Reason::Event);
                };
                Learning::Watched(Watcher::start(Arc::clone(timelines), wake)?, failure)
            }
        };
        let slots = plan.regions[region].options.slots;
        let (launches, timelines) = (VecDeque::with_capacity(slots), Arc::clone(timelines));
        let task = plan.task_of(plan.regions[region].members[0]);
        let results = (0..slots).map(|_| Vec::with_capacity(task.outputs.len())).collect();
        let kept = (0..slots).map(|_| Vec::with_capacity(task.inputs.len())).collect();
        Ok(Self { launches, verdicts, results, kept, learning, timelines, counts })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.launches.is_empty()
    }

    pub(super) fn is_polled(&self) -> bool {
        matches!(self.learning, Learning::Polled)
    }

    pub(super) fn has(&self, slot: usize) -> bool {
        self.launches.iter().any(|(it, ..)| it.slot == slot)
    }

    pub(super) fn before_launch(&mut self, slot: usize, waits: &[SemaphoreUse]) {
        match &mut self.verdicts {
            Verdicts::Words(words) => words[slot].reset(),
            Verdicts::Waits(all, counts) => counts[slot] = all.expect(waits),
        }
    }

    /// Takes the samples of a launch that waits. If their producer had the slots back, its thread or stream would wait for the peer too.
    pub(super) fn keep(&mut self, slot: usize, samples: &mut Vec<Received>) {
        if let Verdicts::Waits(..) = self.verdicts {
            self.kept[slot].append(samples);
        }
    }

    /// It must be the stream's latest submission.
    pub(super) fn add(&mut self, launch: Launch, stream: StreamId) -> Result<(), Error> {
        let timeline = &self.timelines[stream];
        let ticket = timeline.submitted();
        self.launches.push_back((launch, stream, ticket));
        match &self.learning {
            Learning::AtOnce => timeline.wait(ticket),
            Learning::Polled => Ok(()),
            Learning::Watched(watcher, _) => {
                timeline.mark().map(|_| watcher.watch(stream, ticket, ()))
            }
        }
    }

    /// Takes and counts the oldest launch, if it has been decided.
    pub(super) fn take(&mut self) -> Result<Option<Launch>, Error> {
        let Some(&(Launch { slot, .. }, stream, ticket)) = self.launches.front() else {
            return Ok(None);
        };
        if !(self.is_polled() || self.timelines[stream].has_completed(ticket)) {
            let Learning::Watched(_, failure) = &self.learning else { return Ok(None) };
            return failure.get().map_or(Ok(None), |error| Err(error.copy()));
        }
        let verdict = match &self.verdicts {
            Verdicts::Words(words) => words[slot].get(),
            Verdicts::Waits(waits, counts) => waits.verdict(counts[slot])?,
        };
        Ok(self.launches.pop_front_if(|_| verdict != Verdict::Pending).map(|(mut launch, ..)| {
            self.kept[slot].clear();
            if verdict == Verdict::Skipped {
                self.counts.skipped.add(1);
                launch.is_skipped = true;
            } else if verdict == Verdict::AtLimit {
                self.counts.at_limit.add(1);
                self.results[slot]
                    .iter_mut()
                    .for_each(|(_, metadata)| metadata.flags |= Metadata::AT_LIMIT);
            }
            launch
        }))
    }

    /// Drops what a stop has left, once the streams have drained. Returns how many results that were.
    pub(super) fn discard(&mut self) -> usize {
        let decided = std::iter::from_fn(|| self.take().ok()?).filter(|it| !it.is_skipped).count();
        self.results.iter_mut().for_each(Vec::clear);
        self.kept.iter_mut().for_each(Vec::clear);
        decided + self.launches.drain(..).count()
    }
}
