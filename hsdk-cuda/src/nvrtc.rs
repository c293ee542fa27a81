//! Compiles CUDA C to a cubin with NVRTC. This needs neither a driver nor a device.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::Library;

use crate::driver::{driver_version, loader_message};
use crate::{Architecture, Error, Result, Version};

/// The first that can compile a call of `cudaGraphSetConditional`.
const OLDEST: Version = Version { major: 12, minor: 3 };
/// The newest major release that is looked for, unless the driver is newer.
const NEWEST_KNOWN: u32 = 13;

type Status = c_int;
type Handle = *mut c_void;
type Text = *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> Status;
type GetNumbers = unsafe extern "C" fn(*mut c_int) -> Status;

/// The NVRTC library. Once loaded it stays in the process.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    path: PathBuf,
    version: Version,
    architectures: Vec<Architecture>,
    create:
        unsafe extern "C" fn(*mut Handle, Text, Text, c_int, *const Text, *const Text) -> Status,
    compile: unsafe extern "C" fn(Handle, c_int, *const Text) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    describe: unsafe extern "C" fn(Status) -> Text,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
    ptx: (GetSize, GetBytes),
}

/// What [`Nvrtc::compile_with`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The machine code.
    pub cubin: Vec<u8>,
    /// What that was assembled from.
    pub ptx: String,
}

impl Nvrtc {
    /// Looks on the loader's path, then in `$CUDA_HOME`, `$CUDA_PATH` and `/usr/local/cuda`.
    ///
    /// A release that is too old, or that does not [suit the driver](Self::check_driver), is passed
    /// over.
    pub fn find() -> Result<Self> {
        Self::search(|_| Ok(()))
    }

    /// Like [`find`](Self::find), but also passes over a release that lacks this architecture.
    pub fn find_for(architecture: Architecture) -> Result<Self> {
        Self::search(|nvrtc| nvrtc.check_architecture(architecture))
    }

    fn search(check: impl Fn(&Self) -> Result<()>) -> Result<Self> {
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os);
        // An empty one would have code loaded from the working directory.
        let toolkits = toolkits.filter(|it| !it.is_empty()).chain(["/usr/local/cuda".into()]);
        let mut folders = vec![PathBuf::new()];
        folders.extend(toolkits.map(|toolkit| Path::new(&toolkit).join("lib64")));

        // Those that are newer than the driver come last. They are opened only to say what is wrong.
        let newest = driver_version().map_or(NEWEST_KNOWN, |it| it.major.max(OLDEST.major));
        let majors = (OLDEST.major..=newest).rev().chain(newest + 1..=NEWEST_KNOWN);
        let names: Vec<_> = majors.map(|major| format!("libnvrtc.so.{major}")).collect();

        let mut faults = Vec::new();
        for path in names.iter().flat_map(|name| folders.iter().map(move |dir| dir.join(name))) {
            // SAFETY: a library of this name is NVRTC.
            let opened = unsafe { Self::open(&path) };
            match opened.and_then(|it| it.check_driver().and(check(&it)).map(|()| it)) {
                Ok(nvrtc) => return Ok(nvrtc),
                Err(Error::WrongNvrtc(fault)) => faults.push(fault),
                Err(_) => {}
            }
        }
        if !faults.is_empty() {
            return Err(Error::WrongNvrtc(faults.join("; ")));
        }
        let names = names.join(" or ");
        Err(Error::NoNvrtc(format!("no {names} on the loader's path or in the toolkit's folder")))
    }

    /// Loads the library at `path`, which must be of release 12.3 or later.
    ///
    /// # Safety
    /// If `path` is a shared library, it must be NVRTC: loading one runs its code.
    pub unsafe fn open(path: &Path) -> Result<Self> {
        // SAFETY: the library is NVRTC, whose header gives these signatures. It is never unloaded,
        // so the function pointers stay valid.
        unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(path).map_err(unloadable)?));
            let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status =
                function(library, "nvrtcVersion")?;
            let (mut major, mut minor) = (0, 0);
            get_version(&raw mut major, &raw mut minor);
            let version = Version { major: major.unsigned_abs(), minor: minor.unsigned_abs() };
            if version < OLDEST {
                return Err(unsuitable(path, version, &format!("{OLDEST} or later is needed")));
            }
            // NVRTC loads its companion by bare name, which fails off the loader's path unless it
            // is in the process already. If it is missing altogether, the compile log says so.
            let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{version}"));
            std::mem::forget(Library::new(builtins));

            let mut count = 0;
            function::<GetNumbers>(library, "nvrtcGetNumSupportedArchs")?(&raw mut count);
            let mut numbers = vec![0; count.unsigned_abs() as usize];
            if count > 0 {
                function::<GetNumbers>(library, "nvrtcGetSupportedArchs")?(numbers.as_mut_ptr());
            }
            let numbers = numbers.into_iter().map(c_int::unsigned_abs);
            let pair = |size, bytes| -> Result<_> {
                Ok((function(library, size)?, function(library, bytes)?))
            };
            Ok(Self {
                path: path.into(),
                version,
                architectures: numbers.map(Architecture::from_number).collect(),
                create: function(library, "nvrtcCreateProgram")?,
                compile: function(library, "nvrtcCompileProgram")?,
                destroy: function(library, "nvrtcDestroyProgram")?,
                describe: function(library, "nvrtcGetErrorString")?,
                log: pair("nvrtcGetProgramLogSize", "nvrtcGetProgramLog")?,
                cubin: pair("nvrtcGetCUBINSize", "nvrtcGetCUBIN")?,
                ptx: pair("nvrtcGetPTXSize", "nvrtcGetPTX")?,
            })
        }
    }

    /// Fails if there is a driver of an earlier major release, which could not load its output.
    pub fn check_driver(&self) -> Result<()> {
        match driver_version() {
            Ok(driver) if driver.major < self.version.major => {
                let fault = format!("a driver for CUDA {driver} cannot load its output");
                Err(unsuitable(&self.path, self.version, &fault))
            }
            _ => Ok(()),
        }
    }

    fn check_architecture(&self, architecture: Architecture) -> Result<()> {
        if self.architectures.contains(&architecture) {
            return Ok(());
        }
        let known: Vec<_> = self.architectures.iter().map(ToString::to_string).collect();
        let fault = format!("it lacks {architecture} (it has {})", known.join(", "));
        Err(unsuitable(&self.path, self.version, &fault))
    }

    /// Compiles `source` for one architecture. The log calls it `file_name`.
    pub fn compile(
        &self,
        file_name: &str,
        source: &str,
        architecture: Architecture,
        options: &[&str],
    ) -> Result<Vec<u8>> {
        Ok(self.compile_with(&[], file_name, source, architecture, options)?.cubin)
    }

    /// The same with headers for it to include, each a name and a text.
    pub fn compile_with(
        &self,
        headers: &[(&str, &str)],
        file_name: &str,
        source: &str,
        architecture: Architecture,
        options: &[&str],
    ) -> Result<Compiled> {
        self.check_architecture(architecture)?;
        let c_string = |text: &str| {
            CString::new(text).map_err(|_| Error::Compile("the text holds a NUL byte".into()))
        };
        let source = c_string(source.trim_start_matches('\u{feff}'))?;
        let file_name = c_string(file_name)?;
        let target = format!("--gpu-architecture={architecture}");
        let lists = [
            options.iter().copied().chain([target.as_str()]).collect::<Vec<_>>(),
            headers.iter().map(|it| it.0).collect(),
            headers.iter().map(|it| it.1).collect(),
        ];
        let [options, names, texts] =
            lists.map(|it| it.into_iter().map(c_string).collect::<Result<Vec<_>>>());
        let lists = [options?, names?, texts?];
        let [options, names, texts] =
            lists.each_ref().map(|it| it.iter().map(|it| it.as_ptr()).collect::<Vec<Text>>());
        let [count, headers] =
            [&options, &names].map(|it| c_int::try_from(it.len()).unwrap_or(c_int::MAX));

        let mut program = Program { nvrtc: self, handle: ptr::null_mut() };
        // SAFETY: the strings end in NUL, and each of the two lists has `headers` of them.
        self.check(unsafe {
            let (source, name) = (source.as_ptr(), file_name.as_ptr());
            (self.create)(
                &raw mut program.handle,
                source,
                name,
                headers,
                texts.as_ptr(),
                names.as_ptr(),
            )
        })?;
        // SAFETY: the program is alive, and `options` holds `count` strings that end in NUL.
        let status = unsafe { (self.compile)(program.handle, count, options.as_ptr()) };
        if status != 0 {
            let log = program.fetch(self.log)?;
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            if !log.is_empty() {
                return Err(Error::Compile(log.into()));
            }
        }
        self.check(status)?;
        let ptx = String::from_utf8_lossy(&program.fetch(self.ptx)?).trim_end_matches('\0').into();
        Ok(Compiled { cubin: program.fetch(self.cubin)?, ptx })
    }

    fn check(&self, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static, NUL-terminated string for any status.
        let description = unsafe { CStr::from_ptr((self.describe)(status)) };
        Err(Error::Compile(description.to_string_lossy().into_owned()))
    }
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    Ok(*unsafe { library.get(name) }.map_err(unloadable)?)
}

#[expect(clippy::needless_pass_by_value, reason = "it is used with `map_err`")]
fn unloadable(error: libloading::Error) -> Error {
    Error::NoNvrtc(loader_message(&error))
}

fn unsuitable(path: &Path, version: Version, fault: &str) -> Error {
    Error::WrongNvrtc(format!("{} is release {version}, and {fault}", path.display()))
}

struct Program<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl Program<'_> {
    fn fetch(&self, (get_size, get_bytes): (GetSize, GetBytes)) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive, and `size` is writable.
        self.nvrtc.check(unsafe { get_size(self.handle, &raw mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: `bytes` has the size that NVRTC asked for.
        self.nvrtc.check(unsafe { get_bytes(self.handle, bytes.as_mut_ptr()) })?;
        Ok(bytes)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is ours.
            unsafe { (self.nvrtc.destroy)(&raw mut self.handle) };
        }
    }
}
