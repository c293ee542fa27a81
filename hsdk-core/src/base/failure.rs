//! What operators return when they fail.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::code::Code;
use super::error::{Error, Source};

/// The result of an operator's hook, unless another error type is named.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Any error, as an operator returns it.
///
/// `?` and `into()` turn every error type into it, and also strings. For that to be possible it
/// cannot implement [`std::error::Error`] itself.
pub struct Failure(Source);

impl Failure {
    /// A failure that is only a message.
    pub fn msg(message: impl fmt::Display) -> Self {
        Self(message.to_string().into())
    }

    /// The original error, if it has this type.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }

    /// Runs users' code, and turns its panic into a failure.
    ///
    /// A panic ends the run, so the only code that can meet a broken invariant afterwards is the
    /// same operator's `stop` hook and destructor.
    #[inline]
    pub(crate) fn catch<T>(users_code: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(users_code))
            .unwrap_or_else(|panic| Err(Self::from_panic(panic)))
    }

    /// The same for users' destructors.
    pub(crate) fn catch_drop(destroy: impl FnOnce()) -> Result<()> {
        catch_unwind(AssertUnwindSafe(destroy)).map_err(Self::from_panic)
    }

    pub(crate) fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        let failure = Self::from(Panic(text.unwrap_or("(no message)").into()));
        // The payload's own destructor may panic, and so may that of the next payload.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
        failure
    }

    /// Blames `place`. One of the library's own errors keeps its more precise code.
    pub(crate) fn blame(self, code: Code, place: impl fmt::Display) -> Error {
        let message = self.to_string();
        let error = self
            .0
            .downcast::<Error>()
            .map_or_else(|source| Error::new(code, message).caused_by(source), |error| *error);
        error.within(place)
    }
}

impl<E: Into<Source>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

/// The error and each cause that it does not quote already.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.0.to_string();
        for cause in std::iter::successors(self.0.source(), |error| error.source()) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        f.write_str(&text)
    }
}

/// The same as `Display`, because this is what `main` prints.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug)]
struct Panic(String);

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "panicked: {}", self.0)
    }
}

impl std::error::Error for Panic {}

impl Error {
    /// Whether it is an operator's own error, which a restart may overcome: no panic, and none of the library's.
    pub(crate) fn is_recoverable(&self) -> bool {
        self.code() == Code::OperatorFailed
            && std::error::Error::source(self).is_some_and(|it| !it.is::<Panic>())
    }
}
