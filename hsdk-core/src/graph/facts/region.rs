//! What the rules on a region's options ask about its counts and its boundaries.

use super::{Carried, Fact, Fail, Pass, answers};
use crate::base::limits;
use hsdk_kernel::Element;

use crate::tensor::{Device, Layout, Pinned, Shape, Tensor};

/// The value of `slots` or `repeat`, if the compiler knows it. An unknown one breaks no rule.
#[derive(Clone, Copy)]
pub struct Setting(Option<i128>);

impl Setting {
    /// Stands in for a name that is no constant of the module.
    pub const UNKNOWN: i128 = i128::MIN;
    pub const MAX_SLOTS: usize = limits::REGION_SLOTS;
    pub const MAX_REPEAT: usize = limits::REGION_NODES;

    pub const fn new(value: i128) -> Self {
        Self(if value == Self::UNKNOWN { None } else { Some(value) })
    }

    #[must_use]
    pub const fn combine(self, operator: char, other: Self) -> Self {
        let (Some(left), Some(right)) = (self.0, other.0) else { return Self(None) };
        Self(match operator {
            '+' => left.checked_add(right),
            '-' => left.checked_sub(right),
            '*' => left.checked_mul(right),
            '/' => left.checked_div(right),
            _ => None,
        })
    }

    pub const fn may_be_positive(self) -> bool {
        !matches!(self.0, Some(..=0))
    }

    pub const fn may_equal(self, other: Self) -> bool {
        !matches!((self.0, other.0), (Some(one), Some(other)) if one != other)
    }

    pub const fn may_be_within(self, limit: usize) -> bool {
        !matches!(self.0, Some(value) if value > limit as i128)
    }
}

/// Makes a fact of a constant condition.
pub struct Holds<const CONDITION: bool>;

impl Holds<true> {
    answers!(fact => Pass;);
}

impl Holds<false> {
    answers!(fact => Fail;);
}

/// Pageable and managed memory have a rule of their own.
impl<T: Element, S: Shape, L: Layout> Carried<Tensor<T, S, Device, L>> {
    answers!(is_off_device => Fail;);
}

impl<T: Element, S: Shape, L: Layout> Carried<Tensor<T, S, Pinned, L>> {
    /// Found first, like `has_axes`, so that an unknown memory is not inferred to be the device's.
    pub fn is_off_device(self) -> Fact<Pass> {
        Fact::NEW
    }
}
