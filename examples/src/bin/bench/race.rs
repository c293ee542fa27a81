//! Lets variants take turns, and reports what they took.

use std::collections::HashMap;
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use hsdk_examples::{micros, percentile};
use serde_json::json;

use crate::affinity::{on_cpu, two_cpus};
use crate::baseline::Baseline;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Table,
    Json,
    Check,
}

/// What a variant is run for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A short run, which fails unless its output is right.
    Check,
    Time,
}

impl Purpose {
    /// How often to repeat the work, if a timed run does so this often.
    pub(crate) fn count(self, timed: u32) -> u32 {
        if self == Self::Check { timed.min(4) } else { timed }
    }
}

/// Its closure gives one round's samples, in microseconds.
pub(crate) struct Variant<'a> {
    name: &'static str,
    /// If it differs from the race's.
    size: Option<u32>,
    run: Box<dyn FnMut(Purpose) -> Result<Vec<f64>> + 'a>,
}

impl<'a> Variant<'a> {
    pub(crate) fn new(
        name: &'static str,
        run: impl FnMut(Purpose) -> Result<Vec<f64>> + 'a,
    ) -> Self {
        Self { name, size: None, run: Box::new(run) }
    }

    pub(crate) fn of_size(self, size: u32) -> Self {
        Self { size: Some(size), ..self }
    }
}

/// The one sample of a batch.
pub(crate) fn mean(total: Duration, count: u32) -> Vec<f64> {
    vec![micros(total) / f64::from(count)]
}

/// What a row tells besides its times.
#[derive(Clone, Copy)]
pub(crate) enum Remark {
    None,
    /// It is a cost that is paid once, and saves this time in each launch.
    Saves(f64),
    /// The most bytes that were allocated at once.
    Heap(usize),
}

pub(crate) struct Race {
    mode: Mode,
    rounds: usize,
    baseline: Option<Rc<Baseline>>,
    has_printed: bool,
}

impl Race {
    pub(crate) fn new(mode: Mode, rounds: usize) -> Self {
        Self { mode, rounds, baseline: None, has_printed: false }
    }

    pub(crate) fn only_checks(&self) -> bool {
        self.mode == Mode::Check
    }

    /// Variants of `baseline.cu`, each round of which does the work `count` times.
    pub(crate) fn by_hand(
        &mut self,
        case: &str,
        names: &[&'static str],
        size: u32,
        count: u32,
    ) -> Result<Vec<Variant<'static>>> {
        let baseline = match &self.baseline {
            _ if self.mode == Mode::Check => return Ok(Vec::new()),
            Some(baseline) => baseline,
            None => self.baseline.insert(Rc::new(Baseline::build()?)),
        };
        let variants = names.iter().map(|&name| {
            let mut work = baseline.prepare(&format!("{case}/{name}"), size)?;
            Ok(Variant::new(name, move |purpose| {
                on_cpu(two_cpus()?[0], || work.measure(purpose.count(count)))
            }))
        });
        variants.collect()
    }

    /// Returns each variant's median, unless it only checks.
    pub(crate) fn run<'a>(
        &mut self,
        case: &str,
        size: u32,
        variants: impl IntoIterator<Item = Variant<'a>>,
    ) -> Result<HashMap<&'static str, f64>> {
        let mut variants: Vec<_> = variants.into_iter().map(|it| (it, Vec::new())).collect();
        let rounds = if self.mode == Mode::Check { 0 } else { self.rounds };
        for purpose in [Purpose::Check].into_iter().chain(vec![Purpose::Time; rounds]) {
            for (Variant { name, size: own, run }, rounds) in &mut variants {
                let size = own.unwrap_or(size);
                let samples = run(purpose).with_context(|| format!("{case}, {name}, {size}"))?;
                rounds.extend((purpose == Purpose::Time).then_some(samples));
            }
        }
        let mut medians = HashMap::new();
        for (Variant { name, size: own, .. }, rounds) in variants {
            let size = own.unwrap_or(size);
            if self.mode == Mode::Check {
                writeln!(io::stdout(), "{case} {name} {size}: right")?;
            } else {
                medians.insert(name, self.report(case, name, size, rounds, Remark::None)?);
            }
        }
        Ok(medians)
    }

    /// Returns the median.
    pub(crate) fn report(
        &mut self,
        case: &str,
        variant: &str,
        size: u32,
        mut rounds: Vec<Vec<f64>>,
        remark: Remark,
    ) -> Result<f64> {
        let mut medians: Vec<_> = rounds.iter_mut().map(|round| percentile(round, 50)).collect();
        let all = &mut rounds.concat();
        let (median, p99) = (percentile(all, 50), percentile(all, 99));
        let spread = (percentile(&mut medians, 75) - percentile(&mut medians, 25)) / median;
        let launches = |saving: f64| (saving > 0.0).then(|| (median / saving).ceil());

        let out = &mut io::stdout();
        if self.mode == Mode::Json {
            let mut line = json!({
                "case": case, "variant": variant, "size": size,
                "median_us": median, "p99_us": p99, "spread": spread,
            });
            match remark {
                Remark::None => {}
                Remark::Saves(saving) => line["launches_to_repay"] = json!(launches(saving)),
                Remark::Heap(bytes) => line["heap_bytes"] = json!(bytes),
            }
            writeln!(out, "{line}")?;
            return Ok(median);
        }
        if !std::mem::replace(&mut self.has_printed, true) {
            writeln!(
                out,
                "case        variant               size   median µs      p99 µs  spread"
            )?;
        }
        let percent = 100.0 * spread;
        write!(out, "{case:11} {variant:17} {size:8} {median:11.3} {p99:11.3} {percent:6.1}%")?;
        match remark {
            Remark::None => Ok(()),
            Remark::Saves(saving) => {
                launches(saving).map_or(Ok(()), |it| write!(out, "  repaid by {it} launches"))
            }
            Remark::Heap(bytes) => write!(out, "  {} KiB of heap", bytes / 1024),
        }?;
        writeln!(out)?;
        Ok(median)
    }
}
