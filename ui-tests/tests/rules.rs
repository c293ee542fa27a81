//! The cases in `rules/`. `NAME.fail.rs` has a mistake, and `NAME.pass.rs` is mended.
//!
//! | Folder | Each case gives |
//! |---|---|
//! | `CODE-name` | one error, with that code |
//! | `together` | one error for each code in its name |
//! | `record`, `misuse`, `rustc` | one of rustc's own errors |
//!
//! After changing a message, run with `TRYBUILD=overwrite` and read the new snapshots.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The one rule that takes arithmetic, and so waits for `cargo build`.
const NEEDS_BUILD: &str = "0221";

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths.into_iter()
}

fn cases() -> impl Iterator<Item = String> {
    let files = entries(Path::new("rules")).flat_map(|folder| entries(&folder));
    files.filter_map(|path| Some(path.to_str()?.strip_suffix(".fail.rs")?.to_owned()))
}

/// The codes in a case's path.
fn codes(case: &str) -> Vec<&str> {
    let numbers = case.split(|letter: char| !letter.is_ascii_digit());
    numbers.filter(|number| number.len() == 4).collect()
}

/// The numbers in lines such as `    Branch = 210,`.
fn variants(source: &str) -> BTreeSet<String> {
    let source = fs::read_to_string(source).unwrap();
    let numbers = source.lines().filter_map(|line| line.split_once(" = ")?.1.strip_suffix(','));
    numbers.filter_map(|number| Some(format!("{:04}", number.parse::<u16>().ok()?))).collect()
}

#[test]
fn each_case_fails_as_recorded() {
    // trybuild uses `cargo check` for a batch without passing cases, and `cargo build` otherwise.
    let (built, checked) = (trybuild::TestCases::new(), trybuild::TestCases::new());
    for case in cases() {
        if codes(&case) == [NEEDS_BUILD] {
            built.compile_fail(format!("{case}.fail.rs"));
            built.pass(format!("{case}.pass.rs"));
        } else {
            checked.compile_fail(format!("{case}.fail.rs"));
        }
    }
}

#[test]
fn each_case_has_a_twin() {
    for case in cases() {
        assert!(Path::new(&format!("{case}.pass.rs")).exists(), "{case}");
    }
}

#[test]
fn each_mistake_is_one_error_with_its_code() {
    for case in cases() {
        let snapshot = fs::read_to_string(format!("{case}.fail.stderr")).unwrap();
        let is_headline = |line: &&str| line.starts_with("error") || line.starts_with("warning");
        let headlines: Vec<_> = snapshot.lines().filter(is_headline).collect();
        let found = headlines.iter().filter_map(|line| Some(&line.split_once("[HSDK")?.1[..4]));
        let mut found: Vec<_> = found.collect();
        found.sort_unstable();
        assert_eq!(found, codes(&case), "{case}");
        assert_eq!(headlines.len(), found.len().max(1), "{case}: {headlines:#?}");
    }
}

#[test]
fn each_rule_of_the_macros_has_cases() {
    let alone = cases().filter(|case| !case.contains("together"));
    let shown: BTreeSet<_> = alone.filter_map(|it| Some(codes(&it).pop()?.to_owned())).collect();
    assert_eq!(shown, variants("../hsdk-macros/src/rule.rs"));
}

#[test]
fn the_manual_explains_every_code_and_links_its_cases() {
    let manual = fs::read_to_string("../docs/rules.md").unwrap();
    let folders: Vec<_> = entries(Path::new("rules")).map(|it| it.display().to_string()).collect();
    let mut explained = Vec::new();
    for row in manual.lines().filter(|line| line.starts_with("| 0") || line.starts_with("| [0")) {
        let cells: Vec<_> = row.split(" | ").collect();
        let code = codes(cells[0])[0];
        if let Some(folder) = folders.iter().find(|folder| codes(folder) == [code]) {
            assert_eq!(cells[0], format!("| [{code}](../ui-tests/{folder})"));
            assert_eq!(cells.len(), 4, "{code} needs what is rejected, why, and how to mend it");
        } else {
            assert_eq!(cells[0], format!("| {code}"), "there are no cases to link");
        }
        explained.push(code.to_owned());
    }
    let sources = ["../hsdk-macros/src/rule.rs", "../hsdk-core/src/base/code.rs"];
    let defined: BTreeSet<_> = sources.into_iter().flat_map(variants).collect();
    assert_eq!(explained, Vec::from_iter(defined));
}

#[test]
fn the_tests_that_the_promises_cite_exist() {
    let page = fs::read_to_string("../docs/reliability.md").unwrap();
    let cited = page.split('`').skip(1).step_by(2).filter_map(|code| code.rsplit_once("::"));
    for (module, test) in cited.filter(|(_, test)| test.contains('_')) {
        let module = &module.replace("::", "/");
        let read = |suite| fs::read_to_string(format!("../hsdk-core/tests/{suite}/{module}.rs"));
        let source =
            read("suite").or_else(|_| read("simulated")).or_else(|_| read(".")).expect(module);
        assert!(source.contains(&format!("fn {test}()")), "{module}::{test}");
    }
}
