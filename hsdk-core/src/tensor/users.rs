//! Which tasks write a buffer or a parameter, and which read it.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};

use crate::base::lock;
use crate::order::Access;

/// How a partition's thread tells its session of state that tasks share.
pub(crate) trait UseLog {
    /// It lives as long as the session, and holds a number that no other session has.
    fn session(&self) -> &Arc<u64>;

    /// The task that the thread is working for.
    fn task(&self) -> usize;

    fn is_in_hook(&self) -> bool;

    /// Whether that task has had an activation before this one.
    fn has_run_before(&self) -> bool;

    /// A number for the activation that is under way, if any is, which no other of the session has.
    fn activation(&self) -> Option<NonZeroU64>;

    /// Told once for each buffer or parameter that the one writes and the other reads. It is `at_risk` if a write may
    /// have overtaken a frame already. Returns whether this is in an activation, and the reader is downstream.
    ///
    /// `only_read` stands for the buffer, if the reader has not written it too.
    fn note_sharing(
        &self,
        writer: usize,
        reader: usize,
        at_risk: bool,
        only_read: Option<usize>,
    ) -> bool;

    /// Told when the task first writes the state that this number stands for.
    fn note_writing(&self, state: usize);
}

thread_local!(static LOG: OnceCell<Box<dyn UseLog>> = const { OnceCell::new() });

/// From now on the uses of this thread are noted. Those of other threads never are.
pub(crate) fn log_uses_to(log: Box<dyn UseLog>) {
    LOG.with(|it| _ = it.set(log));
}

#[derive(Default)]
pub(crate) struct Users {
    /// By access, the latest session and task, so that one which comes again takes no lock.
    latest: [AtomicU64; 2],
    /// Whether a task has set it after its first activation.
    has_varied: AtomicBool,
    /// The activation that has made it, while no other has written it, or else zero. It is then one frame's own.
    maker: AtomicU64,
    sessions: Mutex<Vec<SessionUsers>>,
}

struct SessionUsers {
    session: Weak<u64>,
    by_access: [BTreeSet<usize>; 2],
}

impl Users {
    /// For a buffer that has just been made.
    pub(super) fn note_making(&self) {
        let maker = LOG.with(|log| log.get()?.activation());
        self.maker.store(maker.map_or(0, NonZeroU64::get), Relaxed);
    }

    /// Returns whether that has brought a reader downstream of a writer to light.
    pub(super) fn note(&self, access: Access, is_param: bool) -> bool {
        LOG.with(|log| {
            let Some(log) = log.get() else { return false };
            let (session, task, latest) =
                (log.session(), log.task(), &self.latest[access as usize]);
            let (user, is_set) =
                (**session << 16 | task as u64, is_param && access == Access::Write);
            if is_set && !self.has_varied.load(Relaxed) && log.has_run_before() {
                self.has_varied.store(true, Relaxed);
            }
            let maker = NonZeroU64::new(self.maker.load(Relaxed));
            if access == Access::Write && maker.is_some() && maker != log.activation() {
                self.maker.store(0, Relaxed);
            }
            if latest.load(Relaxed) == user || log.is_in_hook() {
                return false;
            }
            latest.store(user, Relaxed);
            let at_risk = if is_param {
                // A set can still be postponed.
                !is_set && self.has_varied.load(Relaxed)
            } else {
                self.maker.load(Relaxed) == 0
            };
            self.add(&**log, access, is_param, at_risk)
        })
    }

    pub(super) fn declare(&self, access: Access, is_param: bool) {
        LOG.with(|log| {
            log.get().iter().for_each(|log| _ = self.add(&***log, access, is_param, false));
        });
    }

    #[cold]
    fn add(&self, log: &dyn UseLog, access: Access, is_param: bool, at_risk: bool) -> bool {
        let (session, task, mut all) =
            (Arc::downgrade(log.session()), log.task(), lock(&self.sessions));
        all.retain(|it| it.session.strong_count() > 0);
        let place = all.iter().position(|it| it.session.ptr_eq(&session)).unwrap_or_else(|| {
            all.push(SessionUsers { session, by_access: Default::default() });
            all.len() - 1
        });
        let (by_access, state) = (&mut all[place].by_access, std::ptr::from_ref(self).addr());
        if !by_access[access as usize].insert(task) {
            return false;
        }
        let [readers, writers] = &*by_access;
        let share = |any, &other: &usize| {
            let [writer, reader] =
                if access == Access::Read { [other, task] } else { [task, other] };
            let only_read = (!is_param && !writers.contains(&reader)).then_some(state);
            any | (other != task && log.note_sharing(writer, reader, at_risk, only_read))
        };
        if access == Access::Read {
            return writers.iter().fold(false, share);
        }
        log.note_writing(state);
        readers.iter().fold(false, share)
    }
}
