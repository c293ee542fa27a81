//! Works out which of a run of commands have to wait for which.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::operation::Operation;
use super::recording::Command;
use crate::order::Access;

/// What one command waits for.
#[derive(Clone, Default)]
pub(crate) struct Dependencies {
    /// The places of earlier commands. Few of them wait for one another.
    pub(crate) direct: SmallVec<[usize; 2]>,
    /// Bit `n` says whether it waits, directly or not, for the command `n + 1` places before it.
    recent: u128,
}

impl Dependencies {
    /// Whether it waits for the command so many places before it, if that is near enough to be known.
    pub(crate) fn reach_back(&self, distance: usize) -> Option<bool> {
        Some(self.recent.checked_shr(u32::try_from(distance - 1).ok()?)? & 1 == 1)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Resource {
    /// By address, since tensors may share their memory. One that has none yet goes by its storage.
    Memory(usize),
    /// What a member's own kernels and closures may use without naming it.
    Member(usize),
    /// What `raw` closures of different members may share, such as a library's workspace.
    Libraries,
}

#[derive(Default)]
struct Users {
    writer: Option<usize>,
    readers: Vec<usize>,
}

fn resources(Command { operation, origin }: &Command) -> impl Iterator<Item = (Resource, Access)> {
    let named = operation.operands().map(|(operand, access)| {
        let address = operand.storage.allocation.get().map_or(operand.id().addr(), |it| it.address);
        (Resource::Memory(address), access)
    });
    let member = operation.is_opaque().then(|| Resource::Member(origin.members[0]));
    let libraries = matches!(operation, Operation::Raw { kind, .. } if kind.may_share_state());
    let unnamed = member.into_iter().chain(libraries.then_some(Resource::Libraries));
    named.chain(unnamed.map(|it| (it, Access::Write)))
}

/// For each command in turn. Any order that respects them gives the same results as theirs.
pub(crate) fn dependencies<'a>(commands: impl Iterator<Item = &'a Command>) -> Vec<Dependencies> {
    let (mut all, mut users) = (Vec::<Dependencies>::new(), FxHashMap::<_, Users>::default());
    // The commands for which none waits yet, and the latest for which all later ones do.
    let (mut leaves, mut barrier) = (BTreeSet::new(), None);
    for (place, command) in commands.enumerate() {
        let mut awaited = BTreeSet::from_iter(barrier);
        if command.origin.keeps_place
            || matches!(command.operation, Operation::Ring { .. } | Operation::Semaphore(_))
        {
            awaited.append(&mut leaves);
            (barrier, users) = (Some(place), FxHashMap::default());
        } else {
            for (resource, access) in resources(command) {
                let Users { writer, readers } = users.entry(resource).or_default();
                awaited.extend(*writer);
                if access == Access::Write {
                    awaited.extend(readers.drain(..));
                    *writer = Some(place);
                } else {
                    readers.push(place);
                }
            }
        }
        let mut own = Dependencies::default();
        for &earlier in awaited.range(..place).rev() {
            leaves.remove(&earlier);
            if own.reach_back(place - earlier) != Some(true) {
                let shift = u32::try_from(place - earlier - 1).unwrap_or(u32::MAX);
                own.recent |= (all[earlier].recent << 1 | 1).checked_shl(shift).unwrap_or(0);
                own.direct.push(earlier);
            }
        }
        leaves.insert(place);
        all.push(own);
    }
    all
}
