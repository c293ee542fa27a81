//! The shapes for which a region is recorded: what they say of its ingresses, and which extents its slots admit.

use std::collections::{BTreeSet, HashMap};

use index_vec::IndexVec;

use crate::base::{Code, Error, limits};
use crate::graph::{Graph, PortId, Region, RegionId, Wiring};
use crate::tensor::{Extents, TensorSpec};

/// One recording's extents, for each output that feeds the region or belongs to a member.
pub(crate) type RegionShape = HashMap<PortId, Extents>;

/// A region that declares none has one.
pub(crate) type Shapes = IndexVec<RegionId, Vec<RegionShape>>;

/// Each has only the ingresses so far. `settled` has their outputs' tensors, which are the largest that they can send.
pub(super) fn of_ingresses(
    graph: &Graph,
    region: &Region,
    settled: &[(PortId, TensorSpec)],
) -> Result<Vec<RegionShape>, Error> {
    let usual: RegionShape = settled.iter().map(|(id, spec)| (*id, spec.extents)).collect();
    let Some(declared) = &region.options.shapes else { return Ok(vec![usual]) };
    let refuse = |fault: String| Err(Error::new(Code::RegionOptions, fault));
    let varying: Vec<_> =
        settled.iter().filter(|it| !it.1.ty.has_rank || it.1.ty.axes.contains(&None)).collect();
    if declared.len() > limits::REGION_SHAPES {
        let fault =
            format!("it has {} `shapes`, more than {}", declared.len(), limits::REGION_SHAPES);
        return Err(Error::new(Code::LimitExceeded, fault));
    } else if declared.is_empty() {
        return refuse("`shapes` is empty; list at least one, or leave it out".into());
    } else if varying.is_empty() {
        return refuse("`shapes` needs an ingress with a `Dyn` extent".into());
    }
    let names: Vec<_> = varying.iter().map(|it| graph.output_path(it.0)).collect();

    let mut shapes = Vec::new();
    for entry in declared {
        let given: Vec<_> = match &entry[..] {
            [one] => varying
                .iter()
                .filter(|it| it.1.extents.len() == one.len())
                .map(|it| (it, one))
                .collect(),
            each if each.len() == varying.len() => varying.iter().zip(each).collect(),
            _ => Vec::new(),
        };
        if given.is_empty() {
            let entry: Vec<_> = entry.iter().map(|it| format!("{it:?}")).collect();
            let (entry, names) = (entry.join(", "), names.join("`, `"));
            return refuse(format!(
                "{entry} among its `shapes` is neither of the rank of an ingress, nor has extents for each of `{names}`"
            ));
        }
        let mut shape = usual.clone();
        for (&&(id, spec), extents) in given {
            let fitting =
                (extents.len() == spec.extents.len()).then(|| extents.iter().copied().collect());
            let fits = |it: &Extents| {
                spec.ty.admits(*it) && it.fit_within(spec.extents) && !it.contains(&0)
            };
            let Some(fitting) = fitting.filter(fits) else {
                let (path, ty, most) = (graph.output_path(id), spec.ty, spec.extents);
                return refuse(format!(
                    "{extents:?} among its `shapes` has a zero, or does not fit `{path}`, which is a {ty} of at most \
                     {most:?}; give that output the largest extent on each axis"
                ));
            };
            shape.insert(id, fitting);
        }
        if !shapes.contains(&shape) {
            shapes.push(shape);
        }
    }
    Ok(shapes)
}

pub(super) fn distinct(shapes: &[RegionShape], output: PortId) -> Vec<Extents> {
    let mut seen = BTreeSet::new();
    shapes
        .iter()
        .filter_map(|it| it.get(&output))
        .filter(|it| seen.insert(it.to_vec()))
        .copied()
        .collect()
}

/// Refuses a region that can be sent what it has not recorded, or whose ingress another region keeps from a shape.
pub(super) fn check_feeders(
    graph: &Graph,
    wiring: &Wiring,
    shapes: &Shapes,
    errors: &mut Vec<Error>,
) {
    for (id, region) in graph.regions.iter_enumerated().filter(|it| !shapes[it.0].is_empty()) {
        let missing = wiring.ingresses(region).find_map(|edge| {
            let (edge, from) = (&graph.edges[edge], graph.edges[edge].from);
            let own = distinct(&shapes[id], from);
            let Some(feeder) = wiring.region_of[from.operator] else {
                let consumers = wiring.edges_out_of(from).iter().map(|&it| graph.edges[it].to);
                let first = consumers.filter_map(|it| wiring.region_of[it.operator]).min()?;
                let other = distinct(&shapes[first], from);
                let agree = other.len() == own.len() && other.iter().all(|it| own.contains(it));
                return (!agree && !other.is_empty()).then(|| {
                    let (output, first) = (graph.output_path(from), &graph.regions[first].name);
                    format!("it takes {own:?} from `{output}`, and region `{first}` takes {other:?}; give both the same `shapes`")
                });
            };
            let sent = distinct(&shapes[feeder], from);
            (!sent.iter().all(|it| own.contains(it))).then(|| {
                let (edge, feeder) = (graph.describe(edge), &graph.regions[feeder].name);
                format!("{edge} can bring it each of {sent:?} from region `{feeder}`; list them all in its `shapes`")
            })
        });
        errors.extend(missing.map(|it| Error::new(Code::RegionOptions, it).within(region.title())));
    }
}
