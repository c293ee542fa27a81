//! Makes tensors of the memory that an output with `storage = foreign` is given.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::content::Content;
use crate::base::{Address, Allocation, Code, DeviceId, Error};
use crate::order::{StreamId, Timelines, Usage};
use crate::tensor::{MemoryKind, Releaser, TensorSpec};

/// Elements that others own, and that do not change until `owner` is dropped.
pub(crate) struct ForeignMemory {
    pub(crate) address: Address,
    pub(crate) len: usize,
    /// `None` stands for the settled ones.
    pub(crate) extents: Option<Vec<usize>>,
    /// `None` stands for that of the output's partition.
    pub(crate) device: Option<DeviceId>,
    pub(crate) owner: Arc<dyn Any + Send + Sync>,
}

pub(crate) struct ForeignStore {
    pub(crate) spec: TensorSpec,
    pub(crate) device: DeviceId,
    pub(crate) timelines: Timelines,
    /// The own stream of the output's partition, and all that are known to use its samples.
    pub(crate) streams: (StreamId, BTreeSet<StreamId>),
    pub(crate) releaser: Arc<Releaser>,
}

impl Drop for ForeignStore {
    fn drop(&mut self) {
        self.releaser.finish();
    }
}

impl ForeignStore {
    pub(super) fn tensor(
        &self,
        output: &'static str,
        memory: ForeignMemory,
    ) -> Result<Content, Error> {
        let ForeignMemory { address, len, extents, device, owner } = memory;
        let (ty, settled, strides) = (self.spec.ty, self.spec.extents, self.spec.strides);
        let is_shaped = extents.is_some();
        let extents = extents.as_deref().unwrap_or(&settled);
        let refuse = |code, why: String| {
            Error::new(
                code,
                format!("output `{output}` cannot emit foreign memory as {extents:?}: {why}"),
            )
        };
        let fitting = (extents.len() == settled.len()).then(|| extents.iter().copied().collect());
        let spec = fitting
            .filter(|&it| self.spec.covers(it))
            .and_then(|it| TensorSpec::new(ty, it, strides));
        let spec = spec.ok_or_else(|| {
            refuse(Code::WrongLoanShape, format!("it is a {ty} of at most {settled:?}"))
        })?;

        // The gap behind the last row may be there or not. More than that may be a larger frame, unless its extents are given.
        let least = spec.bytes() / ty.element.size();
        let padded =
            strides.iter().flat_map(|it| it.iter().zip(extents)).map(|(a, b)| a.saturating_mul(*b));
        if len < least || (!is_shaped && len > padded.fold(least, usize::max)) {
            let help = if is_shaped { "" } else { "; say its extents with `shaped`" };
            let why = format!("that takes {least} elements, and it has {len}{help}");
            return Err(refuse(Code::WrongLoanShape, why));
        }
        if !address.is_multiple_of(ty.element.size()) {
            return Err(refuse(
                Code::Unsupported,
                format!("no `{}` can be at {address:#x}", ty.element),
            ));
        }
        let is_near = |it: &DeviceId| match ty.memory {
            MemoryKind::Pageable => true,
            MemoryKind::Device => *it == self.device,
            MemoryKind::Pinned | MemoryKind::Managed => it.backend == self.device.backend,
        };
        if let Some(DeviceId { backend, ordinal }) = device.filter(|it| !is_near(it)) {
            let why = format!(
                "it belongs to device {ordinal} of the {backend} back end, and the partition does not"
            );
            return Err(refuse(Code::CrossDevice, why));
        }

        let usage = Usage::pooled(&self.timelines, self.streams.0, &self.streams.1);
        let storage = spec.storage(output, ty.memory, usage);
        storage.allocation.get_or_init(|| Allocation { address, device: self.device, owner });
        storage.releaser.get_or_init(|| Arc::clone(&self.releaser));
        Ok(Content::tensor(spec.view(storage, spec.extents), &ty, None))
    }
}
