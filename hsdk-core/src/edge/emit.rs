//! Checks what an output emits, stamps it, and puts it in each queue.

use super::backpressure::Backpressure;
use super::content::Content;
use super::envelope::Envelope;
use super::foreign::{ForeignMemory, ForeignStore};
use super::metadata::{Carried, Metadata};
use super::moment::Moment;
use super::outbox::{Outbox, Outgoing, Store};
use crate::base::{Failure, Result};
use crate::tensor::Batch;

impl Outbox {
    /// Whether the item is this port's to send.
    #[inline]
    fn owns(&self, item: &Outgoing) -> bool {
        match (&self.store, item.content.lease(), item.forwarded.is_some()) {
            (Store::Values | Store::Foreign(_), None, false) => true,
            (Store::Slots(pool) | Store::Captured(pool, _), Some(lease), false) => pool.lent(lease),
            (Store::Slots(_), None, false) => self.beside_slots.is_some(),
            (Store::PassThrough(limit), _, true) => limit
                .as_deref()
                .zip(item.content.view())
                .is_none_or(|(&limit, it)| it.extents.fit_within(limit)),
            _ => false,
        }
    }

    /// Says why the item cannot be emitted now.
    #[cold]
    fn refusal(&self, is_forwarded: bool) -> Failure {
        self.misuse(match (&self.store, is_forwarded) {
            _ if self.emits == self.max_emits => {
                "has already emitted as often in this activation as its `max_emits` allows"
            }
            (Store::PassThrough(limit), true) => {
                let limit = limit.as_deref().copied().unwrap_or_default();
                return self.misuse(format_args!("cannot pass on more than {limit:?}"));
            }
            (Store::PassThrough(_), false) => {
                "is `pass_through`, so it emits only received samples"
            }
            (_, true) => "can pass a sample on only with `storage = pass_through`",
            (_, false) => "cannot emit the loan of another port",
        })
    }

    /// A small `Copy` value is written straight into its queue.
    #[inline(always)]
    pub(crate) fn emit_value<P: Send + Sync + 'static>(
        &mut self,
        value: P,
        metadata: Option<Carried>,
    ) -> Result<()> {
        if let Some(content) = Content::inline(&value, self.copyable) {
            self.check_room(true, false)?;
            let sent = self.is_watched.then(|| self.watch(content()));
            let envelope = self.stamped(metadata, sent);
            if !Batch::flush() {
                self.postpone(envelope(content()));
            } else if let Some(queue) = self.queues.first_mut() {
                queue.push(|| envelope(content()));
            }
            return Ok(());
        }
        self.emit(Outgoing { content: Content::shared(value), forwarded: None }, metadata)
    }

    pub(crate) fn foreign_store(&self) -> Option<&ForeignStore> {
        if let Store::Foreign(store) = &self.store {
            Some(store)
        } else {
            self.beside_slots.as_deref()
        }
    }

    /// The memory must hold elements of the output's type and kind.
    pub(crate) fn emit_foreign(
        &mut self,
        memory: ForeignMemory,
        metadata: Option<Carried>,
    ) -> Result<()> {
        let Some(store) = self.foreign_store() else {
            return Err(
                self.misuse("can emit memory that others own only with `storage = foreign`")
            );
        };
        let content = store.tensor(self.name, memory)?;
        self.emit(Outgoing { content, forwarded: None }, metadata)
    }

    pub(crate) fn emit(&mut self, item: Outgoing, metadata: Option<Carried>) -> Result<()> {
        self.check_room(self.owns(&item), item.forwarded.is_some())?;
        if let Some(view) = item.content.view().filter(|_| item.is_unwritten()) {
            return Err(view.operand.storage.unwritten("emitted").into());
        }
        let Outgoing { content, forwarded } = item;
        if let Some((lease, pool)) = content.lease().zip(self.pool()) {
            pool.publish(lease);
        }
        let sent = self.is_watched.then(|| self.watch(content.clone()));
        let envelope = self.stamped(metadata.or(forwarded), sent);
        if Batch::flush() {
            self.push(content, envelope);
        } else {
            self.postpone(envelope(content));
        }
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, content: Content, envelope: impl Fn(Content) -> Envelope) {
        let Some((last, others)) = self.queues.split_last_mut() else { return };
        for queue in others {
            let content = content.clone().retyped(queue.widened_to.as_deref());
            queue.push(|| envelope(content));
        }
        let content = content.retyped(last.widened_to.as_deref()).by_words();
        last.push(|| envelope(content));
    }

    /// A sample must not go ahead of the sets that came before it.
    #[cold]
    fn postpone(&mut self, envelope: Envelope) {
        self.postponed.push(envelope);
    }

    /// Its queues still have the room with which the activation began.
    pub(crate) fn send_postponed(&mut self) {
        for Envelope { sent, entered, metadata, content } in std::mem::take(&mut self.postponed) {
            self.push(content, |content| Envelope { sent, entered, metadata, content });
        }
        self.is_known_free = false;
    }

    /// Takes the next sequence number, for a sample that may be emitted later or never.
    pub(crate) fn use_up_number(&mut self) {
        (self.sequence, self.is_known_free) = (self.sequence + 1, false);
    }

    /// Emits a sample that has had its number.
    pub(crate) fn emit_numbered(&mut self, item: Outgoing, metadata: Carried) -> Result<()> {
        self.emit(item, Some(metadata)).map(|()| self.sequence -= 1)
    }

    #[inline(always)]
    fn check_room(&self, is_owned: bool, is_forwarded: bool) -> Result<()> {
        if self.emits == self.max_emits || !is_owned {
            return Err(self.refusal(is_forwarded));
        }
        if self.is_backpressured() { Err(Backpressure::QueueFull.into()) } else { Ok(()) }
    }

    /// Counts an emit, and returns what puts its content in an envelope.
    #[inline(always)]
    fn stamped(
        &mut self,
        metadata: Option<Carried>,
        sent: Option<Moment>,
    ) -> impl Fn(Content) -> Envelope + use<> {
        let carried = metadata.unwrap_or_else(|| self.next_metadata());
        let (source, Metadata { sequence, frame_id, capture_time, flags, origin }) =
            (carried.source, carried.get());
        let flags = flags | if self.stamp.is_degraded() { Metadata::DEGRADED } else { 0 };
        self.stamp.forget_rank();
        (self.emits, self.sequence, self.is_known_free) =
            (self.emits + 1, self.sequence + 1, false);
        let entered = self.stamp.entered();
        move |content| Envelope {
            content,
            metadata: Carried::new(
                Metadata { sequence, frame_id, capture_time, flags, origin },
                source,
            ),
            sent,
            entered,
        }
    }

    #[cold]
    fn watch(&mut self, content: Content) -> Moment {
        if let Some(emitted) = &mut self.emitted {
            emitted.push(content);
        }
        self.stamp.clock.now().into()
    }
}
