//! Gets the cubin for some CUDA C: from the cache, from NVRTC, or from kernels built ahead of time.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hsdk_cuda::{self as cuda, Architecture, Compiled, Nvrtc};

use super::error::coded;
use super::kernel_store::KernelStore;
use crate::base::{Code, Error, lock};

/// Without contraction a kernel rounds like the host back end, and like its fused form.
const OPTIONS: &[&str] = &["--fmad=false", "--std=c++17"];

const TYPES: &str = include_str!("types.cuh");
const HEADERS: [(&str, &str); 3] =
    [("cstdint", TYPES), ("stdint.h", TYPES), ("cuda_fp16.h", TYPES)];

/// Whether it may include a file, and not only one of our headers.
fn includes_files(source: &str) -> bool {
    let mut names =
        source.split("include").skip(1).map(|it| it.trim_start_matches([' ', '<', '"']));
    names.any(|rest| !HEADERS.iter().any(|header| rest.starts_with(header.0)))
}

pub(super) struct Compiler {
    pub(super) architecture: Architecture,
    source: Source,
}

enum Source {
    Nvrtc { cache: Option<KernelStore> },
    Prebuilt(PathBuf),
}

impl Compiler {
    pub(super) fn new(architecture: Architecture, prebuilt: Option<&Path>) -> Self {
        let source = match prebuilt {
            Some(folder) => Source::Prebuilt(folder.into()),
            None => Source::Nvrtc { cache: KernelStore::users_cache() },
        };
        Self { architecture, source }
    }

    /// Has `load` give the cubin to the driver. NVRTC is loaded only if the cache has no entry that the
    /// driver takes, and only what the driver has taken is cached.
    pub(super) fn load<T>(
        &self,
        name: &str,
        source: &str,
        load: impl Fn(&[u8]) -> cuda::Result<T>,
    ) -> Result<T, Error> {
        let cache = match &self.source {
            Source::Prebuilt(folder) => return load(&self.fetch(folder, source)?).map_err(coded),
            // The key cannot see into an included file.
            Source::Nvrtc { cache } => cache.as_ref().filter(|_| !includes_files(source)),
        };
        let entry = cache.map(|cache| {
            // A driver cannot load the output of a newer toolkit, so its version counts.
            let setting = (cuda::driver_version().ok(), self.architecture, OPTIONS, TYPES);
            (cache, format!("{setting:?}\n{source}"))
        });
        match entry.as_ref().and_then(|(cache, key)| Some(load(&cache.get(key).ok()?))) {
            None | Some(Err(cuda::Error::BadModule(_))) => {}
            Some(loaded) => return loaded.map_err(coded),
        }

        nvrtc(self.architecture).and_then(|it| it.check_driver()).map_err(coded)?;
        let cubin = compile(name, source, self.architecture)?.cubin;
        let loaded = load(&cubin).map_err(coded)?;
        if let Some((cache, key)) = entry {
            // A cache that cannot be written only costs compilations.
            let _ = cache.put(&key, &cubin);
        }
        Ok(loaded)
    }

    /// Takes the nearest that the device can run.
    fn fetch(&self, folder: &Path, source: &str) -> Result<Vec<u8>, Error> {
        let (architecture, key) = (self.architecture, prebuilt_key(source));
        let lower =
            (0..=architecture.minor).rev().map(|minor| Architecture { minor, ..architecture });
        for built_for in lower.filter(|&it| architecture.runs(it)) {
            let kernels = KernelStore::prebuilt(folder, built_for);
            match kernels.get(&key) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                found => return found.map_err(|error| unusable("read", &kernels, &key, &error)),
            }
        }
        let message = format!(
            "{} does not have it for {architecture}; run this build of the program with \
            `save_kernels`, in a way that reaches the kernel",
            folder.display()
        );
        Err(Error::new(Code::BadKernel, message))
    }
}

pub(super) fn compile(
    name: &str,
    source: &str,
    architecture: Architecture,
) -> Result<Compiled, Error> {
    // A toolkit's own headers define the same names.
    let has_own =
        source.lines().any(|line| line.trim_start().starts_with('#') && includes_files(line));
    let options = [OPTIONS, if has_own { &[] } else { &["--pre-include=cstdint"] }].concat();
    tracing::debug!(kernel = name, "compiling");
    nvrtc(architecture)
        .and_then(|it| {
            it.compile_with(&HEADERS, &format!("{name}.cu"), source, architecture, &options)
        })
        .map_err(coded)
}

/// Puts a cubin where a compiler with this folder finds it.
pub(super) fn save(
    folder: &Path,
    architecture: Architecture,
    source: &str,
    cubin: &[u8],
) -> Result<(), Error> {
    let (store, key) = (KernelStore::prebuilt(folder, architecture), prebuilt_key(source));
    store.put(&key, cubin).map_err(|error| unusable("write", &store, &key, &error))
}

fn prebuilt_key(source: &str) -> String {
    format!("{OPTIONS:?}\n{source}")
}

fn unusable(verb: &str, store: &KernelStore, key: &str, error: &io::Error) -> Error {
    Error::new(Code::BadKernel, format!("cannot {verb} {}: {error}", store.path(key).display()))
}

/// No release has every architecture, so each gets its own search.
fn nvrtc(architecture: Architecture) -> cuda::Result<Nvrtc> {
    static FOUND: Mutex<BTreeMap<Architecture, cuda::Result<Nvrtc>>> = Mutex::new(BTreeMap::new());
    let load = || match std::env::var_os("HSDK_NVRTC").filter(|path| !path.is_empty()) {
        // SAFETY: like `LD_LIBRARY_PATH`, this variable is how the user says which code to trust.
        Some(path) => unsafe { Nvrtc::open(Path::new(&path)) },
        None => Nvrtc::find_for(architecture),
    };
    lock(&FOUND).entry(architecture).or_insert_with(load).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fetch(folder: &Path, (major, minor): (u32, u32), source: &str) -> Result<Vec<u8>, String> {
        let compiler = Compiler::new(Architecture { major, minor }, Some(folder));
        compiler
            .load("kernel", source, |cubin| Ok(cubin.to_vec()))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_device_gets_the_nearest_prebuilt_cubin_that_it_can_run() {
        let folder = tempfile::tempdir().unwrap();
        for minor in [0, 6] {
            let architecture = Architecture { major: 8, minor: minor.into() };
            save(folder.path(), architecture, "source", &[minor]).unwrap();
        }
        assert_eq!(fetch(folder.path(), (8, 0), "source"), Ok(vec![0]));
        assert_eq!(fetch(folder.path(), (8, 9), "source"), Ok(vec![6]));
        assert!(fetch(folder.path(), (9, 0), "source").unwrap_err().contains("have it for sm_90"));
        assert!(fetch(folder.path(), (8, 0), "changed").unwrap_err().contains("`save_kernels`"));
    }

    #[test]
    fn a_tegra_shares_no_prebuilt_cubin_with_other_devices() {
        let folder = tempfile::tempdir().unwrap();
        let save = |minor: u8| {
            let architecture = Architecture { major: 8, minor: minor.into() };
            save(folder.path(), architecture, "source", &[minor]).unwrap();
        };
        [0, 6].into_iter().for_each(save);
        assert!(fetch(folder.path(), (8, 7), "source").unwrap_err().contains("have it for sm_87"));
        save(7);
        assert_eq!(fetch(folder.path(), (8, 7), "source"), Ok(vec![7]));
        assert_eq!(fetch(folder.path(), (8, 9), "source"), Ok(vec![6]));
    }

    #[test]
    fn a_damaged_prebuilt_cubin_is_an_error() {
        let (folder, architecture) =
            (tempfile::tempdir().unwrap(), Architecture { major: 9, minor: 0 });
        save(folder.path(), architecture, "source", b"cubin").unwrap();
        let path = KernelStore::prebuilt(folder.path(), architecture).path(&prebuilt_key("source"));
        std::fs::write(&path, [0; 37]).unwrap();
        let expected = format!("[HSDK0311] cannot read {}: it is damaged", path.display());
        assert_eq!(fetch(folder.path(), (9, 0), "source"), Err(expected));
    }
}
