//! Starts the programs, each test in a folder of its own, and judges how they end.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, thread};

use tempfile::TempDir;

/// The value of `--backend` for this test run.
pub(crate) fn backend() -> &'static str {
    match env::var_os("HSDK_TEST_BACKEND") {
        None => "host",
        Some(name) if name == "host" => "host",
        Some(name) if name == "cuda" => "cuda",
        Some(name) if name == "hip" => "hip",
        Some(name) => {
            panic!("HSDK_TEST_BACKEND is `{}`, not `host`, `cuda` or `hip`", name.display())
        }
    }
}

/// How the programs say that they ran on that back end.
pub(crate) fn ran_on() -> &'static str {
    match backend() {
        "cuda" => "on the CUDA back end",
        "hip" => "on the HIP back end",
        _ => "on the host back end",
    }
}

pub(crate) fn locate(name: &str, built: &str) -> PathBuf {
    let folder = env::var_os("HSDK_TEST_PROGRAMS");
    let path = folder.map_or_else(|| built.into(), |folder| Path::new(&folder).join(name));
    // Absolute, because the programs run in other folders.
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// A temporary working folder.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder that holds these bytes in the file `in`.
    pub(crate) fn with_input(bytes: &[u8]) -> Self {
        let folder = Self::new();
        folder.write("in", bytes);
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Everything in the folder, hidden files too, sorted.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A program that runs here, with no input, and with its output captured.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

pub(crate) trait Run {
    fn succeeds(&mut self) -> Output;

    /// Sends `input` through a pipe.
    fn succeeds_with(&mut self, input: &[u8]) -> Output;

    /// Expects exit code 1, and one line of error that contains `cause`.
    fn fails(&mut self, cause: &str) -> Output;
}

impl Run for Command {
    #[track_caller]
    fn succeeds(&mut self) -> Output {
        successful(self.output().unwrap())
    }

    #[track_caller]
    fn succeeds_with(&mut self, input: &[u8]) -> Output {
        let mut child = self.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        successful(thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(input));
            child.wait_with_output().unwrap()
        }))
    }

    #[track_caller]
    fn fails(&mut self, cause: &str) -> Output {
        let output = self.output().unwrap();
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "expected `{cause}`, but got: {message}");
        assert!(message.starts_with("error: ") && message.lines().count() == 1, "{message}");
        assert!(message.contains(cause), "expected `{cause}`, but got: {message}");
        output
    }
}

#[track_caller]
pub(crate) fn successful(output: Output) -> Output {
    assert!(output.status.success(), "{}: {}", output.status, text(&output.stderr));
    output
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
