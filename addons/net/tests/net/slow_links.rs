//! A frame takes longer on the link than a network waits for its last words.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome, Session};
use hsdk_net::{Publish, Topic};

use crate::kit::{Place, Row, Way, end, eventually, fails, start, subscribe};

crate::tests! {
    each_way: [],
    once: [a_stop_overtakes_the_frame, a_failure_overtakes_the_frame],
}

const BYTES_PER_SECOND: u32 = 3 << 20;
/// It takes twelve seconds.
const LENGTH: usize = 3 * BYTES_PER_SECOND as usize;

/// Carries one connection to the publisher. Gives the place for its subscriber, and the bytes that have gone there.
fn slow_link(place: &Place) -> (Place, Arc<AtomicU32>) {
    let publisher: SocketAddr = place.address.as_ref().unwrap().parse().unwrap();
    let listener = TcpListener::bind((publisher.ip(), 0)).unwrap();
    let (address, carried) = (listener.local_addr().unwrap(), Arc::new(AtomicU32::new(0)));
    let count = Arc::clone(&carried);
    spawn(move || -> io::Result<()> {
        let (mut to, mut from) = (listener.accept()?.0, TcpStream::connect(publisher)?);
        rustix::net::sockopt::set_socket_recv_buffer_size(&from, 128 << 10)?;
        let mut back = (to.try_clone()?, from.try_clone()?);
        spawn(move || io::copy(&mut back.0, &mut back.1).and(back.1.shutdown(Shutdown::Write)));
        let (began, mut buffer) = (Instant::now(), vec![0; 32 << 10]);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            to.write_all(&buffer[..length])?;
            let before = count.fetch_add(length.try_into().unwrap(), Relaxed);
            let due = Duration::from_secs(before.into()) / BYTES_PER_SECOND;
            sleep(due.saturating_sub(began.elapsed()));
        }
        to.shutdown(Shutdown::Write)
    });
    (Place { address: Some(address.to_string()), ..place.clone() }, carried)
}

/// Emits a frame when it is first notified, and fails the next time.
#[operator(trigger = on_notified(self.0))]
#[output(output: Row, shape = [LENGTH], keep_contents)]
struct OneFrame(Notifier);

impl Compute for OneFrame {
    fn compute(&mut self, mut io: OneFramePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if cx.index() > 0 {
            return Err("the camera is unplugged".into());
        }
        let mut frame = io.output.loan()?;
        cx.write(&mut frame)?[0] = 1;
        io.output.emit(frame)
    }
}

fn publish_one(topic: Topic, next: &Notifier) -> Session {
    start(graph! {
        let source = OneFrame(next.clone());
        let publish = Publish::new(topic);
        source -> publish;
    })
}

/// Calls `then` with the publisher, its source's notifier and the subscriber, once the frame is under way.
fn with_a_frame_under_way(then: fn(Session, &Notifier, Session)) {
    std::thread::scope(|scope| {
        for place in [Way::Remote, Way::Encrypted].map(Place::new) {
            scope.spawn(move || {
                let (next, (far, carried)) = (Notifier::new(2), slow_link(&place));
                let publisher = publish_one(place.publisher(), &next);
                next.post().unwrap();
                let (subscriber, _frames) = subscribe::<Pinned>(far.subscriber(), LENGTH);
                eventually(|| carried.load(Relaxed) > 1 << 20);
                then(publisher, &next, subscriber);
            });
        }
    });
}

fn a_stop_overtakes_the_frame() {
    with_a_frame_under_way(|publisher, _, subscriber| {
        publisher.control().request_stop();
        assert_eq!([subscriber, publisher].map(|it| end(it).outcome), [Outcome::Stopped; 2]);
    });
}

fn a_failure_overtakes_the_frame() {
    with_a_frame_under_way(|_publisher, next, subscriber| {
        next.post().unwrap();
        fails(subscriber, Code::PeerFailed, &["has failed", "the camera is unplugged"]);
    });
}
