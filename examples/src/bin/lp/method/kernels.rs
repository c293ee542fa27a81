//! The kernels of `kernels.cu`, with their twins for the host back end. Those go by a matrix's rows, and have no use for its tiles or shares.

use std::sync::Arc;

use hsdk_core::prelude::*;

use super::layout::Field::{Candidate, FirstMove, Iterate, LastMove, Reflected};
use super::layout::{FIELDS, Field, Step};
use crate::sparse::{Csr, with_tiles};

const SOURCE: &str = with_tiles!("layout.cuh", "kernels.cu");

fn split(mut fields: &mut [f64]) -> [&mut [f64]; FIELDS] {
    let len = fields.len() / FIELDS;
    std::array::from_fn(|_| fields.split_off_mut(..len).unwrap_or_default())
}

fn one(fields: &[f64], field: Field) -> &[f64] {
    &fields[field.range(fields.len() / FIELDS)]
}

fn restart_all(fields: &mut [f64], step: Step) {
    let [iterate, _, anchor, candidate, ..] = split(fields);
    if step.restarts != 0 {
        iterate.copy_from_slice(candidate);
        anchor.copy_from_slice(candidate);
    }
}

fn update_all<const IS_COLUMN: bool>(
    matrix: &Csr,
    (own, other): (&mut [f64], &[f64]),
    step: Step,
    [position, window]: [u32; 2],
) {
    let [iterate, reflections, anchor, kept, first_move, last_move, .., cost, lower, upper, _] =
        split(own);
    let vector = one(other, if IS_COLUMN { Iterate } else { Reflected });
    let iteration = step.iterations_since_restart + f64::from(position);
    let weight = iteration / (iteration + 1.0);
    for i in 0..iterate.len() {
        let (old, product) = (iterate[i], matrix.terms(i, vector).sum::<f64>());
        let candidate = if IS_COLUMN {
            (old - step.primal * (cost[i] - product)).max(lower[i]).min(upper[i])
        } else {
            let free = step.dual * product - old;
            free.max(step.dual * lower[i]).min(step.dual * upper[i]) - free
        };
        reflections[i] = 2.0 * candidate - old;
        iterate[i] = weight * reflections[i] + (1.0 - weight) * anchor[i];
        if position == 1 {
            first_move[i] = candidate - old;
        } else if position == window {
            (last_move[i], kept[i]) = (candidate - old, candidate);
        }
    }
}

pub(super) type Restart = Kernel<(*mut f64, u32, *const Step)>;

pub(super) fn restart() -> Restart {
    Restart::cuda_c("restart", SOURCE)
        .host_twin(|_, (fields, _, step)| restart_all(fields, step[0]))
}

#[rustfmt::skip]
pub(super) type Update = Kernel<(
    *const u32, u32, *const u32, *const u32, *const f64, *mut f64, *mut u32,
    *mut f64, u32, *const f64, u32, *const Step, u32, u32,
)>;

pub(super) fn update<const IS_COLUMN: bool>(matrix: &Arc<Csr>) -> Update {
    let matrix = Arc::clone(matrix);
    Update::cuda_c(if IS_COLUMN { "primal" } else { "dual" }, SOURCE).host_twin(
        move |_, (.., own, _, other, _, step, position, window)| {
            update_all::<IS_COLUMN>(&matrix, (own, other), step[0], [position, window]);
        },
    )
}

#[rustfmt::skip]
pub(super) type Products = Kernel<(
    *const u32, u32, *const u32, *const u32, *const f64, *mut f64, *mut u32,
    *mut f64, u32, *const f64, u32,
)>;

pub(super) fn products(matrix: &Arc<Csr>) -> Products {
    let matrix = Arc::clone(matrix);
    Products::cuda_c("products", SOURCE).host_twin(move |config, (.., own, _, other, _)| {
        let [.., product, terms, first_product, last_product, _, _, _, _] = split(own);
        for i in 0..product.len() {
            [product[i], terms[i]] = matrix.sum_and_size(i, one(other, Candidate));
            if config.grid[1] > 2 {
                [first_product[i], last_product[i]] =
                    [FirstMove, LastMove].map(|it| matrix.terms(i, one(other, it)).sum());
            }
        }
    })
}

#[rustfmt::skip]
pub(super) type WholeWindow = Kernel<(
    *const u32, u32, *const u32, *const f64, *mut f64, u32,
    *const u32, u32, *const u32, *const f64, *mut f64, u32, *const Step, u32,
)>;

pub(super) fn whole_window(matrices: [&Arc<Csr>; 2]) -> WholeWindow {
    let [by_column, by_row] = matrices.map(Arc::clone);
    WholeWindow::cuda_c("whole_window", SOURCE).host_twin(
        move |_, (_, _, _, _, columns, _, _, _, _, _, rows, _, step, window)| {
            restart_all(columns, step[0]);
            restart_all(rows, step[0]);
            for position in 1..=window {
                update_all::<true>(&by_column, (columns, rows), step[0], [position, window]);
                update_all::<false>(&by_row, (rows, columns), step[0], [position, window]);
            }
        },
    )
}
