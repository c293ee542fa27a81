//! A parameter's value, and how a change reaches the partitions that read it.

use std::sync::{Arc, Mutex, Weak};

use super::param_mailbox::{Bytes, Mailbox, MailboxReader};
use crate::base::lock;

/// Whoever changes values holds this, so that landings have one order. Readers never take it.
/// It keeps the mailboxes that the landing under way has to publish.
static LANDING: Mutex<Vec<Arc<Mailbox>>> = Mutex::new(Vec::new());

pub(crate) struct ParamValue(Mutex<State>);

struct State {
    value: Bytes,
    changes: u64,
    /// With each reader's index for it.
    readers: Vec<(Weak<Mailbox>, usize)>,
}

impl ParamValue {
    pub(super) fn new(value: &[u8]) -> Self {
        Self(Mutex::new(State { value: value.into(), changes: 0, readers: Vec::new() }))
    }

    pub(crate) fn get(&self) -> Bytes {
        lock(&self.0).value.clone()
    }

    pub(super) fn changes(&self) -> u64 {
        lock(&self.0).changes
    }

    /// Sends the reader its value under this index, now and after each change.
    pub(crate) fn subscribe(&self, MailboxReader { mailbox, .. }: &MailboxReader, index: usize) {
        let (_landing, mut state) = (lock(&LANDING), lock(&self.0));
        if state.readers.len() == state.readers.capacity() {
            state.readers.retain(|(reader, _)| reader.strong_count() > 0);
        }
        state.readers.push((Arc::downgrade(mailbox), index));
        mailbox.stage(index, Some(&state.value));
        mailbox.publish();
    }
}

/// Undoes what its readers have been shown apart from it. Returns how often it has changed.
pub(super) fn resend(param: &ParamValue) -> u64 {
    let (_landing, state) = (lock(&LANDING), lock(&param.0));
    for (reader, index) in &state.readers {
        if let Some(mailbox) = reader.upgrade() {
            mailbox.stage(*index, Some(&state.value));
            mailbox.publish();
        }
    }
    state.changes
}

/// Each reader sees all of these changes, or none. A value of `None` tells of a drop.
pub(super) fn land<'a>(changes: impl IntoIterator<Item = (&'a ParamValue, Option<&'a [u8]>)>) {
    let mut due = lock(&LANDING);
    for (param, new) in changes {
        let State { value, changes, readers } = &mut *lock(&param.0);
        *changes += 1;
        new.inspect(|new| value.copy_from_slice(new));
        readers.retain(|(reader, index)| {
            let Some(mailbox) = reader.upgrade() else { return false };
            due.extend(mailbox.stage(*index, new).then_some(mailbox));
            true
        });
    }
    due.drain(..).for_each(|mailbox| mailbox.publish());
}

impl Drop for ParamValue {
    fn drop(&mut self) {
        land([(&*self, None)]);
    }
}
