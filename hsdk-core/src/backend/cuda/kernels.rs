//! The kernels that one executor has loaded.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use hsdk_cuda::{self as cuda, Context, Function, Module};
use hsdk_kernel::ir::Program;
use hsdk_kernel::schedule::Schedule;
use rustc_hash::FxHashMap;

use super::codegen;
use super::codegen::KernelMode;
use super::compiler::Compiler;
use super::error::coded;
use super::generated::{Generated, check_parameters};
use crate::base::{Code, Error};
use crate::command::{Call, Image, KernelCode};

pub(super) struct Kernels {
    generated: FxHashMap<(Arc<Program>, KernelMode), Generated>,
    control: Option<Module>,
    ring: Option<Function>,
    store: Option<Function>,
    users: HashMap<[u8; 32], UserKernel>,
    loader: Loader,
}

struct UserKernel {
    function: Function,
    /// The most dynamic shared memory that it has been allowed.
    shared_bytes: u32,
}

impl Kernels {
    pub(super) fn new(context: &Context, prebuilt: Option<&Path>) -> cuda::Result<Self> {
        let compiler = Compiler::new(context.device().architecture()?, prebuilt);
        let loader = Loader { context: context.clone(), compiler };
        Ok(Self {
            generated: FxHashMap::default(),
            control: None,
            ring: None,
            store: None,
            users: HashMap::new(),
            loader,
        })
    }

    /// Loads the plain kernel of a call.
    pub(super) fn prepare(&mut self, call: &Call) -> Result<(), Error> {
        check_parameters(call, self.loader.compiler.architecture)?;
        self.generated(&call.program, KernelMode::Plain).map(drop)
    }

    pub(super) fn generated(
        &mut self,
        program: &Arc<Program>,
        mode: KernelMode,
    ) -> Result<&Generated, Error> {
        Ok(match self.generated.entry((Arc::clone(program), mode)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let schedule = Schedule::of(program);
                let source = codegen::source(&schedule, mode);
                let module = match mode {
                    KernelMode::Plain => self.loader.compile(codegen::NAME, &source),
                    _ => self.loader.compile_lasting(codegen::NAME, &source),
                };
                let function =
                    module.and_then(|module| module.function(codegen::NAME).map_err(coded));
                let function = function.map_err(|error| error.within("a generated kernel"))?;
                entry.insert(Generated { function, grid: schedule.grid, mode })
            }
        })
    }

    /// A kernel of `control.cu`.
    pub(super) fn control(&mut self, name: &str) -> Result<Function, Error> {
        let module = match self.control.take() {
            Some(module) => module,
            None => self.loader.compile_lasting("hsdk_control", codegen::CONTROL)?,
        };
        self.control.insert(module).function(name).map_err(coded)
    }

    pub(super) fn ring(&mut self) -> Result<&Function, Error> {
        self.loader.ptx_once(&mut self.ring, "hsdk_ring", include_str!("ring.ptx"))
    }

    pub(super) fn store(&mut self) -> Result<&Function, Error> {
        self.loader.ptx_once(&mut self.store, "hsdk_store", include_str!("store.ptx"))
    }

    pub(super) fn user(
        &mut self,
        code: &KernelCode,
        shared_bytes: u32,
    ) -> Result<&Function, Error> {
        let blame = |error: Error| error.within(format_args!("kernel `{}`", code.name));
        let kernel = match self.users.entry(code.digest) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let function = self.loader.load(code).map_err(blame)?;
                entry.insert(UserKernel { function, shared_bytes: 0 })
            }
        };
        if shared_bytes > kernel.shared_bytes {
            kernel.function.allow_shared_bytes(shared_bytes).map_err(|error| {
                let message = format!("{shared_bytes} bytes of shared memory are refused: {error}");
                blame(Error::new(Code::BadKernel, message))
            })?;
            kernel.shared_bytes = shared_bytes;
        }
        Ok(&kernel.function)
    }
}

struct Loader {
    context: Context,
    compiler: Compiler,
}

impl Loader {
    fn compile(&self, name: &str, source: &str) -> Result<Module, Error> {
        // SAFETY: this is NVRTC's output, fresh or with its checksum verified.
        self.compiler
            .load(name, source, |cubin| unsafe { Module::from_cubin(&self.context, cubin) })
    }

    /// For our kernels that use progress words. They have no globals, and each load would lose memory.
    fn compile_lasting(&self, name: &str, source: &str) -> Result<Module, Error> {
        // SAFETY: as in `compile`.
        self.compiler.load(name, source, |cubin| unsafe { Module::lasting(&self.context, cubin) })
    }

    /// For our own PTX, which needs no compiler.
    fn ptx_once<'a>(
        &self,
        loaded: &'a mut Option<Function>,
        name: &str,
        ptx: &'static str,
    ) -> Result<&'a Function, Error> {
        if let Some(function) = loaded {
            return Ok(function);
        }
        // SAFETY: it is our own PTX.
        let module = unsafe { Module::lasting(&self.context, ptx.as_bytes()) };
        Ok(loaded.insert(module.and_then(|module| module.function(name)).map_err(coded)?))
    }

    fn load(&self, code: &KernelCode) -> Result<Function, Error> {
        let module = match &code.image {
            Image::CudaC(source) => self.compile(&code.name, source),
            Image::Ptx(ptx) => Module::from_ptx(&self.context, ptx).map_err(coded),
            Image::Cubin(cubin) => {
                // SAFETY: the caller of `Kernel::cubin` vouched for the image.
                unsafe { Module::from_cubin(&self.context, cubin) }.map_err(coded)
            }
        };
        let function = module?.function(&code.name).map_err(coded)?;
        code.check_parameters(&function.parameter_sizes().map_err(coded)?)?;
        Ok(function)
    }
}
