//! What the program prints, and its solution file.

use std::io::{self, Write};

use hsdk_core::Report;
use serde_json::{Value, json};

use crate::method::{Progress, Solution, Status};
use crate::prepare::Scaled;
use crate::problem::Problem;

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Infeasible => "infeasible",
            Self::Unbounded => "unbounded",
            Self::TimeLimit => "time_limit",
            Self::IterationLimit => "iteration_limit",
        }
    }
}

/// Prints a row whenever the iterations have grown by half, so that a long solve has a short table.
pub(crate) fn progress_table() -> impl FnMut(&Progress) -> hsdk_core::Result<()> {
    let mut printed = 0;
    move |&Progress { iterations, elapsed, quality }| {
        let out = &mut io::stdout();
        if printed == 0 {
            writeln!(
                out,
                "iteration  seconds  primal objective    dual objective    primal      dual       gap"
            )?;
        }
        if iterations >= printed + printed / 2 {
            printed = iterations;
            write!(out, "{iterations:9} {:8.3}", elapsed.as_secs_f64())?;
            for objective in [quality.primal_objective, quality.dual_objective] {
                write!(out, " {objective:17.9e}")?;
            }
            quality.errors().iter().try_for_each(|error| write!(out, " {error:9.1e}"))?;
            writeln!(out)?;
        }
        Ok(())
    }
}

/// A solve's result, in the user's units.
pub(crate) struct Answer<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) scaled: &'a Scaled,
    pub(crate) solution: &'a Solution,
}

impl Answer<'_> {
    fn value(&self, j: usize) -> f64 {
        let [lower, upper] = self.problem.column_bounds[j];
        (self.solution.values[j] / self.scaled.columns.scales[j]).max(lower).min(upper)
    }

    /// `None` if there is proof that it has no optimum.
    fn objective(&self) -> Option<f64> {
        let terms = self.problem.objective.iter().enumerate().map(|(j, cost)| cost * self.value(j));
        let has_none = matches!(self.solution.status, Status::Infeasible | Status::Unbounded);
        (!has_none).then(|| terms.sum::<f64>() + self.problem.constant)
    }

    pub(crate) fn summary(&self, report: &Report, as_json: bool) -> String {
        let (Progress { iterations, quality, .. }, region) =
            (self.solution.progress, &report.regions[0]);
        let (status, objective) = (self.solution.status.name(), self.objective());
        let ([primal, dual, gap], seconds) =
            (quality.errors(), (region.capture_time + report.elapsed).as_secs_f64());
        if as_json {
            let document = json!({
                "status": status, "objective": objective, "iterations": iterations,
                "primal_residual": primal, "dual_residual": dual, "gap": gap,
                "solve_seconds": seconds, "captures": region.captures,
                "backend": report.backend.to_string().to_lowercase(),
            });
            return document.to_string();
        }
        let details = match (objective, self.problem.crossed_bounds()) {
            (Some(objective), _) => format!(
                "objective   {objective:.12e}\nresiduals   primal {primal:.1e}, dual {dual:.1e}, gap {gap:.1e}"
            ),
            (None, Some(reason)) => format!("because     {reason}"),
            (None, None) => format!("because     {}", self.reason()),
        };
        format!(
            "\nstatus      {status}\n{details}\niterations  {iterations}\n\
            time        {seconds:.3} s on the {} back end ({})",
            report.backend, report.device
        )
    }

    /// Names the first few rows or columns of the ray.
    fn reason(&self) -> String {
        const SHOWN: usize = 8;
        let (names, what) = match self.solution.status {
            Status::Infeasible => {
                (&self.problem.row_names, "no values within their bounds meet these rows")
            }
            _ => (
                &self.problem.column_names,
                "the objective improves without end as these columns move",
            ),
        };
        let used = names.iter().zip(self.solution.ray.iter().flatten()).filter(|it| *it.1 != 0.0);
        let shown: Vec<_> = used.clone().take(SHOWN).map(|(name, _)| format!("{name:?}")).collect();
        match used.count() - shown.len() {
            0 => format!("{what}: {}", shown.join(", ")),
            more => format!("{what}: {} and {more} more", shown.join(", ")),
        }
    }

    /// JSON, with a line for each column and each row.
    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { problem, scaled: Scaled { columns, rows, objective, .. }, solution } = self;
        let (status, value) = (solution.status.name(), json!(self.objective()));
        let mut write_list = |head: &str, status, scales: &[f64], item: &dyn Fn(usize) -> Value| {
            write!(out, "{head}: [")?;
            for (at, scale) in scales.iter().enumerate() {
                let mut item = item(at);
                if let Some(ray) = solution.ray.as_ref().filter(|_| solution.status == status) {
                    item["ray"] = json!(ray[at] / scale);
                }
                write!(out, "{}\n{item}", if at == 0 { "" } else { "," })?;
            }
            write!(out, "\n]")
        };
        let head =
            format!(r#"{{"version": 1, "status": "{status}", "objective": {value}, "columns""#);
        write_list(&head, Status::Unbounded, &columns.scales, &|j| {
            let cost =
                columns.costs[j] - columns.matrix.terms(j, &solution.multipliers).sum::<f64>();
            // Only a bound that exists can have a multiplier.
            let is_bound = columns.bounds[j][usize::from(cost <= 0.0)].is_finite();
            let cost = if is_bound { cost * columns.scales[j] * objective.scale } else { 0.0 };
            json!({ "name": *problem.column_names[j], "value": self.value(j), "reduced_cost": cost })
        })?;
        write_list(r#", "rows""#, Status::Infeasible, &rows.scales, &|i| {
            let activity = rows.matrix.terms(i, &solution.values).sum::<f64>() * rows.scales[i];
            let dual = solution.multipliers[i] / rows.scales[i] * objective.scale;
            json!({ "name": *problem.row_names[i], "activity": activity, "dual": dual })
        })?;
        writeln!(out, "}}")
    }
}
