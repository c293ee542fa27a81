//! AMD's processors, for which hipRTC compiles.

use std::borrow::Cow;
use std::fmt;

use hsdk_hip::Rtc;

use super::error::coded;
use crate::backend::driver::codegen::KernelMode;
use crate::backend::driver::target::{Compiled, HEADERS, Target};
use crate::base::Error;
use crate::command::{Image, KernelCode};

/// With these a kernel rounds like the host back end, and like its fused form.
const OPTIONS: &[&str] = &[
    "-std=c++17",
    "-O3",
    "-ffp-contract=off",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    "-fno-gpu-flush-denormals-to-zero",
];

pub(super) const FIXED: &str = include_str!("fixed.hip");

/// What `parameters.h` puts before the sizes.
const TAG: &[u8] = b"hsdk parameters:";

pub(super) struct Processor(pub(super) String);

/// Fails unless hipRTC knows it.
pub(crate) fn named(name: &str) -> Result<Box<dyn Target>, Error> {
    Rtc::get().and_then(|it| it.check_target(name)).map_err(coded)?;
    Ok(Box::new(Processor(name.into())))
}

/// The runtime cannot tell them, so a user's kernel is compiled with a record of them.
pub(super) fn parameter_sizes(image: &[u8]) -> Option<Vec<usize>> {
    let record = &image[image.windows(TAG.len()).position(|it| it == TAG)? + TAG.len()..];
    let sizes = record.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it) as usize);
    Some(sizes.take_while(|&it| it > 0).collect())
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Target for Processor {
    fn prelude(&self) -> &'static str {
        include_str!("dialect.h")
    }

    fn modes(&self) -> &'static [KernelMode] {
        &[KernelMode::Plain]
    }

    fn parameter_bytes(&self) -> usize {
        4096
    }

    fn settings(&self) -> String {
        format!("{OPTIONS:?}")
    }

    fn fixed_source(&self) -> (&'static str, &'static str) {
        ("hsdk_ring", FIXED)
    }

    fn source_of<'a>(
        &self,
        KernelCode { name, image, .. }: &'a KernelCode,
    ) -> Result<Option<Cow<'a, str>>, Error> {
        let Image::CudaC(source) = image else { return Ok(None) };
        let source = source.trim_start_matches('\u{feff}');
        let (before, after) = (include_str!("cuda_c.h"), include_str!("parameters.h"));
        Ok(Some(format!("{before}#line 1\n{source}\n\n#define HSDK_KERNEL {name}\n{after}").into()))
    }

    fn compile(&self, name: &str, source: &str) -> Result<Compiled, Error> {
        let (headers, file) = (HEADERS.map(|it| (it, "\n")), format!("{name}.hip"));
        let image = Rtc::get()
            .and_then(|it| it.compile(&headers, &file, source, &self.0, OPTIONS))
            .map_err(coded)?;
        // A kernel has a descriptor, whose symbol is named after its own.
        let symbol = format!("\0{name}.kd\0");
        let has_kernel = image.windows(symbol.len()).any(|it| it == symbol.as_bytes());
        Ok(Compiled { has_kernel, parameter_sizes: parameter_sizes(&image), image })
    }
}
