//! Picks the tiling with which a frozen program is estimated to be fastest.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{Program, Tiling, Traversal, check_program};
use crate::schedule::{Machine, Schedule, THREADS};

/// Rows, columns and patches across.
const TILINGS: [[usize; 3]; 8] = [
    [1, 1, 32],
    [2, 1, 32],
    [4, 1, 64],
    [4, 2, 32],
    [1, 4, 32],
    [2, 4, 32],
    [4, 4, 32],
    [1, 8, 32],
];

/// A program with its tiling settled.
#[derive(Clone)]
pub(super) struct Tuned {
    pub(super) program: Arc<Program>,
    /// In microseconds.
    pub(super) time: f64,
    pub(super) blocks: usize,
}

/// It remembers its choices, since a region that repeats asks again.
#[derive(Default)]
pub(super) struct Tilings {
    chosen: FxHashMap<Arc<Program>, Option<Tuned>>,
    seed: Option<u64>,
}

impl Tilings {
    pub(super) fn at_random(seed: u64) -> Self {
        Self { seed: Some(seed), ..Self::default() }
    }

    /// Takes a program of one stage. `None` if it fits with no tiling.
    pub(super) fn tune(&mut self, program: &Arc<Program>) -> Option<Tuned> {
        let best = || {
            check_program(program).expect("passes give valid programs");
            let traversals = match program.stages[0].traversal {
                Traversal::Tiled(_) => TILINGS
                    .map(|[rows, columns, across]| {
                        Traversal::Tiled(Tiling { rows, columns, across })
                    })
                    .to_vec(),
                other => vec![other],
            };
            let tried = traversals.into_iter().filter_map(|traversal| {
                let mut program = Program::clone(program);
                program.stages[0].traversal = traversal;
                program.seal();
                let schedule = Schedule::lower(&program, &program.stages, Machine::Gpu)?;
                Some(Tuned {
                    time: self.seed.map_or_else(
                        || schedule.time(),
                        |seed| {
                            let [.., byte] = FxBuildHasher.hash_one((seed, &program)).to_be_bytes();
                            256.0 + f64::from(byte)
                        },
                    ),
                    blocks: schedule.grid.blocks(&[], THREADS),
                    program: program.into(),
                })
            });
            tried.min_by(|one, other| one.time.total_cmp(&other.time))
        };
        self.chosen.entry(Arc::clone(program)).or_insert_with(best).clone()
    }
}
