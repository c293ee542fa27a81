//! Refuses the kinds of node that cannot be replayed safely.

use crate::base::{Code, Error, limits};
use crate::report::NodeCounts;

pub(crate) enum Node {
    Kernel,
    Copy,
    PageableCopy,
    Fill,
    Allocation,
    Other,
}

/// `culprit` is what an error says before the kind of node.
pub(crate) fn count_replayable(kinds: Vec<Node>, culprit: &str) -> Result<NodeCounts, Error> {
    if kinds.len() > limits::REGION_NODES {
        let message = format!("{} nodes are more than {}", kinds.len(), limits::REGION_NODES);
        return Err(Error::new(Code::LimitExceeded, message));
    }
    let refuse = |what| Err(Error::new(Code::UnreplayableNode, format!("{culprit} {what}")));
    let mut nodes = NodeCounts::default();
    for kind in kinds {
        *match kind {
            Node::Kernel => &mut nodes.kernels,
            Node::Copy => &mut nodes.copies,
            Node::Fill => &mut nodes.fills,
            Node::Allocation => {
                return refuse("an allocation; use a `Buffer`, also as a library's workspace");
            }
            Node::PageableCopy => {
                return refuse(
                    "a copy of pageable memory, which may be gone at replay; use a `Buffer`",
                );
            }
            Node::Other => &mut nodes.others,
        } += 1;
    }
    Ok(nodes)
}
