//! Builds `baseline.cu` as a library, and runs its variants in this process.

use std::ffi::{CStr, CString, c_char, c_void};
use std::process::Command;
use std::ptr;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use hsdk_core::Backend;
use libloading::Library;

const SOURCES: [(&str, &str); 3] = [
    ("baseline.cu", include_str!("baseline.cu")),
    ("work.cuh", include_str!("work.cuh")),
    ("vision.cuh", include_str!("vision.cuh")),
];

/// Each function returns an error's text, or null.
type Outcome = *const c_char;

pub(crate) struct Baseline {
    prepare: unsafe extern "C" fn(*const c_char, u32, *mut *mut c_void) -> Outcome,
    measure: unsafe extern "C" fn(*mut c_void, u32, *mut f64, *mut u32) -> Outcome,
    release: unsafe extern "C" fn(*mut c_void),
}

impl Baseline {
    pub(crate) fn build() -> Result<Self> {
        ensure!(
            Backend::detect() == Backend::Cuda,
            "this case needs a CUDA device, and there is none"
        );
        let folder = tempfile::tempdir()?;
        for (name, source) in SOURCES {
            std::fs::write(folder.path().join(name), source)?;
        }
        let built = Command::new("nvcc")
            .args(["-O3", "-std=c++17", "-arch=native", "--fmad=false", "--shared"])
            .args([
                "--extended-lambda",
                "-Xcompiler",
                "-fPIC,-ffp-contract=off",
                "baseline.cu",
                "-o",
                "baseline.so",
            ])
            .current_dir(&folder)
            .output()
            .context("`nvcc`, which builds the hand-written baseline, cannot be run")?;
        ensure!(built.status.success(), "nvcc failed:\n{}", String::from_utf8_lossy(&built.stderr));
        // SAFETY: this is our own source, whose functions have these signatures. It stays loaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(folder.path().join("baseline.so"))?));
            Ok(Self {
                prepare: *library.get("prepare")?,
                measure: *library.get("measure")?,
                release: *library.get("release")?,
            })
        }
    }

    /// Sets a variant up, and checks its output.
    pub(crate) fn prepare(self: &Rc<Self>, name: &str, size: u32) -> Result<Work> {
        let (text, mut handle) = (CString::new(name)?, ptr::null_mut());
        // SAFETY: the text is a C string, and `handle` is writable.
        unsafe { check((self.prepare)(text.as_ptr(), size, &raw mut handle)) }
            .context(name.to_owned())?;
        Ok(Work { baseline: Rc::clone(self), handle })
    }
}

pub(crate) struct Work {
    baseline: Rc<Baseline>,
    handle: *mut c_void,
}

impl Work {
    pub(crate) fn measure(&mut self, count: u32) -> Result<Vec<f64>> {
        let (mut samples, mut written) = (vec![0.0; count as usize], 0);
        let measure = self.baseline.measure;
        // SAFETY: the handle is alive, and it writes at most `count` samples.
        unsafe { check(measure(self.handle, count, samples.as_mut_ptr(), &raw mut written))? };
        samples.truncate(written as usize);
        Ok(samples)
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { (self.baseline.release)(self.handle) };
    }
}

/// # Safety
/// `outcome` must be what the latest call returned.
unsafe fn check(outcome: Outcome) -> Result<()> {
    if outcome.is_null() {
        return Ok(());
    }
    // SAFETY: the text lives until the next call.
    bail!("{}", unsafe { CStr::from_ptr(outcome) }.to_string_lossy())
}
