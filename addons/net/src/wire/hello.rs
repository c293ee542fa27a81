//! What each end says first.

use std::fmt;

use hsdk_core::dynamic::TensorInfo;
use hsdk_core::{Code, Error, WhenFull};
use serde::{Deserialize, Serialize};

use super::header::MAX_TEXT;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hello {
    /// The process, in words.
    pub(crate) who: String,
    pub(crate) carries: Carried,
    /// Ends on one machine that name the same can share their tensors' memory.
    pub(crate) domain: Option<String>,
    /// This and the next are the subscriber's to say.
    pub(crate) when_full: Policy,
    /// How many samples may have been sent and not taken.
    pub(crate) window: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Policy {
    Wait,
    DropOldest,
    DropNewest,
}

impl From<WhenFull> for Policy {
    fn from(policy: WhenFull) -> Self {
        match policy {
            WhenFull::Wait => Self::Wait,
            WhenFull::DropOldest => Self::DropOldest,
            WhenFull::DropNewest => Self::DropNewest,
        }
    }
}

/// The type of the samples, in words that are the same in every program.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Carried {
    pub(crate) name: String,
    /// The fields of a value, if serde tells them.
    pub(crate) structure: Option<String>,
}

impl Carried {
    pub(crate) fn tensors(tensor: TensorInfo) -> Self {
        Self { name: format!("{}{:?}", tensor.element, tensor.extents), structure: None }
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.name == other.name
            && self.structure.iter().zip(&other.structure).all(|(own, other)| own == other)
    }
}

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", printable(&self.name))?;
        self.structure
            .iter()
            .filter(|it| !it.is_empty())
            .try_for_each(|it| write!(f, " ({})", printable(it)))
    }
}

impl Hello {
    /// With a subscriber's terms left at their least.
    pub(crate) fn new(
        process_group: Option<&str>,
        carries: Carried,
        domain: Option<String>,
    ) -> Self {
        let program = || {
            let path = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
            format!("`{}`", path.file_name().unwrap_or_default().display())
        };
        let name = process_group.map_or_else(program, |it| format!("process group `{it}`"));
        let who = format!(
            "{name}, pid {} on {}",
            std::process::id(),
            rustix::system::uname().nodename().to_string_lossy()
        );
        Self { who, carries, domain, when_full: Policy::Wait, window: 1 }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it has only text and numbers")
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let this: Self = serde_json::from_slice(bytes)
            .map_err(|it| format!("a malformed hello: {}", printable(&it.to_string())))?;
        Ok(Self { who: printable(&this.who), ..this })
    }

    /// For the publisher's.
    pub(crate) fn check(&self, subscriber: &Self, title: &str) -> Result<(), Error> {
        let fault = || {
            let (Self { who, carries, .. }, Self { who: other, carries: wanted, .. }) =
                (self, subscriber);
            format!(
                "the ends of {title} differ: the publisher ({who}) sends {carries}, but the subscriber ({other}) takes {wanted}"
            )
        };
        if self.carries.agrees_with(&subscriber.carries) {
            Ok(())
        } else {
            Err(Error::new(Code::EdgeMismatch, fault()))
        }
    }

    pub(crate) fn shares_with(&self, other: &Self) -> bool {
        self.domain.is_some() && self.domain == other.domain
    }
}

/// A peer's text, which must not steer a terminal, and must fit in a message again.
pub(crate) fn printable(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(MAX_TEXT / 2)];
    text.chars().map(|it| if it.is_control() { ' ' } else { it }).collect()
}
