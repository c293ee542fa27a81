//! What the processes of a launch tell their launcher.

use std::fmt;

use hsdk_core::Outcome;

/// How each group of a launch has run. It prints as their reports, one after another.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reports {
    /// The least complete of theirs.
    pub outcome: Outcome,
    /// In the order of their declaration. After a signal, those that it has cut off are missing.
    pub groups: Vec<GroupReport>,
}

/// One process's part of [`Reports`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupReport {
    /// The group's name.
    pub name: String,
    /// The id that its process had.
    pub pid: u32,
    /// How its run has ended.
    pub outcome: Outcome,
    /// Its [`Report`](hsdk_core::Report), as that prints.
    pub text: String,
    /// The same as JSON.
    pub json: String,
}

impl fmt::Display for Reports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.groups.iter().map(|it| &*it.text).collect::<Vec<_>>().join("\n\n"))
    }
}

/// From the most complete to the least.
pub(super) const OUTCOMES: [Outcome; 4] =
    [Outcome::Completed, Outcome::CutShort, Outcome::Interrupted, Outcome::Stopped];

/// A process's last word.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) enum Account {
    /// The outcome is a place in [`OUTCOMES`].
    Ended {
        outcome: usize,
        text: String,
        json: String,
    },
    Failed {
        code: u16,
        message: String,
    },
}
