//! The rules on the options in `cuda_graph(..)`.
//!
//! Each region has a `Proof` that its options fit so far, so only its first misfit is reported.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;
use syn::ext::IdentExt;

use super::locals::{link, local};
use super::model::{Chain, EdgeId, Model, Region};
use super::setting::{known, setting};
use crate::assertion::{Assertion, failure};
use crate::diagnostics::Underline;
use crate::paths::PRIVATE;
use crate::rule::{MAX_REPEAT, MAX_SLOTS, Rule};

/// These follow the rules on captured edges, whose faults silence the links.
pub(super) fn rules(model: &Model<'_>) -> TokenStream {
    // A region is judged after the one that feeds it.
    let heads: HashMap<_, _> = model.chains().map(|it| (it.1.members[0], it)).collect();
    let feeders: HashMap<_, _> = model.chains().filter_map(|it| Some((it.1.egress?, it))).collect();
    let mut restartable = model.restartable.first().map(|&(_, token)| token);
    let regions = model.order.iter().filter_map(|id| heads.get(id)).map(|&(region, chain)| {
        let fit = fit(chain);
        let mut proofs = count_rules(region, "slots", &quote!(MAX_SLOTS), MAX_SLOTS, &fit);
        if let Some(word) = region.syntax.options.word("resident") {
            let resident = Resident { model, region, chain, word };
            // One `restartable` is one mistake, however many regions it would disturb.
            proofs.extend(resident.rules(restartable.take(), &fit));
        }
        proofs.extend(branch_rules(region, &fit));
        let feeder = chain.ingress.and_then(|edge| Some((edge, *feeders.get(&edge)?)));
        proofs.extend(feeder.and_then(|(edge, it)| shared_slots(model, edge, it, region, &fit)));
        let repeat = count_rules(region, "repeat", &quote!(MAX_REPEAT), MAX_REPEAT, &fit);
        quote! {
            let #fit = #PRIVATE::Proof;
            #(#repeat;)*
            #(let #fit = (#proofs).unlocks(#fit);)*
        }
    });
    quote!(#(#regions)*)
}

fn fit(chain: &Chain) -> Ident {
    local("fit", chain.members[0])
}

fn holds(condition: &TokenStream, fit: &Ident) -> TokenStream {
    quote!(#fit.unlocks(#PRIVATE::Holds::<{ #condition }>).fact())
}

/// `limit` names the constant of `Setting` that `stated` spells out.
fn count_rules(
    region: &Region<'_>,
    option: &str,
    limit: &TokenStream,
    stated: &str,
    fit: &Ident,
) -> Vec<TokenStream> {
    let Some(count) = region.syntax.options.value(option) else { return Vec::new() };
    let Some(setting) = setting(count) else { return Vec::new() };
    let assert = |rule, texts: [&str; 3], condition| {
        Assertion::new(rule, Underline::of(count), texts)
            .about(format_args!("{}: `{option}`", region.title()))
            .proves(&holds(&condition, fit))
    };
    let low = ["must be at least 1", "less than 1", "use 1 or more, or leave it out to get 1"];
    let high = [&format!("is more than {stated}"), "too many", &format!("the limit is {stated}")];
    vec![
        assert(Rule::RegionOptions, low, quote!(#setting.may_be_positive())),
        assert(
            Rule::LimitExceeded,
            high,
            quote!(#setting.may_be_within(#PRIVATE::Setting::#limit)),
        ),
    ]
}

/// The rules on `until`, `limit` and `only_if`.
fn branch_rules(region: &Region<'_>, fit: &Ident) -> Vec<TokenStream> {
    let (options, failure) = (&region.syntax.options, failure());
    let assert = |at: Underline, texts: [&str; 3], fact: &TokenStream| {
        Assertion::new(Rule::RegionOptions, at, texts)
            .about(format_args!("{}:", region.title()))
            .proves(fact)
    };
    let refuse = |word: &Ident, texts: [&str; 3]| {
        assert(word.into(), texts, &quote!(#fit.unlocks(#failure)))
    };
    let [until, limit, only_if] = ["until", "limit", "only_if"].map(|option| options.word(option));

    let unpaired = match (until, limit) {
        (Some(word), None) => Some(refuse(
            word,
            [
                "`until` needs a `limit`",
                "might never end",
                "add `limit = ..`, the most trips that one launch may make",
            ],
        )),
        (None, Some(word)) => Some(refuse(
            word,
            [
                "`limit` needs an `until`",
                "limits nothing",
                "add `until = FLAG`, or use `repeat` for a fixed number of iterations",
            ],
        )),
        _ => None,
    };
    let resident = options.word("resident").and(until.or(only_if)).map(|word| {
        let fault = format!("`{word}` cannot be combined with `resident`");
        refuse(
            word,
            [&fault, "is a conditional node", "a resident graph is one already; remove either"],
        )
    });
    let no_trips = options.value("limit").and_then(|count| {
        let (texts, setting) = (
            ["`limit` must be at least 1", "less than 1", "the chain always runs once"],
            setting(count)?,
        );
        Some(assert(Underline::of(count), texts, &holds(&quote!(#setting.may_be_positive()), fit)))
    });
    let slots = only_if.and(options.value("slots")).and_then(|count| {
        let texts = [
            "`only_if` cannot have several `slots`",
            "must be 1",
            "its flag stands for one frame at a time; remove `slots`",
        ];
        let setting = setting(count)?;
        Some(assert(Underline::of(count), texts, &holds(&quote!(#setting.may_be_within(1)), fit)))
    });
    [unpaired, resident, no_trips, slots].into_iter().flatten().collect()
}

/// The edge between two regions has one set of slots.
fn shared_slots(
    model: &Model<'_>,
    edge: EdgeId,
    (feeder, upstream): (&Region<'_>, &Chain),
    region: &Region<'_>,
    fit: &Ident,
) -> Option<TokenStream> {
    let (blamed, count, other) = [(region, feeder), (feeder, region)]
        .into_iter()
        .find_map(|(one, other)| Some((one, one.syntax.options.value("slots")?, other)))?;
    let (others, cited) = match other.syntax.options.value("slots") {
        Some(count) => (setting(count)?, Underline::of(count)),
        None => (known(1), (&other.syntax.name).into()),
    };
    let fault = format!(
        "{}: shares `{}` with region `{}`, which has another number of `slots`",
        blamed.title(),
        model.edges[edge].syntax,
        other.syntax.name.unraw()
    );
    let texts = [
        &fault,
        "must be the same in both",
        "give both the same `slots` (the default is 1), or put a `Duplicate` between them",
    ];
    let (own, upstream) = (setting(count)?, self::fit(upstream));
    let fact = holds(&quote!(#own.may_equal(#others)), fit);
    let assertion = Assertion::new(Rule::RegionOptions, Underline::of(count), texts);
    Some(assertion.citing("TheOtherRegion", cited).proves(&quote!(#upstream.unlocks(#fact))))
}

struct Resident<'a> {
    model: &'a Model<'a>,
    region: &'a Region<'a>,
    chain: &'a Chain,
    /// The `resident` token.
    word: &'a Ident,
}

impl Resident<'_> {
    fn about(&self, at: impl Into<Underline>, texts: [&str; 3]) -> Assertion {
        Assertion::new(Rule::RegionOptions, at, texts)
            .about(format_args!("{} is `resident`, so", self.region.title()))
    }

    fn rules(&self, restartable: Option<&Ident>, fit: &Ident) -> Vec<TokenStream> {
        let failure = failure();
        let failure = quote!(#fit.unlocks(#failure));
        let slots = self.region.syntax.options.value("slots").and_then(|count| {
            let texts = [
                "it cannot have several `slots`",
                "must be 1",
                "one graph stays on the GPU, with one set of slots; remove `slots` or `resident`",
            ];
            let setting = setting(count)?;
            let fact = holds(&quote!(#setting.may_be_within(1)), fit);
            Some((self.about(Underline::of(count), texts), fact))
        });
        let research = self.research().map(|profile| {
            let texts = [
                "it cannot have the `research` profile",
                "waits after each operator",
                "a graph that stays on the GPU cannot be stepped through; remove the profile or \
                `resident`",
            ];
            (self.about(profile, texts), failure.clone())
        });
        let restart = restartable.map(|token| {
            let texts = [
                &format!("`{}` cannot be restartable", token.unraw()),
                "may be restarted",
                "a graph cannot wait on the GPU while any operator restarts; remove `restartable` \
                or `resident`",
            ];
            (self.about(token, texts), failure.clone())
        });
        let rules = slots.into_iter().chain(research).chain(restart).chain(self.boundaries(fit));
        rules.map(|(rule, fact)| rule.citing("TheResident", self.word).proves(&fact)).collect()
    }

    /// The profile of any member binds the whole region.
    fn research(&self) -> Option<&Ident> {
        let overlapping = self.model.constraints.iter().filter(|other| {
            !other.is_suspect && other.members.iter().any(|(id, _)| self.chain.members.contains(id))
        });
        let mut regions = [self.region].into_iter().chain(overlapping);
        regions.find_map(|it| it.syntax.profile.as_ref()).filter(|&profile| profile == "research")
    }

    fn boundaries(&self, fit: &Ident) -> impl Iterator<Item = (Assertion, TokenStream)> {
        // An edge into another resident region is judged there.
        let egress = self.chain.egress.filter(|&edge| {
            let mut fed = self.model.chains().filter(|(_, chain)| chain.ingress == Some(edge));
            fed.all(|(region, _)| region.syntax.options.word("resident").is_none())
        });
        let edges = [("ingress", self.chain.ingress), ("egress", egress)];
        edges.into_iter().filter_map(move |(role, edge)| {
            let edge = edge.filter(|&edge| self.model.is_clear(edge))?;
            let (syntax, link) = (self.model.edges[edge].syntax, link(edge));
            let texts = [
                &format!("its {role} `{syntax}` must be in `Pinned` memory"),
                "on the device",
                "begin the region with an `Upload` and end it with a `Download`, or remove \
                `resident`",
            ];
            let fact = quote!(#fit.unlocks(#link.carried()).is_off_device());
            Some((self.about(syntax.underline(), texts), fact))
        })
    }
}
