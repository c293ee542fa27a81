//! The kernels that one executor has loaded.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use hsdk_kernel::ir::Program;
use hsdk_kernel::schedule::Schedule;
use rustc_hash::FxHashMap;

use super::api::{Driver, Fixed};
use super::codegen::{self, KernelMode};
use super::compiler::Compiler;
use super::generated::{Generated, check_parameters};
use crate::base::Error;
use crate::command::{Call, KernelCode};

pub(crate) struct Kernels<D: Driver> {
    generated: FxHashMap<(Arc<Program>, KernelMode), Generated<D>>,
    fixed: [Option<D::Function>; 2],
    lasting: HashMap<&'static str, D::Function>,
    /// Each with the most dynamic shared memory that it has been allowed.
    users: HashMap<[u8; 32], (D::Function, u32)>,
    pub(super) context: D,
    compiler: Compiler,
}

impl<D: Driver> Kernels<D> {
    pub(super) fn new(context: &D, prebuilt: Option<&Path>) -> Result<Self, Error> {
        let compiler = Compiler::new(context.target()?, context.version(), prebuilt);
        let (generated, fixed, lasting, users) = Default::default();
        Ok(Self { generated, fixed, lasting, users, context: context.clone(), compiler })
    }

    /// Loads the plain kernel of a call.
    pub(crate) fn prepare(&mut self, call: &Call) -> Result<(), Error> {
        check_parameters(call, &*self.compiler.target)?;
        self.generated(&call.program, KernelMode::Plain).map(drop)
    }

    pub(crate) fn generated(
        &mut self,
        program: &Arc<Program>,
        mode: KernelMode,
    ) -> Result<&Generated<D>, Error> {
        Ok(match self.generated.entry((Arc::clone(program), mode)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let schedule = Schedule::of(program);
                let source = codegen::source(&schedule, mode, self.compiler.target.prelude());
                // One that uses progress words has no globals, and each load of it would lose memory.
                let function = self.context.compile(
                    &self.compiler,
                    codegen::NAME,
                    &source,
                    mode != KernelMode::Plain,
                );
                let function = function.map_err(|error| error.within("a generated kernel"))?;
                entry.insert(Generated { function, grid: schedule.grid, mode })
            }
        })
    }

    /// Another of ours that uses progress words.
    pub(crate) fn lasting(
        &mut self,
        name: &'static str,
        source: &str,
    ) -> Result<D::Function, Error> {
        Ok(match self.lasting.entry(name) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                entry.insert(self.context.compile(&self.compiler, name, source, true)?).clone()
            }
        })
    }

    pub(super) fn fixed(&mut self, kernel: Fixed) -> Result<&D::Function, Error> {
        Ok(match &mut self.fixed[kernel as usize] {
            Some(function) => function,
            none => none.insert(self.context.load_fixed(&self.compiler, kernel)?),
        })
    }

    pub(super) fn user(
        &mut self,
        code: &KernelCode,
        shared_bytes: u32,
    ) -> Result<&D::Function, Error> {
        let blame = |error: Error| error.within(format_args!("kernel `{}`", code.name));
        let (function, allowed) = match self.users.entry(code.digest) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert((self.context.load_users(&self.compiler, code).map_err(blame)?, 0))
            }
        };
        if shared_bytes > *allowed {
            D::allow_shared_bytes(function, shared_bytes).map_err(blame)?;
            *allowed = shared_bytes;
        }
        Ok(function)
    }
}
