//! A frame takes longer on the link than a network waits for its last words.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome, Receiver, Session};
use hsdk_net::{Network, Publish, Subscribe, Topic};

use crate::kit::{Place, Row, Way, await_links, end, eventually, fails, publish, start, subscribe};

crate::tests! {
    each_way: [],
    once: [
        a_stop_overtakes_the_frame,
        a_failure_overtakes_the_frame,
        a_stop_does_not_overtake_the_subscribers_hello,
        a_failure_does_not_overtake_the_publishers_hello,
        a_failure_does_not_overtake_a_subscribers_leave,
    ],
}

const BYTES_PER_SECOND: u32 = 3 << 20;
/// It takes twelve seconds.
const LENGTH: usize = 3 * BYTES_PER_SECOND as usize;

/// Carries one connection to the publisher. Gives the address for its subscriber, and the bytes that have gone there.
fn slow_link(place: &Place) -> (SocketAddr, Arc<AtomicU32>) {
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
    (address, carried)
}

/// Emits a frame of that length when it is first notified, and fails the next time.
#[operator(trigger = on_notified(self.0))]
#[output(output: Row, shape = [self.1], keep_contents)]
struct OneFrame(Notifier, usize);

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

fn publish_one(topic: Topic, length: usize) -> (Session, Notifier) {
    let next = Notifier::new(2);
    let graph = graph! {
        let source = OneFrame(next.clone(), length);
        let publish = Publish::new(topic).subscribers(0);
        source -> publish;
    };
    (start(graph), next)
}

/// The way from the near host to the far one is slow.
struct Hosts {
    near: Network,
    far: Network,
    carried: Arc<AtomicU32>,
    publisher: Session,
    next: Notifier,
    subscriber: Session,
    _frames: Receiver<Row>,
}

impl Hosts {
    fn new(place: &Place) -> Self {
        let near = place.network().listen(place.address.as_ref().unwrap());
        let (publisher, next) = publish_one(Topic::new("large").on(&near), LENGTH);
        let (address, carried) = slow_link(place);
        let far = place.network().connect(address.to_string());
        let (subscriber, frames) = subscribe(Topic::new("large").on(&far), LENGTH);
        await_links(&subscriber, 1);
        Self { near, far, carried, publisher, next, subscriber, _frames: frames }
    }

    fn begin_frame(&self) {
        self.next.post().unwrap();
        eventually(|| self.carried.load(Relaxed) > 1 << 20);
    }

    /// The near and the far one.
    fn small_topics(&self) -> [Topic; 2] {
        [&self.near, &self.far].map(|it| Topic::new("small").on(it))
    }
}

fn with_and_without_tls(test: fn(Hosts)) {
    std::thread::scope(|scope| {
        for place in [Way::Remote, Way::Encrypted].map(Place::new) {
            scope.spawn(move || test(Hosts::new(&place)));
        }
    });
}

fn a_stop_overtakes_the_frame() {
    with_and_without_tls(|hosts| {
        hosts.begin_frame();
        hosts.publisher.control().request_stop();
        let outcomes = [hosts.subscriber, hosts.publisher].map(|it| end(it).outcome);
        assert_eq!(outcomes, [Outcome::Stopped; 2]);
    });
}

fn a_failure_overtakes_the_frame() {
    with_and_without_tls(|hosts| {
        hosts.begin_frame();
        hosts.next.post().unwrap();
        fails(hosts.subscriber, Code::PeerFailed, &["has failed", "the camera is unplugged"]);
    });
}

fn a_stop_does_not_overtake_the_subscribers_hello() {
    with_and_without_tls(|hosts| {
        hosts.begin_frame();
        let [near, far] = hosts.small_topics();
        let (publisher, _frames) = publish::<Pinned>(far, 3, 1);
        let (subscriber, _received) = subscribe::<Pinned>(near, 3);
        // Nothing shows when it has called.
        sleep(Duration::from_secs(3));
        subscriber.stop().unwrap();
        assert_eq!(end(publisher).outcome, Outcome::Stopped);
    });
}

fn a_failure_does_not_overtake_the_publishers_hello() {
    with_and_without_tls(|hosts| {
        hosts.begin_frame();
        let [near, far] = hosts.small_topics();
        let (publisher, next) = publish_one(near, 3);
        let (subscriber, _received) = subscribe::<Pinned>(far.wait_for_return(), 3);
        await_links(&publisher, 1);
        (0..2).for_each(|_| next.post().unwrap());
        eventually(|| subscriber.control().report().links[0].gaps == 1);
        assert_eq!(subscriber.stop().unwrap().outcome, Outcome::Stopped);
    });
}

fn a_failure_does_not_overtake_a_subscribers_leave() {
    with_and_without_tls(|hosts| {
        let ([near, far], next) = (hosts.small_topics(), Notifier::new(2));
        let ((publisher, frames), (outlet, received)) =
            (publish::<Pinned>(far, 3, 1), Outlet::new());
        let subscriber = start(graph! {
            let subscribe = Subscribe::<u32, Dyn1>::new(near, [3]);
            let sink = outlet;
            let unrelated = OneFrame(next.clone(), 3);
            subscribe -> sink;
        });
        await_links(&subscriber, 1);
        hosts.begin_frame();
        drop(frames);
        assert_eq!(received.count(), 0);
        (0..2).for_each(|_| next.post().unwrap());
        assert_eq!(end(publisher).outcome, Outcome::Completed);
    });
}
