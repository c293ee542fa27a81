//! A copy of managed memory as a kernel, since a conditional node admits it in no other form.

use hsdk_kernel::trace;

use crate::command::{Call, Operation};
use crate::tensor::MemoryKind;

/// `None` for any other operation. In a region only an imported tensor is managed, and that is only read.
pub(super) fn as_call(operation: &Operation<'_>) -> Option<Call> {
    let Operation::Copy { source, target, .. } = operation else { return None };
    let is_managed = source.storage.memory == MemoryKind::Managed;
    is_managed
        .then(|| trace::copy(source.storage.element, target.len(), source.clone(), target.clone()))
}
