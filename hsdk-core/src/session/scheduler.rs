//! Offers each of a partition's tasks a turn, and waits when none can use it.

use std::time::Instant;

use super::budget::{self, Stopwatch};
use super::naming::{blame_operator, title};
use super::pacing::Pacing;
use super::task::{Task, Turn};
use super::trigger::Due;
use super::watch::Duty;
use super::worker::Site;
use crate::error::{Error, Failure};
use crate::execution::Wait;
use crate::operator::{Backpressure, Stepped};
use crate::sync::Rest;

/// What a round calls for. Each variant outweighs those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Next {
    Continue,
    Poll,
    SleepUntil(Instant),
    AwaitEvent,
    /// Only a dropped sample can free a slot, and that may be up to the application.
    AwaitSlot,
    /// Only another partition can help.
    AwaitPartition,
    Finished,
}

impl From<Turn> for Next {
    fn from(turn: Turn) -> Self {
        match turn {
            Turn::Ran | Turn::Progressed | Turn::NotDue(Due::Now) => Self::Continue,
            Turn::NotDue(Due::Polling) => Self::Poll,
            Turn::NotDue(Due::At(tick)) => Self::SleepUntil(tick),
            Turn::NotDue(Due::OnEvent) | Turn::Paused => Self::AwaitEvent,
            Turn::Blocked(Backpressure::Exhausted) => Self::AwaitSlot,
            Turn::Blocked(Backpressure::QueueFull) | Turn::NotDue(Due::OnSample) => {
                Self::AwaitPartition
            }
            Turn::Finished => Self::Finished,
        }
    }
}

impl From<Next> for Stepped {
    fn from(next: Next) -> Self {
        match next {
            Next::Continue => Self::Busy,
            Next::SleepUntil(tick) => Self::IdleUntil(tick),
            Next::Poll | Next::AwaitEvent => Self::Idle,
            Next::AwaitSlot => Self::ShortOfSlots,
            Next::AwaitPartition => Self::Stuck,
            Next::Finished => Self::Ended,
        }
    }
}

/// A task, with what the scheduler does after it has run.
pub(super) struct Entry {
    pub(super) task: Task,
    /// Whether another stream or thread will wait for its GPU work.
    is_awaited: bool,
    ends_budget: Option<usize>,
    /// The entry of a region with several slots that feeds it. That fills them all first, or waiting
    /// for one frame would keep the next from starting.
    yields_to: Option<usize>,
    last_turn: Turn,
}

pub(super) struct Scheduler {
    /// Producers before consumers, so that one round takes a frame through the whole partition.
    pub(super) entries: Vec<Entry>,
    /// By track.
    pacing: Vec<Pacing>,
    stopwatch: Option<Stopwatch>,
    polls: u32,
    /// Rounds since one did something.
    idle_rounds: u32,
}

impl Scheduler {
    pub(super) fn new(tasks: Vec<Task>, site: &Site) -> Result<Self, Error> {
        let plan = &*site.plan;
        let heads: Vec<_> = tasks.iter().map(|task| task.head).collect();
        let entry = |task: Task| {
            let feeders = plan.wiring.edges_into(task.head).iter().flatten();
            let feeders =
                feeders.filter_map(|&it| plan.wiring.region_of[plan.edges[it].from.operator]);
            let yields_to = (feeders.map(|region| &plan.regions[region]))
                .filter(|region| region.options.slots > 1 && task.region.is_none())
                .find_map(|region| heads.iter().position(|&head| head == region.chain[0]));
            let chain = task.region.as_ref().map(|region| &plan.regions[region.index].chain);
            let tail = chain.and_then(|chain| chain.last().copied()).unwrap_or(task.head);
            let mut edges = plan
                .edges
                .iter()
                .filter(|it| it.to.operator == task.head || it.from.operator == tail);
            let is_awaited =
                edges.any(|it| plan.crosses_streams(it) && plan.output(it.from).tensor.is_some());
            Entry {
                task,
                is_awaited,
                ends_budget: budget::ended_by(plan, tail),
                yields_to,
                last_turn: Turn::Progressed,
            }
        };
        let entries: Vec<_> = tasks.into_iter().map(entry).collect();
        let stopwatch = entries.iter().any(|entry| entry.ends_budget.is_some()).then(|| {
            Stopwatch::start(
                site.ledger.budgets.clone(),
                site.timelines.clone(),
                site.clock().clone(),
            )
        });
        // A region's streams share the allowance.
        let shares = plan.regions_in(site.partition).map(|(_, region)| plan.own_streams(region));
        let shares = std::iter::once(1).chain(shares.flat_map(|count| vec![count; count]));
        let pacing =
            shares.map(|it| Pacing::new((plan.options.run_ahead.get() / it).max(1))).collect();
        Ok(Self { entries, pacing, stopwatch: stopwatch.transpose()?, polls: 0, idle_rounds: 0 })
    }

    /// After a halt, what each task waits for. One that was running may have been released by it.
    pub(super) fn describe_waits(&self, site: &Site) -> impl Iterator<Item = String> {
        self.entries.iter().filter_map(|Entry { task, last_turn, .. }| {
            if *last_turn == Turn::Ran && task.head == site.post.operator() {
                return Some(format!("{} was running", title(&site.plan, task.head)));
            }
            task.describe_wait(&site.plan)
        })
    }

    /// Discarding a value runs its destructor. If that panics, the thread must still tear down.
    pub(super) fn round(&mut self, site: &mut Site) -> Result<Next, Error> {
        site.post.begin(Duty::Activating);
        let next = Failure::catch(|| Ok(self.offer_turns(site)));
        site.post.begin(Duty::Idle);
        next.unwrap_or_else(|panic| {
            Err(blame_operator(&site.plan, site.post.operator(), panic, " between activations"))
        })
    }

    #[inline]
    fn offer_turns(&mut self, site: &mut Site) -> Result<Next, Error> {
        site.lane.give_back().map_err(|error| error.within("the GPU work failed"))?;
        let mut has_run = false;
        let mut next = Next::Finished;
        for index in 0..self.entries.len() {
            if site.requests.is_stopping() {
                return Ok(Next::Continue);
            }
            let feeder = self.entries[index].yields_to.map(|feeder| self.entries[feeder].last_turn);
            if matches!(feeder, Some(Turn::Ran)) {
                continue;
            }
            let entry = &mut self.entries[index];
            site.post.turn_to(entry.task.head);
            let was_blocked = matches!(entry.last_turn, Turn::Blocked(_));
            entry.last_turn = entry.task.take_turn(site)?;
            if entry.last_turn == Turn::Ran {
                if was_blocked {
                    entry.task.counts.backpressure_waits.add(1);
                }
                has_run = true;
            } else if !has_run {
                next = next.min(entry.last_turn.into());
            }

            if entry.last_turn == Turn::Ran && (site.lane.has_news() || entry.ends_budget.is_some())
            {
                self.follow_up(index, site).map_err(|error| {
                    let title = title(&site.plan, self.entries[index].task.head);
                    error.within(format_args!("the GPU work up to {title} failed"))
                })?;
            }
        }
        Ok(if has_run { Next::Continue } else { next })
    }

    /// What the latest round has left. Unlike in `Next`, polling hides no tick.
    pub(super) fn stepped(&self) -> Stepped {
        let turns = self.entries.iter().map(|entry| Next::from(entry.last_turn).into());
        turns.min().unwrap_or(Stepped::Ended)
    }

    /// Attends to the GPU work of an activation.
    fn follow_up(&mut self, index: usize, site: &mut Site) -> Result<(), Error> {
        let (entry, track) = (&self.entries[index], site.lane.take_news());
        let timeline = site.lane.timeline_of(track);
        site.watch.note_work(entry.task.head, site.lane.timeline_index(track));
        if entry.is_awaited {
            timeline.mark()?;
        }
        if let (Some(stopwatch), Some(budget), Some(entered)) =
            (&self.stopwatch, entry.ends_budget, entry.task.entered)
        {
            stopwatch.stop_behind(&site.lane, track, budget, entered)?;
        }
        self.pacing[track.0].after_activation(timeline)
    }

    /// Waits as the round called for. `resting` runs once others can see that it does.
    pub(super) fn wait(
        &mut self,
        next: Next,
        site: &mut Site,
        resting: impl FnOnce(&Site),
    ) -> Result<(), Error> {
        /// A ring's own memory tells of a sample sooner than a wake-up does.
        const EAGER_ROUNDS: u32 = 1 << 14;

        self.idle_rounds =
            if next == Next::Continue { 0 } else { self.idle_rounds.saturating_add(1) };
        let wait = site.plan.partitions[site.partition].binding.wait;
        let (rest, deadline) = match next {
            Next::Continue => return Ok(()),
            Next::AwaitSlot | Next::AwaitPartition
                if wait == Wait::Spin && self.idle_rounds < EAGER_ROUNDS =>
            {
                return Ok(());
            }
            Next::Poll => return self.pause(site),
            Next::SleepUntil(tick) => (Rest::Expectant, Some(tick)),
            Next::AwaitEvent => (Rest::Expectant, None),
            Next::AwaitSlot => (Rest::AwaitingSlot, None),
            Next::AwaitPartition | Next::Finished => (Rest::Dormant, None),
        };
        let resting = || {
            if rest != Rest::Expectant {
                resting(site);
            }
        };
        let awaiting =
            self.entries.iter().filter(|entry| entry.last_turn == Turn::NotDue(Due::OnEvent));
        let mut descriptors =
            awaiting.filter_map(|it| it.task.schedule.trigger.descriptor()).peekable();
        match wait {
            Wait::Sleep => site.signal().sleep(rest, deadline, descriptors, resting),
            Wait::Spin if descriptors.peek().is_none() => {
                site.signal().spin(rest, deadline, resting);
            }
            Wait::Spin => return Ok(()),
        }
        site.awake_since = Instant::now();
        Ok(())
    }

    /// What is being polled for may never come, if the GPU has faulted.
    fn pause(&mut self, site: &Site) -> Result<(), Error> {
        self.polls = self.polls.wrapping_add(1);
        if self.polls.is_multiple_of(1024) {
            let checked = site.lane.timelines().try_for_each(|timeline| timeline.stream.check());
            checked.map_err(|error| error.within("the GPU work failed"))?;
        }
        std::hint::spin_loop();
        Ok(())
    }
}
