//! The thread that looks for a subscriber's publisher.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use hsdk_core::{Code, Error};

use super::Subscriber;
use crate::link::{End, local, remote, spawn};
use crate::network::refuse;
use crate::topic::{Subscription, WINDOW, is_large};
use crate::wire::{Expected, Hello, Policy};

/// Connects whenever there is no connection, until it is dropped.
pub(crate) struct Connector(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Drop for Connector {
    fn drop(&mut self) {
        if let Some((is_wanted, thread)) = self.0.take() {
            drop(is_wanted);
            let _ = thread.join();
        }
    }
}

impl Subscriber {
    pub(crate) fn connect(
        self: &Arc<Self>,
        hello: impl FnOnce(Option<&str>) -> Hello,
        expected: Expected,
    ) -> Result<Connector, Error> {
        let Subscription { topic, when_full, queue_depth, .. } = self.subscription.clone();
        topic.check()?;
        if queue_depth == Some(0) {
            return Err(Error::new(Code::ZeroQueueDepth, "a queue of depth 0 can hold nothing"));
        }
        let tensor = if let Expected::Tensors(tensor) = expected { Some(tensor) } else { None };
        let (when_full, usual) =
            (Policy::from(when_full), if tensor.is_some_and(is_large) { WINDOW } else { 64 });
        // What a frozen process has not read then still fits in its socket, with the end of the stream.
        let window =
            if when_full == Policy::Wait { queue_depth.unwrap_or(usual) } else { usual.min(16) };
        self.state.lock().expected = Some(expected);
        self.state.lock().terms = Some(Hello { when_full, window, ..hello(topic.own_group()) });

        let title = topic.title();
        let cannot =
            move |why: zenoh::Error| refuse(format_args!("{title} cannot be subscribed to: {why}"));
        let session = topic.network.open(tensor.map_or(0, |it| it.bytes()))?;
        let dialler =
            session.map(|it| remote::Dialler::new(it, &topic.name)).transpose().map_err(&cannot)?;
        let (this, end, (is_wanted, dropped)) =
            (Arc::clone(self), Arc::clone(self) as Arc<dyn End>, mpsc::channel());
        let attempt = move |this: &Self| match topic
            .network
            .is_local
            .then(|| local::connect(&topic.socket()))
            .transpose()?
            .flatten()
        {
            Some(stream) => Ok(local::open(stream, &end).map(|it| this.state.lock().reader = it)?),
            None => dialler.as_ref().map_or(Ok(()), |it| it.dial(&end)),
        };
        let thread = spawn("connect", move || {
            loop {
                if this.needs_connection()
                    && let Err(error) = attempt(&this)
                {
                    this.state.lock().requests.fail(cannot(error));
                }
                if dropped.recv_timeout(Duration::from_millis(20))
                    != Err(mpsc::RecvTimeoutError::Timeout)
                {
                    return;
                }
            }
        });
        Ok(Connector(Some((is_wanted, thread.map_err(refuse)?))))
    }

    fn needs_connection(&self) -> bool {
        let state = &self.state.lock();
        state.terms.is_some()
            && state.connection.is_none()
            && !state.requests.is_over()
            && self.needs_publisher(state)
    }
}
