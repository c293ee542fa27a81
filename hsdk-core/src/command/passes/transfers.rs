//! Parts the copies that cross a region's boundaries from the work between them.

use crate::command::operation::{Operation, Transfer};
use crate::command::recording::{Recording, Step};

/// The uploads with which it begins, the rest, and the downloads with which it ends.
pub(crate) fn split_transfers(Recording { mut steps }: Recording) -> [Recording; 3] {
    let is = |kind| {
        move |step: &&Step| {
            step.command().is_some_and(|command| {
                matches!(command.operation, Operation::Copy { transfer, .. } if transfer == Some(kind))
            })
        }
    };
    let trailing = steps.iter().rev().take_while(is(Transfer::Download)).count();
    let downloads = steps.split_off(steps.len() - trailing);
    let rest = steps.split_off(steps.iter().take_while(is(Transfer::Upload)).count());
    [steps, rest, downloads].map(|steps| Recording { steps })
}
