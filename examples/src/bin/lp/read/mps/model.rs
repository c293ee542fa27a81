//! Collects what the sections say of the rows, and makes a problem of that and the columns.

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::columns::Columns;
use crate::problem::{Problem, Sense};
use crate::read::{check_infinities, limit};

const INF: f64 = f64::INFINITY;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Objective,
    Unused,
    Less,
    Greater,
    Equal,
}

/// All that an entry needs of its row. A large file names the rows at random, so each further look would wait for memory.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) kind: Kind,
    /// Among all rows.
    pub(super) place: u32,
    /// Among the constraints, if it is one.
    pub(super) index: u32,
}

struct Row {
    kind: Kind,
    rhs: Option<f64>,
    range: Option<f64>,
}

impl Row {
    fn bounds(&self) -> Option<[f64; 2]> {
        let rhs = self.rhs.map_or(0.0, limit);
        Some(match (self.kind, self.range.map(limit)) {
            (Kind::Objective | Kind::Unused, _) => return None,
            (Kind::Less, None) => [-INF, rhs],
            (Kind::Greater, None) => [rhs, INF],
            (Kind::Equal, None) => [rhs, rhs],
            (Kind::Less, Some(range)) => [rhs - range.abs(), rhs],
            (Kind::Greater, Some(range)) => [rhs, rhs + range.abs()],
            (Kind::Equal, Some(range)) => [rhs + range.min(0.0), rhs + range.max(0.0)],
        })
    }
}

#[derive(Default)]
pub(super) struct Model {
    pub(super) sense: Option<Sense>,
    /// Named by OBJNAME, or else the first N row.
    pub(super) objective_name: Option<String>,
    rows: Vec<Row>,
    targets: FxHashMap<SmolStr, Target>,
    row_names: Vec<SmolStr>,
}

impl Model {
    pub(super) fn row(&self, name: &str) -> Result<Target> {
        self.targets.get(name).copied().with_context(|| format!("unknown row {name:?}"))
    }

    pub(super) fn add_row(&mut self, kind: &str, name: &str) -> Result<()> {
        let kind = match kind {
            "N" | "n" if self.objective_name.get_or_insert_with(|| name.into()) == name => {
                Kind::Objective
            }
            "N" | "n" => Kind::Unused,
            "L" | "l" => Kind::Less,
            "G" | "g" => Kind::Greater,
            "E" | "e" => Kind::Equal,
            _ => bail!("unknown row type {kind:?}: expected N, L, G or E"),
        };
        let place = u32::try_from(self.rows.len()).context("too many rows")?;
        let target = Target { kind, place, index: self.row_names.len().try_into()? };
        let earlier = self.targets.insert(name.into(), target);
        ensure!(earlier.is_none(), "row {name:?} is declared twice");
        self.rows.push(Row { kind, rhs: None, range: None });
        if !matches!(kind, Kind::Objective | Kind::Unused) {
            self.row_names.push(name.into());
        }
        Ok(())
    }

    pub(super) fn check_objective(&self) -> Result<()> {
        if let Some(name) = &self.objective_name {
            let found = self.rows.iter().any(|row| row.kind == Kind::Objective);
            ensure!(found, "OBJNAME names {name:?}, which is not among the N rows");
        }
        Ok(())
    }

    pub(super) fn set_rhs(&mut self, name: &str, value: f64) -> Result<()> {
        let row = self.row(name)?;
        let row = &mut self.rows[row.place as usize];
        ensure!(row.rhs.replace(value).is_none(), "row {name:?} has two right-hand sides");
        ensure!(row.kind != Kind::Objective || value.is_finite(), "the constant is infinite");
        row.bounds().map_or(Ok(()), |bounds| check_infinities(name, bounds))
    }

    pub(super) fn set_range(&mut self, name: &str, value: f64) -> Result<()> {
        let row = self.row(name)?;
        let row = &mut self.rows[row.place as usize];
        ensure!(row.range.replace(value).is_none(), "row {name:?} has two ranges");
        row.bounds().map_or(Ok(()), |bounds| check_infinities(name, bounds))
    }

    pub(super) fn finish(self, columns: Columns, warnings: &mut Vec<String>) -> Problem {
        let (mut negative, mut binary) = (0, 0);
        let bounds = columns.all.iter().map(|column| match column.bounds {
            [None, None] if column.marked_integer => {
                binary += 1;
                [0.0, 1.0]
            }
            [None, Some(upper)] if upper < 0.0 => {
                negative += 1;
                [-INF, upper]
            }
            [lower, upper] => [lower.unwrap_or(0.0), upper.unwrap_or(INF)],
        });
        let column_bounds = bounds.collect();
        let unused = self.rows.iter().filter(|row| row.kind == Kind::Unused).count();
        for (count, what) in [
            (unused, "N rows other than the objective are dropped"),
            (binary, "integer columns without bounds get the bounds 0 and 1"),
            (negative, "columns with only a negative upper bound get the lower bound -inf, not 0"),
        ] {
            if count > 0 {
                warnings.push(format!("{what} ({count} in this file)"));
            }
        }
        let objective = self.rows.iter().find(|row| row.kind == Kind::Objective);
        if objective.is_none() {
            warnings.push("there is no N row, so the objective is zero".into());
        }
        Problem {
            sense: self.sense,
            objective: columns.all.iter().map(|column| column.cost).collect(),
            constant: objective.and_then(|row| row.rhs).map_or(0.0, |rhs| 0.0 - rhs),
            entries: columns.entries,
            row_bounds: self.rows.iter().filter_map(Row::bounds).collect(),
            column_bounds,
            row_names: self.row_names,
            column_names: columns.names,
        }
    }
}
