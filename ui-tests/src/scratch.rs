//! A program in a package of its own, for what depends on the manifest or on cargo.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fs, io};

/// A package that depends on `hsdk-core`.
#[derive(Debug)]
pub struct Package(PathBuf);

impl Package {
    /// Creates it in `folder`, with the dependency under the name `alias`.
    pub fn new(folder: &Path, alias: &str) -> io::Result<Self> {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let core = workspace.join("hsdk-core");
        let manifest = format!(
            "[workspace]\n\
            [package]\nname = 'scratch'\nedition = '2024'\n\
            [dependencies]\n{alias} = {{ package = 'hsdk-core', path = '{}' }}\n",
            core.display()
        );
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        Ok(Self(folder.into()))
    }

    /// Lets it use this crate's operators too.
    pub fn with_operators(self) -> io::Result<Self> {
        let mut manifest = fs::File::options().append(true).open(self.0.join("Cargo.toml"))?;
        writeln!(manifest, "ui-tests.path = '{}'", env!("CARGO_MANIFEST_DIR"))?;
        Ok(self)
    }

    /// Runs `cargo check` on the program, with nothing kept from the last one. Each error is one line.
    pub fn check(&self, program: &str) -> io::Result<Output> {
        match fs::remove_dir_all(self.0.join("target/debug/incremental")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => self.cargo("check", program),
        }
    }

    /// Builds the program, and runs it.
    pub fn run(&self, program: &str) -> io::Result<Output> {
        self.cargo("run", program)
    }

    fn cargo(&self, command: &str, program: &str) -> io::Result<Output> {
        fs::write(self.0.join("src/main.rs"), program)?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([command, "--quiet", "--offline", "--message-format=short"]);
        cargo.args(["--target-dir", "target"]).current_dir(&self.0).output()
    }
}
