//! The rules on process groups.

use index_vec::IndexVec;

use super::ids::PartitionId;
use super::model::{Graph, NamedOperator, ProcessGroup};
use super::wiring::Wiring;
use crate::base::{Code, Error};
use crate::operator::OperatorId;

/// By operator, the place of its group.
pub(crate) type Homes = IndexVec<OperatorId, usize>;

impl Graph {
    /// `None` if it declares no groups. Its structure must be sound.
    pub(crate) fn process_homes(&self, wiring: &Wiring) -> Result<Option<Homes>, Error> {
        if self.processes.is_empty() {
            return Ok(None);
        }
        let groups = self.groups_of_partitions()?;
        let home = |(id, operator): (OperatorId, &NamedOperator)| {
            let members = wiring.region_of[id].iter().flat_map(|&it| &self.regions[it].members);
            let partition = members
                .fold(operator.partition, |found, &it| found.or(self.operators[it].partition));
            partition.map(|it| groups[it]).ok_or_else(|| {
                let fault = format!(
                    "`{}` is in no process group; place it in a partition of one",
                    operator.name
                );
                Error::new(Code::Misplaced, fault)
            })
        };
        let homes = self.operators.iter_enumerated().map(home).collect::<Result<Homes, _>>()?;
        let split_regions = self.split_boundaries(wiring, &homes);
        Error::refuse_if_any(split_regions.chain(self.split_ties(wiring, &homes)).collect())?;
        Ok(Some(homes))
    }

    fn groups_of_partitions(&self) -> Result<IndexVec<PartitionId, usize>, Error> {
        let mut groups: IndexVec<PartitionId, Option<usize>> =
            self.partitions.iter().map(|_| None).collect();
        for (place, ProcessGroup { name, partitions }) in self.processes.iter().enumerate() {
            let refuse = |code, fault: String| {
                Err(Error::new(code, format!("process group `{name}`{fault}")))
            };
            if partitions.is_empty() {
                return refuse(
                    Code::Malformed,
                    " is empty; list its partitions, or remove it".into(),
                );
            }
            for partition in partitions {
                let Some(id) = self.partitions.position(|it| it == partition) else {
                    return refuse(
                        Code::BadName,
                        format!(": there is no partition named `{partition}`"),
                    );
                };
                if let Some(earlier) = groups[id].replace(place) {
                    let earlier = &self.processes[earlier].name;
                    return refuse(
                        Code::Misplaced,
                        format!(": partition `{partition}` is already in `{earlier}`"),
                    );
                }
            }
        }
        let stray = |name| {
            Error::new(
                Code::Misplaced,
                format!("partition `{name}` is in no process group; add it to one"),
            )
        };
        groups
            .into_iter()
            .zip(&self.partitions)
            .map(|(group, name)| group.ok_or_else(|| stray(name)))
            .collect()
    }

    fn apart(&self, homes: &Homes, ends: [OperatorId; 2]) -> Option<String> {
        let [one, other] =
            ends.map(|it| (&self.operators[it].name, &self.processes[homes[it]].name));
        (one.1 != other.1).then(|| {
            format!(
                "`{}` is in process group `{}`, but `{}` is in `{}`",
                one.0, one.1, other.0, other.1
            )
        })
    }

    fn split_boundaries(&self, wiring: &Wiring, homes: &Homes) -> impl Iterator<Item = Error> {
        self.regions.iter().filter_map(|region| {
            let mut edges = wiring.ingresses(region).chain(wiring.egresses(region)).map(|it| &self.edges[it]);
            let fault = edges.find_map(|it| self.apart(homes, [it.from.operator, it.to.operator]))?;
            let help = "its slots are fixed in one process; put a `Duplicate` between them, in the region's group";
            Some(Error::new(Code::SplitBoundary, format!("{fault}; {help}")).within(region.title()))
        })
    }

    /// What only one session can see to.
    fn split_ties(&self, wiring: &Wiring, homes: &Homes) -> impl Iterator<Item = Error> {
        let dependencies = self
            .operators
            .iter_enumerated()
            .flat_map(|(id, it)| it.depends_on.iter().map(move |&on| [id, on]));
        let dependencies = dependencies.map(|ends| (ends, "`depends_on`"));
        let budgets = self.constraints.iter().filter(|it| it.latency_budget.is_some());
        let budgets = budgets.filter_map(|it| {
            let first = *it.members.first()?;
            Some((
                [first, *it.members.iter().find(|&&it| homes[it] != homes[first])?],
                "a `latency_budget`",
            ))
        });
        // A background source ends with the other sources of its session.
        let mut is_foreground: IndexVec<OperatorId, _> =
            self.operators.iter().map(|_| false).collect();
        for &id in &wiring.order {
            let mut producers = wiring
                .incoming(&[id])
                .map(|it| is_foreground[self.edges[it].from.operator])
                .collect::<Vec<_>>();
            producers.extend(producers.is_empty().then_some(!self.operators[id].background));
            is_foreground[id] = producers.contains(&true);
        }
        let cut = self
            .edges
            .iter()
            .map(|it| [it.from.operator, it.to.operator])
            .filter(|it| !is_foreground[it[0]]);
        let kept_alive_by = |id: OperatorId| {
            let foreground = || homes.indices().filter(|&it| is_foreground[it]);
            foreground().find(|&it| homes[it] == homes[id]).or_else(|| foreground().next())
        };
        let alone = homes
            .indices()
            .filter(|&it| self.operators[it].background)
            .filter_map(|it| Some([it, kept_alive_by(it)?]));
        let background: Vec<_> = cut.chain(alone).map(|ends| (ends, "`background`")).collect();
        dependencies.chain(budgets).chain(background).filter_map(|(ends, what)| {
            let fault =
                format!("{what} does not reach across processes: {}", self.apart(homes, ends)?);
            Some(Error::new(Code::Misplaced, fault))
        })
    }
}
