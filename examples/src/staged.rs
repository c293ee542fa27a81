//! A temporary file that either takes its destination's place whole, or vanishes.

use std::ffi::c_int;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::{mem, ptr, thread};

use anyhow::{Context, Result, bail};
use hsdk_core::Control;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempPath;

/// A file that is being written beside its destination.
pub struct Staged {
    destination: PathBuf,
    temporary: Temporary,
    run: mpsc::Sender<Control>,
}

impl Staged {
    /// Opens `path` for writing. A regular file is staged, and anything else is written directly.
    pub fn open(path: &Path) -> Result<(File, Option<Self>)> {
        let Some(destination) = regular_file(path)? else {
            // Appending respects a shell's `>>` behind `/dev/stdout`.
            return Ok((File::options().append(true).open(path)?, None));
        };
        let (file, staged) = Self::create(destination)?;
        Ok((file, Some(staged)))
    }

    /// Creates the file beside `destination`, because a rename cannot cross file systems.
    fn create(destination: PathBuf) -> io::Result<(File, Self)> {
        // A rename would replace a read-only file without complaint, so ask as a plain write would.
        let existing = match File::options().write(true).open(&destination) {
            Ok(file) => Some(file.metadata()?.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let (run, runs) = mpsc::channel();
        let staged = Self { destination, temporary: Temporary::default(), run };
        staged.temporary.remove_on_signal(runs)?;

        let file =
            staged.temporary.create(staged.destination.parent().unwrap_or(Path::new(".")))?;
        if let Some(permissions) = existing {
            file.set_permissions(permissions)?;
        }
        Ok((file, staged))
    }

    /// Has the next SIGINT or SIGTERM interrupt that run, which must then drop this. Any other signal removes the file and ends the process.
    pub fn interrupt_on_signal(&self, run: Control) {
        let _ = self.run.send(run);
    }

    /// Puts it in its destination's place.
    pub fn commit(&self) -> io::Result<()> {
        let mut path = self.temporary.lock();
        path.take().map_or(Ok(()), |path| Ok(path.persist(&self.destination)?))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        *self.temporary.lock() = None;
    }
}

/// Follows symbolic links to the regular file that `path` names or would create. `None` stands for
/// what must never be replaced: a device, a FIFO, or a descriptor such as `/dev/stdout`.
fn regular_file(path: &Path) -> Result<Option<PathBuf>> {
    const MAX_LINKS: usize = 40;
    let mut path = path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Some(folder) = path.parent() else { return Ok(None) };
        let folder = fs::canonicalize(folder)
            .with_context(|| format!("cannot open the folder `{}`", folder.display()))?;
        // Descriptors are links in `/proc`, and may lead to a regular file that the shell holds open.
        if folder.starts_with("/proc") {
            return Ok(None);
        }
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&path)?),
            Ok(found) => return Ok(found.is_file().then_some(path)),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(path)),
            Err(error) => return Err(error.into()),
        }
    }
    bail!("its symbolic links form a loop")
}

/// Dropping the path removes the file. The lock keeps a signal from ending the process while the
/// file is being created, renamed or removed.
#[derive(Clone, Default)]
struct Temporary(Arc<Mutex<Option<TempPath>>>);

impl Temporary {
    fn lock(&self) -> MutexGuard<'_, Option<TempPath>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn create(&self, folder: &Path) -> io::Result<File> {
        let mut path = self.lock();
        let (file, created) = tempfile::Builder::new()
            .prefix(".unfinished-")
            // The umask narrows this, as it does for any new file.
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?
            .into_parts();
        *path = Some(created);
        Ok(file)
    }

    /// Signals run no destructors. Asking the pipeline to stop would not always do, since its source
    /// may be waiting on a pipe.
    fn remove_on_signal(&self, runs: mpsc::Receiver<Control>) -> io::Result<()> {
        let fatal = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals = Signals::new(fatal)?;
        let temporary = self.clone();
        thread::Builder::new().spawn(move || {
            for signal in &mut signals {
                if let Some(run) = runs.try_recv().ok().filter(|_| signal != SIGHUP) {
                    run.request_interruption();
                    continue;
                }
                let mut path = temporary.lock();
                *path = None;
                let _ = emulate_default_handler(signal);
            }
        })?;
        Ok(())
    }
}

/// Whether the parent, `nohup` for one, has asked the process to outlive this signal.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: `sigaction` is a C struct of integers and an optional pointer, so zeros are valid.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    // SAFETY: without a new action, the call only writes the current one to `action`.
    unsafe { libc::sigaction(signal, ptr::null(), &raw mut action) };
    action.sa_sigaction == libc::SIG_IGN
}
