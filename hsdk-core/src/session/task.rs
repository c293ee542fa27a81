//! What the scheduler activates: an operator outside any region, or a whole region.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::direct;
use super::naming::{blame_operator, title};
use super::observer::{self, Observation};
use super::ports::Ports;
use super::region::RecordedRegion;
use super::schedule::{Routine, Schedule};
use super::trigger::Due;
use super::worker::Site;
use crate::error::{Error, Failure, Result};
use crate::execution::Profile;
use crate::graph::OperatorId;
use crate::operator::declaration::Violation;
use crate::operator::hosted::Kind;
use crate::operator::{Activation, Backpressure, Gate, GateState, Inbox, Moment, Outbox};
use crate::plan::Blueprint;
use crate::report::Counters;
use crate::tensor::Pool;

/// What came of offering a task a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Ran,
    /// Something else has changed, so it should be asked again.
    Progressed,
    NotDue(Due),
    Blocked(Backpressure),
    /// It waits for its restart.
    Paused,
    Finished,
}

pub(super) struct Task {
    /// The operator, or the region's first member, whose trigger the region has.
    pub(super) head: OperatorId,
    pub(super) region: Option<RecordedRegion>,
    pub(super) ports: Ports,
    pub(super) schedule: Schedule,
    pub(super) counts: Arc<Counters>,
    /// When the work of its latest activation entered its latency budget, if it has one.
    pub(super) entered: Option<Instant>,
    profile: Profile,
    /// It is a source, whose samples were captured when it began, however long it takes to emit them.
    stamps_first: bool,
    first_activation: Option<Instant>,
    /// When it was last seen not to be due. Kept only for `max_start_delay`.
    last_idle: Option<Instant>,
    /// Its last activation met backpressure, and is owed once there is room.
    retrying: bool,
    finished: bool,
}

impl Task {
    pub(super) fn new(
        site: &Site,
        head: OperatorId,
        region: Option<RecordedRegion>,
        mut ports: Ports,
    ) -> Result<Self, Error> {
        let schedule = Schedule::evaluate(site, head, &mut ports)?;
        let is_silent = site.plan.operators[head].capture_eligible && ports.outputs.is_empty();
        let stamps_first = !(is_silent || ports.inputs.iter().any(Inbox::is_connected));
        let counts = Arc::clone(&site.ledger.accounts[head].counters);
        let (first_activation, last_idle, retrying, finished) = Default::default();
        Ok(Self {
            head,
            region,
            ports,
            schedule,
            counts,
            entered: None,
            profile: site.plan.operators[head].policy.profile,
            stamps_first,
            first_activation,
            last_idle,
            retrying,
            finished,
        })
    }

    #[inline]
    pub(super) fn take_turn(&mut self, site: &mut Site) -> Result<Turn, Error> {
        let is_free = !self.finished
            && !site.requests.is_paused(self.head)
            && self.ports.outputs.iter().all(Outbox::is_wanted_and_has_room);
        let has_sent_all = self.has_sent_all();
        match (self.schedule.routine.filter(|_| is_free), &mut self.ports.inputs[..]) {
            (Some(Routine::PerSample), [input]) if input.has_queued() => input.offer_one(),
            (Some(Routine::PerSample), [input]) if !input.is_closed() => {
                return Ok(Turn::NotDue(Due::OnSample));
            }
            (Some(Routine::Spinning), _) if !(has_sent_all || site.requests.is_completing()) => {
                let holds = Failure::catch(|| {
                    Ok(site.operators[self.head].settings().declared_spin_condition())
                });
                if !holds
                    .map_err(|it| blame_operator(&site.plan, self.head, it, " in its trigger"))?
                {
                    return Ok(Turn::NotDue(Due::Polling));
                }
            }
            _ => return self.take_any_turn(site),
        }
        self.ports.stamp.begin_activation();
        self.ports.outputs.iter_mut().for_each(|output| output.begin_activation(None));
        self.run(site, false)?;
        if let [input] = &mut self.ports.inputs[..] {
            if !input.received_new() {
                input.discard_offer();
            }
            input.end_activation();
        }
        self.counts.activations.add(1);
        Ok(Turn::Ran)
    }

    #[inline(never)]
    fn take_any_turn(&mut self, site: &mut Site) -> Result<Turn, Error> {
        if self.finished {
            // Its producers may go on for the sake of their other consumers.
            let discarded = self.ports.inputs.iter_mut().any(Inbox::discard);
            return Ok(if discarded { Turn::Progressed } else { Turn::Finished });
        }
        if site.requests.is_paused(self.head) {
            return Ok(Turn::Paused);
        }
        self.ports.inputs.iter_mut().for_each(|input| input.refresh(site.clock()));
        if self.is_done(site.requests.is_completing()) {
            self.finish();
            return Ok(Turn::Progressed);
        }
        if self.region.as_ref().is_some_and(|region| !region.pair_slots(&mut self.ports)) {
            return Ok(Turn::NotDue(Due::OnSample));
        }
        let blocked = self.blocked(site.plan.operators[self.head].capture_eligible).map(|it| it.1);
        // A sample that the application keeps is in nobody's way until the trigger fires.
        let may_idle = |blocked| {
            blocked == Backpressure::Exhausted
                && !self.retrying
                && self.schedule.trigger.is_fired_from_outside()
        };
        if let Some(blocked) = blocked.filter(|&blocked| !may_idle(blocked)) {
            return Ok(Turn::Blocked(blocked));
        }
        let due = Failure::catch(|| {
            let settings = site.operators[self.head].settings();
            self.schedule.trigger.due(&mut self.ports.inputs, settings, site.clock())
        });
        let due = due.map_err(|it| blame_operator(&site.plan, self.head, it, " in its trigger"))?;
        if let (Some(blocked), Due::Now | Due::OnSample) = (blocked, due) {
            return Ok(Turn::Blocked(blocked));
        }
        let turn = match due {
            Due::Now => self.activate(site)?,
            Due::At(_) | Due::Polling | Due::OnEvent if self.retrying => self.activate(site)?,
            // Aligning may have discarded an ended input's last sample, and nothing else would tell.
            Due::OnSample if self.schedule.trigger.is_spent(&self.ports.inputs) => Turn::Progressed,
            due => Turn::NotDue(due),
        };
        self.last_idle = self.schedule.max_start_delay.map(|_| site.clock().now());
        Ok(turn)
    }

    /// The output that it has to wait for. Only `compute` can make anything of a refusal.
    fn blocked(&self, records: bool) -> Option<(&Outbox, Backpressure)> {
        let awaited =
            self.ports.outputs.iter().filter(|it| records || self.retrying || !it.retries);
        awaited.into_iter().find_map(|output| Some((output, output.blocked()?)))
    }

    fn has_sent_all(&self) -> bool {
        self.schedule.complete_after.is_some_and(|count| self.counts.activations.get() >= count)
    }

    fn is_done(&self, completing: bool) -> bool {
        let (Ports { inputs, outputs, .. }, trigger) = (&self.ports, &self.schedule.trigger);
        let mut consumers = outputs.iter().flat_map(Outbox::consumers_finished).peekable();
        let nobody_listens = consumers.peek().is_some() && consumers.all(|finished| finished);
        let is_source = !inputs.iter().any(Inbox::is_connected);
        nobody_listens
            || self.has_sent_all()
            || (is_source && completing && !trigger.gate().is_some_and(Gate::wind_down))
            || trigger.is_spent(inputs)
    }

    /// Sends end-of-stream down the edges, and discards what is still queued.
    pub(super) fn finish(&mut self) {
        self.finished = true;
        self.ports.outputs.iter().for_each(Outbox::close);
        if let Some(gate) = self.schedule.trigger.gate() {
            gate.close();
            self.counts.discarded.add(gate.discard());
        }
        self.ports.inputs.iter_mut().for_each(Inbox::abandon);
    }

    fn check_start_delay(&mut self, site: &Site, limit: Duration) -> Result<()> {
        let now = self.ports.stamp.time();
        let unseen_since =
            self.last_idle.map_or(site.awake_since, |idle| idle.max(site.awake_since));
        let due = self.schedule.trigger.due_since(&mut self.ports.inputs, site.clock());
        let due = due.unwrap_or(unseen_since);
        let resumed = (self.counts.restarts.get() > 0).then(|| site.requests.resumed(self.head));
        let able_since = resumed.flatten().unwrap_or(site.running_since);
        let delay = now.saturating_duration_since(due.max(able_since));
        if delay <= limit {
            return Ok(());
        }
        self.counts.late_starts.add(1);
        match site.plan.operators[self.head].declaration.on_violation {
            Violation::Report => Ok(()),
            Violation::Degrade => {
                self.ports.stamp.degrade();
                Ok(())
            }
            Violation::Fail => Err(Failure::msg(format_args!(
                "it was due for {delay:.1?} before it could start, but its `max_start_delay` is {limit:.1?}"
            ))),
        }
    }

    /// The earliest entry of the samples at hand, or now if the work enters the budget here.
    fn entry(&mut self) -> Instant {
        let new = self.ports.inputs.iter_mut().filter(|it| it.shares_budget && it.has_new());
        let earliest = new.filter_map(|input| input.peek()?.entered).min();
        earliest.map_or_else(|| self.ports.stamp.time(), Instant::from)
    }

    fn activate(&mut self, site: &mut Site) -> Result<Turn, Error> {
        let policy = site.plan.operators[self.head].policy;
        self.ports.stamp.begin_activation();
        if !self.retrying {
            if let Some(limit) = self.schedule.max_start_delay {
                let checked = self.check_start_delay(site, limit);
                checked.map_err(|it| blame_operator(&site.plan, self.head, it, ""))?;
            }
            let fired = self.schedule.trigger.fire(&self.ports.stamp);
            let Some(missed) = fired else { return Ok(Turn::Progressed) };
            self.counts.missed_ticks.add(missed);
        }
        let entry = policy.budget.map(|_| self.entry());
        let observation = observer::is_wanted(&site.plan.options)
            .then(|| Observation::begin(site, self.head, &mut self.ports.inputs));
        let may_retry = self.ports.outputs.iter().any(|output| output.retries);
        self.ports.inputs.iter_mut().for_each(|input| input.begin_activation(may_retry));
        self.schedule.trigger.limit_offers(&mut self.ports.inputs);
        self.ports
            .outputs
            .iter_mut()
            .for_each(|output| output.begin_activation(entry.map(Moment::from)));

        let done = self.run(site, may_retry);
        observation.into_iter().for_each(|observation| observation.end(site));
        done?;
        if let Some(transcript) = &site.ledger.transcript {
            transcript.take_down(&site.plan, self.head, &mut self.ports.outputs)?;
        }
        self.entered = entry.filter(|_| !self.retrying);
        if self.retrying {
            self.ports.inputs.iter_mut().for_each(Inbox::put_back);
            self.counts.retries.add(1);
            return Ok(Turn::Ran);
        }
        self.schedule.trigger.use_up(&mut self.ports.inputs);
        self.ports.inputs.iter_mut().for_each(Inbox::end_activation);
        self.counts.activations.add(1);
        Ok(Turn::Ran)
    }

    #[inline]
    fn run(&mut self, site: &mut Site, may_retry: bool) -> Result<(), Error> {
        if self.stamps_first {
            self.ports.stamp.time();
        }
        if let Some(region) = &mut self.region {
            return region.launch(&site.plan, &site.operators, &mut self.ports, &mut site.lane);
        }
        site.lane.sealed = self.profile == Profile::RealTime;
        let done = Failure::catch(|| self.run_operator(site));
        site.lane.sealed = false;
        if may_retry {
            let refusal = done.as_ref().err().and_then(Failure::downcast_ref).copied();
            self.ports.outputs.iter_mut().for_each(|output| output.note_refusal(refusal));
            self.retrying = refusal.is_some();
        }
        match done {
            Err(failure) if !self.retrying => {
                Err(blame_operator(&site.plan, self.head, failure, ""))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn run_operator(&mut self, site: &mut Site) -> Result<()> {
        let (Site { plan, operators, lane, requests, .. }, profile) = (site, self.profile);
        if profile == Profile::Research {
            for output in &self.ports.outputs {
                let next = output.pool().into_iter().flat_map(Pool::free_views);
                next.take(output.max_emits).try_for_each(|view| lane.poison(&view.operand))?;
            }
        }
        match &mut operators[self.head].0 {
            Kind::Compute(operator) => {
                let (name, index) =
                    (&plan.operators[self.head].name, self.counts.activations.get());
                let stamp = &*self.ports.stamp;
                let first = *self.first_activation.get_or_insert_with(|| stamp.time());
                let mut cx = Activation { lane, requests, name, index, stamp, first };
                operator.activate(&mut self.ports.inputs, &mut self.ports.outputs, &mut cx)?;
            }
            Kind::Capture(operator) => {
                direct::activate(plan, self.head, &**operator, &mut self.ports, lane)?;
            }
        }
        if profile == Profile::Research {
            lane.timeline().synchronize()?;
        }
        Ok(())
    }

    /// What the task waits for, unless it has finished or has a trigger that fires by itself.
    pub(super) fn describe_wait(&self, plan: &Blueprint) -> Option<String> {
        let what = match self.blocked(plan.operators[self.head].capture_eligible) {
            _ if self.finished => return None,
            Some((output, Backpressure::QueueFull)) => {
                format!("room in a queue of output `{}`", output.name)
            }
            Some((output, Backpressure::Exhausted)) => {
                let holders =
                    if output.is_short() { "samples or its own loans" } else { "samples" };
                format!("a slot of output `{}`, which {holders} still hold", output.name)
            }
            None => {
                let awaited = self.schedule.trigger.awaited(&self.ports.inputs);
                let ports: Vec<_> = awaited.map(|input| input.name).collect();
                if ports.is_empty() {
                    let is_closed = |gate: &&dyn Gate| !matches!(gate.state(), GateState::Open(_));
                    let gate = self.schedule.trigger.gate().filter(is_closed);
                    gate.map(|_| "something outside the graph".into())?
                } else {
                    format!("a sample on `{}`", ports.join("`, `"))
                }
            }
        };
        Some(format!("{} waits for {what}", title(plan, self.head)))
    }
}
