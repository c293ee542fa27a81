//! What an operator declares about one port.

use std::any::TypeId;

use super::content::Copyable;
use crate::tensor::TensorType;

#[derive(Debug)]
pub struct InputDeclaration {
    pub name: &'static str,
    pub payload: Payload,
    pub queue_depth: usize,
    pub history: usize,
    pub optional: bool,
    pub select: Select,
}

/// Which of its queued samples an input offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    Oldest,
    /// Also `latest_within`, whose argument is evaluated after each `start`.
    Latest,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputStorage {
    Pool,
    PassThrough,
    Foreign,
}

#[derive(Debug)]
pub struct OutputDeclaration {
    pub name: &'static str,
    pub payload: Payload,
    pub max_emits: usize,
    pub storage: OutputStorage,
    pub retry: bool,
    pub keep_contents: bool,
}

impl OutputDeclaration {
    /// Whether its tensors, if it has any, lie in slots of its own.
    pub(crate) fn is_pooled(&self) -> bool {
        self.storage == OutputStorage::Pool
    }

    /// Whether it may emit the samples of that input.
    pub(crate) fn passes_through(&self, input: &InputDeclaration) -> bool {
        self.storage == OutputStorage::PassThrough && self.payload.id == input.payload.id
    }
}

/// What a port carries.
#[derive(Clone, Copy, Debug)]
pub struct Payload {
    pub(crate) name: &'static str,
    pub(crate) id: TypeId,
    pub(crate) tensor: Option<TensorType>,
    pub(crate) copyable: Option<Copyable>,
}
