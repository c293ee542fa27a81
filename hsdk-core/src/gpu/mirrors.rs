//! One stream's copies of the `DeviceParam`s that its work reads.
//!
//! A copy is written in the stream's own order, so no launch sees it change, and no other stream has
//! to be waited for.

use std::sync::{Arc, LazyLock, Weak};

use super::{Argument, Kernel, KernelCode, LaunchConfig, Operation};
use crate::backend::Executor;
use crate::error::{Code, Error};
use crate::tensor::{
    Bytes, ElementType, MemoryKind, Operand, Role, Scalar, Snapshot, Storage, Timeline,
};

/// The bytes that one launch of `STORE` writes.
const CHUNK: usize = 64;

#[derive(Default)]
pub(super) struct Mirrors {
    copies: Vec<Mirror>,
    seen: u64,
}

struct Mirror {
    param: Weak<Storage>,
    /// Whole chunks.
    copy: Operand,
    value: Bytes,
    is_stale: bool,
}

impl Mirrors {
    pub(super) fn find(&self, param: &Operand) -> Option<Operand> {
        let mirror = self.copies.iter().find(|mirror| mirror.param.as_ptr() == param.id())?;
        Some(Operand::prefix(Arc::clone(&mirror.copy.storage), param.len()))
    }

    /// Storage for a copy. A resident graph's is pinned, since no launch can come between its passes.
    pub(super) fn storage_for(param: &Operand, timeline: &Timeline) -> Arc<Storage> {
        let memory = if timeline.is_resident { MemoryKind::Pinned } else { MemoryKind::Device };
        Storage::new(ElementType::U8, param.len().next_multiple_of(CHUNK), memory, Role::Untracked)
    }

    /// `copy` must come from [`Self::storage_for`], and have been admitted.
    pub(super) fn add(
        &mut self,
        param: &Operand,
        copy: Arc<Storage>,
        executor: &mut dyn Executor,
    ) -> Result<(), Error> {
        executor.prepare_kernel(&STORE)?;
        let (param, len) = (Arc::downgrade(&param.storage), copy.capacity);
        let (copy, value) = (Operand::prefix(copy, len), Bytes::from_elem(0, len));
        self.copies.push(Mirror { param, copy, value, is_stale: false });
        self.seen = 0;
        Ok(())
    }

    /// Removes the copies of the parameters that have been dropped.
    pub(super) fn take_orphans(&mut self) -> Vec<Arc<Storage>> {
        let orphans = self.copies.extract_if(.., |mirror| mirror.param.strong_count() == 0);
        orphans.map(|mirror| mirror.copy.storage).collect()
    }

    /// Brings them up to date, ahead of the timeline's next submission.
    #[inline]
    pub(super) fn refresh(
        &mut self,
        timeline: &Timeline,
        executor: &mut dyn Executor,
    ) -> Result<(), Error> {
        if self.copies.is_empty() { Ok(()) } else { self.write_changes(timeline, executor) }
    }

    fn write_changes(
        &mut self,
        timeline: &Timeline,
        executor: &mut dyn Executor,
    ) -> Result<(), Error> {
        if let Some(snapshot) = Snapshot::unless_as(&mut self.seen) {
            for Mirror { param, value, is_stale, .. } in &mut self.copies {
                let Some(param) = param.upgrade() else { continue };
                snapshot.read(&param, |latest| {
                    *is_stale |= value[..latest.len()] != *latest;
                    value[..latest.len()].copy_from_slice(latest);
                });
            }
        }
        for mirror in self.copies.iter_mut().filter(|mirror| mirror.is_stale) {
            mirror.write(timeline, executor)?;
            mirror.is_stale = false;
        }
        Ok(())
    }
}

impl Mirror {
    fn write(&self, timeline: &Timeline, executor: &mut dyn Executor) -> Result<(), Error> {
        if timeline.is_resident {
            timeline.wait(timeline.submitted())?;
            // SAFETY: it is pinned, only this timeline's work reads it, and all of that is done.
            unsafe { self.copy.host_slice_mut() }.copy_from_slice(&self.value);
            return Ok(());
        }
        for (offset, chunk) in (0_u64..).step_by(CHUNK).zip(self.value.chunks(CHUNK)) {
            let words = chunk.chunks(8).map(bytemuck::pod_read_unaligned::<u64>);
            let scalars =
                [offset].into_iter().chain(words).map(|it| Argument::Scalar(Scalar::new(it)));
            let store = Operation::Launch {
                kernel: Arc::clone(&STORE),
                config: LaunchConfig::new([1; 3], [1; 3]),
                arguments: [Argument::Write(self.copy.clone())]
                    .into_iter()
                    .chain(scalars)
                    .collect(),
            };
            // SAFETY: `add` prepared the kernel, the chunk lies within the copy, and no other stream
            // touches that.
            let stored = unsafe { executor.submit(&store) };
            stored.map_err(|failure| failure.blame(Code::GpuFailed, "updating a `DeviceParam`"))?;
        }
        Ok(())
    }
}

/// The value travels in the launch's own arguments, so the host may change it again at once.
static STORE: LazyLock<Arc<KernelCode>> = LazyLock::new(|| {
    let each = |line: fn(usize) -> String| (0..CHUNK / 8).map(line).collect::<String>();
    let parameters = each(|n| format!(", .param .u64 word{n}"));
    let stores =
        each(|n| format!("ld.param.u64 %word, [word{n}]; st.u64 [%to + {}], %word;\n", 8 * n));
    let ptx = format!(
        ".version 7.0\n.target sm_52\n.address_size 64
        .visible .entry hsdk_store(.param .u64 copy, .param .u64 offset{parameters}) {{
            .reg .u64 %to, %word;
            ld.param.u64 %to, [copy];
            ld.param.u64 %word, [offset];
            add.u64 %to, %to, %word;
            {stores}
            ret;
        }}"
    );
    let kernel =
        Kernel::<(*mut u64, u64, u64, u64, u64, u64, u64, u64, u64, u64)>::ptx("hsdk_store", ptx);
    let kernel = kernel.host_twin(|_, (copy, offset, w0, w1, w2, w3, w4, w5, w6, w7)| {
        let first = usize::try_from(offset / 8).unwrap_or(usize::MAX);
        copy[first..][..CHUNK / 8].copy_from_slice(&[w0, w1, w2, w3, w4, w5, w6, w7]);
    });
    kernel.code()
});
