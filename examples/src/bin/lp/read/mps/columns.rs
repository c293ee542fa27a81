//! The columns and their entries: of a whole file, or of a piece that another thread has read.

use anyhow::{Context, Result, ensure};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::model::{Kind, Target};
use crate::read::check_infinities;

pub(super) struct Column {
    pub(super) cost: f64,
    pub(super) bounds: [Option<f64>; 2],
    pub(super) marked_integer: bool,
}

#[derive(Default)]
pub(super) struct Columns {
    pub(super) all: Vec<Column>,
    pub(super) names: Vec<SmolStr>,
    pub(super) entries: Vec<(u32, u32, f64)>,
    indices: FxHashMap<SmolStr, u32>,
    /// The places of the rows that the last column has named: as a list, and as bits.
    named: Vec<u32>,
    is_named: FixedBitSet,
}

impl Columns {
    pub(super) fn index(&self, name: &str) -> Result<usize> {
        self.indices
            .get(name)
            .map(|&it| it as usize)
            .with_context(|| format!("unknown column {name:?}"))
    }

    /// Starts the column `name`, unless it is the last one.
    pub(super) fn enter(&mut self, name: &str, marked_integer: bool) -> Result<()> {
        if self.names.last().is_none_or(|last| last != name) {
            let index = u32::try_from(self.all.len()).context("too many columns")?;
            let earlier = self.indices.insert(name.into(), index);
            ensure!(earlier.is_none(), "column {name:?} appears again after other columns");
            self.forget_rows();
            self.names.push(name.into());
            self.all.push(Column { cost: 0.0, bounds: [None; 2], marked_integer });
        }
        Ok(())
    }

    /// To the last column.
    pub(super) fn add_entry(&mut self, name: &str, row: Target, value: f64) -> Result<()> {
        ensure!(value.is_finite(), "the coefficient in row {name:?} is infinite");
        ensure!(
            !self.is_named.contains(row.place as usize),
            "the column has two entries in row {name:?}"
        );
        self.note_row(row.place);
        let column = self.all.len() - 1;
        match row.kind {
            Kind::Objective => self.all[column].cost = value,
            Kind::Unused => {}
            _ if value == 0.0 => {}
            _ => self.entries.push((row.index, column.try_into()?, value)),
        }
        Ok(())
    }

    /// Sets the bounds that are given, and says whether that changed one that was set before.
    pub(super) fn set_bounds(&mut self, column: usize, new: [Option<f64>; 2]) -> Result<bool> {
        let name = &self.names[column];
        check_infinities(
            name,
            [new[0].unwrap_or(f64::NEG_INFINITY), new[1].unwrap_or(f64::INFINITY)],
        )?;
        let mut changed = false;
        for (bound, new) in self.all[column].bounds.iter_mut().zip(new) {
            changed |= bound.is_some() && new.is_some() && *bound != new;
            *bound = new.or(*bound);
        }
        Ok(changed)
    }

    /// Says whether it has, which it does only if they are all new.
    pub(super) fn append(&mut self, other: Self, marked_integer: bool) -> bool {
        let (Ok(first), Ok(_)) =
            (u32::try_from(self.all.len()), u32::try_from(self.all.len() + other.all.len()))
        else {
            return false;
        };
        if other.names.is_empty() || other.names.iter().any(|it| self.indices.contains_key(it)) {
            return false;
        }
        self.indices.extend(other.names.iter().cloned().zip(first..));
        self.names.extend(other.names);
        self.all.extend(other.all.into_iter().map(|it| Column { marked_integer, ..it }));
        self.entries.extend(
            other.entries.into_iter().map(|(row, column, value)| (row, first + column, value)),
        );
        self.forget_rows();
        other.named.into_iter().for_each(|it| self.note_row(it));
        true
    }

    fn note_row(&mut self, place: u32) {
        self.named.push(place);
        self.is_named.grow_and_insert(place as usize);
    }

    fn forget_rows(&mut self) {
        self.named.drain(..).for_each(|it| self.is_named.remove(it as usize));
    }
}
