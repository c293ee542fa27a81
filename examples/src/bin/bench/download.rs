//! Reads a buffer between two sessions.

use std::sync::mpsc::{Sender, channel};

use hsdk_core::prelude::*;

#[operator(trigger = on_spin)]
struct Fetch<T: Element>(Buffer<T>, Sender<Vec<T>>);

impl<T: Element> Compute for Fetch<T> {
    fn compute(&mut self, _: FetchPorts<'_, T>, cx: &mut Activation<'_>) -> Result<()> {
        cx.request_completion();
        self.1.send(cx.download(&self.0)?).map_err(|_| "nobody waits for the contents".into())
    }
}

pub(crate) fn download<T: Element>(
    buffer: &Buffer<T>,
    options: &Options,
) -> anyhow::Result<Vec<T>> {
    let (sender, contents) = channel();
    let graph = graph! { let fetch = Fetch(buffer.clone(), sender); };
    graph.compile(options.clone())?.run()?;
    Ok(contents.recv()?)
}
