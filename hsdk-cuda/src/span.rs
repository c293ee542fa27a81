//! Checked ranges of memory, for the nodes of a graph.

use std::sync::Arc;

use crate::graph::{GraphId, Kept};
use crate::{Address, Error, ExternalMemory, Memory, MemoryKind, Result};

/// At least one byte of a [`Memory`] or an [`ExternalMemory`], which it keeps alive, or of a graph's own
/// [allocation](crate::GraphBuilder::allocate).
#[derive(Clone, Debug)]
pub struct Span {
    owner: Owner,
    pub(crate) address: Address,
    pub(crate) bytes: usize,
}

#[derive(Clone, Debug)]
enum Owner {
    Memory(Arc<Memory>),
    External(Arc<ExternalMemory>),
    Graph(GraphId),
}

impl Span {
    /// `bytes` bytes of `memory`, from `offset` on.
    pub fn new(memory: &Arc<Memory>, offset: usize, bytes: usize) -> Result<Self> {
        let owner = Owner::Memory(Arc::clone(memory));
        Self { owner, address: memory.address(), bytes: memory.bytes() }.part(offset, bytes)
    }

    /// The same of imported memory.
    pub fn external(memory: &Arc<ExternalMemory>, offset: usize, bytes: usize) -> Result<Self> {
        let owner = Owner::External(Arc::clone(memory));
        Self { owner, address: memory.address(), bytes: memory.bytes() }.part(offset, bytes)
    }

    pub(crate) fn allocated_by(graph: GraphId, address: Address, bytes: usize) -> Self {
        Self { owner: Owner::Graph(graph), address, bytes }
    }

    /// `bytes` bytes of this span, from `offset` on.
    pub fn part(&self, offset: usize, bytes: usize) -> Result<Self> {
        if bytes == 0 || offset.checked_add(bytes).is_none_or(|end| end > self.bytes) {
            return Err(Error::BadSpan { offset, bytes, size: self.bytes });
        }
        Ok(Self { owner: self.owner.clone(), address: self.address + offset, bytes })
    }

    pub(crate) fn is_managed(&self) -> bool {
        matches!(&self.owner, Owner::Memory(memory) if memory.kind == MemoryKind::Managed)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.address < other.address + other.bytes && other.address < self.address + self.bytes
    }

    /// What a node must keep, if it may name this span. It may name the allocations of `graph`.
    pub(crate) fn claim(&self, graph: Option<GraphId>) -> Result<Option<Kept>> {
        match &self.owner {
            Owner::Memory(memory) => Ok(Some(memory.clone())),
            Owner::External(memory) => Ok(Some(memory.clone())),
            Owner::Graph(owner) if Some(*owner) == graph => Ok(None),
            Owner::Graph(_) => Err(Error::BadGraph("only its own builder may name an allocation")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_not_empty_and_lies_inside() {
        let span = Span::allocated_by(GraphId::unique(), 4096, 16);
        for (offset, bytes) in [(0, 0), (0, 17), (16, 1), (usize::MAX, 2)] {
            assert!(matches!(span.part(offset, bytes), Err(Error::BadSpan { .. })));
        }
        let (low, high) = (span.part(0, 8).unwrap(), span.part(8, 8).unwrap());
        assert!(high.overlaps(&span) && !high.overlaps(&low) && !low.overlaps(&high));
    }
}
