//! `graph!` and the builder give the same random graph the same code, or the same plan.
//!
//! `HSDK_SEEDS=FROM..TO` chooses other graphs.

mod operators;
mod sketch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use sketch::Sketch;
use ui_tests::scratch::Package;

/// Each of these must be the only mistake of some graph.
const REACHED: [u16; 20] = [
    201, 202, 203, 204, 206, 210, 212, 213, 214, 215, 216, 217, 224, 225, 230, 233, 234, 240, 250,
    260,
];

/// It prints each graph's verdict. The first graph is on the second line.
fn program<'a>(graphs: impl Iterator<Item = &'a String>) -> String {
    let operators = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agreement/operators.rs");
    let graphs = graphs.flat_map(|graph| ["|| ", graph, ",\n"]).collect::<String>();
    format!(
        "#[path = {operators:?}] mod operators; use operators::*; use hsdk_core::prelude::*; const GRAPHS: &[fn() -> Graph] = &[
        {graphs}];
        fn main() {{ GRAPHS.iter().for_each(|graph| println!(\"{{}}\", verdict(graph()))) }}"
    )
}

fn codes(verdict: &str) -> Vec<u16> {
    verdict.split("HSDK").skip(1).map(|rest| rest[..4].parse().unwrap()).collect()
}

/// The macro makes the edges in the order that helps type inference.
fn plan(verdict: &str) -> Option<Value> {
    let mut plan: Value = serde_json::from_str(verdict).ok()?;
    plan["edges"].as_array_mut()?.sort_by_key(Value::to_string);
    Some(plan)
}

#[test]
fn the_macro_and_the_builder_agree() {
    let chosen = std::env::var("HSDK_SEEDS").ok();
    let (from, to) = chosen.as_deref().unwrap_or("0..400").split_once("..").unwrap();
    let sketches =
        (from.parse().unwrap()..to.parse().unwrap()).map(Sketch::new).collect::<Vec<_>>();
    let written = sketches.iter().map(|it| it.written().unwrap()).collect::<Vec<_>>();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agreement");
    let package = Package::new(&folder, "hsdk-core").and_then(Package::with_operators).unwrap();

    let checked = package.check(&program(written.iter())).unwrap();
    let mut verdicts = BTreeMap::<usize, String>::new();
    for line in str::from_utf8(&checked.stderr).unwrap().lines() {
        let place = line.strip_prefix("src/main.rs:").and_then(|it| it.split_once(':'));
        if let Some((number, message)) = place.filter(|it| it.1.contains(": error")) {
            assert!(message.contains("[HSDK"), "{line}");
            verdicts.entry(number.parse::<usize>().unwrap() - 2).or_default().push_str(message);
        }
    }
    let accepted = (0..written.len()).filter(|it| !verdicts.contains_key(it)).collect::<Vec<_>>();
    let ran = package.run(&program(accepted.iter().map(|&it| &written[it]))).unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let printed = str::from_utf8(&ran.stdout).unwrap().lines().map(String::from);
    verdicts.extend(accepted.into_iter().zip(printed));

    let (mut plans, mut reached, mut differences) = (0, BTreeSet::new(), Vec::new());
    for (index, sketch) in sketches.iter().enumerate() {
        let (expected, found) = (&verdicts[&index], operators::verdict(sketch.built()));
        let [wanted, given] = [expected, &found].map(|it| codes(it));
        // Of several mistakes, each may hide others.
        let agrees = match wanted[..] {
            [] => plan(expected).unwrap() == plan(&found).unwrap_or_default(),
            [only] => given.iter().filter(|&&it| it == only).count() == 1,
            _ => given.iter().any(|it| wanted.contains(it)),
        };
        plans += usize::from(wanted.is_empty());
        reached.extend(wanted.first().filter(|_| wanted.len() == 1).copied());
        if !agrees {
            differences
                .push(format!("{}\n  macro: {expected}\n  builder: {found}", written[index]));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    let missed = REACHED.into_iter().filter(|it| !reached.contains(it)).collect::<Vec<_>>();
    assert!(
        chosen.is_some() || plans > 50 && missed.is_empty(),
        "{plans} plans, and no {missed:?}"
    );
}
