//! A sparse matrix by rows.

mod tiled;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use self::tiled::{Tiled, WARP, after_matrix, with_tiles};

/// A sum that is at most this part of its terms counts as zero.
pub(crate) const ROUNDING: f64 = 1e-12;

/// Fewer rows or columns are not worth another thread.
pub(crate) const PER_THREAD: usize = 4096;

pub(crate) struct Csr {
    pub(crate) starts: Vec<u32>,
    pub(crate) indices: Vec<u32>,
    pub(crate) values: Vec<f64>,
}

impl Csr {
    /// There must be fewer than 2^32 entries.
    pub(crate) fn new(
        rows: usize,
        entries: &(impl Iterator<Item = (u32, u32, f64)> + Clone),
    ) -> Self {
        let mut starts = vec![0_u32; rows + 1];
        entries.clone().for_each(|(row, ..)| starts[row as usize + 1] += 1);
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);

        let (mut next, len) = (starts.clone(), starts[rows] as usize);
        let (mut indices, mut values) = (vec![0; len], vec![0.0; len]);
        for (row, column, value) in entries.clone() {
            let place = next[row as usize] as usize;
            (indices[place], values[place]) = (column, value);
            next[row as usize] += 1;
        }
        Self { starts, indices, values }
    }

    /// With one more column and one more row, without their zeros.
    #[expect(
        clippy::cast_possible_truncation,
        reason = "a problem has fewer than 2^31 entries, and as few rows and columns"
    )]
    pub(crate) fn bordered(&self, column: &[f64], row: &[f64]) -> Self {
        let room = self.values.len() + column.len() + row.len();
        let mut new = Self {
            starts: vec![0],
            indices: Vec::with_capacity(room),
            values: Vec::with_capacity(room),
        };
        let mut push = |entries: &mut dyn Iterator<Item = (usize, f64)>| {
            for (index, value) in entries.filter(|it| it.1 != 0.0) {
                new.indices.push(index as u32);
                new.values.push(value);
            }
            new.starts.push(new.values.len() as u32);
        };
        (0..self.rows()).for_each(|at| push(&mut self.row(at).chain([(row.len(), column[at])])));
        push(&mut row.iter().copied().enumerate());
        new
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// Each column and value of a row.
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let columns = self.indices[self.span(row)].iter().map(|&it| it as usize);
        columns.zip(self.values[self.span(row)].iter().copied())
    }

    /// The terms of a row's product with a vector.
    pub(crate) fn terms(&self, row: usize, vector: &[f64]) -> impl Iterator<Item = f64> + Clone {
        self.row(row).map(|(column, value)| value * vector[column])
    }

    /// The sum of those, and that of their magnitudes.
    pub(crate) fn sum_and_size(&self, row: usize, vector: &[f64]) -> [f64; 2] {
        self.terms(row, vector).fold([0.0; 2], |[sum, size], it| [sum + it, size + it.abs()])
    }

    /// A value for each row, in parallel.
    pub(crate) fn map_rows<T: Send>(&self, of: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
        (0..self.rows()).into_par_iter().with_min_len(PER_THREAD).map(of).collect()
    }

    pub(crate) fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.map_rows(|row| self.terms(row, vector).sum())
    }

    /// Gives each entry a new value, from its row, its column and its old one.
    pub(crate) fn update(&mut self, new: impl Fn(usize, usize, f64) -> f64 + Sync) {
        let mut rest = &mut self.values[..];
        let by_row =
            self.starts.windows(2).map(|it| rest.split_off_mut(..(it[1] - it[0]) as usize));
        let by_row: Vec<_> = by_row.flatten().collect();
        by_row.into_par_iter().with_min_len(PER_THREAD).enumerate().for_each(|(row, values)| {
            for (value, &column) in
                values.iter_mut().zip(&self.indices[self.starts[row] as usize..])
            {
                *value = new(row, column as usize, *value);
            }
        });
    }
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
