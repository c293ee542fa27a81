//! Gives each sample that an output emits the identity of its frame.

use std::time::Instant;

use super::metadata::{Carried, Metadata, Overrides};
use super::outbox::{Frames, Numbering, Outbox};
use super::source::Source;

impl Outbox {
    #[inline(always)]
    pub(crate) fn next_metadata(&self) -> Carried {
        let frame = if let Frames::Of(cause) = &self.frames {
            cause.by_fields()
        } else {
            self.other_frame()
        };
        Carried::new(Metadata { sequence: self.sequence, flags: 0, ..frame.get() }, frame.source)
    }

    fn other_frame(&self) -> Carried {
        let new = |time| Carried::new(Metadata::new(self.sequence, time), self.stamp.source);
        if let Frames::New(Some(time)) = self.frames {
            return new(time);
        }
        let Some(mut cause) = self.stamp.cause() else { return new(self.stamp.time()) };
        if self.max_emits > 1 && self.sequence + 1 != self.stamp.causes() {
            // It has not emitted once for each sample. It may have gathered frames or split one,
            // so a join must not take its samples for the cause's own results.
            cause.source = self.stamp.source.at_run_of(cause.source);
        }
        cause
    }

    /// An operator's own metadata, for the next sample.
    #[inline(always)]
    pub(crate) fn adopt(&mut self, metadata: Metadata) -> Carried {
        let (source, frame_id) = metadata.origin;
        let is_unchanged = source != Source::NONE && frame_id == metadata.frame_id;
        Carried::new(
            metadata,
            if is_unchanged {
                source
            } else {
                self.source_of(metadata.frame_id, metadata.capture_time)
            },
        )
    }

    /// For a frame id that did not come with its metadata. Unless it looks like that of the cause or of an earlier
    /// frame, the operator numbers frames itself.
    #[inline(never)]
    fn source_of(&mut self, frame_id: u64, capture_time: Instant) -> Source {
        let cause =
            if let Frames::Of(cause) = self.frames { Some(cause) } else { self.stamp.cause() };
        let is_of_its_source = |cause: &Carried| {
            frame_id == cause.frame_id
                || (frame_id < cause.frame_id && capture_time < cause.capture_time())
        };
        if let Some(cause) = cause.filter(is_of_its_source) {
            return cause.source;
        }
        let Numbering { latest, runs } = &mut *self.numbering;
        *runs = runs.wrapping_add((frame_id < std::mem::replace(latest, frame_id)).into());
        self.stamp.source.at_run(*runs)
    }

    /// What a write view's fields make of the metadata that it follows.
    #[inline]
    pub(crate) fn overridden(
        &mut self,
        followed: Option<Carried>,
        overrides: &Overrides,
    ) -> Carried {
        let followed = followed.unwrap_or_else(|| self.next_metadata());
        self.adopt(overrides.apply(followed.get()))
    }
}
