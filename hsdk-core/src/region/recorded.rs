//! Records a region once, and replays it at each activation.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use super::ingresses::Ingresses;
use super::lowered::Lowered;
use super::recorder::Members;
use super::replays::Binder;
use super::semaphore_waits::SemaphoreWaits;
use super::shape::{CapturedShape, Common};
use super::slot_set::{Boundaries, SlotSet};
use super::summary::Summary;
use super::undecided::{Launch, Undecided, Verdicts};
use crate::base::{Code, Error, Failure};
use crate::command::{DivisorMarks, Fault};
use crate::edge::{Listeners, Outbox, Ports, Received};
use crate::gpu::Doorbell;
use crate::graph::RegionId;
use crate::operator::{Operators, Requests};
use crate::plan::Blueprint;
use crate::report::{Counters, RegionReport};
use crate::submit::Submitter;
use crate::tensor::{Operand, Pool};

pub(crate) struct RecordedRegion {
    index: RegionId,
    shapes: Vec<CapturedShape>,
    /// The shape and the slot of the latest launch.
    shape: usize,
    slot: usize,
    ingresses: Ingresses,
    /// Empty between launches, and kept for its memory.
    samples: Vec<Received>,
    undecided: Option<Box<Undecided>>,
    sets: Vec<SlotSet>,
    rests_until: Instant,
    counts: Arc<Counters>,
}

impl RecordedRegion {
    /// Calls each member's `record` for each shape, and captures the result for each set of slots. The report
    /// has no counts yet.
    pub(crate) fn record(
        plan: &Blueprint,
        index: RegionId,
        operators: &Operators,
        (boundaries, listeners): (&Boundaries, Option<Listeners>),
        submitter: &mut Submitter,
        requests: &Arc<Requests>,
        counts: &Arc<Counters>,
    ) -> Result<(Self, RegionReport), Error> {
        let (region, extents) = (&plan.regions[index], &plan.shapes[index]);
        let (task, slots) = (plan.task_of(region.members[0]), region.options.slots);
        let blame = |fault| blame(plan, index, fault, Code::MemberFailed);
        let sets: Vec<_> =
            (0..slots).map(|it| SlotSet::new(plan, region, boundaries, it, submitter)).collect();
        let members: Vec<_> =
            extents.iter().map(|it| Members::new(plan, region, it, &sets[0])).collect();
        let waits_passed = Doorbell::new();
        let lowered = members
            .iter()
            .map(|it| Lowered::new(plan, index, it, (&sets[0], &waits_passed), operators));
        let lowered = lowered.collect::<Result<Vec<_>, _>>().map_err(blame)?;

        let binder =
            Binder::new(plan, index, &lowered, &sets, submitter).map_err(|it| blame(it.into()))?;
        let mut report =
            Summary::new(plan, region, &lowered[0].recording).report(binder.internal_bytes);
        let ingresses = Ingresses::new(plan, region, submitter).map_err(|it| blame(it.into()))?;
        let common = Common { plan, task, sets: &sets, binder, ingresses: &ingresses };
        let shapes =
            extents.iter().zip(members).zip(lowered).map(|((extents, members), lowered)| {
                CapturedShape::new(&common, extents, members, lowered, submitter)
            });
        let shapes = shapes.collect::<Result<Vec<_>, _>>().map_err(blame)?;
        Summary::add_captures(&mut report, &shapes);
        tracing::debug!(region = report.name, nodes = report.nodes.total(), took = ?report.capture_time, "recorded");

        let verdicts = match sets.iter().map(|set| set.verdict.clone()).collect() {
            Some(words) => Some(Verdicts::Words(words)),
            None if shapes.iter().all(|it| it.waits.is_empty()) => None,
            None => {
                let (bell, requests) = (waits_passed.bell, Arc::clone(requests));
                let (head, is_source) = (task.head, task.inputs.is_empty());
                let waits = SemaphoreWaits::start(
                    Box::new(move || bell.rings()),
                    Box::new(move || {
                        requests.is_stopping()
                            || (is_source && requests.is_completing(head))
                            || listeners.as_ref().is_some_and(|it| it.load(Acquire) == 0)
                    }),
                );
                Some(Verdicts::Waits(waits.map_err(|it| blame(it.into()))?, vec![0; slots]))
            }
        };
        let (timelines, waker) = (submitter.all_timelines(), &requests.wakers[task.head]);
        let undecided = verdicts.map(|it| {
            Undecided::new(plan, index, it, timelines, waker.clone(), Arc::clone(counts))
        });
        let this = Self {
            index,
            shapes,
            shape: 0,
            slot: slots - 1,
            ingresses,
            samples: Vec::with_capacity(task.inputs.len()),
            undecided: undecided.transpose().map_err(|it| blame(it.into()))?.map(Box::new),
            sets,
            rests_until: Instant::now(),
            counts: Arc::clone(counts),
        };
        Ok((this, report))
    }

    pub(crate) fn slots(&self) -> usize {
        self.sets.len()
    }

    /// Makes each egress lend the slot of the next launch, which goes with the next samples'. False if there are none.
    pub(crate) fn pair_slots(&self, ports: &mut Ports) -> bool {
        let slot = match (self.slots(), &ports.inputs[..], ports.outputs.len()) {
            (1, ..) | (_, _, 0) | (_, [], 1) => return true,
            (slots, [], _) => Some((self.slot + 1) % slots),
            (_, inputs, _) => self.ingresses.next_slot(inputs),
        };
        ports.outputs.iter_mut().for_each(|outbox| outbox.lend_only(slot));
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

    /// Launches the region, and publishes its egresses without waiting for the GPU, unless that has a decision to
    /// take. Each ingress must have a sample, and each egress must have room.
    #[inline(never)]
    pub(crate) fn launch(
        &mut self,
        plan: &Blueprint,
        operators: &Operators,
        ports: &mut Ports,
        submitter: &mut Submitter,
    ) -> Result<(), Error> {
        let mut samples = std::mem::take(&mut self.samples);
        samples
            .extend(ports.inputs.iter_mut().map(|it| it.take().expect("the trigger saw a sample")));
        // The egresses are lent only after the launch, which thus leaves sooner.
        let slot = self.next_slot(self.ingresses.slot_of(&samples), &mut ports.outputs);
        self.slot = slot.expect("the egresses had room, and the slots were paired");
        self.enqueue(plan, operators, &samples, submitter)?;

        let (index, shape) = (self.index, &self.shapes[self.shape]);
        let blame = |failure: Failure| blame(plan, index, failure.into(), Code::GpuFailed);
        let egresses = shape.egresses.iter().zip(&shape.members.lineages);
        for (outbox, ((extents, overrides), lineage)) in ports.outputs.iter_mut().zip(egresses) {
            let loan = outbox.lend(Some(*extents)).map_err(blame)?;
            assert_eq!(loan.content.slot(), Some(self.slot), "the slot that was written is lent");
            let metadata =
                outbox.overridden(lineage.ingress.map(|it| samples[it].metadata), overrides);
            match &mut self.undecided {
                None => outbox.emit(loan, Some(metadata)).map_err(blame)?,
                Some(undecided) => undecided.results[self.slot].push((loan, metadata)),
            }
        }
        self.undecided.iter_mut().for_each(|it| it.keep(self.slot, &mut samples));
        samples.clear();
        self.samples = samples;

        let Some(undecided) = &mut self.undecided else { return Ok(()) };
        // Each launch of a region without an ingress is a frame, also one that is skipped.
        ports.outputs.iter_mut().for_each(Outbox::use_up_number);
        let launch = Launch { slot: self.slot, entered: ports.stamp.entered(), is_skipped: false };
        let added = undecided.add(launch, plan.streams.regions[index].streams[self.slot]);
        added.map_err(|it| blame(it.into()))?;
        self.deliver(plan, ports).map(drop)
    }

    /// Puts the work for these samples on the stream of the latest slot, whose egresses must be free.
    #[inline(always)]
    fn enqueue(
        &mut self,
        plan: &Blueprint,
        operators: &Operators,
        samples: &[Received],
        submitter: &mut Submitter,
    ) -> Result<(), Error> {
        let (index, slot) = (self.index, self.slot);
        let blame = |fault| blame(plan, index, fault, Code::GpuFailed);
        // With one shape, the outputs that feed it admit no other.
        if self.shapes.len() > 1 && !self.shapes[self.shape].fits(samples) {
            let shape = self.shapes.iter().position(|it| it.fits(samples));
            self.shape = shape.ok_or_else(|| blame(self.unknown_shape(samples).into()))?;
        }
        let is_in_line = self.ingresses.are_in_line(samples, slot);
        if !is_in_line {
            let place = (slot, plan.streams.regions[index].streams[slot]);
            self.ingresses.copy(samples, place, submitter).map_err(|it| blame(it.into()))?;
            self.counts.realigned.add(1);
        }
        self.undecided
            .iter_mut()
            .for_each(|it| it.before_launch(slot, &self.shapes[self.shape].waits));
        let is_stepped = self.shapes[self.shape].research.is_some();
        if is_stepped {
            self.prepare_to_step(plan, operators, submitter)?;
        }
        let shape = &self.shapes[self.shape];
        for replay in &(if is_in_line { &shape.replays } else { &shape.on_copies })[slot] {
            // SAFETY: a region stays with its partition's submitter, and the caller holds the ingresses. The egresses
            // are free, and only this task can lend them.
            unsafe {
                if is_stepped { replay.step_through(submitter) } else { replay.launch(submitter) }
            }
            .map_err(blame)?;
        }
        shape.research.iter().flatten().try_for_each(|(member, marks)| {
            let judged = submitter.download(&marks.0).and_then(|it| DivisorMarks::judge(&it));
            judged.map_err(|failure| {
                self::blame(
                    plan,
                    index,
                    Fault { suspects: vec![*member], failure },
                    Code::MemberFailed,
                )
            })
        })
    }

    #[cold]
    fn unknown_shape(&self, samples: &[Received]) -> Error {
        let met: Vec<_> =
            samples.iter().filter_map(|it| Some(it.content.view()?.extents)).collect();
        let known: Vec<_> = self.shapes.iter().map(|it| format!("{:?}", it.ingresses)).collect();
        let message = format!(
            "its ingresses have {met:?} together, but its `shapes` are {}",
            known.join(", ")
        );
        Error::new(Code::WrongLoanShape, message)
    }

    /// Under the `research` profile, audits it and spoils the outputs that the launch has to write anew.
    #[cold]
    fn prepare_to_step(
        &mut self,
        plan: &Blueprint,
        operators: &Operators,
        submitter: &mut Submitter,
    ) -> Result<(), Error> {
        self.audit(plan, operators)?;
        let renaming = self.sets[self.slot].in_place_of(&self.sets[0]);
        let outputs = self.shapes[self.shape].members.outputs(plan, &plan.regions[self.index]);
        let poisoned = outputs.filter(|it| !it.keeps_contents).try_for_each(|it| {
            submitter
                .poison(&Operand::prefix(Arc::clone(&renaming[&it.operand.id()]), it.operand.len()))
        });
        // The region may have a stream of its own.
        let poisoned = poisoned.and_then(|()| Ok(submitter.timeline(submitter.main()).settle()?));
        poisoned.map_err(|it| blame(plan, self.index, it.into(), Code::GpuFailed))
    }

    /// Fails if its members would now record anything else than they did.
    pub(crate) fn audit(&mut self, plan: &Blueprint, operators: &Operators) -> Result<(), Error> {
        let (started, region) = (Instant::now(), &plan.regions[self.index]);
        let rests =
            self.shapes.iter_mut().map(|it| it.audit.run(&it.members, plan, region, operators));
        let rest = rests.sum::<Result<Duration, _>>();
        self.rests_until =
            started + rest.map_err(|it| blame(plan, self.index, it, Code::MemberFailed))?;
        Ok(())
    }

    /// Whether it must be audited before its first launch.
    pub(crate) fn needs_early_audit(&self) -> bool {
        self.shapes.iter().any(|it| it.audit.is_urgent())
    }

    /// Whether the latest audit was so slow that the clock should not ask for another yet.
    pub(crate) fn rests_from_audit(&self) -> bool {
        Instant::now() < self.rests_until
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
            let ingress = self.ingresses.next_slot(&ports.inputs);
            ports.outputs.iter_mut().filter_map(Outbox::pool).for_each(Pool::collect);
            self.next_slot(ingress, &mut ports.outputs).is_none_or(|slot| undecided.has(slot))
        })
    }

    /// Publishes the oldest undecided launch, or drops it if it was skipped. False if its verdict is not there yet.
    pub(crate) fn deliver(&mut self, plan: &Blueprint, ports: &mut Ports) -> Result<bool, Error> {
        let blame = |failure: Failure| blame(plan, self.index, failure.into(), Code::GpuFailed);
        let Some(undecided) = &mut self.undecided else { return Ok(false) };
        let Some(Launch { slot, entered, is_skipped }) =
            undecided.take().map_err(|it| blame(it.into()))?
        else {
            return Ok(false);
        };
        for (outbox, (loan, metadata)) in
            ports.outputs.iter_mut().zip(undecided.results[slot].drain(..))
        {
            outbox.skips.iter().for_each(|skips| skips.note(&metadata, is_skipped));
            if !is_skipped {
                ports.stamp.enter_budget(entered);
                outbox.emit_numbered(loan, metadata).map_err(blame)?;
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
    let name = |&position: &usize| format!("`{}`", plan.operators[region.members[position]].name);
    let names: Vec<_> = suspects.iter().map(name).collect();
    let member = if names.is_empty() { "" } else { ": member " };
    failure.blame(code, format!("{}{member}{}", region.title(), names.join(" or ")))
}
