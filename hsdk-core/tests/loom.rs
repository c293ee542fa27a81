//! Checks the library's own protocols between threads against every interleaving with up to three
//! preemptions, or `LOOM_MAX_PREEMPTIONS`.
//!
//! The files are compiled here once more, with loom's atomics in place of the standard ones.

#![expect(dead_code, reason = "the files have more than these tests need")]

#[path = "../src/sync/index_stack.rs"]
mod index_stack;
#[path = "../src/sync/lease_count.rs"]
mod lease_count;
#[path = "../src/sync/ring.rs"]
mod ring;
#[path = "../src/sync/sleep_state.rs"]
mod sleep_state;
#[path = "../src/sync/wake_list.rs"]
mod wake_list;

use index_stack::IndexStack;
use lease_count::LeaseCount;
use loom::cell::UnsafeCell;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::atomic::{self, AtomicUsize};
use loom::sync::{Arc, Condvar, Mutex};
use loom::thread;
use sleep_state::SleepState;
use wake_list::{Reason, WakeList};

/// A partition's thread, with a condition variable for its descriptor.
struct Sleeper {
    state: SleepState,
    rung: Mutex<bool>,
    bell: Condvar,
}

impl Sleeper {
    fn new() -> Self {
        Self { state: SleepState::new(), rung: Mutex::new(false), bell: Condvar::new() }
    }

    fn wake(&self) {
        if self.state.notify() {
            *self.rung.lock().unwrap() = true;
            self.bell.notify_one();
        }
    }

    /// If a wake-up is lost, loom reports a deadlock.
    fn sleep_until(&self, mut has_work: impl FnMut() -> bool) {
        while !has_work() {
            if self.state.begin_wait(true) {
                let mut rung = self.rung.lock().unwrap();
                while !*rung {
                    rung = self.bell.wait(rung).unwrap();
                }
                *rung = false;
            }
            self.state.end_wait();
        }
    }
}

/// Each further preemption multiplies the time.
fn model(test: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(test);
}

fn spawn<T: 'static>(shared: &Arc<T>, work: impl FnOnce(&T) + 'static) -> thread::JoinHandle<()> {
    let shared = Arc::clone(shared);
    thread::spawn(move || work(&shared))
}

#[test]
fn no_wake_up_is_lost() {
    model(|| {
        let shared = Arc::new((Sleeper::new(), AtomicUsize::new(0)));
        let post = |(sleeper, posts): &(Sleeper, AtomicUsize)| {
            posts.fetch_add(1, Relaxed);
            sleeper.wake();
        };
        let posters = [spawn(&shared, post), spawn(&shared, post)];
        shared.0.sleep_until(|| shared.1.load(Relaxed) == 2);
        for poster in posters {
            poster.join().unwrap();
        }
        assert_eq!(shared.1.load(Relaxed), 2);
    });
}

#[test]
fn a_slot_is_written_only_after_its_readers_have_let_go() {
    model(|| {
        let shared =
            Arc::new((Sleeper::new(), LeaseCount::new(), IndexStack::new(1), UnsafeCell::new(1)));
        let (producer, leases, returns, slot) = &*shared;
        leases.start();
        leases.add();
        let read = |(producer, leases, returns, slot): &(
            Sleeper,
            LeaseCount,
            IndexStack,
            UnsafeCell<u32>,
        )| {
            // SAFETY: loom fails the test if this races.
            assert_eq!(slot.with(|value| unsafe { *value }), 1);
            if leases.remove() {
                returns.push(0);
                producer.wake();
            }
        };
        let (readers, mut is_back) = ([spawn(&shared, read), spawn(&shared, read)], false);
        producer.sleep_until(|| {
            returns.drain(|_| is_back = true);
            is_back
        });
        // SAFETY: as above.
        slot.with_mut(|value| unsafe { *value = 2 });
        for reader in readers {
            reader.join().unwrap();
        }
    });
}

#[test]
fn each_index_that_is_pushed_is_handed_over_once() {
    model(|| {
        let (stack, mut taken) = (Arc::new(IndexStack::new(2)), Vec::new());
        let pushers = [0, 1].map(|index| spawn(&stack, move |stack| stack.push(index)));
        for pusher in pushers {
            stack.drain(|index| taken.push(index));
            pusher.join().unwrap();
        }
        stack.drain(|index| taken.push(index));
        taken.sort_unstable();
        assert_eq!(taken, [0, 1]);
    });
}

/// A task that is held back needs both an event and room, and is looked at only while it is ready.
#[test]
fn a_task_that_is_set_aside_misses_no_wake_up() {
    model(|| {
        let shared = Arc::new((Sleeper::new(), WakeList::new(1), AtomicUsize::new(0)));
        let wakers = [Reason::Event, Reason::Room].map(|reason| {
            spawn(&shared, move |(thread, tasks, changes)| {
                changes.fetch_add(1, Relaxed);
                if tasks.wake(0, reason) {
                    thread.wake();
                }
            })
        });
        let ((thread, tasks, changes), mut is_ready) = (&*shared, true);
        thread.sleep_until(|| {
            tasks.drain(|_| is_ready = true);
            while is_ready && changes.load(Relaxed) < 2 {
                is_ready = tasks.arm(0, true);
            }
            is_ready
        });
        for waker in wakers {
            waker.join().unwrap();
        }
        assert_eq!(changes.load(Relaxed), 2);
    });
}

/// Each value points to a cell of loom's, which the writer fills before the push and the reader reads after
/// the pop. A cell is filled again once there is room for its next value.
#[test]
fn a_ring_hands_over_its_values_in_order_with_what_was_written_before() {
    model(|| {
        let (mut writer, mut reader) = ring::new::<Shared>(2);
        let cells = [(); 2].map(|()| Shared(Arc::new(UnsafeCell::new(0))));
        let sender = thread::spawn(move || {
            for (value, cell) in (1..=3).zip(cells.iter().cycle()) {
                while !writer.has_room(1) {
                    thread::yield_now();
                }
                // SAFETY: loom fails the test if this races.
                cell.0.with_mut(|it| unsafe { *it = value });
                writer.push(|| Shared(Arc::clone(&cell.0)));
            }
        });
        for expected in 1..=3 {
            while reader.is_empty() {
                thread::yield_now();
            }
            // SAFETY: as above.
            assert_eq!(reader.peek().unwrap().0.with(|it| unsafe { *it }), expected);
            reader.pop().unwrap();
        }
        sender.join().unwrap();
        assert_eq!(reader.len(), 0);
    });
}

struct Shared(Arc<UnsafeCell<u32>>);

// SAFETY: loom runs one thread at a time, and checks each access.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}
