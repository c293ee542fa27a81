//! The rule on regions that overlap: an operator has one profile, and one latency budget.

use std::collections::HashMap;

use syn::Ident;
use syn::ext::IdentExt;

use super::model::{Model, Region};
use crate::assertion::Assertion;
use crate::diagnostics::Diagnostics;
use crate::rule::Rule;

pub(super) fn check(model: &Model<'_>, diagnostics: &mut Diagnostics) {
    let regions = || model.regions.iter().chain(&model.constraints).filter(|it| !it.is_suspect);
    let profiles = regions().filter_map(|it| Some((it, it.syntax.profile.as_ref()?)));
    check_one(model, "profile", profiles, |one, other| one == other, diagnostics);

    let budgets = regions().filter(|it| it.layout.is_none());
    let budgets = budgets.filter_map(|it| Some((it, it.syntax.constraint("latency_budget")?)));
    check_one(model, "latency budget", budgets, |_, _| false, diagnostics);
}

/// A `cuda_graph` region is launched whole, so what binds one member binds them all.
fn check_one<'a>(
    model: &Model<'_>,
    what: &str,
    regions: impl Iterator<Item = (&'a Region<'a>, &'a Ident)>,
    agree: impl Fn(&Ident, &Ident) -> bool,
    diagnostics: &mut Diagnostics,
) {
    let chains = model.layouts().map(|(_, chain)| &chain.members);
    let heads: HashMap<_, _> = chains.flat_map(|it| it.iter().map(|&id| (id, it[0]))).collect();
    let mut bound = HashMap::new();
    for (region, word) in regions {
        let name = region.syntax.name.unraw();
        let clash = region.members.iter().find_map(|&(id, token)| {
            let head = *heads.get(&id).unwrap_or(&id);
            let (other, earlier) = bound.entry(head).or_insert((name.clone(), word));
            (*other != name && !agree(earlier, word))
                .then(|| (token.unraw(), other.clone(), *earlier))
        });
        if let Some((member, other, earlier)) = clash {
            let texts = [
                &format!("`{member}` gets a {what} from both region `{other}` and region `{name}`"),
                &format!("a second {what}"),
                "keep one; the members of a `cuda_graph` region share theirs",
            ];
            let assertion = Assertion::new(Rule::Malformed, word, texts);
            diagnostics.conflict(&assertion.citing("TheFirstOne", earlier));
        }
    }
}
