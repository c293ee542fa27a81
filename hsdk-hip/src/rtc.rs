//! hipRTC, which compiles HIP C++ to code objects, and needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::sync::OnceLock;

use crate::sys::{Comgr, Compiler, Handle};
use crate::{Error, Result, library};

/// The compiler.
pub struct Rtc {
    functions: Compiler,
    targets: Vec<String>,
}

impl Rtc {
    /// Loads it, once.
    pub fn get() -> Result<&'static Self> {
        static RTC: OnceLock<Result<Rtc>> = OnceLock::new();
        RTC.get_or_init(Self::load).as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self> {
        // SAFETY: those are the libraries' names. Each out pointer is writable, and a name is a static,
        // NUL-terminated string.
        unsafe {
            let functions = library::open(&["libhiprtc.so.7", "libhiprtc.so.6"], Compiler::of)?;
            let comgr = library::open(&["libamd_comgr.so.3", "libamd_comgr.so.2"], Comgr::of)?;
            let (mut count, mut name) = (0, ptr::null());
            (comgr.amd_comgr_get_isa_count)(&raw mut count);
            let names = (0..count).filter_map(|index| {
                let is_named = (comgr.amd_comgr_get_isa_name)(index, &raw mut name) == 0;
                is_named
                    .then(|| CStr::from_ptr(name))?
                    .to_str()
                    .ok()?
                    .strip_prefix("amdgcn-amd-amdhsa--")
            });
            // A family, such as `gfx11-generic`, makes hipRTC end the process.
            let targets = names.filter(|it| !it.ends_with("-generic")).map(Into::into).collect();
            Ok(Self { functions, targets })
        }
    }

    /// Fails unless it can compile for this processor, such as `gfx942`. hipRTC itself would crash.
    pub fn check_target(&self, target: &str) -> Result<()> {
        let unknown =
            || Error::UnknownTarget { target: target.into(), known: self.targets.clone() };
        self.targets.iter().any(|it| it == target).then_some(()).ok_or_else(unknown)
    }

    /// Gives the code object. Each header is a name and a text, and `file` is what errors call the source.
    pub fn compile(
        &self,
        headers: &[(&str, &str)],
        file: &str,
        source: &str,
        target: &str,
        options: &[&str],
    ) -> Result<Vec<u8>> {
        self.check_target(target)?;
        if options.iter().any(|it| it.contains("-arch")) {
            return Err(Error::Compile("the options must not name a target".into()));
        }
        let target = format!("--offload-arch={target}");
        let (names, texts) = (
            Strings::new(headers.iter().map(|it| it.0))?,
            Strings::new(headers.iter().map(|it| it.1))?,
        );
        let (own, options) = (
            Strings::new([source, file])?,
            Strings::new(options.iter().copied().chain([&*target]))?,
        );
        let (it, mut program) = (&self.functions, Program(self, ptr::null_mut()));
        // SAFETY: each list has as many NUL-terminated strings as is said, and outlives the calls.
        unsafe {
            let [source, file] = [own.pointers[0], own.pointers[1]];
            match (it.hiprtcCreateProgram)(
                &raw mut program.1,
                source,
                file,
                names.count,
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            ) {
                0 => {}
                code => {
                    return Err(Error::Compile(format!("hiprtcCreateProgram failed with {code}")));
                }
            }
            let code =
                (it.hiprtcCompileProgram)(program.1, options.count, options.pointers.as_ptr());
            let compiled =
                (code == 0).then(|| program.fetch(it.hiprtcGetCodeSize, it.hiprtcGetCode));
            compiled.flatten().ok_or_else(|| {
                let log = program.fetch(it.hiprtcGetProgramLogSize, it.hiprtcGetProgramLog);
                let log = log
                    .map(|it| String::from_utf8_lossy(&it).trim_end_matches(['\0', '\n']).into());
                Error::Compile(
                    log.unwrap_or_else(|| format!("hiprtcCompileProgram failed with {code}")),
                )
            })
        }
    }
}

impl std::fmt::Debug for Rtc {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rtc").field("targets", &self.targets).finish_non_exhaustive()
    }
}

/// A list of C strings.
struct Strings {
    pointers: Vec<*const c_char>,
    count: i32,
    _owned: Vec<CString>,
}

impl Strings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let owned: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let owned = owned.map_err(|_| Error::Compile("it contains a NUL".into()))?;
        let count = owned
            .len()
            .try_into()
            .map_err(|_| Error::Compile("it has too many headers or options".into()))?;
        Ok(Self { pointers: owned.iter().map(|it| it.as_ptr()).collect(), count, _owned: owned })
    }
}

struct Program<'a>(&'a Rtc, Handle);

impl Program<'_> {
    /// `None` if there is nothing.
    ///
    /// # Safety
    /// `read` must write at most as many bytes as `measure` says, and a NUL.
    unsafe fn fetch(
        &self,
        measure: unsafe extern "C" fn(Handle, *mut usize) -> u32,
        read: unsafe extern "C" fn(Handle, *mut u8) -> u32,
    ) -> Option<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is alive, and the caller vouches for the room.
        unsafe {
            let mut bytes =
                (measure(self.1, &raw mut len) == 0 && len > 0).then(|| vec![0; len + 1])?;
            (read(self.1, bytes.as_mut_ptr()) == 0).then(|| bytes[..len].into())
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        if !self.1.is_null() {
            // SAFETY: the handle is ours.
            unsafe { (self.0.functions.hiprtcDestroyProgram)(&raw mut self.1) };
        }
    }
}
