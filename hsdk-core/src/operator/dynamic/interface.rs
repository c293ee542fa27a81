//! What `#[operator]` and the port attributes say, as values.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use crate::base::{Code, Error, lock};
use crate::edge::{InputDeclaration, OutputDeclaration, OutputStorage, Payload, Select};
use crate::operator::declaration::{Declaration, Firing, Probe, Violation};
use crate::tensor::{DynTensor, TensorInfo, TensorType};

/// What travels along an edge.
#[derive(Clone, Copy, Debug)]
pub enum Carries {
    /// [`DynTensor`]s, with the extents that `compile` settles.
    Tensors(TensorInfo),
    /// Plain values.
    Values(ValueType),
}

/// The type of a plain value.
#[derive(Clone, Copy, Debug)]
pub struct ValueType(pub(crate) Payload);

impl ValueType {
    /// That of the Rust type.
    pub fn id(self) -> TypeId {
        self.0.id
    }

    /// What messages and plans call it.
    pub fn name(self) -> &'static str {
        self.0.name
    }
}

impl Carries {
    /// Plain values of this type, which messages and plans call by `name`.
    pub fn values<P: Send + Sync + 'static>(name: &'static str) -> Self {
        Self::Values(ValueType(Payload { name, ..Probe::<P>::NEW.payload() }))
    }

    pub(crate) fn payload(self) -> Payload {
        match self {
            Self::Values(ValueType(payload)) => payload,
            Self::Tensors(TensorInfo { element, memory, .. }) => Payload {
                name: "DynTensor",
                id: TypeId::of::<DynTensor>(),
                tensor: Some(TensorType::dynamic(element, memory)),
                copyable: None,
            },
        }
    }
}

impl fmt::Display for Carries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensors(tensor) => tensor.fmt(f),
            Self::Values(value) => f.write_str(value.name()),
        }
    }
}

/// The ports and the trigger of a [`DynCompute`](super::DynCompute) or a [`DynCapture`](super::DynCapture).
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "each is the attribute of that name")]
pub struct Interface {
    pub inputs: Vec<DynInput>,
    pub outputs: Vec<DynOutput>,
    pub trigger: DynTrigger,
    pub complete_after: Option<u64>,
}

/// One `#[input]`.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each is the option of that name")]
pub struct DynInput {
    pub name: String,
    pub carries: Carries,
    pub optional: bool,
    /// Whether it has `select = latest`.
    pub latest: bool,
}

/// One `#[output]`.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each is the option of that name")]
pub struct DynOutput {
    pub name: String,
    pub carries: Carries,
    pub max_emits: usize,
}

/// When an operator is activated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DynTrigger {
    /// `on_any_input`.
    #[default]
    AnyInput,
    /// `on_all`.
    All,
    /// `on_aligned`.
    Aligned(Duration),
    /// `on_clock`.
    Clock(Duration),
    /// `on_spin`.
    Spin,
}

impl Interface {
    /// It refuses what the attributes would.
    pub(super) fn declaration(&self) -> Result<Declaration, Error> {
        let firing = match self.trigger {
            DynTrigger::AnyInput => Firing::PerSample,
            DynTrigger::All => Firing::All,
            DynTrigger::Aligned(_) => Firing::Aligned,
            DynTrigger::Clock(_) => Firing::Paced,
            DynTrigger::Spin => Firing::Spin,
        };
        let is_source = matches!(firing, Firing::Paced | Firing::Spin);
        if !is_source && (self.inputs.is_empty() || self.complete_after.is_some()) {
            let fault =
                "an operator without inputs, or with `complete_after`, needs a clock or `on_spin`";
            return Err(Error::new(Code::Malformed, fault));
        }
        let mut names = BTreeSet::new();
        let mut name = |name: &str| match names.replace(name.to_owned()) {
            None if !name.is_empty()
                && name.chars().all(|it| it.is_alphanumeric() || it == '_') =>
            {
                Ok(kept(name))
            }
            _ => Err(Error::new(
                Code::BadName,
                format!("the port name {name:?} is no identifier, or is taken"),
            )),
        };
        let inputs = self.inputs.iter().map(|it| {
            Ok(InputDeclaration {
                name: name(&it.name)?,
                payload: it.carries.payload(),
                queue_depth: 1,
                history: 0,
                optional: it.optional,
                select: if it.latest { Select::Latest } else { Select::Oldest },
            })
        });
        let inputs = inputs.collect::<Result<_, Error>>()?;
        let outputs = self.outputs.iter().map(|it| {
            Ok(OutputDeclaration {
                name: name(&it.name)?,
                payload: it.carries.payload(),
                max_emits: it.max_emits,
                storage: OutputStorage::Pool,
                retry: false,
                keep_contents: false,
            })
        });
        let outputs = outputs.collect::<Result<_, Error>>()?;
        Ok(Declaration {
            inputs,
            outputs,
            on_violation: Violation::Report,
            firing,
            has_start_delay: false,
        })
    }
}

/// A slot keeps the name of its port, and may outlive all else. So each name is kept once, for the whole process.
fn kept(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    let kept = names.get(name).copied().unwrap_or_else(|| String::leak(name.into()));
    names.insert(kept);
    kept
}
