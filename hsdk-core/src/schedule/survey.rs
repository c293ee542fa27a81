//! What a task waits for, as data that another thread can weigh against that of all others.

use super::partition_state::PartitionState;
use super::task::Task;
use super::waiting::Waiting;
use crate::edge::{Backpressure, Outbox, SourceState};
use crate::graph::PortId;
use crate::operator::OperatorId;
use crate::plan::{Blueprint, title};

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct TaskWait {
    pub(crate) head: OperatorId,
    pub(crate) progress: u64,
    pub(crate) awaited: Awaited,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Awaited {
    /// It has finished.
    Nothing,
    /// It is due, or will be in time: at a tick, or after GPU work or a restart.
    Turn,
    /// A post, a ring, a descriptor or a condition.
    Outside,
    /// Another process, in words.
    Peer(String),
    /// That the application sends to this inlet.
    Sender,
    /// That the application takes a sample from this outlet.
    Receiver,
    /// On these inputs. Any one of them may be enough, if only by ending.
    Samples(Vec<PortId>),
    /// In the queues of all these consumers.
    Room {
        output: PortId,
        consumers: Vec<OperatorId>,
    },
    Slot {
        output: PortId,
        has_loans: bool,
    },
    /// That this task is through with the frame whose state it has written.
    Reader(OperatorId),
}

impl Task {
    /// Whether it has been activated in that round or a later one. Round zero is before the first.
    pub(super) fn has_run_since(&self, round: u64) -> bool {
        self.last_round >= round.max(1)
    }

    /// `last` is what it waited for at its latest turn.
    pub(super) fn survey(
        &mut self,
        last: Waiting,
        has_just_run: bool,
        state: &PartitionState,
    ) -> TaskWait {
        TaskWait {
            head: self.plan.head,
            progress: self.running.counts.progress(),
            awaited: self.awaited(last, has_just_run, state),
        }
    }

    fn awaited(&mut self, last: Waiting, has_just_run: bool, state: &PartitionState) -> Awaited {
        let plan = &state.plan;
        let room = |this: &Self, port: usize| {
            let (output, full) = (this.plan.outputs[port], this.ports.outputs[port].full_queues());
            let queues: Vec<_> = plan.wiring.queues_of(output).collect();
            let consumers = full.map(|it| plan.edges[queues[it]].to.operator);
            Awaited::Room { output, consumers: consumers.collect() }
        };
        if let Some(port) = self.ports.outputs.iter().position(Outbox::has_tail) {
            return room(self, port);
        }
        if self.finished && self.postponed.is_none() {
            return Awaited::Nothing;
        }
        if self.keeps_samples_back() || state.requests.is_paused(self.plan.head) {
            return Awaited::Turn;
        }
        if let Some(reader) = self.awaited_reader() {
            return Awaited::Reader(reader);
        }
        match self.blocked() {
            Some((port, Backpressure::QueueFull)) => return room(self, port),
            // A kept sample is in nobody's way until the trigger fires.
            Some((port, Backpressure::Exhausted))
                if last.is_held_back() || !self.settings.trigger.is_fired_from_outside() =>
            {
                return Awaited::Slot {
                    output: self.plan.outputs[port],
                    has_loans: self.ports.outputs[port].is_short(),
                };
            }
            _ => {}
        }

        let (trigger, inputs) = (&self.settings.trigger, &self.ports.inputs);
        let endpoint = state.operators[self.place].endpoint();
        if let Some(peer) = endpoint.as_ref().and_then(|it| it.awaited_peer()) {
            return Awaited::Peer(peer);
        }
        let is_awaited = |port: &usize| {
            !inputs[*port].has_ended()
                && trigger.awaited(inputs).any(|it| std::ptr::eq(it, &raw const inputs[*port]))
        };
        let ports: Vec<_> =
            (0..inputs.len()).filter(is_awaited).map(|it| self.plan.inputs[it]).collect();
        match trigger.source().map(|source| (source.state(), source.needs_sample())) {
            Some((SourceState::Shut, true)) => Awaited::Receiver,
            Some((SourceState::Shut, false)) if endpoint.is_some() => Awaited::Sender,
            _ if !ports.is_empty() => Awaited::Samples(ports),
            Some((SourceState::Shut | SourceState::ShutAndSilent, _)) => Awaited::Outside,
            _ if last == Waiting::Descriptor
                || (last == Waiting::Poll && trigger.spins() && !has_just_run) =>
            {
                Awaited::Outside
            }
            _ => Awaited::Turn,
        }
    }
}

impl TaskWait {
    /// `None` if it has finished, or runs by itself.
    pub(crate) fn describe(&self, plan: &Blueprint) -> Option<String> {
        let declaration = |port: &PortId| &plan.operators[port.operator].declaration;
        let name = |output: &PortId| declaration(output).outputs[output.port].name;
        let what = match &self.awaited {
            Awaited::Nothing | Awaited::Turn => return None,
            Awaited::Outside => "something outside the graph".into(),
            Awaited::Peer(peer) => peer.clone(),
            Awaited::Sender => "its `Sender` to send, or to be dropped".into(),
            Awaited::Receiver => "its `Receiver` to take a sample, or to be dropped".into(),
            Awaited::Samples(inputs) => {
                let names: Vec<_> =
                    inputs.iter().map(|it| declaration(it).inputs[it.port].name).collect();
                format!("a sample on `{}`", names.join("`, `"))
            }
            Awaited::Room { output, .. } => format!("room in a queue of output `{}`", name(output)),
            Awaited::Slot { output, has_loans } => {
                let holders = if *has_loans { "samples or its own loans" } else { "samples" };
                format!("a slot of output `{}`, which {holders} still hold", name(output))
            }
            Awaited::Reader(task) => {
                format!("{} to pass the frame whose state it has written", title(plan, *task))
            }
        };
        Some(format!("{} waits for {what}", title(plan, self.head)))
    }

    pub(crate) fn is_held_back(&self) -> bool {
        matches!(self.awaited, Awaited::Room { .. } | Awaited::Slot { .. } | Awaited::Reader(_))
    }
}
