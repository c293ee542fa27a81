//! A remote subscriber is frozen while more is sent to it than the sockets hold. By default that blocks for longer than a test waits.

use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome, Receiver, Sender, Session};
use hsdk_net::{Network, Topic};
use rustix::process::Signal;

use crate::kit::{
    LARGE, Place, Process, Row, Way, await_links, checked, end, fails, frame, publish, subscribe,
};
use crate::real_processes::Part;

crate::tests! {
    each_way: [],
    once: [
        another_death_is_noticed,
        a_stop_ends_the_run_and_frees_the_address,
        a_stop_comes_behind_the_frames_while_the_topic_starts_again,
        a_stop_waits_for_a_slow_peer,
        a_network_opens_again_while_it_closes,
        other_topics_of_the_network_start_and_stop,
        the_others_go_on_when_the_frozen_one_is_given_up,
    ],
}

const DEPTH: u32 = 250;

fn places() -> [Place; 2] {
    [Way::Remote, Way::Encrypted].map(Place::new)
}

/// A publisher, and a subscriber that takes all its frames.
struct Pair {
    network: Network,
    publisher: Session,
    frames: Sender<Vec<u32>>,
    witness: Session,
    received: Receiver<Row>,
}

impl Pair {
    fn new(place: &Place, required: usize) -> Self {
        let network = place.network().listen(place.address.as_ref().unwrap());
        let topic = Topic::new(&place.name).on(&network);
        let (publisher, frames) = publish::<Pinned>(topic, LARGE, required);
        let (witness, received) = subscribe::<Pinned>(place.subscriber(), LARGE);
        await_links(&publisher, 1);
        Self { network, publisher, frames, witness, received }
    }

    fn pass(&self, ids: Range<u32>) {
        for id in ids.map(u64::from) {
            self.frames.send(frame(id, LARGE)).unwrap();
            assert_eq!(checked(&self.received.receive().unwrap()), id);
        }
    }

    fn frozen_guest(&self, place: &Place) -> Process {
        let links = self.publisher.control().report().links.len();
        let guest = Part { queue_depth: Some(DEPTH), ..Part::subscriber(place) }.start();
        await_links(&self.publisher, links + 1);
        guest.signal(Signal::STOP);
        guest
    }

    /// Gives the frozen guest.
    fn block(&self, place: &Place) -> Process {
        let guest = self.frozen_guest(place);
        self.pass(0..DEPTH);
        guest
    }
}

fn another_death_is_noticed() {
    for place in places() {
        let (pair, killed) = (Pair::new(&place, 2), Part::subscriber(&place).start());
        await_links(&pair.publisher, 2);
        let (_frozen, pid) = (pair.block(&place), format!("pid {}", killed.pid()));
        drop(killed);
        fails(pair.witness, Code::PeerFailed, &["has failed", &pid, "has died"]);
        fails(pair.publisher, Code::PeerFailed, &[&pid, "has died"]);
    }
}

fn a_stop_ends_the_run_and_frees_the_address() {
    for place in places() {
        let pair = Pair::new(&place, 1);
        let _frozen = pair.block(&place);
        drop(pair.network);
        assert_eq!(pair.publisher.stop().unwrap().outcome, Outcome::Stopped);
        assert_eq!(end(pair.witness).outcome, Outcome::Stopped);
        let again = Pair::new(&place, 1);
        again.pass(0..3);
        // By then the first network has been closed at the latest, which must not stop Zenoh's writing.
        sleep(Duration::from_secs(5));
        again.pass(3..6);
    }
}

fn a_stop_comes_behind_the_frames_while_the_topic_starts_again() {
    for place in places() {
        let pair = Pair::new(&place, 1);
        let frozen = pair.block(&place);
        let topic = |name: &str| Topic::new(name).on(&pair.network);
        let _keeps_the_network = publish::<Pinned>(topic(&format!("{}/a", place.name)), 3, 0);
        pair.publisher.stop().unwrap();

        let (_again, frames) = publish::<Pinned>(topic(&place.name), LARGE, 1);
        let (_subscriber, received) = subscribe::<Pinned>(place.subscriber(), LARGE);
        frames.send(frame(0, LARGE)).unwrap();
        assert_eq!(checked(&received.receive().unwrap()), 0);
        frozen.signal(Signal::CONT);
        let ending = frozen.expect("ended");
        assert!(ending.starts_with("stopped"), "{ending}");
    }
}

fn a_stop_waits_for_a_slow_peer() {
    for place in places() {
        let pair = Pair::new(&place, 1);
        let slow = pair.block(&place);
        pair.publisher.control().request_stop();
        sleep(Duration::from_millis(2500));
        slow.signal(Signal::CONT);
        let ending = slow.expect("ended");
        assert!(ending.starts_with("stopped"), "{ending}");
    }
}

fn a_network_opens_again_while_it_closes() {
    for place in places() {
        let pair = Pair::new(&place, 1);
        let _frozen = pair.block(&place);
        pair.publisher.control().request_stop();
        sleep(Duration::from_secs(2));
        let (_again, frames) = publish::<Pinned>(Topic::new(&place.name).on(&pair.network), 3, 1);
        let (_subscriber, received) = subscribe::<Pinned>(place.subscriber(), 3);
        frames.send(frame(0, 3)).unwrap();
        assert_eq!(checked(&received.receive().unwrap()), 0);
    }
}

fn other_topics_of_the_network_start_and_stop() {
    for place in places() {
        let pair = Pair::new(&place, 1);
        let frozen = pair.block(&place);
        let topic = |name: &str| Topic::new(format!("{}/{name}", place.name)).on(&pair.network);
        let brief = [publish::<Pinned>(topic("a"), 3, 1).0, subscribe::<Pinned>(topic("b"), 3).0];
        for session in brief {
            session.stop().unwrap();
        }

        let (_publisher, frames) = publish::<Pinned>(topic("c"), 3, 1);
        let other = Place { name: format!("{}/c", place.name), ..place.clone() };
        let (_subscriber, received) = subscribe::<Pinned>(other.subscriber(), 3);
        frames.send(frame(0, 3)).unwrap();
        assert_eq!(checked(&received.receive().unwrap()), 0);
        frozen.signal(Signal::CONT);
        frozen.expect(&format!("frame {}", DEPTH - 1));
    }
}

/// If Zenoh stopped writing, the witness would give the publisher up too.
fn the_others_go_on_when_the_frozen_one_is_given_up() {
    for place in places() {
        let within =
            |seconds| Place { peer_timeout: Some(Duration::from_secs(seconds)), ..place.clone() };
        // Each side is judged by its own timeout.
        let pair = Pair::new(&within(20), 1);
        let _frozen = pair.block(&within(3));
        // These are held back until then.
        pair.pass(DEPTH..DEPTH + 20);
        drop((pair.frames, pair.received));
        assert_eq!(end(pair.publisher).outcome, Outcome::Completed);
    }
}
