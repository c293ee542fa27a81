//! A folder of compiled kernels: the user's cache, or those that were built ahead of time.
//!
//! An entry is named by the hash of its key, and holds a checksum and then the image.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write as _};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub(super) struct KernelStore {
    folder: PathBuf,
    /// Of the folders that it creates.
    mode: u32,
}

impl KernelStore {
    /// For one target's kernels, which other users may read.
    pub(super) fn prebuilt(folder: &Path, target: &str) -> Self {
        Self { folder: folder.join(target), mode: 0o777 }
    }

    /// `None` if the user has no home.
    pub(super) fn users_cache() -> Option<Self> {
        Some(Self { folder: cache_folder(std::env::var_os)?, mode: 0o700 })
    }

    pub(super) fn path(&self, key: &str) -> PathBuf {
        let name = Sha256::digest(key).iter().fold(String::new(), |mut name, byte| {
            let _ = write!(name, "{byte:02x}");
            name
        });
        self.folder.join(name).with_extension("kernel")
    }

    pub(super) fn get(&self, key: &str) -> io::Result<Vec<u8>> {
        match fs::read(self.path(key))?.split_first_chunk() {
            Some((&stored, image)) if stored == checksum(key, image) => Ok(image.to_vec()),
            _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is damaged")),
        }
    }

    /// Writes under a name of its own and renames, so that no other run reads half an entry.
    pub(super) fn put(&self, key: &str, image: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(self.mode).create(&self.folder)?;
        let permissions = Permissions::from_mode(0o666);
        let mut draft =
            tempfile::Builder::new().permissions(permissions).tempfile_in(&self.folder)?;
        draft.write_all(&[&checksum(key, image), image].concat())?;
        Ok(draft.persist(self.path(key)).map(drop)?)
    }
}

fn cache_folder(variable: impl Fn(&'static str) -> Option<OsString>) -> Option<PathBuf> {
    let path = |name| variable(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    // The XDG specification has a relative path ignored. Code would be loaded from the working directory.
    let absolute = |name| path(name).filter(|path| path.is_absolute());
    path("HSDK_CACHE_DIR").or_else(|| {
        let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
        Some(base.join("hsdk"))
    })
}

fn checksum(key: &str, image: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(key).chain_update(image).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_served_until_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = KernelStore { folder: folder.path().join("new"), mode: 0o700 };
        cache.put("key", b"first").unwrap();
        assert_eq!(cache.get("key").unwrap(), b"first");

        let mut flipped = fs::read(cache.path("key")).unwrap();
        *flipped.last_mut().unwrap() ^= 1;
        for (damage, rebuilt) in [(&flipped[..], b"third"), (b"short", b"again")] {
            fs::write(cache.path("key"), damage).unwrap();
            assert_eq!(cache.get("key").unwrap_err().kind(), io::ErrorKind::InvalidData);
            cache.put("key", rebuilt).unwrap();
            assert_eq!(cache.get("key").unwrap(), rebuilt);
        }
        assert_eq!(cache.get("other key").unwrap_err().kind(), io::ErrorKind::NotFound);
    }

    #[test]
    fn concurrent_writers_leave_one_whole_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = KernelStore { folder: folder.path().into(), mode: 0o700 };
        let image = vec![7; 1 << 16];
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    cache.put("key", &image).unwrap();
                    assert_eq!(cache.get("key").unwrap(), image);
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn only_our_own_variable_may_hold_a_relative_path() {
        let folder = |set: &[(&str, &str)]| {
            cache_folder(|name| Some(set.iter().find(|it| it.0 == name)?.1.into()))
        };
        let home = ("HOME", "/home/a");
        assert_eq!(folder(&[home, ("XDG_CACHE_HOME", "/cache")]), Some("/cache/hsdk".into()));
        for ignored in ["cache", ""] {
            let found = folder(&[home, ("XDG_CACHE_HOME", ignored)]);
            assert_eq!(found, Some("/home/a/.cache/hsdk".into()));
        }
        assert_eq!(folder(&[("HOME", ".")]), None);
        assert_eq!(folder(&[home, ("HSDK_CACHE_DIR", "cache")]), Some("cache".into()));
    }
}
