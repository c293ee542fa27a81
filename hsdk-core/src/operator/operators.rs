//! The operators that one thread owns.

use std::ops::{Index, IndexMut};

use index_vec::IndexVec;

use super::hosted::Hosted;
use super::ids::PlaceId;
use crate::base::Failure;

/// A partition's operators, until each is dropped.
pub(crate) struct Operators(pub(crate) IndexVec<PlaceId, Option<Hosted>>);

/// Any that are left belong to a start-up that has failed, whose error a panic must not replace.
impl Drop for Operators {
    fn drop(&mut self) {
        for operator in self.0.drain(..).flatten() {
            let _ = Failure::catch_drop(|| drop(operator));
        }
    }
}

impl Index<PlaceId> for Operators {
    type Output = Hosted;

    #[inline]
    fn index(&self, id: PlaceId) -> &Hosted {
        self.0[id].as_ref().expect("an operator is run by its own partition")
    }
}

impl IndexMut<PlaceId> for Operators {
    #[inline]
    fn index_mut(&mut self, id: PlaceId) -> &mut Hosted {
        self.0[id].as_mut().expect("an operator is run by its own partition")
    }
}
