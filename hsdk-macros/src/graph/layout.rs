//! Finds how the members of each `cuda_graph` region are linked, by the rules for its kind.

use std::collections::HashSet;

use super::model::{Layout, LayoutFault, Model, OperatorId, Region};
use super::{branching, chain};

/// Gives each admissible region its layout. Any other becomes suspect, and so do its members.
pub(super) fn check(model: &mut Model<'_>) {
    for index in 0..model.regions.len() {
        let region = &model.regions[index];
        if !region.is_suspect {
            let find =
                if region.is_branching() { branching::find_layout } else { chain::find_layout };
            let layout = find(model, region).map_err(LayoutFault::from);
            settle(&mut model.regions[index], layout);
        }
    }
    // These rules look outside the region, where another region's fault may be the same mistake.
    let suspects = suspect_members(model);
    for index in 0..model.regions.len() {
        let Some(layout) = model.regions[index].layout.take() else { continue };
        let verdict = if model.regions[index].is_branching() {
            branching::check_reentry(model, &layout).map_err(LayoutFault::from)
        } else {
            let ingress =
                layout.ingresses.iter().find(|&&it| !suspects.contains(&model.edges[it].from));
            ingress.map_or(Ok(()), |&ingress| chain::check_unshared(model, ingress))
        };
        settle(&mut model.regions[index], verdict.map(|()| layout));
    }
    for member in suspect_members(model) {
        model.operators[member].is_suspect = true;
    }
}

fn suspect_members(model: &Model<'_>) -> HashSet<OperatorId> {
    let regions = model.regions.iter().filter(|region| region.is_suspect);
    let members = regions.flat_map(|region| region.members.iter().map(|&(member, _)| member));
    members.collect()
}

fn settle(region: &mut Region<'_>, verdict: Result<Layout, LayoutFault>) {
    match verdict {
        Ok(layout) => region.layout = Some(layout),
        Err(fault) => {
            let assertion = fault.assertion.about(format_args!("{}:", region.title()));
            (region.fault, region.is_suspect) = (Some(LayoutFault { assertion, ..fault }), true);
        }
    }
}
