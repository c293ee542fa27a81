//! A partition's copies of the `DeviceParam`s that its work reads, one for each stream that does.
//!
//! A copy is written in its stream's own order, so no launch sees it change, and no other stream has
//! to be waited for.

use std::sync::{Arc, Weak};

use hsdk_kernel::ElementType;
use rustc_hash::FxHashMap;

use crate::backend::Executor;
use crate::base::{Code, Error};
use crate::command::{Operation, STORE_BYTES};
use crate::order::Timeline;
use crate::tensor::{Batch, Bytes, MailboxReader, MemoryKind, Operand, Role, Storage, StorageId};

pub(super) struct ParamCopies {
    reader: MailboxReader,
    /// By the index under which the mailbox tells of it.
    params: Vec<Param>,
    indices: FxHashMap<StorageId, usize>,
    /// Indices whose parameters are gone, and whose copies are not.
    dropped: Vec<usize>,
    unused: Vec<usize>,
    /// By the stream's place among the partition's.
    streams: Vec<StreamCopies>,
}

#[derive(Default)]
struct Param {
    /// It keeps the storage's id from being given to another.
    storage: Weak<Storage>,
    /// Padded to whole stores.
    value: Bytes,
    /// The places of the streams that have a copy.
    streams: Vec<usize>,
}

#[derive(Default)]
struct StreamCopies {
    copies: FxHashMap<usize, ParamCopy>,
    /// Those that may differ from their parameters.
    stale: Vec<usize>,
}

struct ParamCopy {
    memory: Operand,
    written: Bytes,
    is_stale: bool,
}

impl Param {
    fn change(&mut self, index: usize, value: &[u8], streams: &mut [StreamCopies]) {
        self.value[..value.len()].copy_from_slice(value);
        self.streams.iter().for_each(|&stream| streams[stream].mark_stale(index));
    }
}

impl StreamCopies {
    fn mark_stale(&mut self, index: usize) {
        if let Some(copy) = self.copies.get_mut(&index).filter(|copy| !copy.is_stale) {
            copy.is_stale = true;
            self.stale.push(index);
        }
    }
}

impl ParamCopies {
    pub(super) fn new(streams: usize) -> Self {
        let (params, indices, dropped, unused) = Default::default();
        let streams = (0..streams).map(|_| StreamCopies::default()).collect();
        Self { reader: MailboxReader::new(), params, indices, dropped, unused, streams }
    }

    pub(super) fn find(&self, stream: usize, param: &Operand) -> Option<Operand> {
        let copy = self.streams[stream].copies.get(self.indices.get(&param.id())?)?;
        Some(Operand::prefix(Arc::clone(&copy.memory.storage), param.len()))
    }

    /// Storage for a copy. Where no store can be enqueued it is pinned, for the host to write.
    pub(super) fn storage_for(param: &Operand, timeline: &Timeline) -> Operand {
        let memory = if timeline.takes_commands { MemoryKind::Device } else { MemoryKind::Pinned };
        let len = param.len().next_multiple_of(STORE_BYTES);
        Operand::prefix(Storage::new(ElementType::U8, len, memory, Role::Untracked), len)
    }

    /// `memory` must come from [`Self::storage_for`], and have been admitted. The stream's executor must
    /// have prepared a store.
    pub(super) fn add(&mut self, stream: usize, param: &Operand, memory: Operand) {
        let zeros = Bytes::from_elem(0, memory.len());
        let index = *self.indices.entry(param.id()).or_insert_with(|| {
            let index = self.unused.pop().unwrap_or_else(|| {
                self.params.push(Param::default());
                self.params.len() - 1
            });
            let storage = Arc::downgrade(&param.storage);
            self.params[index] = Param { storage, value: zeros.clone(), streams: Vec::new() };
            param.storage.param_value().subscribe(&self.reader, index);
            index
        });
        self.params[index].streams.push(stream);
        self.streams[stream]
            .copies
            .insert(index, ParamCopy { memory, written: zeros, is_stale: false });
        self.streams[stream].mark_stale(index);
    }

    /// Removes the copies of the parameters that have been dropped. Each comes with its stream.
    pub(super) fn take_orphans(&mut self) -> Vec<(usize, Operand)> {
        self.receive();
        let mut orphans = Vec::new();
        // A drop may be told twice.
        for index in self.dropped.drain(..) {
            let Param { storage, streams, .. } = std::mem::take(&mut self.params[index]);
            if self.indices.remove(&storage.as_ptr()).is_some() {
                self.unused.push(index);
            }
            for stream in streams {
                orphans.extend(
                    self.streams[stream].copies.remove(&index).map(|it| (stream, it.memory)),
                );
            }
        }
        orphans
    }

    #[inline]
    fn receive(&mut self) {
        let Self { reader, params, indices, dropped, streams, .. } = self;
        let has_news = reader.receive(|index, value| match value {
            Some(value) => params[index].change(index, value, streams),
            None => dropped.push(index),
        });
        // This thread's own sets land later than any that have landed, and so come last.
        Batch::show(has_news, |param, value| {
            indices.get(&param).inspect(|&&index| params[index].change(index, value, streams));
        });
    }

    /// Brings a stream's copies up to date, ahead of its next submission.
    #[inline]
    pub(super) fn refresh(
        &mut self,
        stream: usize,
        timeline: &Timeline,
        executor: &mut dyn Executor,
    ) -> Result<(), Error> {
        if self.params.is_empty() {
            return Ok(());
        }
        self.receive();
        let StreamCopies { copies, stale } = &mut self.streams[stream];
        while let Some(&index) = stale.last() {
            if let Some(copy) = copies.get_mut(&index) {
                copy.write(&self.params[index].value, timeline, executor)?;
            }
            stale.pop();
        }
        Ok(())
    }
}

impl ParamCopy {
    fn write(
        &mut self,
        value: &[u8],
        timeline: &Timeline,
        executor: &mut dyn Executor,
    ) -> Result<(), Error> {
        let chunks = value.as_chunks().0.iter().zip(self.written.as_chunks_mut().0).enumerate();
        for (index, (&bytes, written)) in chunks.filter(|(_, (new, old))| new != old) {
            let (target, offset) = (self.memory.clone(), index * STORE_BYTES);
            if timeline.takes_commands {
                // SAFETY: a store was prepared, the chunk lies within the copy, and no other stream
                // touches that.
                let stored =
                    unsafe { executor.submit(&Operation::Store { target, offset, bytes }) };
                stored.map_err(|failure| {
                    failure.blame(Code::GpuFailed, "updating a `DeviceParam`")
                })?;
            } else {
                timeline.wait(timeline.submitted())?;
                // SAFETY: it is pinned, only this timeline's work reads it, and all of that is done.
                (unsafe { target.host_slice_mut() })[offset..][..STORE_BYTES]
                    .copy_from_slice(&bytes);
            }
            *written = bytes;
        }
        self.is_stale = false;
        Ok(())
    }
}
