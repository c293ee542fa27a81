//! The statements of a `graph!`, as they were written.

use std::fmt;

use syn::ext::IdentExt;
use syn::{Expr, Ident, Token, Type};

use super::region_options::RegionOptions;
use crate::diagnostics::Underline;

#[derive(Default)]
pub(super) struct Graph {
    pub(super) lets: Vec<Let>,
    pub(super) edges: Vec<Edge>,
    pub(super) regions: Vec<Region>,
    pub(super) partitions: Vec<Partition>,
    /// Their members are partitions.
    pub(super) processes: Vec<Partition>,
    /// The `auto_partition_remaining` token.
    pub(super) auto_partition: Option<Ident>,
    pub(super) restartable: Vec<Ident>,
    pub(super) background: Vec<Ident>,
    /// The dependent, and what it depends on.
    pub(super) dependencies: Vec<[Ident; 2]>,
    /// Whether a statement is missing, because it did not parse.
    pub(super) is_garbled: bool,
}

pub(super) struct Let {
    pub(super) mutability: Option<Token![mut]>,
    pub(super) name: Ident,
    pub(super) ty: Option<Type>,
    pub(super) value: Expr,
}

/// `operator`, `operator.port` or `self.port`.
#[derive(Clone)]
pub(super) struct End {
    pub(super) operator: Ident,
    pub(super) port: Option<Ident>,
}

pub(super) struct Edge {
    pub(super) from: End,
    pub(super) to: End,
    pub(super) queue_depth: Option<Expr>,
    pub(super) when_full: Option<Ident>,
}

pub(super) struct Region {
    pub(super) name: Ident,
    /// The word of each constraint, as they are joined by `+`.
    pub(super) constraints: Vec<Ident>,
    pub(super) options: RegionOptions,
    pub(super) latency_budget: Option<Expr>,
    pub(super) profile: Option<Ident>,
    pub(super) members: Vec<Ident>,
}

pub(super) struct Partition {
    pub(super) name: Ident,
    pub(super) members: Vec<Ident>,
}

impl Region {
    pub(super) fn constraint(&self, word: &str) -> Option<&Ident> {
        self.constraints.iter().find(|&constraint| constraint == word)
    }

    pub(super) fn is_real_time(&self) -> bool {
        self.profile.as_ref().is_some_and(|profile| profile == "real_time")
    }

    /// How every message about the region begins.
    pub(super) fn title(&self) -> String {
        let kind = if self.constraint("cuda_graph").is_some() { "CUDA Graph " } else { "" };
        format!("{kind}region `{}`", self.name.unraw())
    }
}

impl End {
    pub(super) fn underline(&self) -> Underline {
        Underline(self.operator.span(), self.port.as_ref().unwrap_or(&self.operator).span())
    }
}

impl Edge {
    pub(super) fn underline(&self) -> Underline {
        Underline(self.from.underline().0, self.to.underline().1)
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.operator.unraw())?;
        self.port.as_ref().map_or(Ok(()), |port| write!(f, ".{}", port.unraw()))
    }
}

impl fmt::Display for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", self.from, self.to)
    }
}
