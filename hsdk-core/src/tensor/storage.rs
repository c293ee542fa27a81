//! The memory behind a slot or a buffer.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use hsdk_kernel::ElementType;

use super::lease::{Holders, Lease};
use super::memory::MemoryKind;
use super::param_value::ParamValue;
use super::release::Releaser;
use super::shape::Extents;
use super::users::Users;
use crate::base::{Allocation, Code, Error, lock};
use crate::order::{Access, Usage};
use crate::sync::DropNotifier;

/// Tells live storages apart.
pub(crate) type StorageId = *const Storage;

/// A run of elements that operations can name, possibly before it has any memory.
///
/// Recordings name storage and not addresses. So a recording keeps alive what it names, and a
/// tensor between two members of a region needs no memory until the recording is complete.
pub(crate) struct Storage {
    pub(crate) element: ElementType,
    pub(crate) capacity: usize,
    pub(crate) memory: MemoryKind,
    /// Those of a strided slot.
    pub(crate) strides: Option<Extents>,
    pub(crate) role: Role,
    pub(crate) serial: Serial,
    pub(super) users: Users,
    /// The output whose slot it is.
    pub(crate) output: &'static str,
    /// Whether it is on loan, and nothing has written it since.
    pub(super) is_unwritten: AtomicBool,
    pub(crate) allocation: OnceLock<Allocation>,
    /// Who holds it, if it is the slot of a pool.
    pub(super) holders: OnceLock<Weak<Holders>>,
    /// Who gives its memory back, if others own that.
    pub(crate) releaser: OnceLock<Arc<Releaser>>,
}

/// Numbers all storages of the process, in the order in which they were made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Serial(pub(crate) u64);

impl Serial {
    pub(crate) fn next() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(MADE.fetch_add(1, Relaxed))
    }
}

pub(crate) enum Role {
    /// Belongs to a port of one session.
    Slot(Usage),
    /// Belongs to whoever holds a [`Buffer`](super::Buffer).
    Buffer(Mutex<BufferState>),
    /// Holds the value of a [`DeviceParam`](super::DeviceParam).
    Param(ParamValue),
    /// The counter of a doorbell. It is only ever touched atomically, and so needs no ordering.
    Doorbell(Mutex<BufferState>),
    /// Holds a value only within a launch or an activation. Each set of a region's slots has its own.
    Scratch,
    /// Belongs to one stream, whose order is enough for it.
    Untracked,
}

impl Storage {
    pub(crate) fn new(
        element: ElementType,
        capacity: usize,
        memory: MemoryKind,
        role: Role,
    ) -> Arc<Self> {
        Arc::new(Self {
            element,
            capacity,
            memory,
            strides: None,
            role,
            serial: Serial::next(),
            users: Users::default(),
            output: "",
            is_unwritten: false.into(),
            allocation: OnceLock::new(),
            holders: OnceLock::new(),
            releaser: OnceLock::new(),
        })
    }

    /// Until it is next written, it may be neither read nor published.
    pub(crate) fn expect_write(&self, is_expected: bool) {
        self.is_unwritten.store(is_expected, Relaxed);
    }

    #[inline]
    pub(crate) fn is_unwritten(&self) -> bool {
        self.is_unwritten.load(Relaxed)
    }

    /// Notes which task uses it, if it is state.
    #[inline]
    pub(crate) fn note_user(&self, access: Access) {
        if matches!(self.role, Role::Buffer(_) | Role::Param(_)) {
            self.users.note(access, matches!(self.role, Role::Param(_)));
        }
    }

    /// The same for a parameter that is about to be set. Returns whether the task turns out to be upstream of a reader.
    pub(super) fn note_setter(&self) -> bool {
        self.users.note(Access::Write, true)
    }

    /// The same in a hook, whose own uses belong to no frame and do not count.
    pub(crate) fn declare_user(&self, access: Access) {
        self.users.declare(access, matches!(self.role, Role::Param(_)));
    }

    /// Takes note of an operator's use of it.
    #[inline]
    pub(crate) fn note(&self, access: Access) -> Result<(), Error> {
        self.note_user(access);
        match access {
            _ if !self.is_unwritten() => {}
            Access::Read => return Err(self.unwritten("read")),
            Access::Write => self.expect_write(false),
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn unwritten(&self, used: &str) -> Error {
        let in_part = if used == "read" { ", or written in part" } else { "" };
        let message = match self.role {
            Role::Scratch => {
                "a scratch tensor is read, or written in part, before all of it has been written; it is new in each \
                 call of `record`, and to put it together from parts, `fill` it first"
                    .into()
            }
            _ => format!(
                "output `{}` is {used}{in_part}, but nothing has written it for this frame; write or `fill` all of it first, \
                 or declare it `keep_contents` to take the slot as it is",
                self.output
            ),
        };
        Error::new(Code::UnwrittenOutput, message)
    }

    /// One more hold on it, if it is a slot that something holds.
    pub(crate) fn further_lease(&self) -> Option<Lease> {
        let holders = self.holders.get()?.upgrade()?;
        holders.leases.add_if_held().then(|| Lease(holders))
    }

    /// Whether it is a buffer that some running session's work writes.
    pub(crate) fn is_written_buffer(&self) -> bool {
        matches!(&self.role, Role::Buffer(state) if lock(state).written)
    }

    pub(crate) fn param_value(&self) -> &ParamValue {
        let Role::Param(value) = &self.role else { unreachable!("only parameters have a value") };
        value
    }

    /// The size, saturated so that an absurd request fails where memory is allocated.
    pub(crate) fn bytes(&self) -> usize {
        self.capacity.saturating_mul(self.element.size())
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // Any of the session's streams may still be reading a slot. After a fault none runs.
        let foreign = self.releaser.get().zip(self.allocation.get());
        if let Role::Slot(usage) = &self.role
            && !foreign.is_some_and(|(releaser, memory)| releaser.take_over(usage, memory))
        {
            let _ = usage.await_host(Access::Write);
        }
    }
}

#[derive(Default)]
pub(crate) struct BufferState {
    /// What to upload once there is memory.
    pub(crate) initial: Option<Box<[u8]>>,
    pub(super) claims: usize,
    pub(super) written: bool,
    /// Set if someone waits to get the memory back.
    pub(super) notifier: Option<DropNotifier>,
}

impl BufferState {
    /// `None` stands for zeros.
    pub(crate) fn starting_with(initial: Option<Box<[u8]>>) -> Self {
        Self { initial, ..Self::default() }
    }

    /// For memory whose readers must let go of it as soon as all of `notifier`'s holders have.
    #[cfg(feature = "dlpack")]
    pub(crate) fn borrowed(notifier: DropNotifier) -> Self {
        Self { notifier: Some(notifier), ..Self::default() }
    }
}
