//! All that a region keeps for one of its shapes.

use super::audit::Audit;
use super::ingresses::Ingresses;
use super::lowered::Lowered;
use super::recorder::Members;
use super::replays::Binder;
use super::slot_set::SlotSet;
use crate::command::{DivisorMarks, Fault, SemaphoreUse};
use crate::edge::{Overrides, Received};
use crate::plan::{Blueprint, RegionShape, TaskPlan};
use crate::submit::{Replay, Submitter};
use crate::tensor::Extents;

pub(super) struct CapturedShape {
    /// By slot, what a launch replays in turn.
    pub(super) replays: Vec<Vec<Replay>>,
    /// The same on copies of the samples, if the [`Ingresses`] can need those.
    pub(super) on_copies: Vec<Vec<Replay>>,
    pub(super) ingresses: Vec<Extents>,
    /// With the metadata that the members have set on the way to each.
    pub(super) egresses: Vec<(Extents, Overrides)>,
    pub(super) members: Members,
    pub(super) audit: Audit,
    /// Those of one launch, in order.
    pub(super) waits: Vec<SemaphoreUse>,
    pub(super) research: Option<Vec<(usize, DivisorMarks)>>,
}

/// What all shapes of a region have in common.
pub(super) struct Common<'a> {
    pub(super) plan: &'a Blueprint,
    pub(super) task: &'a TaskPlan,
    pub(super) sets: &'a [SlotSet],
    pub(super) binder: Binder<'a>,
    pub(super) ingresses: &'a Ingresses,
}

impl CapturedShape {
    pub(super) fn new(
        Common { plan, task, sets, binder, ingresses }: &Common<'_>,
        extents: &RegionShape,
        members: Members,
        lowered: Lowered,
        submitter: &mut Submitter,
    ) -> Result<Self, Fault> {
        let (mut replays, mut on_copies) = (Vec::new(), Vec::new());
        for slot in 0..sets.len() {
            let mut renaming = binder.renaming(&lowered, slot);
            replays.push(binder.bind(&lowered, slot, &renaming, submitter)?);
            if let Some(copies) = ingresses.copies_in_place_of(&sets[0], slot) {
                renaming.extend(copies);
                on_copies.push(binder.bind(&lowered, slot, &renaming, submitter)?);
            }
        }
        let waits = lowered.recording.semaphore_uses().filter(|it| it.is_wait()).cloned().collect();
        let Lowered { baseline, research, .. } = lowered;
        let fed = task.inputs.iter().filter_map(|&it| plan.edge_into(it));
        let egresses =
            task.outputs.iter().map(|it| extents[it]).zip(baseline.overrides.iter().copied());
        Ok(Self {
            replays,
            on_copies,
            ingresses: fed.map(|edge| extents[&edge.from]).collect(),
            egresses: egresses.collect(),
            members,
            audit: Audit::new(baseline),
            waits,
            research,
        })
    }

    pub(super) fn fits(&self, samples: &[Received]) -> bool {
        let extents = samples.iter().filter_map(|it| it.content.view()).map(|it| &it.extents);
        extents.eq(&self.ingresses)
    }
}
