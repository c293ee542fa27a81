//! Refuses the kinds of node that cannot be replayed safely.

use hsdk_cuda::NodeKind;

use crate::base::{Code, Error, limits};
use crate::report::NodeCounts;

/// `culprit` is what an error says before the kind of node.
pub(super) fn count_replayable(kinds: &[NodeKind], culprit: &str) -> Result<NodeCounts, Error> {
    if kinds.len() > limits::REGION_NODES {
        let message = format!("{} nodes are more than {}", kinds.len(), limits::REGION_NODES);
        return Err(Error::new(Code::LimitExceeded, message));
    }
    let refuse = |what| Err(Error::new(Code::UnreplayableNode, format!("{culprit} {what}")));
    let mut nodes = NodeCounts::default();
    for kind in kinds {
        *match kind {
            NodeKind::Kernel => &mut nodes.kernels,
            NodeKind::Copy => &mut nodes.copies,
            NodeKind::Fill => &mut nodes.fills,
            NodeKind::Allocation => {
                return refuse("an allocation; use a `Buffer`, also as a library's workspace");
            }
            NodeKind::PageableCopy => {
                return refuse(
                    "a copy of pageable memory, which may be gone at replay; use a `Buffer`",
                );
            }
            _ => &mut nodes.others,
        } += 1;
    }
    Ok(nodes)
}
