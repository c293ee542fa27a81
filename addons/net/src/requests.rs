//! How the end of one run reaches another.

use hsdk_core::endpoint::PeerRequest;
use hsdk_core::{Error, Outcome};

use crate::link::Link;
use crate::wire::{Header, Kind, printable};

/// What an end's peers have asked of its run.
#[derive(Default)]
pub(crate) struct Requests {
    pending: Option<PeerRequest>,
    is_over: bool,
    /// How many more times the session must ask, before it has surely told its other endpoints of an interruption.
    looks_owed: u8,
    /// Set once its own run has been asked to complete, to whether that was by a signal.
    completion: Option<bool>,
}

impl Requests {
    pub(crate) fn complete(&mut self, header: &Header) {
        if header.number == 0 {
            self.pending.get_or_insert(PeerRequest::Complete);
        } else if !self.is_over && self.completion != Some(true) {
            (self.pending, self.looks_owed) = (Some(PeerRequest::Interrupt), 2);
        }
    }

    /// Notes that its own run has been asked to.
    pub(crate) fn note_completion(&mut self, is_interruption: bool) {
        self.completion = self.completion.max(Some(is_interruption));
    }

    /// Passes that on, if it has happened.
    pub(crate) fn tell_completion(&self, link: &Link) {
        self.completion
            .into_iter()
            .for_each(|it| link.send(Header::new(Kind::Complete, it.into())));
    }

    /// If so, the end of its stream must not go ahead.
    pub(crate) fn awaits_interruption(&self) -> bool {
        self.looks_owed > 0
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
        self.looks_owed = self.looks_owed.saturating_sub(1);
        self.pending.take()
    }
}

/// Tells a peer of a stop or a failure.
pub(crate) fn farewell(link: &Link, outcome: Result<Outcome, &Error>) {
    match outcome {
        Ok(Outcome::Stopped) => link.send_instead((Kind::Stop, Vec::new())),
        Ok(_) => {}
        Err(error) => link.send_instead((Kind::Failed, printable(&error.to_string()).into_bytes())),
    }
}

/// What can be said of one whose connection has closed without that.
pub(crate) fn gone(is_local: bool) -> &'static str {
    if is_local {
        "has died"
    } else {
        "has died, or its connection has been reset, or silent for `peer_timeout`"
    }
}
