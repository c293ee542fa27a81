//! Records a region once, and replays it at each activation.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::audit::Audit;
use super::recorder::{Boundaries, SlotSet};
use super::replays::{check_fit, replays};
use super::summary::Summary;
use super::undecided::{Launch, Undecided};
use crate::base::{Code, Dispatch, Error, Failure, Profile};
use crate::command::{DivisorMarks, Fault, Recording, passes};
use crate::edge::{Inbox, Outbox, Overrides, Ports};
use crate::graph::RegionId;
use crate::operator::Operators;
use crate::plan::Blueprint;
use crate::report::{Counters, RegionReport};
use crate::submit::{Replay, Submitter};
use crate::sync::Waker;
use crate::tensor::{Operand, Pool, Role};

pub(crate) struct RecordedRegion {
    index: RegionId,
    /// By slot, what a launch replays in turn.
    replays: Vec<Vec<Replay>>,
    /// The slot of the latest launch.
    slot: usize,
    overrides: Overrides,
    sets: Vec<SlotSet>,
    audit: Box<Audit>,
    /// Under the `research` profile, what tells of each `map`'s divisions by zero, with its member.
    research: Option<Vec<(usize, DivisorMarks)>>,
    undecided: Option<Box<Undecided>>,
}

impl RecordedRegion {
    /// Calls each member's `record`, and captures the result for each set of slots. The report
    /// has no counts yet.
    pub(crate) fn record(
        plan: &Blueprint,
        index: RegionId,
        operators: &Operators,
        boundaries: &Boundaries,
        submitter: &mut Submitter,
        waker: &Waker,
        counts: &Arc<Counters>,
    ) -> Result<(Self, RegionReport), Error> {
        let region = &plan.regions[index];
        let blame = |fault| blame(plan, index, fault, Code::MemberFailed);
        let sets = (0..region.options.slots)
            .map(|it| SlotSet::new(plan, region, boundaries, it, submitter));
        let sets: Vec<_> = sets.collect();
        let (mut recording, fingerprint, overrides) =
            sets[0].record(plan, region, operators).map_err(blame)?;

        let mut research =
            (plan.operators[region.chain[0]].policy.profile == Profile::Research).then(Vec::new);
        if let Some(marks) = &mut research {
            recording = passes::mark_divisors(recording, marks);
        }
        recording = passes::mark_varying(recording);
        recording = if plan.streams.regions[index].fuses {
            let links: HashSet<_> = sets[0].links().map(Operand::id).collect();
            passes::fuse(recording, plan.options.fusion_seed, |it| {
                links.contains(&it.id()) || matches!(it.storage.role, Role::Scratch)
            })
        } else {
            passes::freeze(recording)
        };
        check_fit(&recording, &sets, submitter).map_err(|error| blame(error.into()))?;
        let replays = replays(plan, index, &recording, &sets, submitter).map_err(blame)?;
        let words = sets.iter().map(|set| set.verdict.clone()).collect::<Option<_>>();
        let undecided = words.map(|words| {
            Undecided::new(
                plan,
                index,
                words,
                submitter.all_timelines(),
                waker.clone(),
                Arc::clone(counts),
            )
        });
        let (audit, undecided) = (
            Box::new(Audit::new(fingerprint)),
            undecided.transpose().map_err(|it| blame(it.into()))?.map(Box::new),
        );
        let this = Self {
            index,
            slot: replays.len() - 1,
            replays,
            overrides,
            sets,
            audit,
            research,
            undecided,
        };
        let report = this.report(plan, &recording);
        tracing::debug!(region = report.name, nodes = report.nodes.total(), took = ?report.capture_time, "recorded");
        Ok((this, report))
    }

    fn report(&self, plan: &Blueprint, recording: &Recording) -> RegionReport {
        let region = &plan.regions[self.index];
        let parts = self.replays[0].iter().map(Replay::nodes);
        let nodes = parts.reduce(|all, part| Some(all?.and(part?))).flatten();
        let is_replayed = nodes.is_some() && self.research.is_none();
        let summary = Summary {
            recording,
            names: region.chain.iter().map(|&it| &*plan.operators[it].name).collect(),
        };
        RegionReport {
            name: region.name.clone(),
            dispatch: if is_replayed { Dispatch::Captured } else { Dispatch::Ordinary },
            captures: nodes.map_or(0, |_| self.slots() as u64),
            capture_time: self.replays.iter().flatten().map(|replay| replay.capture_time).sum(),
            launches: 0,
            skipped: 0,
            at_limit: 0,
            nodes: nodes.unwrap_or_default(),
            fused: summary.fused(),
            kernels: summary.kernels(),
            boundaries: summary.boundaries(),
            backpressure_waits: 0,
            time: None,
        }
    }

    pub(crate) fn slots(&self) -> usize {
        self.replays.len()
    }

    /// Makes the egress lend the slot that goes with the next sample's. False if there is no sample.
    pub(crate) fn pair_slots(&self, ports: &mut Ports) -> bool {
        let ([inbox], [outbox], 2..) =
            (&mut ports.inputs[..], &mut ports.outputs[..], self.slots())
        else {
            return true;
        };
        let slot = inbox.next_slot();
        outbox.lend_only(slot);
        slot.is_some()
    }

    /// The slot of the next launch, given that of its ingress.
    #[inline]
    fn next_slot(&self, ingress: Option<usize>, outputs: &mut [Outbox]) -> Option<usize> {
        match (ingress, outputs.first_mut().and_then(Outbox::pool)) {
            (_, Some(pool)) => pool.next_slot().filter(|&slot| ingress.is_none_or(|it| it == slot)),
            (Some(slot), None) => Some(slot),
            (None, None) => Some((self.slot + 1) % self.slots()),
        }
    }

    /// Launches the region, and publishes its egress without waiting for the GPU, unless that has a decision to
    /// take. The ingress must have a sample, and the egress must have room.
    #[inline(never)]
    pub(crate) fn launch(
        &mut self,
        plan: &Blueprint,
        operators: &Operators,
        ports: &mut Ports,
        submitter: &mut Submitter,
    ) -> Result<(), Error> {
        let index = self.index;
        let blame = |fault| blame(plan, index, fault, Code::GpuFailed);
        let blame_region = |failure: Failure| blame(failure.into());
        let ingress =
            ports.inputs.first_mut().map(|it| it.take().expect("the trigger saw a sample"));
        // The egress is lent only after the launch, which thus leaves sooner.
        let slot =
            self.next_slot(ingress.as_ref().and_then(|it| it.content.slot()), &mut ports.outputs);
        self.slot = slot.expect("the egress had room, and the slots were paired");
        self.undecided.iter().for_each(|it| it.before_launch(self.slot));

        if self.research.is_some() {
            // SAFETY: as below.
            unsafe { self.step_through(plan, operators, submitter)? };
        } else {
            for replay in &self.replays[self.slot] {
                // SAFETY: a region stays with its partition's submitter, and the ingress is held here. The egress
                // is free, and only this task can lend it.
                unsafe { replay.launch(submitter) }.map_err(blame)?;
            }
        }

        let mut result = None;
        if let [outbox] = &mut ports.outputs[..] {
            let loan = outbox.lend(None).map_err(blame_region)?;
            assert_eq!(loan.content.slot(), Some(self.slot), "the slot that was written is lent");
            let metadata = outbox.overridden(ingress.map(|it| it.metadata), &self.overrides);
            if self.undecided.is_none() {
                return outbox.emit(loan, Some(metadata)).map_err(blame_region);
            }
            result = Some((loan, metadata));
        }
        let Some(undecided) = &mut self.undecided else { return Ok(()) };
        // Each launch of a region without an ingress is a frame, also one that is skipped.
        ports.outputs.iter_mut().for_each(Outbox::use_up_number);
        let launch =
            Launch { slot: self.slot, result, entered: ports.stamp.entered(), is_skipped: false };
        undecided
            .add(launch, plan.streams.regions[index].streams[self.slot])
            .map_err(|it| blame(it.into()))?;
        self.deliver(plan, ports).map(drop)
    }

    /// Launches it under the `research` profile.
    ///
    /// # Safety
    /// As for [`Replay::launch`].
    #[cold]
    unsafe fn step_through(
        &mut self,
        plan: &Blueprint,
        operators: &Operators,
        submitter: &mut Submitter,
    ) -> Result<(), Error> {
        self.audit(plan, operators)?;
        let blame = |fault, code| blame(plan, self.index, fault, code);
        let mut outputs = self.sets[self.slot].rewritten(plan, &plan.regions[self.index]);
        outputs
            .try_for_each(|output| submitter.poison(output.operand))
            .map_err(|it| blame(it.into(), Code::GpuFailed))?;
        for replay in &self.replays[self.slot] {
            // SAFETY: the conditions are the same.
            unsafe { replay.step_through(submitter) }.map_err(|it| blame(it, Code::GpuFailed))?;
        }
        self.research.iter().flatten().try_for_each(|(member, marks)| {
            let judged = submitter.download(&marks.0).and_then(|it| DivisorMarks::judge(&it));
            judged.map_err(|failure| {
                blame(Fault { suspects: vec![*member], failure }, Code::MemberFailed)
            })
        })
    }

    /// Fails if its members would now record anything else than they did.
    pub(crate) fn audit(&mut self, plan: &Blueprint, operators: &Operators) -> Result<(), Error> {
        let audited = self.audit.run(
            &self.sets[0],
            self.overrides,
            plan,
            &plan.regions[self.index],
            operators,
        );
        audited.map_err(|fault| blame(plan, self.index, fault, Code::MemberFailed))
    }

    /// Whether the latest audit was so slow that the clock should not ask for another yet.
    pub(crate) fn rests_from_audit(&self) -> bool {
        Instant::now() < self.audit.rests_until
    }

    /// Whether the GPU decides how its launches end.
    pub(crate) fn decides(&self) -> bool {
        self.undecided.is_some()
    }

    /// `None` unless a launch has yet to be decided. Otherwise, whether nothing will wake the task for that.
    pub(crate) fn awaits_verdict(&self) -> Option<bool> {
        self.undecided.as_deref().filter(|it| !it.is_empty()).map(Undecided::is_polled)
    }

    /// Whether an undecided launch has the slots that the next one needs.
    pub(crate) fn is_occupied(&self, ports: &mut Ports) -> bool {
        self.undecided.as_deref().filter(|it| !it.is_empty()).is_some_and(|undecided| {
            let ingress = ports.inputs.first().and_then(Inbox::next_slot);
            ports.outputs.iter_mut().filter_map(Outbox::pool).for_each(Pool::collect);
            self.next_slot(ingress, &mut ports.outputs).is_none_or(|slot| undecided.has(slot))
        })
    }

    /// Publishes the oldest undecided launch, or drops it if it was skipped. False if its verdict is not there yet.
    pub(crate) fn deliver(&mut self, plan: &Blueprint, ports: &mut Ports) -> Result<bool, Error> {
        let blame = |failure: Failure| blame(plan, self.index, failure.into(), Code::GpuFailed);
        let Some(undecided) = &mut self.undecided else { return Ok(false) };
        let Some(Launch { result, entered, is_skipped, .. }) =
            undecided.take().map_err(|it| blame(it.into()))?
        else {
            return Ok(false);
        };
        if let Some((loan, metadata)) = result {
            ports.skips.iter().for_each(|skips| skips.note(&metadata, is_skipped));
            if !is_skipped {
                ports.stamp.enter_budget(entered);
                ports.outputs[0].emit_numbered(loan, metadata).map_err(blame)?;
            }
        }
        Ok(true)
    }

    /// Drops the results that will never be published, and returns their number.
    pub(crate) fn discard_undecided(&mut self) -> usize {
        self.undecided.as_deref_mut().map_or(0, Undecided::discard)
    }
}

fn blame(
    plan: &Blueprint,
    region: RegionId,
    Fault { suspects, failure }: Fault,
    code: Code,
) -> Error {
    let region = &plan.regions[region];
    let name = |&position: &usize| format!("`{}`", plan.operators[region.chain[position]].name);
    let names: Vec<_> = suspects.iter().map(name).collect();
    let member = if names.is_empty() { "" } else { ": member " };
    failure.blame(code, format!("{}{member}{}", region.title(), names.join(" or ")))
}
