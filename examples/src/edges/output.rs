//! Decides how the output is written: a regular file all at once, and anything else as it comes.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use crate::Staged;
use crate::media::Kind;
use anyhow::{Context, Result, ensure};
use hsdk_core::Control;
use image::ImageFormat;

/// Where the results go, at one byte per pixel.
pub trait WriteFrames: Send + 'static {
    /// `extents` are the height and the width.
    fn write(&mut self, frame: &[u8], extents: [usize; 2]) -> Result<()>;

    /// Called after the last frame, unless the run is interrupted, is stopped or fails.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A file, a pipe or standard output.
pub struct Output {
    /// What messages call it.
    name: String,
    file: File,
    /// `None` if `file` is the destination itself.
    staged: Option<Staged>,
}

impl Output {
    /// The output for an input of this kind. Until [`commit`](Self::commit), no regular file changes.
    pub fn create(path: &Path, kind: Kind) -> Result<Self> {
        let name =
            if path == "-" { "standard output".into() } else { format!("`{}`", path.display()) };
        let (file, staged) = open(path, kind).with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, file, staged })
    }

    /// Adds to it.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        (&self.file).write_all(bytes).with_context(|| format!("cannot write {}", self.name))
    }

    /// See [`Staged::interrupt_on_signal`]. Without a staged file, the run catches the signals itself.
    pub fn interrupt_on_signal(&self, run: Control) {
        if let Some(staged) = &self.staged {
            staged.interrupt_on_signal(run);
        }
    }

    /// Declares the output complete.
    pub fn commit(&self) -> Result<()> {
        let Some(staged) = &self.staged else { return Ok(()) };
        // Some file systems report a full disk only now.
        let committed = self.file.sync_all().and_then(|()| staged.commit());
        committed.with_context(|| format!("cannot write {}", self.name))
    }
}

fn open(path: &Path, kind: Kind) -> Result<(File, Option<Staged>)> {
    check_extension(path, kind)?;
    let (file, staged) = if path == "-" {
        (File::from(io::stdout().as_fd().try_clone_to_owned()?), None)
    } else {
        Staged::open(path)?
    };
    ensure!(!file.is_terminal(), "it is a terminal; name a file, or pipe it to another program");
    Ok((file, staged))
}

/// Refuses a name that promises another format. One that promises nothing, like `out.tmp`, is fine.
fn check_extension(path: &Path, kind: Kind) -> Result<()> {
    const OTHERS: &[&str] =
        &["y4m", "yuv", "mp4", "m4v", "mkv", "mov", "avi", "webm", "mpg", "heic", "jxl", "pdf"];
    let (what, wanted) = if kind == Kind::Y4m { ("video", "y4m") } else { ("picture", "png") };
    let given = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_format = ImageFormat::from_extension(&given).is_some() || OTHERS.contains(&&*given);
    ensure!(
        given == wanted || !is_format,
        "a {what} is written as {}, so the name should end in .{wanted}",
        wanted.to_uppercase()
    );
    Ok(())
}
