//! The kernels that one executor has loaded.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use hsdk_cuda::{self as cuda, Context, Function, Module};

use super::codegen::Frame;
use super::compiler::Compiler;
use super::{coded, codegen};
use crate::error::{Code, Error};
use crate::gpu::program::Program;
use crate::gpu::{Image, KernelCode};

pub(super) struct Kernels {
    maps: HashMap<(Arc<Program>, Frame), Function>,
    control: Option<Module>,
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
        Ok(Self { maps: HashMap::new(), control: None, users: HashMap::new(), loader })
    }

    pub(super) fn map(&mut self, program: &Arc<Program>, frame: Frame) -> Result<&Function, Error> {
        Ok(match self.maps.entry((Arc::clone(program), frame)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let source = codegen::source(program, frame);
                let module = match frame {
                    Frame::Plain => self.loader.compile(codegen::NAME, &source),
                    Frame::Flashing | Frame::Resident => {
                        self.loader.compile_lasting(codegen::NAME, &source)
                    }
                };
                let function =
                    module.and_then(|module| module.function(codegen::NAME).map_err(coded));
                entry.insert(function.map_err(|error| error.within("`map`"))?)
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
        let cubin = self.compiler.cubin(name, source)?;
        // SAFETY: this is NVRTC's output, fresh or with its checksum verified.
        unsafe { Module::from_cubin(&self.context, &cubin) }.map_err(coded)
    }

    /// For our kernels that use a beacon. They have no globals, and each load would lose memory.
    fn compile_lasting(&self, name: &str, source: &str) -> Result<Module, Error> {
        let cubin = self.compiler.cubin(name, source)?;
        // SAFETY: as in `compile`.
        unsafe { Module::lasting(&self.context, &cubin) }.map_err(coded)
    }

    fn load(&self, code: &KernelCode) -> Result<Function, Error> {
        let module = match &code.image {
            Image::CudaC(source) => self.compile(&code.name, source),
            Image::Ptx(ptx) if code.is_lasting => {
                // SAFETY: it is our own PTX.
                unsafe { Module::lasting(&self.context, ptx.as_bytes()) }.map_err(coded)
            }
            Image::Ptx(ptx) => Module::from_ptx(&self.context, ptx).map_err(coded),
            Image::Cubin(cubin) => {
                // SAFETY: the caller of `Kernel::cubin` vouched for the image.
                unsafe { Module::from_cubin(&self.context, cubin) }.map_err(coded)
            }
        };
        let function = module?.function(&code.name).map_err(coded)?;
        let (actual, declared) = (function.parameter_sizes().map_err(coded)?, code.parameter_sizes);
        if actual != declared {
            let message = format!(
                "its parameters have {actual:?} bytes, but those of its Rust signature have {declared:?}"
            );
            return Err(Error::new(Code::BadKernel, message));
        }
        Ok(function)
    }
}
