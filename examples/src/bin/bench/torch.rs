//! Runs `torch_cases.py`.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::race::{Race, Remark};

pub(crate) fn report(race: &mut Race, case: &str, sizes: &[u32]) -> Result<()> {
    for (&size, samples) in sizes.iter().zip(measure(case, sizes)?) {
        let rounds = samples.into_iter().map(|sample| vec![sample]).collect();
        race.report(case, "torch_compile", size, rounds, Remark::None)?;
    }
    Ok(())
}

/// For each size, some samples in microseconds.
fn measure(case: &str, sizes: &[u32]) -> Result<Vec<Vec<f64>>> {
    // The compiler reads the function's source from its file.
    let script = tempfile::Builder::new().suffix(".py").tempfile()?;
    std::fs::write(&script, include_str!("torch_cases.py"))?;
    let python = Command::new("python3")
        .arg(script.path())
        .arg(case)
        .args(sizes.iter().map(u32::to_string))
        .output();
    let python = python.context("`python3` cannot be run")?;
    ensure!(
        python.status.success(),
        "PyTorch failed:\n{}",
        String::from_utf8_lossy(&python.stderr)
    );
    serde_json::from_slice(&python.stdout).context("the PyTorch script printed something else")
}
