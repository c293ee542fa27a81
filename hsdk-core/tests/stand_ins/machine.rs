//! Builds the stand-in libraries, and runs a test's scenario in a process that loads them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::Mutex;
use std::{env, fs, thread};

use hsdk_core::Result;
use tempfile::TempDir;

const IS_CHILD: &str = "STAND_IN_IS_CHILD";
const OUTCOME: &str = "outcome: ";

/// A folder on the loader's path, which holds the stand-in for the driver, and a kernel cache.
pub(crate) struct Machine {
    folder: TempDir,
    command: Command,
}

/// What a scenario did.
#[derive(Debug)]
pub(crate) struct Outcome {
    /// `ok`, or the error.
    text: String,
    /// The release of NVRTC, for each compilation.
    compilers: Vec<String>,
}

impl Machine {
    /// It must be the first thing in a test. The child runs the same test, and ends here.
    pub(crate) fn new(scenario: impl FnOnce() -> Result<()>) -> Self {
        if env::var_os(IS_CHILD).is_some() {
            println!("{OUTCOME}{}", scenario().map_or_else(|it| it.to_string(), |()| "ok".into()));
            process::exit(0);
        }
        let (folder, test) = (TempDir::new().unwrap(), thread::current());
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", test.name().unwrap(), "--nocapture"]).env_clear();
        command.env(IS_CHILD, "1").env("HSDK_CACHE_DIR", folder.path().join("cache"));
        command.env("LD_LIBRARY_PATH", folder.path()).env("CUDA_HOME", folder.path());
        fs::create_dir(folder.path().join("lib64")).unwrap();
        let mut machine = Self { folder, command };
        machine.install("libcuda.so.1", "driver", "");
        machine
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// One of the stand-in driver's settings.
    pub(crate) fn set(&mut self, name: &str, value: u32) -> &mut Self {
        self.command.env(format!("STAND_IN_{name}"), value.to_string());
        self
    }

    pub(crate) fn stub(&mut self, name: &str) -> &mut Self {
        self.install(name, "stub", "")
    }

    pub(crate) fn nvrtc(&mut self, name: &str, release: &str) -> &mut Self {
        self.install(name, "nvrtc", release)
    }

    /// An NVRTC that `HSDK_NVRTC` names.
    pub(crate) fn named_nvrtc(&mut self, release: &str) -> &mut Self {
        self.command.env("HSDK_NVRTC", self.folder.path().join("named.so"));
        self.nvrtc("named.so", release)
    }

    fn install(&mut self, name: &str, source: &'static str, release: &str) -> &mut Self {
        static BUILT: Mutex<BTreeMap<(&str, String), Vec<u8>>> = Mutex::new(BTreeMap::new());
        let mut built = BUILT.lock().unwrap();
        let library =
            built.entry((source, release.into())).or_insert_with(|| build(source, release));
        fs::write(self.path(name), library).unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn run(&mut self) -> Outcome {
        let output = self.command.output().unwrap();
        let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let (_, text) = out.split_once(OUTCOME).unwrap_or_else(|| panic!("{output:?}"));
        let compilers = errors.lines().filter_map(|line| line.strip_prefix("compiled by "));
        Outcome { text: text.trim().into(), compilers: compilers.map(Into::into).collect() }
    }
}

impl Outcome {
    /// Gives the compilers.
    #[track_caller]
    pub(crate) fn succeeds(self) -> Vec<String> {
        assert_eq!(self.text, "ok");
        self.compilers
    }

    #[track_caller]
    pub(crate) fn fails(self, parts: &[&str]) {
        assert!(parts.iter().all(|part| self.text.contains(part)), "{parts:?}: {self:?}");
    }
}

fn build(source: &str, release: &str) -> Vec<u8> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stand_ins/libraries");
    let folder = TempDir::new().unwrap();
    let library = folder.path().join("library.so");
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", "-Dwarnings", "-o"]);
    rustc.arg(&library).arg(sources.join(source).with_extension("rs")).env("RELEASE", release);
    let output = rustc.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs::read(library).unwrap()
}
