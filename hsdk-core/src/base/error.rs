//! Why a graph was rejected, or why its run failed.

use std::fmt;

use serde_json::json;

use super::code::Code;

pub(super) type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why a graph was rejected, or why its run failed.
///
/// The message begins with its [`Code`] and includes its causes. What an operator returned is kept
/// as the [`source`](std::error::Error::source).
pub struct Error(Box<Details>);

struct Details {
    code: Code,
    message: String,
    source: Option<Source>,
    others: Vec<Error>,
}

impl Error {
    /// One by which an add-on says that a rule has been broken.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details { code, message: message.into(), source: None, others: Vec::new() }))
    }

    /// Fails with all of `errors`, if there are any.
    pub(crate) fn refuse_if_any(errors: Vec<Self>) -> Result<(), Self> {
        let mut errors = errors.into_iter();
        errors.next().map_or(Ok(()), |first| Err(first.followed_by(errors)))
    }

    /// Says where the error arose: in which region, operator or port.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        for other in &mut self.0.others {
            other.0.message = format!("{place}: {}", other.0.message);
        }
        self
    }

    pub(crate) fn noting(mut self, note: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {note}", self.0.message);
        self
    }

    /// The first diagnostic, without its source.
    pub(crate) fn copy(&self) -> Self {
        Self::new(self.0.code, &self.0.message)
    }

    pub(super) fn caused_by(mut self, source: Source) -> Self {
        self.0.source = Some(source);
        self
    }

    pub(crate) fn with_code(mut self, code: Code) -> Self {
        self.0.code = code;
        self
    }

    /// Adds faults that are told after this one.
    pub(crate) fn followed_by(mut self, others: impl IntoIterator<Item = Self>) -> Self {
        for mut other in others {
            let rest = std::mem::take(&mut other.0.others);
            self.0.others.push(other);
            self.0.others.extend(rest);
        }
        self
    }

    /// The rule that was broken; the first, if there are several.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The code and message of each independent fault. There is at least one.
    pub fn diagnostics(&self) -> impl Iterator<Item = (Code, &str)> {
        std::iter::once(self).chain(&self.0.others).map(|error| (error.0.code, &*error.0.message))
    }

    /// The diagnostics as JSON: `{"version": 1, "diagnostics": [{"code": .., "message": ..}]}`.
    pub fn to_json(&self) -> String {
        let entry =
            |(code, message): (Code, _)| json!({ "code": code.to_string(), "message": message });
        let diagnostics: Vec<_> = self.diagnostics().map(entry).collect();
        format!("{:#}", json!({ "version": 1, "diagnostics": diagnostics }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (code, message)) in self.diagnostics().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            write!(f, "{separator}[{code}] {message}")?;
        }
        Ok(())
    }
}

/// The same as `Display`, because this is what `main` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&**self.0.source.as_ref()?)
    }
}
