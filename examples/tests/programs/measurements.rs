//! `bench` and `green_context`: what they check and print, but never how fast anything is.

use serde_json::Value;

use crate::harness::{Folder, Run, bench_path, green_context_path, text};

/// Runs a program that can see no GPU.
fn without_gpu(program: std::path::PathBuf, arguments: &[&str]) -> (Option<i32>, String) {
    let folder = Folder::new();
    let output =
        folder.command(program).args(arguments).env("CUDA_VISIBLE_DEVICES", "-1").output().unwrap();
    (output.status.code(), text(&output.stderr))
}

#[test]
fn bench_checks_its_outputs_on_any_back_end() {
    for (case, variants) in [
        ("edges", 2),
        ("preprocess", 2),
        ("exposure", 2),
        ("fusion", 32),
        ("host", 6),
        ("round_trip", 4),
        ("null", 1),
        ("branches", 3),
        ("frames", 2),
        ("hop", 4),
        ("idle", 5),
        ("scale", 10),
    ] {
        let lines =
            text(&Folder::new().command(bench_path()).args([case, "--check"]).succeeds().stdout);
        assert_eq!(
            lines.lines().filter(|line| line.ends_with(": right")).count(),
            variants,
            "{lines}"
        );
    }
}

#[test]
fn without_a_gpu_nothing_is_timed_in_its_place() {
    let (code, message) = without_gpu(bench_path(), &["null"]);
    assert!(code == Some(1) && message.contains("needs a CUDA device"), "{message}");
    let (code, message) = without_gpu(green_context_path(), &["--json"]);
    assert!(code == Some(77) && message.contains("needs a GPU"), "{message}");
}

#[test]
#[ignore = "needs a GPU"]
fn green_context_prints_three_latencies_and_never_rounds_a_count() {
    let folder = Folder::new();
    let output = folder.command(green_context_path()).arg("--json").succeeds();
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    for name in ["idle", "shared", "isolated"] {
        let [median, p99] =
            ["median_us", "p99_us"].map(|key| document[name][key].as_f64().unwrap());
        assert!(0.0 < median && median <= p99, "{document}");
    }
    let refused = folder.command(green_context_path()).args(["--sms", "3"]).output().unwrap();
    assert!(!refused.status.success() && text(&refused.stderr).contains("HSDK0403"));
}

#[test]
fn bench_makes_as_many_rounds_as_it_is_asked_to() {
    let output =
        Folder::new().command(bench_path()).args(["hop", "--json", "--rounds", "1"]).succeeds();
    let rows: Vec<Value> =
        text(&output.stdout).lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    // One round cannot differ from another.
    assert!(rows.len() == 4 && rows.iter().all(|row| row["spread"] == 0.0), "{rows:?}");
    let (code, message) = without_gpu(bench_path(), &["hop", "--rounds", "0"]);
    assert!(code == Some(2) && message.contains("--rounds"), "{message}");
}
