//! Stops composing embedded graphs once a limit is passed.
//!
//! A recursive one could otherwise use up the stack, or all memory, before `compile` counts it.

use std::cell::Cell;

use super::model::{Excess, Graph};
use crate::base::{Code, Error, limits};

/// The unfinished graphs around the one that is being built.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    depth: usize,
    operators: usize,
    excess: Option<Excess>,
}

thread_local! {
    /// Per thread, because `compose` takes no argument that could carry it.
    static SURROUNDINGS: Cell<Surroundings> = Cell::default();
}

/// Why the embedded graph that is being added must not be composed.
pub(super) fn excess() -> Option<Excess> {
    let Surroundings { depth, operators, excess } = SURROUNDINGS.get();
    excess
        .or((operators > limits::OPERATORS).then_some(Excess::Operators))
        .or((depth > limits::NESTING).then_some(Excess::Depth))
}

impl Graph {
    /// Counts this graph among the surroundings of whatever `build` composes.
    pub(super) fn surround<T>(&self, build: impl FnOnce() -> T) -> T {
        /// Restores them also if `compose` panics.
        struct Restore(Surroundings);

        impl Drop for Restore {
            fn drop(&mut self) {
                SURROUNDINGS.set(self.0);
            }
        }

        let outer = Restore(SURROUNDINGS.get());
        SURROUNDINGS.set(Surroundings {
            depth: outer.0.depth + 1,
            operators: outer.0.operators + self.operators.len(),
            excess: self.excess,
        });
        build()
    }

    /// It comes before all other checks, which would only report what was left out.
    pub(crate) fn check_size(&self) -> Result<(), Error> {
        let (count, limit) = (self.operators.len(), limits::OPERATORS);
        let message = match self.excess {
            Some(Excess::Depth) => format!(
                "embedded graphs are nested more than {} deep; does one embed itself without end?",
                limits::NESTING
            ),
            Some(Excess::Operators) => {
                format!("with its embedded graphs, the graph has more than {limit} operators")
            }
            None if count > limit => format!("the graph has {count} operators, more than {limit}"),
            None => return Ok(()),
        };
        Err(Error::new(Code::LimitExceeded, message))
    }
}
