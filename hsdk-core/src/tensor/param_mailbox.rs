//! Carries changes of parameters to one partition, which never waits for whoever makes them.
//!
//! Three lists of changes go round. The reader swaps an empty one for the published one. A writer adds
//! to its hidden list, swaps that for the published one, and adds the same to what it got back. So the
//! published list always has every change that the reader has not taken, and only whole landings.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use crate::base::lock;
use crate::sync::AtomicBox;

pub(crate) type Bytes = SmallVec<[u8; 64]>;

/// The latest value of some parameters, each under the reader's own index for it.
#[derive(Default)]
struct Changes {
    indices: Vec<usize>,
    /// By index. Their memory is kept, so that a change allocates nothing.
    entries: Vec<Entry>,
}

#[derive(Default)]
struct Entry {
    is_listed: bool,
    is_dropped: bool,
    value: Bytes,
}

impl Changes {
    fn add(&mut self, index: usize, value: Option<&[u8]>) {
        self.entries.resize_with(self.entries.len().max(index + 1), Entry::default);
        let entry = &mut self.entries[index];
        self.indices.extend((!std::mem::replace(&mut entry.is_listed, true)).then_some(index));
        entry.is_dropped = value.is_none();
        entry.value.clear();
        entry.value.extend_from_slice(value.unwrap_or_default());
    }

    fn iter(&self) -> impl Iterator<Item = (usize, Option<&[u8]>)> {
        self.indices.iter().map(|&index| {
            let Entry { is_dropped, value, .. } = &self.entries[index];
            (index, (!is_dropped).then_some(&**value))
        })
    }

    fn clear(&mut self) {
        self.indices.drain(..).for_each(|index| self.entries[index].is_listed = false);
    }
}

/// `None` stands for an empty list.
type Held = Option<Box<Changes>>;

pub(crate) struct Mailbox {
    published: AtomicBox<Changes>,
    has_news: AtomicBool,
    /// The landing under way, and the hidden list.
    writer: Mutex<(Changes, Held)>,
}

impl Mailbox {
    /// Adds to the landing under way. Returns whether that begins it. `None` tells of a drop.
    pub(super) fn stage(&self, index: usize, value: Option<&[u8]>) -> bool {
        let (staged, _) = &mut *lock(&self.writer);
        let is_first = staged.indices.is_empty();
        staged.add(index, value);
        is_first
    }

    pub(super) fn publish(&self) {
        let (staged, hidden) = &mut *lock(&self.writer);
        let add_to = |list: &mut Held| {
            let list = list.get_or_insert_default();
            staged.iter().for_each(|(index, value)| list.add(index, value));
        };
        add_to(hidden);
        *hidden = self.published.swap(hidden.take());
        self.has_news.store(true, Release);
        add_to(hidden);
        staged.clear();
    }
}

/// The partition's end.
pub(crate) struct MailboxReader {
    pub(super) mailbox: Arc<Mailbox>,
    empty: Held,
}

impl MailboxReader {
    pub(crate) fn new() -> Self {
        let (published, has_news, writer) = Default::default();
        Self { mailbox: Arc::new(Mailbox { published, has_news, writer }), empty: None }
    }

    /// Hands over the latest value of each parameter that has changed, and perhaps of others. Returns
    /// whether there was news.
    #[inline]
    pub(crate) fn receive(&mut self, mut take: impl FnMut(usize, Option<&[u8]>)) -> bool {
        let Mailbox { published, has_news, .. } = &*self.mailbox;
        if !(has_news.load(Relaxed) && has_news.swap(false, AcqRel)) {
            return false;
        }
        self.empty = published.swap(self.empty.take());
        if let Some(changes) = &mut self.empty {
            changes.iter().for_each(|(index, value)| take(index, value));
            changes.clear();
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_sees_every_finished_landing_whole_and_in_order() {
        const LANDINGS: u32 = if cfg!(miri) { 100 } else { 200_000 };
        let (mut reader, finished) = (MailboxReader::new(), std::sync::atomic::AtomicU32::new(0));
        let mailbox = Arc::clone(&reader.mailbox);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for landing in 1..=LANDINGS {
                    // The first changes each time, and each of the others now and then.
                    for index in [0, 1 + landing as usize % 5] {
                        mailbox.stage(index, Some(&landing.to_ne_bytes()));
                    }
                    mailbox.publish();
                    finished.store(landing, Release);
                }
            });
            let mut seen = [0; 6];
            while seen[0] < LANDINGS {
                let least = finished.load(std::sync::atomic::Ordering::Acquire).max(seen[0]);
                reader.receive(|index, value| {
                    seen[index] = bytemuck::pod_read_unaligned(value.unwrap());
                });
                assert!(seen[0] >= least);
                for landing in seen[0].saturating_sub(4).max(1)..=seen[0] {
                    assert_eq!(seen[1 + landing as usize % 5], landing);
                }
            }
        });
    }
}
