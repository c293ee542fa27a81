//! A HIP device as a driver.

use std::sync::Arc;

use hsdk_hip::{Context, Function, Graph, NodeKind, Stream};

use super::error::coded;
use super::host_decided::HostDecided;
use super::target::{self, FIXED, Processor};
use crate::backend::driver::api::{Driver, Fixed};
use crate::backend::driver::capture::{Capturer, WholeCapture};
use crate::backend::driver::compiler::Compiler;
use crate::backend::driver::nodes::Node;
use crate::backend::driver::owners::forward_to;
use crate::backend::driver::target::Target;
use crate::backend::traits::{Ending, Executable};
use crate::base::{Backend, Code, Error};
use crate::command::{Fault, KernelCode};

forward_to!(hsdk_hip, coded);

impl Driver for Context {
    const BACKEND: Backend = Backend::Hip;

    type SemaphoreNode = std::convert::Infallible;

    fn open(ordinal: usize) -> Result<Self, Error> {
        Self::new(ordinal).map_err(|error| {
            let code = match error {
                hsdk_hip::Error::NoDevice { count: 1.., .. } => Code::NoSuchDevice,
                _ => Code::Unsupported,
            };
            Error::new(code, error.to_string()).within("the HIP back end cannot start")
        })
    }

    fn name(&self) -> Result<String, Error> {
        Ok(self.properties().name.clone())
    }

    fn is_integrated(&self) -> Result<bool, Error> {
        Ok(self.properties().is_integrated)
    }

    fn has_concurrent_managed_access(&self) -> Result<bool, Error> {
        Ok(self.properties().has_concurrent_managed_access)
    }

    fn target(&self) -> Result<Box<dyn Target>, Error> {
        Ok(Box::new(Processor(self.properties().target.clone())))
    }

    fn version(&self) -> String {
        self.properties().runtime_version.to_string()
    }

    unsafe fn load(&self, image: &[u8], name: &str, _: bool) -> Result<Function, Error> {
        // SAFETY: the caller vouches for the image.
        unsafe { Function::load(self, image, name) }.map_err(coded)
    }

    fn load_fixed(&self, compiler: &Compiler, kernel: Fixed) -> Result<Function, Error> {
        let name = match kernel {
            Fixed::Ring => "hsdk_ring",
            Fixed::Store => "hsdk_store",
        };
        self.compile(compiler, name, FIXED, false)
    }

    fn load_users(&self, compiler: &Compiler, code: &KernelCode) -> Result<Function, Error> {
        let source =
            compiler.target.source_of(code)?.ok_or_else(|| Self::BACKEND.lacks("PTX or cubins"))?;
        let (function, sizes) = compiler.load(&code.name, &source, |image| {
            // SAFETY: this is hipRTC's output, fresh or with its checksum verified.
            Ok((unsafe { self.load(image, &code.name, false)? }, target::parameter_sizes(image)))
        })?;
        let sizes =
            sizes.ok_or_else(|| Error::new(Code::BadKernel, "its parameters cannot be told"))?;
        code.check_parameters(&sizes).map(|()| function)
    }

    fn nodes(graph: &Graph) -> Result<Vec<Node>, Error> {
        let node = |kind| match kind {
            NodeKind::Kernel => Node::Kernel,
            NodeKind::Copy => Node::Copy,
            NodeKind::Fill => Node::Fill,
            NodeKind::Allocation => Node::Allocation,
            _ => Node::Other,
        };
        Ok(graph.nodes().map_err(coded)?.into_iter().map(node).collect())
    }
}

impl WholeCapture for Context {
    fn capture(
        capturer: Capturer<'_, Self>,
        stream: &Arc<Stream>,
        ending: Ending,
    ) -> Result<Box<dyn Executable>, Fault> {
        assert!(matches!(ending, Ending::Silent), "the plan goes by the back end's features");
        Ok(Box::new(HostDecided::new(capturer, stream)?))
    }
}
