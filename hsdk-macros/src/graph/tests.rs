//! Compares the verdict on random regions with a definition that tries every order of the members.

use std::fmt;

use super::{parse, resolve, topology};
use crate::diagnostics::Diagnostics;
use crate::rule::Rule;

/// An operator and one of its ports.
type Port = (usize, usize);
type Edge = (Port, Port);

struct Case {
    operators: usize,
    edges: Vec<Edge>,
    members: Vec<usize>,
}

impl Case {
    /// A chain with a few edges added and removed, because most other graphs fail in the same way.
    fn random(rng: &mut fastrand::Rng) -> Self {
        let operators = rng.usize(1..=7);
        let mut order: Vec<_> = (0..operators).collect();
        rng.shuffle(&mut order);
        let mut edges: Vec<_> = order.windows(2).map(|it| ((it[0], 0), (it[1], 0))).collect();
        edges.retain(|_| rng.u8(..8) > 0);
        for _ in 0..rng.usize(..3) {
            let (one, other) = (rng.usize(..operators), rng.usize(..operators));
            if one < other || rng.u8(..8) == 0 {
                edges.push(((order[one], rng.usize(..2)), (order[other], rng.usize(..4))));
            }
        }
        let first = rng.usize(..operators);
        let mut members = order[first..=rng.usize(first..operators)].to_vec();
        members.retain(|_| rng.u8(..12) > 0);
        rng.shuffle(&mut edges);
        rng.shuffle(&mut members);
        Self { operators, edges, members }
    }

    /// The members from first to last, or every rule that the macro reports.
    fn verdict(&self) -> Result<Vec<usize>, Vec<Rule>> {
        let mut diagnostics = Diagnostics::default();
        let syntax = parse::graph(self.to_string().parse().unwrap(), &mut diagnostics);
        let mut model = resolve::graph(&syntax, &mut diagnostics);
        topology::check(&mut model, &mut diagnostics);
        let region = model.regions.remove(0);
        let fault = region.fault.map(|fault| fault.assertion.rule());
        let rules: Vec<_> = diagnostics.rules().chain(fault).collect();
        region.layout.filter(|_| rules.is_empty()).map(|layout| layout.members).ok_or(rules)
    }

    /// The edges whose producer and consumer are members, or are not.
    fn edges_where(&self, ends: [bool; 2]) -> Vec<Edge> {
        let inside = |&((from, _), (to, _)): &Edge| [from, to].map(|it| self.members.contains(&it));
        self.edges.iter().copied().filter(|edge| inside(edge) == ends).collect()
    }

    /// Whether the region is admissible, with its members in this order.
    fn runs_as(&self, order: &[usize]) -> bool {
        let internal = self.edges_where([true, true]);
        let links = |pair: &[usize]| internal.iter().any(|(from, to)| [from.0, to.0] == pair);
        let enters = match self.edges_where([false, true])[..] {
            [] => true,
            [(from, to)] => {
                to.0 == order[0] && self.edges.iter().filter(|it| it.0 == from).count() == 1
            }
            _ => false,
        };
        let leaves = match self.edges_where([true, false])[..] {
            [] => true,
            [(from, _)] => Some(&from.0) == order.last(),
            _ => false,
        };
        internal.len() + 1 == order.len() && order.windows(2).all(links) && enters && leaves
    }

    /// The rule that explains best why there is no such order.
    fn first_broken_rule(&self) -> Rule {
        let [internal, ingresses, egresses] =
            [[true, true], [false, true], [true, false]].map(|ends| self.edges_where(ends));
        let is_fed = |member| internal.iter().any(|(_, to)| to.0 == member);
        let feeds = |member| internal.iter().any(|(from, _)| from.0 == member);
        let is_misplaced = ingresses.iter().any(|(_, to)| is_fed(to.0))
            || egresses.iter().any(|(from, _)| feeds(from.0));
        let rules = [
            (Rule::EmptyRegion, self.members.is_empty()),
            (Rule::ParallelEdges, any_two(&internal, |(from, to)| (from.0, to.0))),
            (Rule::Branch, any_two(&internal, |(from, _)| from.0)),
            (Rule::Join, any_two(&internal, |(_, to)| to.0)),
            (Rule::Disconnected, internal.len() + 1 < self.members.len()),
            (Rule::SeveralBoundaries, ingresses.len() > 1 || egresses.len() > 1),
            (Rule::MisplacedBoundary, is_misplaced),
        ];
        rules.iter().find(|(_, is_broken)| *is_broken).map_or(Rule::SharedIngress, |it| it.0)
    }

    fn has_cycle(&self) -> bool {
        let mut ends: Vec<_> = (0..self.operators).collect();
        for _ in 0..self.operators {
            let onward = self.edges.iter().filter(|(from, _)| ends.contains(&from.0));
            ends = onward.map(|(_, to)| to.0).collect();
        }
        !ends.is_empty()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for id in 0..self.operators {
            write!(f, "let n{id} = (); ")?;
        }
        for ((from, output), (to, input)) in &self.edges {
            write!(f, "n{from}.out{output} -> n{to}.in{input}; ")?;
        }
        let members: Vec<_> = self.members.iter().map(|id| format!("n{id}")).collect();
        write!(f, "region work: cuda_graph {{ {} }}", members.join(", "))
    }
}

fn any_two<K: PartialEq>(edges: &[Edge], key: impl Fn(Edge) -> K) -> bool {
    (0..edges.len()).any(|one| (0..one).any(|other| key(edges[one]) == key(edges[other])))
}

fn orders(members: &[usize]) -> Vec<Vec<usize>> {
    let Some((&first, rest)) = members.split_first() else { return vec![Vec::new()] };
    let insert = |order: Vec<usize>| {
        (0..=order.len()).map(move |at| [&order[..at], &[first], &order[at..]].concat())
    };
    orders(rest).into_iter().flat_map(insert).collect()
}

#[test]
fn the_verdict_on_a_region_follows_the_definition() {
    let (mut rng, mut seen) = (fastrand::Rng::with_seed(0x4853_444b), Vec::new());
    for _ in 0..10_000 {
        let case = Case::random(&mut rng);
        let verdict = case.verdict();
        let reports = |rule| verdict.as_ref().is_err_and(|rules| rules.contains(&rule));
        assert_eq!(reports(Rule::Cycle), case.has_cycle(), "{case}");
        if !case.has_cycle() {
            let has_two_producers = any_two(&case.edges, |(_, to)| to);
            assert_eq!(reports(Rule::TwoProducers), has_two_producers, "{case}");
            if !has_two_producers {
                let mut orders = orders(&case.members).into_iter().filter(|it| !it.is_empty());
                let order = orders.find(|order| case.runs_as(order));
                assert_eq!(verdict, order.ok_or_else(|| vec![case.first_broken_rule()]), "{case}");
            }
        }
        seen.push(verdict.err().map(|rules| rules[0] as u16));
    }
    // The graphs must be varied enough to mean something.
    let codes = [105, 106, 202, 210, 211, 212, 213, 214, 215, 216].map(Some);
    for outcome in codes.into_iter().chain([None]) {
        assert!(seen.iter().filter(|&&it| it == outcome).count() >= 5, "{outcome:?} is too rare");
    }
}

#[test]
fn the_operator_past_the_limit_is_refused() {
    let expansion = |operators| {
        let case = Case { operators, edges: Vec::new(), members: vec![0] };
        super::expand(case.to_string().parse().unwrap()).to_string()
    };
    assert!(expansion(1025).contains("[HSDK0112] `n1024`"));
    assert!(!expansion(1024).contains("[HSDK0112]"));
}
