//! Does what other processes ask of a run through its endpoints, and keeps it alive while they need it.

use std::time::{Duration, Instant};

use super::worker::Shared;
use crate::base::{Error, warn};
use crate::edge::PeerRequest;
use crate::plan::title;
use crate::report::Outcome;

pub(super) fn obey(Shared { plan, requests, .. }: &Shared) -> Result<(), Error> {
    for (id, endpoint) in requests.endpoints() {
        match endpoint.take_request() {
            Some(PeerRequest::Complete) => requests.request_completion(),
            Some(PeerRequest::Interrupt) => requests.request_interruption(),
            Some(PeerRequest::Stop) => requests.request_stop(),
            Some(PeerRequest::Fail(error)) => return Err(error.within(title(plan, id))),
            None => {}
        }
    }
    Ok(())
}

/// For a run whose operators have all finished.
pub(super) fn await_all(shared: &Shared) -> Result<(), Error> {
    let (Shared { plan, requests, .. }, mut silent_since) = (shared, Some(Instant::now()));
    let timeout = plan.options.stall_timeout;
    loop {
        let awaited = requests.endpoints().find_map(|(id, it)| Some((id, it.awaited_peer()?)));
        // A peer that is no longer awaited may have failed.
        obey(shared)?;
        let Some((id, peer)) = awaited.filter(|_| !requests.is_stopping()) else { return Ok(()) };
        if silent_since.take_if(|it| it.elapsed() >= timeout).is_some() {
            warn(format_args!(
                "still waiting after {timeout:?}: {} waits for {peer}",
                title(plan, id)
            ));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The endpoints share one second for that, however many of their peers are slow.
pub(super) fn tell_end(Shared { requests, .. }: &Shared, outcome: Result<Outcome, &Error>) {
    requests.endpoints().for_each(|(_, it)| it.end(outcome));
    let deadline = Instant::now() + Duration::from_secs(1);
    requests.endpoints().for_each(|(_, it)| it.flush(deadline));
}
