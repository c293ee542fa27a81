//! How the end of one run reaches another.

use hsdk_core::endpoint::PeerRequest;
use hsdk_core::{Error, Outcome};

use crate::link::Link;
use crate::wire::{Kind, printable};

/// What an end's peers have asked of its run.
#[derive(Default)]
pub(crate) struct Requests {
    pending: Option<PeerRequest>,
    is_over: bool,
    /// Whether its own run has been asked to complete.
    pub(crate) is_completing: bool,
}

impl Requests {
    pub(crate) fn complete(&mut self) {
        self.pending.get_or_insert(PeerRequest::Complete);
    }

    pub(crate) fn stop(&mut self) {
        self.end(PeerRequest::Stop);
    }

    pub(crate) fn fail(&mut self, error: Error) {
        self.end(PeerRequest::Fail(error));
    }

    fn end(&mut self, request: PeerRequest) {
        if !std::mem::replace(&mut self.is_over, true) {
            self.pending = Some(request);
        }
    }

    /// If so, its operator must not finish in order.
    pub(crate) fn is_over(&self) -> bool {
        self.is_over
    }

    pub(crate) fn take(&mut self) -> Option<PeerRequest> {
        self.pending.take()
    }
}

/// Tells a peer of a stop or a failure.
pub(crate) fn farewell(link: &Link, outcome: Result<Outcome, &Error>) {
    match outcome {
        Ok(Outcome::Stopped) => link.send((Kind::Stop, Vec::new())),
        Ok(_) => {}
        Err(error) => link.send((Kind::Failed, printable(&error.to_string()).into_bytes())),
    }
}

/// What can be said of one whose connection has closed without that.
pub(crate) fn gone(is_local: bool) -> &'static str {
    if is_local {
        "has died"
    } else {
        "has died, or has been out of reach for the network's `peer_timeout`"
    }
}
