//! Frees the work of a `branching` region from the order in which it was recorded.

use crate::command::dependencies::dependencies;
use crate::command::operation::{Operation, Transfer};
use crate::command::recording::{Command, Recording, Step};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Upload,
    Fusible,
    Opaque,
    Download,
}

impl Kind {
    fn of(command: &Command) -> Self {
        match command.operation {
            Operation::Copy { transfer: Some(Transfer::Upload), .. } => Self::Upload,
            Operation::Copy { transfer: Some(Transfer::Download), .. } => Self::Download,
            Operation::Traced(_) | Operation::Fill { .. } | Operation::Copy { .. } => Self::Fusible,
            _ => Self::Opaque,
        }
    }
}

/// Each command then waits only for its [`dependencies`], and each iteration is in the order that suits the later passes: with
/// its uploads first and its downloads last, and between them long runs of work that can be fused, each beside what it reads.
///
/// The recording has no branches or loops yet.
pub(crate) fn untie(recording: Recording) -> Recording {
    let (mut steps, mut iteration) = (Vec::new(), Vec::<Command>::new());
    for step in recording.steps {
        let Step::Run(mut command) = step else { unreachable!("there are no branches or loops") };
        if iteration.last().is_some_and(|it| it.origin.iteration != command.origin.iteration) {
            steps.extend(regrouped(std::mem::take(&mut iteration)));
        }
        command.origin.keeps_place = false;
        iteration.push(command);
    }
    steps.into_iter().chain(regrouped(iteration)).collect()
}

fn regrouped(commands: Vec<Command>) -> impl Iterator<Item = Step> {
    let (mut waiting, mut followers) = (Vec::new(), vec![Vec::new(); commands.len()]);
    for (place, own) in dependencies(commands.iter()).into_iter().enumerate() {
        waiting.push(own.direct.len());
        own.direct.into_iter().for_each(|earlier| followers[earlier].push(place));
    }
    let kinds: Vec<_> = commands.iter().map(Kind::of).collect();
    // By kind. What has become ready last goes first, so a branch is followed to its end.
    let mut ready: [Vec<usize>; 4] = Default::default();
    for place in (0..commands.len()).rev().filter(|&it| waiting[it] == 0) {
        ready[kinds[place] as usize].push(place);
    }
    let (mut commands, mut latest) =
        (commands.into_iter().map(Some).collect::<Vec<_>>(), Kind::Fusible);
    std::iter::from_fn(move || {
        let preferred = [Kind::Upload, latest, Kind::Fusible, Kind::Opaque, Kind::Download];
        let place = preferred.into_iter().find_map(|kind| ready[kind as usize].pop())?;
        latest = if kinds[place] == Kind::Opaque { Kind::Opaque } else { Kind::Fusible };
        for &follower in followers[place].iter().rev() {
            waiting[follower] -= 1;
            ready[kinds[follower] as usize].extend((waiting[follower] == 0).then_some(follower));
        }
        commands[place].take().map(Step::Run)
    })
}
