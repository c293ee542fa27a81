//! Collects what the sections say of rows and columns, and makes a problem of it.

use anyhow::{Context, Result, bail, ensure};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::problem::{Problem, Sense};
use crate::read::{check_infinities, limit};

const INF: f64 = f64::INFINITY;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Objective,
    Unused,
    Less,
    Greater,
    Equal,
}

/// All that an entry needs of its row. A large file names the rows at random, so each further look would wait for memory.
#[derive(Clone, Copy)]
pub(super) struct Target {
    kind: Kind,
    /// Among all rows.
    place: u32,
    /// Among the constraints, if it is one.
    index: u32,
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

/// One pair of a line in COLUMNS.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    pub(super) row: Target,
    pub(super) value: f64,
}

struct Column {
    cost: f64,
    bounds: [Option<f64>; 2],
    marked_integer: bool,
}

#[derive(Default)]
pub(super) struct Model {
    pub(super) sense: Option<Sense>,
    /// Named by OBJNAME, or else the first N row.
    pub(super) objective_name: Option<String>,
    rows: Vec<Row>,
    targets: FxHashMap<SmolStr, Target>,
    row_names: Vec<SmolStr>,
    columns: Vec<Column>,
    column_indices: FxHashMap<SmolStr, usize>,
    column_names: Vec<SmolStr>,
    entries: Vec<(u32, u32, f64)>,
    /// The places of the rows that the current column has named: as a list, and as bits.
    named: Vec<u32>,
    is_named: FixedBitSet,
}

impl Model {
    pub(super) fn row(&self, name: &str) -> Result<Target> {
        self.targets.get(name).copied().with_context(|| format!("unknown row {name:?}"))
    }

    pub(super) fn column(&self, name: &str) -> Result<usize> {
        self.column_indices.get(name).copied().with_context(|| format!("unknown column {name:?}"))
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
        self.is_named.grow(self.rows.len());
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

    /// Starts the column `name`, unless it is the current one, and returns its index.
    pub(super) fn enter_column(&mut self, name: &str, marked_integer: bool) -> Result<u32> {
        if self.column_names.last().is_none_or(|last| last != name) {
            let earlier = self.column_indices.insert(name.into(), self.columns.len());
            ensure!(earlier.is_none(), "column {name:?} appears again after other columns");
            self.named.drain(..).for_each(|it| self.is_named.remove(it as usize));
            self.column_names.push(name.into());
            self.columns.push(Column { cost: 0.0, bounds: [None; 2], marked_integer });
        }
        Ok(u32::try_from(self.columns.len()).context("too many columns")? - 1)
    }

    pub(super) fn add_entry(
        &mut self,
        Entry { name, row, value }: Entry<'_>,
        column: u32,
    ) -> Result<()> {
        ensure!(value.is_finite(), "the coefficient in row {name:?} is infinite");
        let repeated = self.is_named.put(row.place as usize);
        self.named.push(row.place);
        ensure!(!repeated, "the column has two entries in row {name:?}");
        match row.kind {
            Kind::Objective => self.columns[column as usize].cost = value,
            Kind::Unused => {}
            _ if value == 0.0 => {}
            _ => self.entries.push((row.index, column, value)),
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

    /// Sets the bounds that are given, and says whether that changed one that was set before.
    pub(super) fn set_bounds(&mut self, column: usize, new: [Option<f64>; 2]) -> Result<bool> {
        let name = &self.column_names[column];
        check_infinities(name, [new[0].unwrap_or(-INF), new[1].unwrap_or(INF)])?;
        let mut changed = false;
        for (bound, new) in self.columns[column].bounds.iter_mut().zip(new) {
            changed |= bound.is_some() && new.is_some() && *bound != new;
            *bound = new.or(*bound);
        }
        Ok(changed)
    }

    pub(super) fn finish(self, warnings: &mut Vec<String>) -> Problem {
        let (mut negative, mut binary) = (0, 0);
        let bounds = self.columns.iter().map(|column| match column.bounds {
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
            objective: self.columns.iter().map(|column| column.cost).collect(),
            constant: objective.and_then(|row| row.rhs).map_or(0.0, |rhs| 0.0 - rhs),
            entries: self.entries,
            row_bounds: self.rows.iter().filter_map(Row::bounds).collect(),
            column_bounds,
            row_names: self.row_names,
            column_names: self.column_names,
        }
    }
}
