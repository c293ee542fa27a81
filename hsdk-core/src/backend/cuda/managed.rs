//! A copy of managed memory as a kernel, since a conditional node admits it in no other form.

use hsdk_kernel::passes::Merger;

use crate::command::{Map, Operation};
use crate::tensor::MemoryKind;

/// `None` for any other operation. In a region only an imported tensor is managed, and that is only read.
pub(super) fn as_map(operation: &Operation<'_>) -> Option<Map> {
    let Operation::Copy { source, target, .. } = operation else { return None };
    (source.storage.memory == MemoryKind::Managed).then(|| {
        let mut merger = Merger::new(target.len());
        merger.add_copy(source.storage.element, source, target);
        merger.finish()
    })
}
