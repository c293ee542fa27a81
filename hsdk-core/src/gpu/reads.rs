//! The tensors that the closure which this thread is tracing has read by index.

use std::cell::RefCell;
use std::panic::Location;

use hsdk_kernel::trace::{self, Border, Input};
use hsdk_kernel::{Element, Geometry, Val, ViewError};

use super::located::Located;
use crate::tensor::{Lease, Operand};

pub(super) struct Read {
    pub(super) operand: Operand,
    pub(super) geometry: Geometry,
    /// Whether any index was another than that of the element being computed.
    pub(super) is_elsewhere: bool,
    input: Input,
    /// The closure may drop the sample that it has read, whose slot must not be lent again before the work is enqueued.
    pub(super) lease: Option<Lease>,
}

#[derive(Default)]
struct Reads {
    is_open: bool,
    list: Vec<Read>,
    bad_view: Option<ViewError>,
    /// Where the read stands at which tracing has failed.
    failed: Option<&'static Location<'static>>,
}

thread_local! {
    static READS: RefCell<Reads> = RefCell::default();
}

/// Notes this thread's reads for as long as it lives.
pub(super) struct Noting(());

impl Noting {
    pub(super) fn begin() -> Self {
        READS.with_borrow_mut(|reads| {
            reads.list.clear();
            (reads.is_open, reads.bad_view, reads.failed) = (true, None, None);
        });
        Self(())
    }

    #[expect(clippy::unused_self, reason = "it shows that they were noted")]
    pub(super) fn failed_read(&self) -> Option<&'static Location<'static>> {
        READS.with_borrow(|reads| reads.failed)
    }

    /// Hands over each read, in the order in which they became inputs.
    #[expect(clippy::unused_self, reason = "it shows that they were noted")]
    pub(super) fn take(&self, each: impl FnMut(Read)) -> Result<(), ViewError> {
        READS.with_borrow_mut(|reads| {
            reads.list.drain(..).for_each(each);
            reads.bad_view.map_or(Ok(()), Err)
        })
    }
}

impl Drop for Noting {
    fn drop(&mut self) {
        READS.with_borrow_mut(|reads| {
            reads.list.clear();
            reads.is_open = false;
        });
    }
}

/// Outside a closure it gives a value that no closure accepts.
#[track_caller]
pub(super) fn at<T: Element>(
    source: Result<Located<'_>, ViewError>,
    index: &[Val<i32>],
    border: Option<Border<T>>,
) -> Val<T> {
    let input = READS.with_borrow_mut(|reads| {
        let Located { operand, geometry, .. } =
            source.inspect_err(|&it| reads.bad_view = Some(it)).ok()?;
        let known =
            reads.list.iter().position(|it| (&it.operand, it.geometry) == (operand, geometry));
        if known.is_none() && reads.is_open {
            let (input, lease) = (Input::new(T::TYPE, &geometry), operand.storage.further_lease());
            reads.list.push(Read {
                operand: operand.clone(),
                geometry,
                is_elsewhere: false,
                input,
                lease,
            });
        }
        let place = known.or(reads.list.len().checked_sub(1))?;
        reads.list[place].is_elsewhere |= !trace::is_own_point(index);
        Some(reads.list[place].input)
    });
    let (had_failed, caller) = (trace::has_failed(), Location::caller());
    let value = input.map_or_else(|| T::zeroed().into(), |input| input.at(index, border));
    if !had_failed && trace::has_failed() {
        READS.with_borrow_mut(|reads| reads.failed = Some(caller));
    }
    value
}
