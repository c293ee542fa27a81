//! `lp` on small problems whose answers are known.

use std::fmt::Write;

use serde_json::Value;

use crate::harness::{Folder, backend, lp_path, text};

/// Maximise 3 x + 2 y + 5. The first two rows meet at (3, 1), where their prices are 1.5 and 0.5.
const WORKSHOP: &str = "NAME workshop\nOBJSENSE\n MAX\nROWS\n N profit\n L wood\n L hours\n G order\nCOLUMNS
 x profit 3 wood 1\n x hours 3 order 1\n \"y\\ profit 2 wood 1\n \"y\\ hours 1\n idle profit -1 wood 1
RHS\n profit -5 wood 4\n hours 10 order 1\nENDATA\n";

fn solve(folder: &Folder, arguments: &[&str]) -> (Option<i32>, String, String) {
    let output = folder
        .command(lp_path())
        .args(["in", "--backend", backend()])
        .args(arguments)
        .output()
        .unwrap();
    (output.status.code(), text(&output.stdout), text(&output.stderr))
}

fn summary(mps: &str, arguments: &[&str]) -> (Option<i32>, Value) {
    let (code, out, errors) =
        solve(&Folder::with_input(mps.as_bytes()), &[arguments, &["--json"]].concat());
    (code, serde_json::from_str(&out).expect(&errors))
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() - expected).abs() < 1e-6 * (1.0 + expected.abs()),
        "{found}, not {expected}"
    );
}

#[test]
fn it_finds_the_optimum_with_one_capture_and_the_same_bits_as_plain_launches() {
    let [(code, captured), (_, plain)] = ["--cuda-graph", "--normal"]
        .map(|mode| summary(WORKSHOP, &["--tolerance", "1e-9", "--check-every", "7", mode]));
    assert_eq!(
        (code, &captured["status"], &captured["captures"]),
        (Some(0), &"optimal".into(), &1.into())
    );
    assert_near(&captured["objective"], 16.0);
    assert_eq!(
        [&captured["objective"], &captured["iterations"]],
        [&plain["objective"], &plain["iterations"]]
    );
}

#[test]
fn the_solution_file_is_in_the_users_units_and_names() {
    let folder = Folder::with_input(WORKSHOP.as_bytes());
    let (code, out, _) = solve(&folder, &["--tolerance", "1e-9", "--solution", "out"]);
    assert!(
        code == Some(0) && out.contains("no presolve") && out.contains("status      optimal"),
        "{out}"
    );

    let solution: Value = serde_json::from_slice(&folder.read("out")).unwrap();
    assert_eq!(solution["columns"][1]["name"], "\"y\\");
    for (index, [value, cost, activity, dual]) in
        [[3.0, 0.0, 4.0, 1.5], [1.0, 0.0, 10.0, 0.5], [0.0, -2.5, 3.0, 0.0]].into_iter().enumerate()
    {
        assert_near(&solution["columns"][index]["value"], value);
        assert_near(&solution["columns"][index]["reduced_cost"], cost);
        assert_near(&solution["rows"][index]["activity"], activity);
        assert_near(&solution["rows"][index]["dual"], dual);
    }
    let (code, _, errors) = solve(&folder, &["--solution", "in"]);
    assert!(code == Some(1) && errors.contains("own file"), "{errors}");
    assert_eq!(
        (folder.read("in"), folder.names()),
        (WORKSHOP.into(), vec!["in".into(), "out".into()])
    );
}

#[test]
fn a_very_long_row_and_column_are_summed_whole() {
    // Minimise the bound on 3,000 values that add up to 6,000.
    let mut mps = "ROWS\n N cost\n E sum\n".to_owned();
    (0..3000).for_each(|i| writeln!(mps, " L r{i}").unwrap());
    mps += "COLUMNS\n bound cost 1\n";
    (0..3000).for_each(|i| writeln!(mps, " bound r{i} -1").unwrap());
    (0..3000).for_each(|i| writeln!(mps, " x{i} sum 1 r{i} 1").unwrap());
    let (code, summary) = summary(
        &(mps + "RHS\n sum 6000\nENDATA\n"),
        &["--tolerance", "1e-8", "--check-every", "20"],
    );
    assert_eq!(code, Some(0));
    assert_near(&summary["objective"], 2.0);
}

#[test]
fn a_problem_without_rows_is_solved_too() {
    let (code, summary) = summary(
        "ROWS\n N cost\nCOLUMNS\n x cost -2\nBOUNDS\n UP b x 4\nENDATA\n",
        &["--tolerance", "1e-8"],
    );
    assert_eq!(code, Some(0));
    assert_near(&summary["objective"], -8.0);
}

/// The objective, the rows and the bounds of a model in the LP format.
fn model(objective: &str, rows: &str, bounds: &str) -> String {
    let [rows, bounds] = [rows, bounds].map(|it| it.replace(';', "\n"));
    format!("{objective}\nSubject To\n{rows}\nBounds\n{bounds}\nEnd\n")
}

#[test]
fn an_optimum_is_true_whatever_the_units() {
    for (objective, rows, bounds, optimum) in [
        ("max 3e-5 x + 2e-5 y", "2 x + y <= 100; x + y <= 80", "x <= 40", 0.0018),
        ("max 3e12 x + 2e12 y", "2 x + y <= 1e-7; x + y <= 8e-8", "", 1.8e5),
        ("min 2e-11 bytes + 0.1 disk", "1e-9 bytes + disk >= 500", "bytes <= 1e12", 10.0),
        ("min 2 x + 3 y", "x + y >= 1; x - y <= 0.2; 5 x + 7 y <= 1e9", "", 2.4),
        ("min 2 x + 3 y + 1e9 z", "x + y + z >= 1; x - y <= 0.2", "x <= 1e15; y <= 1e15", 2.4),
        // What rounding leaves in place of a zero.
        (
            "max 3 x + 2 y + z",
            "2 x + y + 1e-17 z <= 100; x + y + z <= 80; 1e-17 x + z >= 1",
            "",
            180.0,
        ),
        ("min t + 1e-17 x", "t - x >= 3; x - y >= 5e-17; t - y >= 1", "", 3.0),
        ("min x + y - 1e4", "x + 2 y >= 15000.5; 2 x + y >= 15001", "", 0.5),
    ] {
        let text = model(objective, rows, bounds);
        let (code, summary) = summary(&text, &["--iteration-limit", "10000"]);
        let error = summary["objective"].as_f64().unwrap() / optimum - 1.0;
        assert!(code == Some(0) && error.abs() < 1e-3, "{text}{summary}");
    }
}

#[test]
fn an_error_within_the_tolerance_hides_no_far_optimum() {
    let sum: Vec<_> = (0..260).map(|it| format!("z{it}")).collect();
    let padding = format!("{} >= 0;", sum.join(" + ")).repeat(260);
    for (objective, rows, bounds, expected) in [
        ("min 2 make + 1e6 short", "make <= 1e6; make + short >= 1000010;", "", Ok(1.2e7)),
        ("min 2 make + 1e4 short", "make <= 1e5; make + short >= 100005;", "", Ok(2.5e5)),
        ("max 100.01 sell - 100 buy", "sell - buy <= 100;", "buy <= 1e7", Ok(110_001.0)),
        ("max 100.01 sell - 100 buy", "sell - buy <= 100;", "", Err("unbounded")),
        (
            "min end - start",
            "end - start >= 60; end - start <= 30; start >= 1e8;",
            "",
            Err("infeasible"),
        ),
    ] {
        for padding in ["", &padding] {
            let (_, summary) = summary(&model(objective, &[rows, padding].concat(), bounds), &[]);
            assert_eq!(summary["status"], expected.err().unwrap_or("optimal"), "{objective}");
            let error = expected.map(|it| summary["objective"].as_f64().unwrap() / it - 1.0);
            assert!(error.unwrap_or(0.0).abs() < 1e-3, "{objective}: {summary}");
        }
    }
}

#[test]
fn the_trace_does_not_replace_the_problem() {
    let folder = Folder::with_input(WORKSHOP.as_bytes());
    let (code, _, errors) = solve(&folder, &["--trace", "in"]);
    assert!(code == Some(1) && errors.contains("the trace would replace in"), "{errors}");
}

#[test]
fn many_large_bounds_do_not_hide_a_small_row() {
    let each = |of: fn(u32) -> String| (1..=20).map(of).collect::<String>();
    let objective = format!("min 100 staff {}", each(|i| format!("+ {i}e-6 x{i} ")));
    let total = format!("staff {} >= 2.5e8", each(|i| format!("+ x{i} ")));
    let solved = |rows| {
        let text =
            model(&objective, &format!("{total}; {rows}"), &each(|i| format!("x{i} <= 1e8;")));
        summary(&text, &["--iteration-limit", "20000"]).1
    };
    assert_near(&solved("staff >= 5")["objective"], 950.0);
    assert_near(&solved("staff - hours >= 0; hours >= 5")["objective"], 950.0);
    assert_eq!(solved("staff >= 20; staff <= 10")["status"], "infeasible");
}

#[test]
fn what_has_no_optimum_is_told_apart() {
    for (status, objective, rows, bounds) in [
        ("infeasible", "min x + y", "x + y >= 10; x + y <= 5", ""),
        ("infeasible", "min hours + spend", "hours >= 1010; hours <= 1000; spend >= 1e6", ""),
        ("infeasible", "min x + z", "x >= 1000.5; x <= 1000; x + z >= 1e6", ""),
        ("infeasible", "min x", "0 x >= 1; x >= 1", ""),
        ("infeasible", "min x", "x + y >= 3", "x <= 1; y <= 1"),
        ("infeasible", "min x", "", "2 <= x <= 1"),
        // Its cost could also fall without end.
        ("infeasible", "max x + y", "x - y >= 1; x - y <= 0.9", ""),
        ("unbounded", "max x + y", "x - y <= 5", ""),
        ("unbounded", "min - x + 1e6 penalty - 1000", "x - y + penalty >= 0", ""),
        ("unbounded", "min 1e-9 x + y", "y >= 1e6", "x free"),
    ] {
        let text = model(objective, rows, bounds);
        let (code, summary) = summary(&text, &["--iteration-limit", "20000"]);
        assert_eq!((code, &summary["status"]), (Some(4), &status.into()), "{text}");
        assert_eq!(summary["objective"], Value::Null);
    }
}

#[test]
fn a_proof_is_in_the_users_units_and_names() {
    let ray = |text: String, list: &str, reason: &str| -> Vec<f64> {
        let folder = Folder::with_input(text.as_bytes());
        let (_, out, _) = solve(&folder, &["--solution", "out"]);
        assert!(out.contains(reason), "{out}");
        let solution: Value = serde_json::from_slice(&folder.read("out")).unwrap();
        solution[list].as_array().unwrap().iter().map(|it| it["ray"].as_f64().unwrap()).collect()
    };
    let rows = "low: 1000 x - 1000 y >= 2000; other: z >= 1; high: x - y <= 1";
    let y = ray(model("min z", rows, ""), "rows", "rows: \"low\", \"high\"\n");
    assert!(y[0] > 0.0 && y[1] == 0.0 && (y[2] / y[0] + 1000.0).abs() < 1e-8, "{y:?}");
    let x = ray(model("max x - z", "x - 1000 y = 5", ""), "columns", "move: \"x\", \"y\"\n");
    assert!(x[0] > 0.0 && x[1] == 0.0 && (x[0] / x[2] - 1000.0).abs() < 1e-8, "{x:?}");
}

#[test]
fn a_solution_that_is_too_far_to_reach_is_a_limit_and_no_false_claim() {
    let chain = (0..12).map(|i| format!("x{} - 10 x{i} >= 0;", i + 1)).collect::<Vec<_>>().concat();
    let sum = (0..13).map(|i| format!("+ x{i} ")).collect::<Vec<_>>().concat();
    for text in [
        model("min x12", &format!("{chain} {sum} >= 1; x0 >= 1"), ""),
        model("min x", "x - y >= 1; x - 1.000000001 y <= 0", ""),
        model("max x", "x - y <= 1; 1.000000001 y - x <= 0", ""),
    ] {
        let (code, limited) = summary(&text, &["--iteration-limit", "20000"]);
        assert_eq!(
            (code, &limited["status"], &limited["iterations"]),
            (Some(3), &"iteration_limit".into(), &20_000.into()),
            "{text}"
        );
        assert_eq!(summary(&text, &["--time-limit", "0"]).1["status"], "time_limit");
    }
}

#[test]
fn a_flag_gives_the_sense_only_to_a_file_without_one() {
    let without = WORKSHOP.replace("OBJSENSE\n MAX\n", "");
    for (text, flags, optimum) in [
        (&*without, &["--maximize"][..], 16.0),
        (&without, &["--minimize"], 5.0),
        (&without, &[], 5.0),
        (&format!("*SENSE:Maximize\n{without}"), &[], 16.0),
        (WORKSHOP, &["--maximize"], 16.0),
    ] {
        let (_, summary) = summary(text, &[flags, &["--tolerance", "1e-9"]].concat());
        assert_near(&summary["objective"], optimum);
    }
    let (code, _, errors) = solve(&Folder::with_input(WORKSHOP.as_bytes()), &["--minimize"]);
    assert!(code == Some(1) && errors.contains("states the opposite"), "{errors}");
}

#[test]
fn a_malformed_file_names_its_line() {
    let folder = Folder::with_input(WORKSHOP.replace("hours 10", "hours ten").as_bytes());
    let (code, out, errors) = solve(&folder, &["--solution", "out"]);
    assert!(
        code == Some(1) && out.is_empty() && errors.contains("17") && errors.contains("ten"),
        "{errors}"
    );
    assert_eq!(folder.names(), ["in"]);
}
