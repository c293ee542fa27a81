//! How the end of one run reaches the other.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome, Session};
use hsdk_net::{Publish, Subscribe};

use crate::kit::{
    LARGE, Place, Row, Way, assert_error, checked, end, fails, frame, options, publish, start,
    subscribe,
};

crate::tests! {
    each_way: [a_stop_crosses_either_way, a_failure_crosses_either_way, a_subscriber_that_leaves_cuts_its_publisher_short, a_wait_for_a_peer_is_no_standstill],
    once: [a_connection_that_ends_within_a_frame_is_noticed],
}

fn a_stop_crosses_either_way(way: Way) {
    for first in 0..2 {
        let place = Place::new(way);
        let ((publisher, sender), (subscriber, receiver)) = (
            publish::<Pinned>(place.publisher(), LARGE, 1),
            subscribe::<Pinned>(place.subscriber(), LARGE),
        );
        (0..5).for_each(|id| sender.send(frame(id, LARGE)).unwrap());
        let _held = receiver.receive();
        let sessions = [publisher, subscriber];
        sessions[first].control().request_stop();
        assert_eq!(sessions.map(|it| end(it).outcome), [Outcome::Stopped; 2]);
    }
}

#[operator]
#[input(input: Row)]
#[output(output: Row, storage = pass_through)]
pub(crate) struct FailsAt(pub(crate) u64);

impl Compute for FailsAt {
    fn compute(&mut self, mut io: FailsAtPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if cx.index() == self.0 {
            Err("the lens\x1b is dirty".into())
        } else {
            io.output.emit(io.input.receive()?)
        }
    }
}

#[operator(trigger = on_spin, complete_after = self.0)]
#[output(output: Row, shape = [self.1])]
pub(crate) struct Frames(pub(crate) u64, pub(crate) usize);

impl Compute for Frames {
    fn compute(&mut self, mut io: FramesPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let mut loan = io.output.loan()?;
        cx.write(&mut loan)?.copy_from_slice(&frame(cx.index(), self.1));
        io.output.emit(loan)
    }
}

fn failing(place: &Place, [before, behind]: [u64; 2]) -> [Session; 2] {
    let publisher = graph! {
        let source = Frames(u64::MAX, 3);
        let lens = FailsAt(before);
        let publish = Publish::new(place.publisher());
        source -> lens -> publish;
    };
    let subscriber = graph! {
        let subscribe = Subscribe::new(place.subscriber(), [3]);
        let lens = FailsAt(behind);
        subscribe -> lens;
    };
    [publisher, subscriber].map(start)
}

fn a_failure_crosses_either_way(way: Way) {
    let pid = format!("pid {}", std::process::id());
    let [publisher, subscriber] = failing(&Place::new(way), [9, u64::MAX]);
    fails(publisher, Code::OperatorFailed, &[]);
    fails(
        subscriber,
        Code::PeerFailed,
        &["`subscribe`", "the publisher of topic", &pid, "`lens`", "the lens  is dirty"],
    );
    let [publisher, subscriber] = failing(&Place::new(way), [u64::MAX, 9]);
    fails(subscriber, Code::OperatorFailed, &[]);
    fails(
        publisher,
        Code::PeerFailed,
        &["`publish`", "the subscriber of topic", &pid, "the lens  is dirty"],
    );
}

fn a_subscriber_that_leaves_cuts_its_publisher_short(way: Way) {
    let place = Place::new(way);
    let publisher = start(graph! {
        let source = Frames(u64::MAX, LARGE);
        let publish = Publish::new(place.publisher());
        source -> publish;
    });
    let (subscriber, receiver) = subscribe::<Pinned>(place.subscriber(), LARGE);
    assert!(receiver.take(3).map(|it| checked(&it)).eq(0..3));
    assert_eq!([publisher, subscriber].map(|it| end(it).outcome), [Outcome::CutShort; 2]);
}

fn a_wait_for_a_peer_is_no_standstill(way: Way) {
    let (place, timeout) = (Place::new(way), std::time::Duration::from_millis(200));
    let graph = graph! {
        let source = Frames(5, 3);
        let publish = Publish::new(place.publisher());
        source -> publish;
    };
    let session = graph.compile(options().stall_timeout(timeout)).unwrap().start().unwrap();
    assert_error(
        session.wait_timeout(8 * timeout),
        Code::TimedOut,
        &["`publish` waits for a subscriber of topic"],
    );
}

/// The publisher reads the end of the connection while it is still held up in writing.
fn a_connection_that_ends_within_a_frame_is_noticed() {
    const LEN: usize = 8 << 20;
    for place in [Way::Remote, Way::Encrypted].map(Place::new) {
        let address = place.address.as_deref().unwrap();
        let proxy = TcpListener::bind((address.split_once(':').unwrap().0, 0)).unwrap();
        let by_proxy =
            Place { address: Some(proxy.local_addr().unwrap().to_string()), ..place.clone() };
        let (publisher, sender) = publish::<Pinned>(place.publisher(), LEN, 1);
        let (subscriber, _receiver) = subscribe::<Pinned>(by_proxy.subscriber(), LEN);
        sender.send(vec![0; LEN]).unwrap();

        let (near, far) = (TcpStream::connect(address).unwrap(), proxy.accept().unwrap().0);
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &far, &mut &near));
            io::copy(&mut (&near).take(100_000), &mut &far).unwrap();
            for (stream, how) in [(&near, Shutdown::Write), (&far, Shutdown::Both)] {
                thread::sleep(Duration::from_millis(300));
                stream.shutdown(how).unwrap();
            }
        });
        drop((near, far, proxy));
        fails(publisher, Code::PeerFailed, &["has died"]);
        fails(subscriber, Code::PeerFailed, &["has died"]);
    }
}
