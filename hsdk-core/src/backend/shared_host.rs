//! Host memory that several processes map. It has no name, so the kernel frees it with the last of them.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::Arc;

use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::base::{Address, Allocation, Code, DeviceId, Error};

pub(super) const DOMAIN: &str = "host";

struct Mapping {
    address: Address,
    bytes: usize,
}

/// Zeroed.
pub(super) fn allocate(device: DeviceId, bytes: usize) -> Result<(Allocation, OwnedFd), Error> {
    let create = || {
        let file = fs::memfd_create("hsdk", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::fchmod(&file, fs::Mode::RUSR | fs::Mode::WUSR)?;
        fs::ftruncate(&file, bytes.max(1) as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok(file)
    };
    let file = create().map_err(|it| refused(bytes, &it))?;
    Ok((open(device, file.as_fd(), bytes)?, file))
}

pub(super) fn open(
    device: DeviceId,
    file: BorrowedFd<'_>,
    bytes: usize,
) -> Result<Allocation, Error> {
    let map = || {
        let bytes = bytes.max(1);
        if !fs::fcntl_get_seals(file)?.contains(SealFlags::SHRINK)
            || fs::fstat(file)?.st_size.unsigned_abs() < bytes as u64
        {
            return Err(io::Error::other("it is smaller than that, or could shrink"));
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses a free range, and the file cannot be cut short under it.
        let first = unsafe { mm::mmap(ptr::null_mut(), bytes, access, MapFlags::SHARED, file, 0)? };
        Ok(Mapping { address: first.expose_provenance(), bytes })
    };
    let mapping = map().map_err(|it| refused(bytes, &it))?;
    Ok(Allocation { address: mapping.address, device, owner: Arc::new(mapping) })
}

fn refused(bytes: usize, why: &io::Error) -> Error {
    Error::new(Code::LimitExceeded, format!("{bytes} bytes of shared memory cannot be had: {why}"))
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and all who used it have kept this alive.
        let _ = unsafe { mm::munmap(ptr::with_exposed_provenance_mut(self.address), self.bytes) };
    }
}
