//! What arrives, and what is held back or dropped.

use std::thread;
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome, SendError, WhenFull};
use hsdk_net::{Publish, PublishValues, Subscribe, SubscribeValues, Value};
use serde::{Deserialize, Serialize};

use crate::kit::{
    LARGE, LENGTHS, Place, Row, Way, assert_error, await_links, checked, end, eventually, fails,
    frame, is_on_gpu, options, publish, start, subscribe,
};

crate::tests! {
    each_way: [
        tensors_arrive_from_each_memory_in_each,
        metadata_and_smaller_extents_arrive,
        either_end_may_start_first,
        values_arrive_in_another_programs_type,
        ends_that_differ_are_both_told,
        a_full_subscriber_holds_the_producer_back,
        what_is_dropped_is_counted,
        a_viewer_holds_nothing_back,
        regions_feed_a_topic_and_are_fed_by_one,
    ],
    once: [a_kept_sample_is_never_written_again, a_subscriber_that_keeps_many_goes_on, no_value_changes_on_its_way],
}

fn carry<M: Memory, N: Memory>(way: Way, len: usize, transport: &str) {
    let place = Place::new(way);
    let ((publisher, sender), (subscriber, receiver)) =
        (publish::<M>(place.publisher(), len, 1), subscribe::<N>(place.subscriber(), len));
    thread::spawn(move || (0..40).for_each(|id| sender.send(frame(id, len)).unwrap()));
    assert!(receiver.map(|it| checked(&it)).eq(0..40));
    for report in [end(publisher), end(subscriber)] {
        let [link] = &report.links[..] else { panic!("{report}") };
        let transport = if way == Way::Local { transport } else { "Zenoh" };
        assert_eq!(
            (report.outcome, link.samples, link.dropped, &*link.transport),
            (Outcome::Completed, 40, 0, transport)
        );
        assert!(report.to_string().contains(transport) && report.to_json().contains(&link.peer));
    }
}

fn tensors_arrive_from_each_memory_in_each(way: Way) {
    let (device, mixed) =
        if is_on_gpu() { ("CUDA IPC", "Unix socket") } else { ("shared memory", "shared memory") };
    carry::<Pinned, Pinned>(way, 3, "Unix socket");
    carry::<Pageable, Pageable>(way, 0, "Unix socket");
    carry::<Pinned, Pageable>(way, LARGE, "shared memory");
    carry::<Pageable, Pinned>(way, LARGE, "shared memory");
    carry::<Managed, Managed>(way, LARGE, "shared memory");
    carry::<Device, Device>(way, 3, device);
    carry::<Device, Device>(way, 1_000_000, device);
    carry::<Device, Pinned>(way, LARGE, mixed);
    carry::<Pinned, Device>(way, LARGE, mixed);
}

#[operator(trigger = on_spin, complete_after = 3)]
#[output(output: Tensor<u32, (Dyn, Fixed<2>), Pinned>, shape = [self.0, 2])]
struct Shrinking(usize, Instant);

impl Compute for Shrinking {
    fn compute(&mut self, mut io: ShrinkingPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let mut loan = io.output.loan_shaped([self.0 - usize::try_from(cx.index())?, 2])?;
        cx.gpu().fill(&mut loan, 7)?;
        let mut metadata = Metadata::new(10 * cx.index(), self.1);
        metadata.flags = 5;
        io.output.emit_with(loan, metadata)
    }
}

fn metadata_and_smaller_extents_arrive(way: Way) {
    for rows in LENGTHS {
        let (place, (outlet, receiver)) = (Place::new(way), Outlet::new());
        let captured = Instant::now().checked_sub(Duration::from_secs(30)).unwrap();
        let session = start(graph! {
            let source = Shrinking(rows, captured);
            let publish = Publish::new(place.publisher());
            let subscribe = Subscribe::<u32, (Dyn, Fixed<2>)>::new(place.subscriber(), [rows, 2]);
            let sink = outlet;
            source -> publish;
            subscribe -> sink;
        });
        let seen = receiver.map(|sample| {
            let Metadata { frame_id, flags, capture_time, .. } = sample.metadata();
            let error = (capture_time - captured).max(captured - capture_time);
            assert!(error <= Duration::from_secs((way != Way::Local).into()), "{error:?}");
            assert_eq!(sample.to_vec().unwrap(), vec![7; sample.len()]);
            (frame_id, flags, sample.extents())
        });
        assert!(seen.eq([(0, 5, [rows, 2]), (10, 5, [rows - 1, 2]), (20, 5, [rows - 2, 2])]));
        assert!(end(session).links.iter().all(|it| it.copied == 0));
    }
}

fn either_end_may_start_first(way: Way) {
    let pause = || thread::sleep(Duration::from_millis(300));
    for count in [0, 2] {
        let place = Place::new(way);
        let (publisher, sender) = publish::<Pinned>(place.publisher(), LARGE, 1);
        (0..count).for_each(|id| sender.send(frame(id, LARGE)).unwrap());
        drop(sender);
        pause();
        assert!(!publisher.is_finished());
        let (_subscriber, receiver) = subscribe::<Pinned>(place.subscriber(), LARGE);
        assert!(receiver.map(|it| checked(&it)).eq(0..count));
        assert_eq!(end(publisher).outcome, Outcome::Completed);
    }
    let place = Place::new(way);
    let (_subscriber, receiver) = subscribe::<Pinned>(place.subscriber(), 3);
    pause();
    let (_publisher, sender) = publish::<Pinned>(place.publisher(), 3, 1);
    sender.send(frame(0, 3)).unwrap();
    assert_eq!(checked(&receiver.receive().unwrap()), 0);
}

#[derive(Serialize, Deserialize)]
struct Pose {
    x: f32,
    tags: Vec<Option<String>>,
}

mod viewer {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    pub(super) struct Pose {
        pub(super) tags: Vec<Option<String>>,
        pub(super) x: f32,
    }
}

mod older {
    #[derive(serde::Serialize, serde::Deserialize)]
    pub(super) struct Pose {
        x: f64,
    }
}

fn values<P: Value, Q: Value>(
    way: Way,
    sent: Vec<P>,
) -> ([hsdk_core::Session; 2], hsdk_core::Receiver<Q>) {
    let (place, (outlet, receiver)) = (Place::new(way), Outlet::new());
    let publisher = start(graph! {
        let source = Inlet::from_iter(sent);
        let publish = PublishValues::new(place.publisher());
        source -> publish;
    });
    let subscriber = start(graph! {
        let subscribe = SubscribeValues::new(place.subscriber());
        let sink = outlet;
        subscribe -> sink;
    });
    ([publisher, subscriber], receiver)
}

fn values_arrive_in_another_programs_type(way: Way) {
    let tags = |count: u16| vec![Some("ü".repeat(count.into())); count.into()];
    let (sessions, receiver) = values::<_, viewer::Pose>(
        way,
        (0..200).map(|it| Pose { x: it.into(), tags: tags(it) }).collect(),
    );
    let mut expected = (0..200).map(|it| viewer::Pose { x: it.into(), tags: tags(it) });
    receiver.for_each(|it| assert_eq!(Some(&*it), expected.next().as_ref()));
    assert_eq!(
        (expected.next(), sessions.map(|it| end(it).outcome)),
        (None, [Outcome::Completed; 2])
    );

    let any = serde_json::json!({ "boxes": [[1, 2.5], null] });
    let (_sessions, receiver) = values::<_, serde_json::Value>(way, vec![any.clone()]);
    assert_eq!(*receiver.receive().unwrap(), any);
}

macro_rules! orders {
    ($($module:ident: { $($variants:tt)* };)*) => {$(
        mod $module {
            #[derive(Debug, serde::Serialize, serde::Deserialize)]
            pub(super) enum Kind { $($variants)* }

            #[derive(Debug, serde::Serialize, serde::Deserialize)]
            pub(super) struct Order(pub(super) u8, pub(super) Kind);

            #[derive(Debug, serde::Serialize, serde::Deserialize)]
            pub(super) enum Deep { Nothing, Something(Kind) }
        }
    )*};
}

orders! {
    first: { Idle, Rest, Halt, Move { x: u8, y: u8 } };
    reordered: { Move { y: u8, x: u8 }, Halt, Rest, Idle };
    changed: { Idle, Rest, Halt, Move { x: u8, height: Option<u8> } };
}

fn no_value_changes_on_its_way() {
    let moves = || first::Kind::Move { x: 1, y: 2 };
    let (_sessions, receiver) =
        values::<_, reordered::Order>(Way::Local, vec![first::Order(0, moves())]);
    assert!(matches!(receiver.receive().unwrap().1, reordered::Kind::Move { x: 1, y: 2 }));
    let (_sessions, receiver) =
        values::<_, reordered::Deep>(Way::Local, vec![first::Deep::Something(moves())]);
    assert_eq!(format!("{:?}", *receiver.receive().unwrap()), "Something(Move { y: 2, x: 1 })");
    let (sessions, _receiver) = values::<first::Order, changed::Order>(Way::Local, Vec::new());
    sessions
        .into_iter()
        .for_each(|it| fails(it, Code::EdgeMismatch, &["height: Option<u8>", "y: u8"]));
    let ([_publisher, subscriber], _receiver) =
        values::<_, changed::Deep>(Way::Local, vec![first::Deep::Something(moves())]);
    fails(subscriber, Code::PeerFailed, &["y` too"]);

    let graph =
        graph! { let subscribe = SubscribeValues::<Vec<Option<Option<u8>>>>::new("nested"); };
    assert_error(
        graph.compile(options()).unwrap().start(),
        Code::Unsupported,
        &["an `Option` of an `Option`"],
    );
}

fn ends_that_differ_are_both_told(way: Way) {
    let place = Place::new(way);
    let ((publisher, _sender), (subscriber, _receiver)) =
        (publish::<Pinned>(place.publisher(), 3, 1), subscribe::<Pinned>(place.subscriber(), 4));
    for session in [publisher, subscriber] {
        fails(session, Code::EdgeMismatch, &[&place.name, "sends `u32[3]`", "takes `u32[4]`"]);
    }
    let (sessions, _receiver) = values::<Pose, older::Pose>(way, Vec::new());
    sessions.into_iter().for_each(|it| {
        fails(it, Code::EdgeMismatch, &["Pose { tags: [Option<str>], x: f32 }", "Pose { x: f64 }"]);
    });
    let (sessions, _receiver) = values::<u32, Vec<u8>>(way, vec![1]);
    sessions
        .into_iter()
        .for_each(|it| fails(it, Code::EdgeMismatch, &["sends `u32`", "takes `Vec<u8>`"]));
}

fn a_full_subscriber_holds_the_producer_back(way: Way) {
    for len in LENGTHS {
        let place = Place::new(way);
        let (publisher, sender) = publish::<Pinned>(place.publisher(), len, 1);
        let (_subscriber, receiver) = subscribe::<Pinned>(place.subscriber().queue_depth(2), len);
        await_links(&publisher, 1);
        let (mut sent, mut latest) = (0, Instant::now());
        while latest.elapsed() < Duration::from_millis(300) {
            match sender.try_send(frame(sent, len)) {
                Err(SendError::Full(_)) => thread::sleep(Duration::from_millis(1)),
                other => (sent, latest) = (other.map(|()| sent + 1).unwrap(), Instant::now()),
            }
            // The inlet, its edge, the subscriber's queue, its edge, and the outlet.
            assert!(sent <= 1 + 1 + 2 + 1 + 1);
        }
        drop(sender);
        assert!(sent > 0 && receiver.map(|it| checked(&it)).eq(0..sent));
    }
}

fn what_is_dropped_is_counted(way: Way) {
    for (len, policy) in
        [(3, WhenFull::DropOldest), (LARGE, WhenFull::DropOldest), (LARGE, WhenFull::DropNewest)]
    {
        let place = Place::new(way);
        let (publisher, sender) = publish::<Pinned>(place.publisher(), len, 1);
        let (subscriber, receiver) = subscribe::<Pinned>(place.subscriber().when_full(policy), len);
        (0..300).for_each(|id| sender.send(frame(id, len)).unwrap());
        drop(sender);
        eventually(|| subscriber.control().report().links[0].dropped >= 297);
        let seen: Vec<_> = receiver.map(|it| checked(&it)).collect();
        assert_eq!(seen.len() as u64 + end(subscriber).links[0].dropped, 300);
        assert!(
            seen.is_sorted()
                && if policy == WhenFull::DropOldest {
                    seen.ends_with(&[299])
                } else {
                    seen[0] == 0
                },
            "{seen:?}"
        );
        assert_eq!(end(publisher).outcome, Outcome::Completed);
    }
}

fn a_viewer_holds_nothing_back(way: Way) {
    let place = Place::new(way);
    let (publisher, sender) = publish::<Pinned>(place.publisher(), LARGE, 1);
    let (_subscriber, receiver) = subscribe::<Pinned>(place.subscriber(), LARGE);
    await_links(&publisher, 1);
    let viewers = [(); 3]
        .map(|()| subscribe::<Pinned>(place.subscriber().when_full(WhenFull::DropOldest), LARGE));
    await_links(&publisher, 4);
    let (mistaken, _receiver) = subscribe::<Pinned>(place.subscriber(), 1);
    fails(mistaken, Code::EdgeMismatch, &[]);
    thread::spawn(move || (0..100).for_each(|id| sender.send(frame(id, LARGE)).unwrap()));
    let [(stopped, _), viewers @ ..] = viewers;
    stopped.stop().unwrap();
    assert!(receiver.map(|it| checked(&it)).eq(0..100));
    assert_eq!(end(publisher).outcome, Outcome::Completed);
    for (session, receiver) in viewers {
        assert_eq!(
            (receiver.map(|it| checked(&it)).last(), end(session).outcome),
            (Some(99), Outcome::Completed)
        );
    }
}

fn regions_feed_a_topic_and_are_fed_by_one(way: Way) {
    let (place, (inlet, sender), (outlet, receiver)) =
        (Place::new(way), TensorInlet::<u32, Dyn1>::new([LARGE], 1), Outlet::new());
    let publisher = start(graph! {
        let source = inlet;
        let upload = Upload::new();
        let publish = Publish::new(place.publisher());
        source -> upload -> publish;
        region send: cuda_graph { upload }
    });
    let subscriber = start(graph! {
        let subscribe = Subscribe::<u32, Dyn1, Device>::new(place.subscriber(), [LARGE]);
        let download = Download::new();
        let sink = outlet;
        subscribe -> download -> sink;
        region receive: cuda_graph { download }
    });
    thread::spawn(move || (0..30).for_each(|id| sender.send(frame(id, LARGE)).unwrap()));
    assert!(receiver.map(|it: Sample<Row>| checked(&it)).eq(0..30));
    assert_eq!(
        [publisher, subscriber].map(|it| end(it).links[0].copied),
        [if way == Way::Local { 30 } else { 0 }; 2]
    );
}

fn keep<M: Memory>() {
    let place = Place::new(Way::Local);
    let (publisher, sender) = publish::<M>(place.publisher(), LARGE, 0);
    let (subscriber, receiver) = subscribe::<M>(place.subscriber(), LARGE);
    await_links(&publisher, 1);
    let take = |id| sender.send(frame(id, LARGE)).ok().and_then(|()| receiver.receive()).unwrap();
    let kept: Vec<_> = (0..12).map(take).collect();
    drop(receiver);
    assert_eq!(subscriber.stop().unwrap().links[0].copied, 0);
    (12..60).for_each(|id| sender.send(frame(id, LARGE)).unwrap());
    drop(sender);
    end(publisher);
    assert!(kept.iter().map(checked).eq(0..12));
}

fn a_kept_sample_is_never_written_again() {
    keep::<Pinned>();
    keep::<Device>();
}

#[operator]
#[input(input: Row, history = 40)]
struct Remembers;

impl Compute for Remembers {
    fn compute(&mut self, mut io: RemembersPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        let id = checked(&io.input.receive()?);
        assert!(io.input.history().map(|it| checked(&it)).eq((id.saturating_sub(40)..id).rev()));
        Ok(())
    }
}

fn a_subscriber_that_keeps_many_goes_on() {
    let place = Place::new(Way::Local);
    let (publisher, sender) = publish::<Pinned>(place.publisher(), 2000, 1);
    let subscriber = start(graph! {
        let subscribe = Subscribe::new(place.subscriber(), [2000]);
        let sink = Remembers;
        subscribe -> sink;
    });
    (0..150).for_each(|id| sender.send(frame(id, 2000)).unwrap());
    drop(sender);
    assert_eq!([publisher, subscriber].map(|it| end(it).links[0].samples), [150; 2]);
}
