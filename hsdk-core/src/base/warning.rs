//! Tells what no caller is there to be told.

use std::fmt::Display;
use std::io::Write;

/// Tells what no caller is there to be told, on standard error and as a `tracing` event.
pub fn warn(message: impl Display) {
    tracing::warn!("{message}");
    // `eprintln!` would panic if it is closed.
    let _ = std::io::stderr().write_all(format!("hsdk: {message}\n").as_bytes());
}
