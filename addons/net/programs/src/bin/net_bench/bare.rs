//! The same with Zenoh alone: declared publishers that block, and subscribers with the default handler.

use std::time::{Duration, Instant};

use anyhow::Result;
use hsdk_examples::micros;
use zenoh::Wait;
use zenoh::bytes::ZBytes;
use zenoh::qos::CongestionControl;

use crate::{FRAME, FRAMES, Side, TRIPS, median_trip, rate};

/// As hsdk sets them. Zenoh is slower with its own.
const BUFFERS: &str = "{ tx: { queue: { size: { data: 16 } } }, rx: { buffer_size: 16777216 } }";

/// Runs the work with what sends to the other process, and what waits for its next message.
fn connected(
    side: &Side<'_>,
    work: impl FnOnce(
        &dyn Fn(ZBytes) -> zenoh::Result<()>,
        &dyn Fn() -> zenoh::Result<ZBytes>,
    ) -> zenoh::Result<f64>,
) -> Result<f64> {
    let endpoint = format!("['tcp/{}']", side.address);
    let (listen, connect, keys) = if side.leads {
        (&*endpoint, "[]", ["ping", "pong"])
    } else {
        ("[]", &*endpoint, ["pong", "ping"])
    };
    let config = format!(
        "{{ listen: {{ endpoints: {listen} }}, connect: {{ endpoints: {connect}, retry: {{ period_init_ms: 20 }} }}, \
        scouting: {{ multicast: {{ enabled: false }}, gossip: {{ enabled: false }} }}, transport: {{ link: {BUFFERS} }} }}"
    );
    let run = || {
        let session = zenoh::open(zenoh::Config::from_json5(&config)?).wait()?;
        let subscriber = session.declare_subscriber(keys[1]).wait()?;
        let publisher = session
            .declare_publisher(keys[0])
            .congestion_control(CongestionControl::Block)
            .express(true)
            .wait()?;
        while !publisher.matching_status().wait()?.matching() {
            std::thread::sleep(Duration::from_millis(1));
        }
        work(&|it| publisher.put(it).wait(), &|| Ok(subscriber.recv()?.payload().clone()))
    };
    run().map_err(|it| anyhow::anyhow!(it))
}

pub(crate) fn round_trip(side: &Side<'_>) -> Result<f64> {
    connected(side, |send, receive| {
        let mut times = Vec::new();
        for _ in 0..TRIPS {
            let began = Instant::now();
            if side.leads {
                send([0; 64].into()).and_then(|()| receive()).map(drop)?;
            } else {
                receive().and_then(|_| send([0; 4].into()))?;
            }
            times.push(micros(began.elapsed()));
        }
        Ok(median_trip(times))
    })
}

/// The receiver leaves each frame in the pieces in which it has come.
pub(crate) fn throughput(side: &Side<'_>) -> Result<f64> {
    connected(side, |send, receive| {
        if side.leads {
            let arrivals = (0..FRAMES)
                .map(|_| receive().map(|_| Instant::now()))
                .collect::<Result<Vec<_>, _>>()?;
            return send(ZBytes::new()).map(|()| rate(&arrivals));
        }
        let frame = ZBytes::from(vec![1; FRAME]);
        (0..FRAMES).try_for_each(|_| send(frame.clone()))?;
        receive().map(|_| f64::NAN)
    })
}
