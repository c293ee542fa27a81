//! The rules on the options in `cuda_graph(..)`.
//!
//! Each region has a `Proof` that its options fit so far, so only its first misfit is reported.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;
use syn::ext::IdentExt;

use super::locals::{link, local};
use super::model::{EdgeId, Layout, Model, Region};
use super::setting::{known, setting};
use crate::assertion::{Assertion, failure};
use crate::diagnostics::Underline;
use crate::paths::PRIVATE;
use crate::rule::{MAX_REPEAT, MAX_SLOTS, Rule};

/// These follow the rules on captured edges, whose faults silence the links.
pub(super) fn rules(model: &Model<'_>) -> TokenStream {
    // A region is judged after those that feed it, as far as the order of the operators tells.
    let lasts: HashMap<_, _> = model.layouts().map(|it| (it.1.members.last(), it)).collect();
    let regions: Vec<_> =
        model.order.iter().filter_map(|id| lasts.get(&Some(id)).copied()).collect();
    let mut restartable = model.restartable.first().map(|&(_, token)| token);
    let rules = regions.iter().enumerate().map(|(index, &(region, layout))| {
        let fit = fit(layout);
        let mut proofs = count_rules(region, "slots", &quote!(MAX_SLOTS), MAX_SLOTS, &fit);
        if let Some(word) = region.syntax.options.word("resident") {
            let resident = Resident { model, region, layout, word };
            // One `restartable` is one mistake, however many regions it would disturb.
            proofs.extend(resident.rules(restartable.take(), &fit));
        }
        proofs.extend(branch_rules(region, &fit));
        let boundaries = layout.ingresses.iter().chain(&layout.egresses);
        let slotted: Vec<_> = boundaries.flat_map(|&it| model.siblings(it)).collect();
        proofs.extend(regions[..index].iter().filter_map(|&other| {
            let mut boundaries = other.1.ingresses.iter().chain(&other.1.egresses);
            shared_slots(model, *boundaries.find(|it| slotted.contains(it))?, other, region, &fit)
        }));
        let repeat = count_rules(region, "repeat", &quote!(MAX_REPEAT), MAX_REPEAT, &fit);
        quote! {
            let #fit = #PRIVATE::Proof;
            #(#repeat;)*
            #(let #fit = (#proofs).unlocks(#fit);)*
        }
    });
    quote!(#(#rules)*)
}

fn fit(layout: &Layout) -> Ident {
    local("fit", layout.members[0])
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

/// The rules on `until`, `limit`, `only_if` and `shapes`.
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
    let shapes = options.word("resident").and(options.word("shapes")).map(|word| {
        let fault = "`shapes` cannot be combined with `resident`";
        refuse(
            word,
            [fault, "is a graph for each", "only one graph can stay on the GPU; remove either"],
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
    [unpaired, resident, shapes, no_trips, slots].into_iter().flatten().collect()
}

/// An output that two regions write or read has one set of slots.
fn shared_slots(
    model: &Model<'_>,
    edge: EdgeId,
    (feeder, upstream): (&Region<'_>, &Layout),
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
    layout: &'a Layout,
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
            !other.is_suspect
                && other.members.iter().any(|(id, _)| self.layout.members.contains(id))
        });
        let mut regions = [self.region].into_iter().chain(overlapping);
        regions.find_map(|it| it.syntax.profile.as_ref()).filter(|&profile| profile == "research")
    }

    fn boundaries(&self, fit: &Ident) -> impl Iterator<Item = (Assertion, TokenStream)> {
        // An edge into another resident region is judged there.
        let egresses = self.layout.egresses.iter().filter(|edge| {
            let mut fed = self.model.layouts().filter(|(_, it)| it.ingresses.contains(edge));
            fed.all(|(region, _)| region.syntax.options.word("resident").is_none())
        });
        let ingresses = self.layout.ingresses.iter().map(|&edge| ("ingress", edge));
        let edges = ingresses.chain(egresses.map(|&edge| ("egress", edge)));
        edges.filter(|it| self.model.is_clear(it.1)).map(move |(role, edge)| {
            let (syntax, link) = (self.model.edges[edge].syntax, link(edge));
            let texts = [
                &format!("its {role} `{syntax}` must be in `Pinned` memory"),
                "on the device",
                "begin the region with an `Upload` and end it with a `Download`, or remove \
                `resident`",
            ];
            let fact = quote!(#fit.unlocks(#link.carried()).is_off_device());
            (self.about(syntax.underline(), texts), fact)
        })
    }
}
