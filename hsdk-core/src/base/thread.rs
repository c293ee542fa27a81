//! Starts and joins the library's threads.

use std::thread::{self, JoinHandle};

use super::code::Code;
use super::error::Error;
use super::failure::Failure;

/// Operators get the stack that `main` has, and events go where the caller's go.
pub(crate) fn spawn<T: Send + 'static>(
    name: String,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    let subscriber = tracing::dispatcher::get_default(Clone::clone);
    let work = move || {
        // Without one now, a global subscriber that is set later still gets the events.
        let is_set = !subscriber.is::<tracing::subscriber::NoSubscriber>();
        let _scope = is_set.then(|| tracing::dispatcher::set_default(&subscriber));
        work()
    };
    let thread = thread::Builder::new().name(name).stack_size(8 << 20).spawn(work);
    thread.map_err(|error| Failure::from(error).blame(Code::LimitExceeded, "creating a thread"))
}

pub(crate) fn join<T>(thread: JoinHandle<Result<T, Error>>) -> Result<T, Error> {
    let name = thread.thread().name().unwrap_or_default().to_owned();
    thread.join().unwrap_or_else(|panic| {
        Err(Failure::from_panic(panic).blame(Code::OperatorFailed, format_args!("thread `{name}`")))
    })
}
