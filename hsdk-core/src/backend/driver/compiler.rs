//! Gets the image for a kernel's source: from the cache, from the compiler, or from kernels built ahead of time.

use std::io;
use std::path::{Path, PathBuf};

use super::kernel_store::KernelStore;
use super::target::{Compiled, Target, includes_files};
use crate::base::{Code, Error};

pub(crate) struct Compiler {
    pub(crate) target: Box<dyn Target>,
    /// A driver cannot load the output of a newer toolkit, so its version counts for the cache.
    driver_version: String,
    source: Source,
}

enum Source {
    Compiled { cache: Option<KernelStore> },
    Prebuilt(PathBuf),
}

impl Compiler {
    pub(super) fn new(
        target: Box<dyn Target>,
        driver_version: String,
        prebuilt: Option<&Path>,
    ) -> Self {
        let source = match prebuilt {
            Some(folder) => Source::Prebuilt(folder.into()),
            None => Source::Compiled { cache: KernelStore::users_cache() },
        };
        Self { target, driver_version, source }
    }

    /// Has `load` give the image to the driver. The compiler is loaded only if the cache has no entry that the
    /// driver takes, and only what the driver has taken is cached.
    pub(crate) fn load<T>(
        &self,
        name: &str,
        source: &str,
        load: impl Fn(&[u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (target, version) = (&*self.target, &self.driver_version);
        let cache = match &self.source {
            Source::Prebuilt(folder) => return load(&self.fetch(folder, source)?),
            // The key cannot see into an included file.
            Source::Compiled { cache } => cache.as_ref().filter(|_| !includes_files(source)),
        };
        let entry =
            cache.map(|cache| (cache, format!("{version} {target} {}", key(target, source))));
        match entry.as_ref().and_then(|(cache, key)| Some(load(&cache.get(key).ok()?))) {
            Some(Err(error)) if error.code() == Code::BadKernel => {}
            Some(loaded) => return loaded,
            None => {}
        }

        target.check_driver()?;
        let image = compile(target, name, source)?.image;
        let loaded = load(&image)?;
        if let Some((cache, key)) = entry {
            // A cache that cannot be written only costs compilations.
            let _ = cache.put(&key, &image);
        }
        Ok(loaded)
    }

    /// Takes the nearest that the device can run.
    fn fetch(&self, folder: &Path, source: &str) -> Result<Vec<u8>, Error> {
        let (target, key) = (&self.target, key(&*self.target, source));
        for built_for in target.compatible() {
            let kernels = KernelStore::prebuilt(folder, &built_for);
            match kernels.get(&key) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                found => return found.map_err(|error| unusable("read", &kernels, &key, &error)),
            }
        }
        let message = format!(
            "{} does not have it for {target}; run this build of the program with \
            `save_kernels`, in a way that reaches the kernel",
            folder.display()
        );
        Err(Error::new(Code::BadKernel, message))
    }
}

pub(super) fn compile(target: &dyn Target, name: &str, source: &str) -> Result<Compiled, Error> {
    tracing::debug!(kernel = name, "compiling");
    target.compile(name, source)
}

/// Puts an image where a compiler with this folder finds it.
pub(super) fn save(
    folder: &Path,
    target: &dyn Target,
    source: &str,
    image: &[u8],
) -> Result<(), Error> {
    let (store, key) = (KernelStore::prebuilt(folder, &target.to_string()), key(target, source));
    store.put(&key, image).map_err(|error| unusable("write", &store, &key, &error))
}

pub(super) fn key(target: &dyn Target, source: &str) -> String {
    format!("{}\n{source}", target.settings())
}

fn unusable(verb: &str, store: &KernelStore, key: &str, error: &io::Error) -> Error {
    Error::new(Code::BadKernel, format!("cannot {verb} {}: {error}", store.path(key).display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::target::named;

    fn sm(major: u32, minor: u32) -> Box<dyn Target> {
        named(&format!("sm_{major}{minor}")).unwrap()
    }

    fn fetch(folder: &Path, (major, minor): (u32, u32), source: &str) -> Result<Vec<u8>, String> {
        let compiler = Compiler::new(sm(major, minor), String::new(), Some(folder));
        compiler
            .load("kernel", source, |cubin| Ok(cubin.to_vec()))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_device_gets_the_nearest_prebuilt_cubin_that_it_can_run() {
        let folder = tempfile::tempdir().unwrap();
        for minor in [0, 6] {
            save(folder.path(), &*sm(8, minor.into()), "source", &[minor]).unwrap();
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
            save(folder.path(), &*sm(8, minor.into()), "source", &[minor]).unwrap();
        };
        [0, 6].into_iter().for_each(save);
        assert!(fetch(folder.path(), (8, 7), "source").unwrap_err().contains("have it for sm_87"));
        save(7);
        assert_eq!(fetch(folder.path(), (8, 7), "source"), Ok(vec![7]));
        assert_eq!(fetch(folder.path(), (8, 9), "source"), Ok(vec![6]));
    }

    #[test]
    fn a_damaged_prebuilt_cubin_is_an_error() {
        let (folder, architecture) = (tempfile::tempdir().unwrap(), sm(9, 0));
        save(folder.path(), &*architecture, "source", b"cubin").unwrap();
        let path =
            KernelStore::prebuilt(folder.path(), "sm_90").path(&key(&*architecture, "source"));
        std::fs::write(&path, [0; 37]).unwrap();
        let expected = format!("[HSDK0311] cannot read {}: it is damaged", path.display());
        assert_eq!(fetch(folder.path(), (9, 0), "source"), Err(expected));
    }
}
