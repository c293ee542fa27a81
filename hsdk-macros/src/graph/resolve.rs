//! Resolves the names in a graph.

use std::collections::HashMap;

use syn::Ident;
use syn::ext::IdentExt;

use super::model::{Edge, Member, Model, Operator, OperatorId, Partition, Region};
use super::syntax;
use crate::assertion::Assertion;
use crate::diagnostics::Diagnostics;
use crate::rule::Rule;
use crate::spelling::closest;

/// Leaves out whatever names an unknown operator.
pub(super) fn graph<'a>(graph: &'a syntax::Graph, diagnostics: &mut Diagnostics) -> Model<'a> {
    let mut model = Model {
        auto_partition: graph.auto_partition.as_ref(),
        processes: &graph.processes,
        ..Model::default()
    };
    let mut names =
        Names { lets: &graph.lets, ids: HashMap::new(), unknown: HashMap::new(), diagnostics };
    for binding in &graph.lets {
        model.add_operator(&binding.name, &mut names);
    }
    let mut ends = graph.edges.iter().flat_map(|edge| [&edge.from.operator, &edge.to.operator]);
    if let Some(this) = ends.find(|&name| name == "self") {
        model.boundary = Some([(); 2].map(|()| model.push_operator(this, false)));
    }
    for edge in &graph.edges {
        model.add_edge(edge, &mut names);
    }
    // These have lost an edge.
    for meant in names.unknown.values().flatten().copied() {
        model.operators[meant].is_suspect = true;
    }
    for region in &graph.regions {
        model.add_region(region, &mut names);
    }
    for partition in &graph.partitions {
        model.add_partition(partition, &mut names);
    }
    let mut member = |name| Some((names.look_up(name)?, name));
    model.restartable.extend(graph.restartable.iter().filter_map(&mut member));
    model.background.extend(graph.background.iter().filter_map(&mut member));
    for dependency in &graph.dependencies {
        if let [Some(dependent), Some(dependency)] = dependency.each_ref().map(&mut member) {
            model.dependencies.push([dependent, dependency]);
        }
    }
    model
}

impl<'a> Model<'a> {
    fn add_operator(&mut self, name: &'a Ident, names: &mut Names<'_>) {
        let id = self.operators.len();
        let earlier = names.ids.insert(name.unraw(), id);
        if let Some(earlier) = earlier {
            names.is_repeated("operator", name, [self.operators[earlier].name]);
            (self.operators[earlier].is_suspect, self.is_miswired) = (true, true);
        }
        self.push_operator(name, earlier.is_some());
    }

    fn push_operator(&mut self, name: &'a Ident, is_suspect: bool) -> OperatorId {
        let (incoming, outgoing) = (Vec::new(), Vec::new());
        self.operators.push(Operator { name, incoming, outgoing, is_suspect, contested_by: None });
        self.operators.len() - 1
    }

    fn add_edge(&mut self, syntax: &'a syntax::Edge, names: &mut Names<'_>) {
        let mut look_up = |side: usize, end: &syntax::End| match self.boundary {
            Some(boundary) if end.operator == "self" => Some(boundary[side]),
            _ => names.look_up(&end.operator),
        };
        match [look_up(0, &syntax.from), look_up(1, &syntax.to)] {
            [Some(from), Some(to)] => {
                self.operators[from].outgoing.push(self.edges.len());
                self.operators[to].incoming.push(self.edges.len());
                self.edges.push(Edge { from, to, syntax });
            }
            ends => {
                self.is_miswired = true;
                ends.into_iter().flatten().for_each(|end| self.operators[end].is_suspect = true);
            }
        }
    }

    fn add_region(&mut self, syntax: &'a syntax::Region, names: &mut Names<'_>) {
        let earlier = self.regions.iter().chain(&self.constraints).map(|it| &it.syntax.name);
        let is_repeated = names.is_repeated("region", &syntax.name, earlier);
        let (members, has_bad_name) = names.members(&syntax.title(), &syntax.members);
        let region = Region {
            syntax,
            members,
            layout: None,
            fault: None,
            is_suspect: is_repeated || has_bad_name,
        };
        match syntax.constraint("cuda_graph") {
            Some(_) => self.regions.push(region),
            None => self.constraints.push(region),
        }
    }

    fn add_partition(&mut self, syntax: &'a syntax::Partition, names: &mut Names<'_>) {
        let (name, earlier) = (&syntax.name, self.partitions.iter().map(|it| it.name));
        let is_repeated = names.is_repeated("partition", name, earlier);
        let title = format!("partition `{}`", name.unraw());
        let (members, has_bad_name) = names.members(&title, &syntax.members);
        self.partitions.push(Partition { name, members, is_suspect: is_repeated || has_bad_name });
    }
}

struct Names<'d> {
    lets: &'d [syntax::Let],
    ids: HashMap<Ident, OperatorId>,
    /// Each unknown name is reported once, with the operator that it probably means.
    unknown: HashMap<Ident, Option<OperatorId>>,
    diagnostics: &'d mut Diagnostics,
}

impl Names<'_> {
    /// Reports a name that is among the `earlier` ones of its kind.
    fn is_repeated<'a>(
        &mut self,
        kind: &str,
        name: &Ident,
        earlier: impl IntoIterator<Item = &'a Ident>,
    ) -> bool {
        let Some(first) = earlier.into_iter().find(|other| other.unraw() == name.unraw()) else {
            return false;
        };
        let fault = format!("there are two {kind}s named `{}`", name.unraw());
        self.report_repeat(name, first, [&fault, "named again", "rename one of them"]);
        true
    }

    fn report_repeat(&mut self, name: &Ident, first: &Ident, texts: [&str; 3]) {
        self.diagnostics
            .conflict(&Assertion::new(Rule::BadName, name, texts).citing("TheFirstOne", first));
    }

    /// The operators that a region or a partition lists, and whether any name was bad.
    fn members<'a>(&mut self, title: &str, tokens: &'a [Ident]) -> (Vec<Member<'a>>, bool) {
        let (mut members, mut listed) = (Vec::new(), HashMap::new());
        for name in tokens {
            let Some(id) = self.look_up(name) else { continue };
            if let Some(first) = listed.insert(id, name) {
                let fault = format!("{title} lists `{}` twice", name.unraw());
                self.report_repeat(name, first, [&fault, "listed again", "list it once"]);
            } else {
                members.push((id, name));
            }
        }
        let has_bad_name = members.len() < tokens.len();
        (members, has_bad_name)
    }

    fn look_up(&mut self, token: &Ident) -> Option<OperatorId> {
        let name = token.unraw();
        let id = self.ids.get(&name).copied();
        if id.is_none() && !self.unknown.contains_key(&name) {
            let known: Vec<_> = self.lets.iter().map(|it| it.name.unraw().to_string()).collect();
            let meant = closest(&name.to_string(), &known);
            let help = match meant {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "an operator gets its name from a `let` inside `graph!`".into(),
            };
            let fault = format_args!("there is no operator named `{name}` in this graph");
            self.diagnostics.report(Rule::BadName, token, fault, help);
            self.unknown.insert(name, known.iter().position(|it| Some(it) == meant));
        }
        id
    }
}
