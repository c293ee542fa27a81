//! Moves the markers of [`shared_state`](super::shared_state) past a partition's tasks, at the end of each round.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::partition_state::PartitionState;
use super::shared_state::{Route, Sharing};
use super::task::Task;
use super::wait_table::WaitTable;
use crate::base::{Code, Error};
use crate::edge::{Inbox, Select};
use crate::plan::{TaskId, title};

/// A partition's view of the routes that pass through it.
#[derive(Default)]
pub(super) struct Markers {
    version: usize,
    /// Each with a bookmark for each input of the stop at which its marker waits, if that is here.
    routes: Vec<(Arc<Route>, Vec<usize>)>,
}

pub(super) type TaskList = index_vec::IndexSlice<TaskId, [Task]>;

impl Markers {
    #[inline]
    pub(super) fn are_idle(&self, state: &PartitionState) -> bool {
        self.routes.is_empty() && state.shared_state.version.load(Acquire) == self.version
    }

    /// Returns whether any has moved.
    pub(super) fn advance(
        &mut self,
        tasks: &mut TaskList,
        table: &mut WaitTable,
        round: u64,
        state: &PartitionState,
    ) -> Result<bool, Error> {
        if state.shared_state.version.load(Acquire) != self.version {
            self.update(tasks, round, state)?;
        }
        Ok(self.routes.iter_mut().fold(false, |moved, (route, bookmarks)| {
            moved | advance(route, bookmarks, tasks, table, state)
        }))
    }

    #[cold]
    fn update(
        &mut self,
        tasks: &mut TaskList,
        round: u64,
        state: &PartitionState,
    ) -> Result<(), Error> {
        self.version = state.shared_state.version.load(Acquire);
        let (routes, late) = state.shared_state.update(&state.plan, state.id);
        for sharing in &late {
            refuse_if_beside(sharing, state)?;
            refuse_if_overtaken(sharing, tasks, round, state)?;
        }
        let mut earlier = std::mem::take(&mut self.routes);
        for route in routes
            .into_iter()
            .filter(|it| it.stops.iter().any(|stop| state.own_task(stop.head).is_some()))
        {
            if let Some(place) = earlier.iter().position(|(it, _)| Arc::ptr_eq(it, &route)) {
                self.routes.push(earlier.swap_remove(place));
                continue;
            }
            for stop in &route.stops {
                let Some(task) = state.own_task(stop.head) else { continue };
                stop.inputs
                    .iter()
                    .for_each(|&input| tasks[task].ports.inputs[input].count_samples());
            }
            state
                .own_task(route.stops[0].head)
                .inspect(|&writer| tasks[writer].hold_for(Arc::clone(&route)));
            let most = route.stops.iter().map(|it| it.inputs.len()).max();
            self.routes.push((route, Vec::with_capacity(most.unwrap_or(0))));
        }
        Ok(())
    }
}

fn advance(
    route: &Route,
    bookmarks: &mut Vec<usize>,
    tasks: &TaskList,
    table: &mut WaitTable,
    state: &PartitionState,
) -> bool {
    let mut has_moved = false;
    while let Some(stop) = route.stop()
        && let Some(task) = state.own_task(stop.head)
    {
        let inputs = || stop.inputs.iter().map(|&input| &tasks[task].ports.inputs[input]);
        if bookmarks.is_empty() {
            bookmarks.extend(inputs().map(Inbox::bookmark));
        }
        // A sample that `latest` has taken in is still to be worked on, if samples are what fires the task.
        let is_due = |input: &Inbox| {
            input.select == Select::Latest
                && input.has_new()
                && tasks[task].settings.trigger.is_by_samples
        };
        // All that was under way has come this far. What a join still lacks is lost, or is behind the marker.
        let is_unpaired =
            route.is_catching_up() && inputs().any(|it| tasks[task].settings.trigger.lacks(it));
        // A writer's postponed samples come after its own marker.
        let is_writer = stop.head == route.stops[0].head;
        if tasks[task].keeps_samples_back()
            || (tasks[task].postponed.is_some() && !is_writer)
            || (!is_unpaired
                && inputs().zip(&*bookmarks).any(|(it, &mark)| !it.has_passed(mark) || is_due(it)))
        {
            return has_moved;
        }
        bookmarks.clear();
        route.advance();
        has_moved = true;
    }
    if has_moved {
        let next = route.stop().unwrap_or(&route.stops[0]).head;
        match state.own_task(next) {
            Some(writer) => table.release(&[writer]),
            None => state.requests.wakers[next].wake_with_round(),
        }
    }
    has_moved
}

/// A writer is held back only from when it is known to be one. That is too late if it has several frames under way.
fn refuse_if_overtaken(
    &Sharing { writer, reader, .. }: &Sharing,
    tasks: &TaskList,
    round: u64,
    state: &PartitionState,
) -> Result<(), Error> {
    let has_run_again = state.metrics.operators[writer].counters.activations.get() > 1;
    let Some(route) = Route::new(&state.plan, writer, [reader]).filter(|_| has_run_again) else {
        return Ok(());
    };
    // What another partition holds cannot be seen from here.
    let frames = route.stops.iter().map(|stop| {
        let task = &tasks[state.own_task(stop.head)?];
        let queued =
            stop.inputs.iter().map(|&input| task.ports.inputs[input].queued()).max().unwrap_or(0);
        // A dropped frame has had its state written too.
        let has_lost = task.running.counts.dropped.load(Acquire) > 0;
        Some(
            usize::from(has_lost)
                + queued
                + usize::from(task.keeps_samples_back())
                + usize::from(stop.head == reader && task.last_round == round),
        )
    });
    if frames.sum::<Option<usize>>().is_some_and(|frames| frames < 2) {
        return Ok(());
    }
    let [writer, reader] = [writer, reader].map(|it| title(&state.plan, it));
    let message = format!(
        "{reader} reads state that {writer} writes upstream, which came to light only with several frames under way, \
         so it may have seen another frame's; call `cx.will_read` or `cx.will_write` in `setup`, so that {writer} \
         is held back from the start"
    );
    Err(Error::new(Code::BufferShared, message))
}

/// Nothing orders two branches, so which frame's state the reader sees would depend on how fast their consumers are.
fn refuse_if_beside(
    &Sharing { writer, reader, beside, .. }: &Sharing,
    state: &PartitionState,
) -> Result<(), Error> {
    if beside.is_none() {
        return Ok(());
    }
    let [writer, reader] = [writer, reader].map(|it| title(&state.plan, it));
    let message = format!(
        "{reader} reads a buffer that {writer} writes on another branch from the same operator, so it could see that of any \
         frame; pass the frames through {writer} first, or if any frame's will do, give one branch `when_full = drop_oldest`; \
         a reader that also writes it later can say so with `cx.will_write` in `setup`"
    );
    Err(Error::new(Code::BufferShared, message))
}
