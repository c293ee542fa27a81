//! A graph with its names resolved, and what the checks find out about it.

use syn::Ident;
use syn::ext::IdentExt;

use super::syntax;
use crate::assertion::Assertion;
use crate::rule::Rule;

/// An index into [`Model::operators`].
pub(super) type OperatorId = usize;
/// An index into [`Model::edges`].
pub(super) type EdgeId = usize;

/// An operator, with the token that names it in a statement.
pub(super) type Member<'a> = (OperatorId, &'a Ident);

#[derive(Default)]
pub(super) struct Model<'a> {
    pub(super) operators: Vec<Operator<'a>>,
    pub(super) edges: Vec<Edge<'a>>,
    /// The `cuda_graph` regions.
    pub(super) regions: Vec<Region<'a>>,
    /// All other regions. They have no layout.
    pub(super) constraints: Vec<Region<'a>>,
    pub(super) partitions: Vec<Partition<'a>>,
    pub(super) auto_partition: Option<&'a Ident>,
    pub(super) processes: &'a [syntax::Partition],
    pub(super) restartable: Vec<Member<'a>>,
    pub(super) background: Vec<Member<'a>>,
    /// The dependent, and what it depends on.
    pub(super) dependencies: Vec<[Member<'a>; 2]>,
    /// In an embedded graph, `self` as a producer and as a consumer. They follow the `let`s.
    pub(super) boundary: Option<[OperatorId; 2]>,
    /// Producers before consumers, as far as cycles allow.
    pub(super) order: Vec<OperatorId>,
    /// Whether some edge is at fault, so that an input may be unconnected only because of that.
    pub(super) is_miswired: bool,
    /// Faults that are moot unless these operators can be members at all, which only rustc knows.
    pub(super) member_faults: Vec<(Assertion, Vec<OperatorId>)>,
}

pub(super) struct Operator<'a> {
    pub(super) name: &'a Ident,
    pub(super) incoming: Vec<EdgeId>,
    pub(super) outgoing: Vec<EdgeId>,
    /// Whether it is involved in a reported fault. Nothing more is said about it or its region.
    pub(super) is_suspect: bool,
    /// Two edges, one of which names no port. Whether they share an input depends on the type.
    pub(super) contested_by: Option<[EdgeId; 2]>,
}

pub(super) struct Edge<'a> {
    pub(super) from: OperatorId,
    pub(super) to: OperatorId,
    pub(super) syntax: &'a syntax::Edge,
}

pub(super) struct Region<'a> {
    pub(super) syntax: &'a syntax::Region,
    pub(super) members: Vec<Member<'a>>,
    /// Set when the region has passed every check of its topology.
    pub(super) layout: Option<Layout>,
    pub(super) fault: Option<LayoutFault>,
    pub(super) is_suspect: bool,
}

/// Why a region is not admissible. Rustc reports this, because an embedded member takes precedence.
pub(super) struct LayoutFault {
    pub(super) assertion: Assertion,
    /// An edge that names no output. If its producer has several, that is the mistake instead.
    pub(super) unnamed: Option<EdgeId>,
}

impl From<Assertion> for LayoutFault {
    fn from(assertion: Assertion) -> Self {
        Self { assertion, unnamed: None }
    }
}

pub(super) struct Partition<'a> {
    pub(super) name: &'a Ident,
    pub(super) members: Vec<Member<'a>>,
    pub(super) is_suspect: bool,
}

/// An admissible region.
pub(super) struct Layout {
    /// Producers first.
    pub(super) members: Vec<OperatorId>,
    pub(super) ingresses: Vec<EdgeId>,
    /// In the order of their consumers.
    pub(super) internal: Vec<EdgeId>,
    pub(super) egresses: Vec<EdgeId>,
}

impl Layout {
    pub(super) fn edges(&self) -> impl Iterator<Item = EdgeId> {
        self.ingresses.iter().chain(&self.internal).chain(&self.egresses).copied()
    }
}

impl Region<'_> {
    pub(super) fn title(&self) -> String {
        self.syntax.title()
    }

    pub(super) fn is_branching(&self) -> bool {
        self.syntax.options.word("branching").is_some()
    }

    /// Whether its members are probably the ones that were meant, even if their edges are not.
    pub(super) fn has_trusted_members(&self) -> bool {
        let rule = self.fault.as_ref().map(|fault| fault.assertion.rule());
        rule.map_or(!self.is_suspect, |rule| ![Rule::Disconnected, Rule::Reentry].contains(&rule))
    }
}

impl Model<'_> {
    pub(super) fn is_boundary(&self, operator: OperatorId) -> bool {
        self.boundary.is_some_and(|boundary| boundary.contains(&operator))
    }

    pub(super) fn name(&self, operator: OperatorId) -> Ident {
        self.operators[operator].name.unraw()
    }

    /// Whether no reported fault involves the edge. Only then are its types checked.
    pub(super) fn is_clear(&self, edge: EdgeId) -> bool {
        let Edge { from, to, .. } = self.edges[edge];
        !self.operators[from].is_suspect && !self.operators[to].is_suspect
    }

    /// The edges that begin at the same output as this one, itself among them.
    pub(super) fn siblings(&self, edge: EdgeId) -> impl Iterator<Item = EdgeId> {
        let port = |edge: EdgeId| self.edges[edge].syntax.from.port.as_ref().map(IdentExt::unraw);
        // An edge that names no port can only mean the operator's one output.
        let shares = move |&it: &EdgeId| port(it).zip(port(edge)).is_none_or(|(a, b)| a == b);
        self.operators[self.edges[edge].from].outgoing.iter().copied().filter(shares)
    }

    /// The admissible `cuda_graph` regions.
    pub(super) fn layouts(&self) -> impl Iterator<Item = (&Region<'_>, &Layout)> {
        self.regions.iter().filter_map(|region| Some((region, region.layout.as_ref()?)))
    }
}
