//! What the scheduler activates: an operator outside any region, or a whole region.
//!
//! `consider.rs` decides whether it runs, and `activate.rs` runs it.

use std::sync::Arc;
use std::time::Instant;

use super::observation::Observation;
use super::partition_state::PartitionState;
use super::settings::Evaluated;
use super::shared_state::Route;
use super::{observation, uncaptured};
use crate::base::{Error, Failure, Profile, Result};
use crate::edge::{Backpressure, Inbox, Outbox, Ports, Select};
use crate::operator::{OperatorId, PlaceId, Running};
use crate::plan::{TaskPlan, blame_operator};
use crate::region::{Boundaries, RecordedRegion};
use crate::report::Counters;
use crate::tensor::Sets;

#[repr(C, align(64))] // What each activation touches comes first, and so shares cache lines.
pub(crate) struct Task {
    /// Whether any new sample makes it due, and it has no extras.
    pub(super) is_plain: bool,
    /// Whether it has `on_spin` and no inputs, and no extras either.
    pub(super) is_plain_source: bool,
    /// Whether an activation has more to prepare and conclude than its inputs.
    pub(super) has_extras: bool,
    /// Whether nothing but its producers can make it due, or end it.
    pub(super) follows_producers: bool,
    pub(super) is_observed: bool,
    /// Its last activation met backpressure, and is owed once there is room.
    pub(super) retrying: bool,
    pub(super) finished: bool,
    /// It is `restartable`, and the activation that is ending has failed before it emitted, and so is tried again.
    pub(super) has_failed: bool,
    /// What the activation that is ending met.
    pub(super) refusal: Option<Backpressure>,
    /// That of its first operator.
    pub(super) place: PlaceId,
    /// The latest round in which it ran.
    pub(super) last_round: u64,
    pub(super) region: Option<Box<RecordedRegion>>,
    pub(super) running: Running,
    pub(crate) plan: TaskPlan,
    pub(super) ports: Ports,
    pub(super) settings: Evaluated,
    /// That of the activation under way.
    pub(super) observation: Option<Observation>,
    /// When it was last seen not to be due. Needed only for `max_start_delay`.
    pub(super) last_idle: Option<Instant>,
    /// Set if it writes state that is read downstream.
    pub(super) route: Option<Arc<Route>>,
    /// The first that it has made of such state, while earlier frames may be under way.
    pub(super) postponed: Option<Sets>,
    /// Set if it is also fed by `background` operators, for which it does not stay.
    pub(super) foreground_inputs: Option<Box<[usize]>>,
}

impl Task {
    /// Records and captures a region, or loads the kernels of an operator that records.
    pub(crate) fn new(
        state: &mut PartitionState,
        plan: TaskPlan,
        mut ports: Ports,
        boundaries: &Boundaries,
    ) -> Result<Self, Error> {
        state.status.turn_to(plan.head);
        let PartitionState { plan: blueprint, operators, submitter, metrics, requests, .. } = state;
        let (head, place) = (plan.head, blueprint.operators[plan.head].place);
        let mut region = None;
        if let Some(id) = plan.region {
            let counts = &metrics.operators[head].counters;
            let (mut recorded, report) = RecordedRegion::record(
                blueprint,
                id,
                operators,
                (boundaries, ports.listeners.clone()),
                submitter,
                requests,
                counts,
            )?;
            if plan.audits.at_start_up || recorded.needs_early_audit() {
                recorded.audit(blueprint, operators)?;
            }
            metrics.enter_region(id, head, report);
            region = Some(recorded.into());
        } else if let Some(operator) = operators[place].as_capture() {
            let rehearsed =
                Failure::catch(|| uncaptured::rehearse(blueprint, head, operator, submitter));
            rehearsed.map_err(|failure| blame_operator(blueprint, head, failure, ""))?;
        }
        let feeders = plan.inputs.iter().enumerate().filter_map(|(port, &it)| {
            Some((port, state.plan.task_of(state.plan.edge_into(it)?.from.operator).head))
        });
        let (own, helpers): (Vec<_>, Vec<_>) =
            feeders.partition(|&(_, it)| state.requests.endings.is_foreground(it));
        let foreground_inputs =
            (!own.is_empty() && !helpers.is_empty()).then(|| own.iter().map(|it| it.0).collect());

        let running = Running {
            id: head,
            is_source: state.plan.is_source(head),
            name: state.plan.operators[head].name.clone(),
            requests: Arc::clone(&state.requests),
            counts: Arc::clone(&state.metrics.operators[head].counters),
            stamp: Arc::clone(&ports.stamp),
            first: None,
            began: None,
        };
        let mut task = Self {
            settings: Evaluated::new(state, &plan, &mut ports)?,
            running,
            is_plain: false,
            is_plain_source: false,
            has_extras: true,
            follows_producers: false,
            is_observed: observation::is_wanted(&state.plan.options),
            observation: None,
            last_round: 0,
            last_idle: None,
            retrying: false,
            refusal: None,
            finished: false,
            has_failed: false,
            route: None,
            postponed: None,
            foreground_inputs,
            plan,
            place,
            region,
            ports,
        };
        task.classify();
        Ok(task)
    }

    pub(super) fn classify(&mut self) {
        let Evaluated { trigger, complete_after, max_start_delay } = &self.settings;
        let TaskPlan { policy, may_retry, .. } = self.plan;
        let sends_late =
            self.postponed.is_some() || self.region.as_ref().is_some_and(|region| region.decides());
        let needs_review = self.finished
            || sends_late
            || self.ports.inputs.iter().any(|input| input.select == Select::Latest)
            || self.region.as_ref().is_some_and(|region| region.slots() > 1);
        self.follows_producers = trigger.is_by_samples
            && complete_after.is_none()
            && !(self.plan.lingers || sends_late)
            && !self.ports.inputs.iter().any(Inbox::has_max_age);
        self.has_extras = !(trigger.is_by_samples || trigger.spins())
            || max_start_delay.is_some()
            || policy.budget.is_some()
            || policy.profile != Profile::Standard
            || may_retry
            || self.route.is_some()
            || self.is_observed;
        let is_plain = !needs_review && !self.has_extras;
        self.is_plain = is_plain && trigger.is_by_any_sample && complete_after.is_none();
        self.is_plain_source = is_plain && trigger.spins() && self.ports.inputs.is_empty();
    }

    /// From now on it runs only when the route's marker is through.
    pub(super) fn hold_for(&mut self, route: Arc<Route>) {
        self.route = Some(route);
        self.classify();
    }

    /// The task that the state of its last frame is still on its way to.
    pub(super) fn awaited_reader(&self) -> Option<OperatorId> {
        Some(self.route.as_ref()?.stop()?.head)
    }

    /// Whether it has results that it has not queued yet.
    pub(super) fn keeps_samples_back(&self) -> bool {
        self.region.as_ref().is_some_and(|it| it.awaits_verdict().is_some())
            || self.ports.outputs.iter().any(Outbox::has_tail)
    }

    /// Evaluates its expressions again, after a restart's `start`.
    pub(crate) fn restart(&mut self, state: &PartitionState) -> Result<(), Error> {
        self.settings = Evaluated::new(state, &self.plan, &mut self.ports)?;
        self.classify();
        self.running.counts.restarts.add(1);
        Ok(())
    }

    /// Fails if it is a region whose members would now record anything else than they did.
    pub(crate) fn audit(&mut self, state: &PartitionState) -> Result<(), Error> {
        let Some(region) = &mut self.region else { return Ok(()) };
        let Counters { audited, activations, .. } = &*self.running.counts;
        audited.set(activations.get());
        state.status.turn_to(self.plan.head);
        region.audit(&state.plan, &state.operators)
    }
}
