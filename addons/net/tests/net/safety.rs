//! Who can connect, and what a peer that breaks the rules can do.

use std::collections::HashSet;
use std::fs;
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome};
use hsdk_net::{Network, Publish, Subscribe, SubscribeValues, Tls, Topic};
use rustix::process::{Uid, geteuid};

use crate::endings::Frames;
use crate::kit::{
    LARGE, PATIENCE, Place, Process, Way, assert_error, checked, end, fails, frame, keys, options,
    publish, start, subscribe,
};
use crate::real_processes::Part;

crate::tests! {
    each_way: [only_a_publishers_own_address_is_opened],
    once: [
        by_default_no_internet_socket_is_opened,
        what_cannot_work_is_refused_at_start_up,
        tls_admits_only_what_the_authority_has_signed,
        tls_carries_heavy_traffic_both_ways,
        a_failed_handshake_is_told_once_on_each_side_and_no_file_is_left,
        a_bad_publisher_is_an_error,
        a_bad_value_is_an_error,
        a_bad_subscriber_is_turned_away,
    ],
    ignored: [another_user_is_kept_out],
}

/// The kind and the local address of each that the process has.
fn internet_sockets(process: &Process) -> Vec<(&'static str, String)> {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", process.pid())).unwrap();
    let own: HashSet<_> =
        descriptors.filter_map(|it| fs::read_link(it.ok()?.path()).ok()).collect();
    let mut found = Vec::new();
    for kind in ["tcp", "tcp6", "udp", "udp6"] {
        for line in fs::read_to_string(format!("/proc/net/{kind}")).unwrap_or_default().lines() {
            let fields: Vec<_> = line.split_whitespace().collect();
            found.extend(
                own.contains(Path::new(&format!("socket:[{}]", fields[9])))
                    .then(|| (kind, fields[1].into())),
            );
        }
    }
    found
}

fn by_default_no_internet_socket_is_opened() {
    let place = Place::new(Way::Local);
    let both = [Part::publisher(&place, u64::MAX), Part::subscriber(&place)].map(|it| it.start());
    both[1].expect("frame");
    assert_eq!(both.each_ref().map(internet_sockets), [[], []]);
}

fn only_a_publishers_own_address_is_opened(way: Way) {
    let place = Place::new(way);
    let publisher = Part::publisher(&place, 1).start();
    publisher.expect("started");
    let own = place.address.map(|it| {
        let address: std::net::SocketAddrV4 = it.parse().unwrap();
        ("tcp", format!("{:08X}:{:04X}", address.ip().to_bits().swap_bytes(), address.port()))
    });
    assert_eq!(internet_sockets(&publisher), own.as_slice());
}

fn what_cannot_work_is_refused_at_start_up() {
    let refused = |topic: Topic, words: &str| {
        let graph = graph! {
            let source = Frames(1, LARGE);
            let publish = Publish::new(topic);
            source -> publish;
        };
        assert_error(
            graph.compile(options()).unwrap().start(),
            Code::BadConnection,
            &["`publish`", words],
        );
    };
    let (Place { name, address, .. }, nowhere) =
        (Place::new(Way::Remote), Path::new("/nowhere/a.pem"));
    let (address, on) = (address.unwrap(), |network: Network| Topic::new(&name).on(&network));
    ["", "a/*", "ü", &"a".repeat(81)].into_iter().for_each(|it| refused(it.into(), "1 to 80"));
    refused(on(Network::new().listen(&address)), "needs `tls`, or `trusted`");
    refused(on(Network::new().connect(&address)), "needs `tls`, or `trusted`");
    refused(on(Network::new().remote_only()), "needs an address");
    refused(on(Network::new().trusted().connect("localhost")), "`HOST:PORT`");
    refused(
        on(Network::new().trusted().listen(&address).max_tensor_bytes(9)),
        "`max_tensor_bytes` is 9",
    );
    let tls = Tls { authority: nowhere.into(), certificate: nowhere.into(), key: nowhere.into() };
    refused(on(Network::new().tls(tls).connect(&address)), "cannot read `/nowhere/a.pem`");
    let folder = tempfile::tempdir().unwrap();
    let [ours, theirs] = ["ours", "theirs"].map(|it| keys(folder.path(), it, &address));
    let with_key = |key| on(Network::new().tls(Tls { key, ..ours.clone() }).listen(&address));
    refused(with_key(theirs.authority), "theirs-authority.pem` is no PEM file of a private key");
    refused(with_key(theirs.key), "KeyMismatch");
    let _taken = std::net::TcpListener::bind(&address).unwrap();
    refused(with_key(ours.key.clone()), "in use");
    refused(on(Network::new().trusted().listen(&address)), "in use");
    let _first = publish::<Pinned>(Topic::new(&name), 1, 1);
    refused(Topic::new(&name), "already has a publisher");
}

fn tls_admits_only_what_the_authority_has_signed() {
    let (Place { name, address, .. }, folder) =
        (Place::new(Way::Remote), tempfile::tempdir().unwrap());
    let address = address.unwrap();
    let [ours, theirs] = ["ours", "theirs"].map(|it| keys(folder.path(), it, &address));
    let client = |network: Network| {
        subscribe::<Pinned>(Topic::new(&name).on(&network.remote_only().connect(&address)), LARGE)
    };
    let (publisher, sender) = publish::<Pinned>(
        Topic::new(&name).on(&Network::new().tls(ours.clone()).listen(&address)),
        LARGE,
        1,
    );
    let strangers = [
        client(Network::new().trusted()),
        client(Network::new().tls(Tls { authority: ours.authority.clone(), ..theirs.clone() })),
        client(Network::new().tls(Tls { authority: theirs.authority, ..ours.clone() })),
    ];
    std::thread::sleep(Duration::from_secs(1));
    let (_subscriber, receiver) = client(Network::new().tls(ours));
    sender.send(frame(0, LARGE)).unwrap();
    drop(sender);
    assert!(receiver.map(|it| checked(&it)).eq([0]));
    assert_eq!(end(publisher).links.len(), 1);
    assert!(strangers.iter().all(|it| it.0.control().report().links[0].peer.is_empty()));
}

fn tls_carries_heavy_traffic_both_ways() {
    let place = Place::new(Way::Encrypted);
    let (name, address, network) = (&place.name, place.address.clone().unwrap(), place.network());
    let sides = [(network.clone().listen(&address), 0), (network.connect(&address), 1)];
    let sessions = sides.map(|(network, side)| {
        let [own, other] =
            [side, 1 - side].map(|it| Topic::new(format!("{name}/{it}")).on(&network));
        start(graph! {
            let source = Frames(3000, 4000);
            let publish = Publish::new(own);
            let subscribe = Subscribe::<u32, Dyn1>::new(other.queue_depth(64), [4000]);
            source -> publish;
        })
    });
    assert!(sessions.map(end).iter().flat_map(|it| &it.links).all(|it| it.samples == 3000));
}

fn a_failed_handshake_is_told_once_on_each_side_and_no_file_is_left() {
    let (place, temporary) = (Place::new(Way::Encrypted), tempfile::tempdir().unwrap());
    let (folder, mut stranger) = (place.folder.as_ref().unwrap().path(), place.clone());
    let theirs = keys(folder, "theirs", place.address.as_ref().unwrap());
    stranger.keys.as_mut().unwrap()[1..].clone_from_slice(&[theirs.certificate, theirs.key]);
    let logs = ["publisher", "stranger"].map(|it| folder.join(it));
    let both = [(Part::publisher(&place, 1), &logs[0]), (Part::subscriber(&stranger), &logs[1])];
    let both = both.map(|(part, log)| {
        let log = fs::File::create(log).unwrap();
        Process::start(part.command().env("TMPDIR", temporary.path()).stderr(log))
    });
    let told = || logs.each_ref().map(|it| fs::read_to_string(it).unwrap());
    let began = Instant::now();
    while !told().iter().all(|it| it.contains("TLS with")) && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
    }
    // The stranger tries again several times.
    std::thread::sleep(Duration::from_secs(1));
    drop(both);
    for (log, reason) in told().iter().zip(["UnknownIssuer", "UnknownCA"]) {
        assert_eq!(log.matches(reason).count(), 1, "{log}");
    }
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

fn socket(place: &Place) -> SocketAddr {
    SocketAddr::from_abstract_name(format!("hsdk/{}/topic:{}", geteuid().as_raw(), place.name))
        .unwrap()
}

/// As the manual describes it.
fn message(kind: u8, number: u64, extents: &[u64], length: u64, body: &[u8]) -> Vec<u8> {
    let mut words = [0; 14];
    (words[0], words[1]) = (length, number);
    words[8..][..extents.len()].copy_from_slice(extents);
    [
        b"hsdk\x01\0",
        &[kind, extents.len().try_into().unwrap()][..],
        words.map(u64::to_le_bytes).as_flattened(),
        body,
    ]
    .concat()
}

fn hello(name: &str) -> Vec<u8> {
    let hello = serde_json::json!({ "who": "a mock", "carries": { "name": name }, "when_full": "wait", "window": 1 }).to_string();
    message(0, 0, &[], hello.len() as u64, hello.as_bytes())
}

fn a_bad_publisher_is_an_error() {
    let sample = |number| message(1, number, &[1], 4, &[0; 4]);
    let cases = [
        (vec![b'x'; 200], "no message of hsdk"),
        ([b"hsdk\x02", &sample(0)[5..]].concat(), "version 2 of the wire format"),
        (message(1, 0, &[3], u64::MAX, &[]), "where it may have 12..=12"),
        (message(1, 0, &[1 << 40], 4 << 40, &[]), "does not fit [3]"),
        (message(9, 0, &[], 1 << 30, &[]), "1073741824 bytes"),
        (message(99, 0, &[], 0, &[]), "malformed header"),
        (message(2, 0, &[3], 0, &[]), "descriptor has not come"),
        ([sample(0), sample(2)].concat(), "message 2 where 1 was due"),
        (message(3, 5, &[], 0, &[]), "message 5 where 0 was due"),
        ((0..200).flat_map(sample).collect(), "more samples than there was room for"),
    ];
    for (bytes, words) in cases {
        let place = Place::new(Way::Local);
        let listener = UnixListener::bind_addr(&socket(&place)).unwrap();
        let (subscriber, _receiver) = subscribe::<Pinned>(place.subscriber(), 3);
        let mut stream = listener.accept().unwrap().0;
        stream.write_all(&[hello("u32[3]"), bytes].concat()).unwrap();
        fails(subscriber, Code::PeerFailed, &["(a mock) has sent", words]);
    }
}

fn a_bad_value_is_an_error() {
    // Arrays without end, one of 2^64 elements, and two values.
    for body in [&vec![0x81; 100_000][..], &[0x9b, 255, 255, 255, 255, 255, 255, 255, 255], &[1, 1]]
    {
        let (place, (outlet, _receiver)) = (Place::new(Way::Local), Outlet::new());
        let listener = UnixListener::bind_addr(&socket(&place)).unwrap();
        let subscriber = start(graph! {
            let subscribe = SubscribeValues::<serde_json::Value>::new(place.subscriber());
            let sink = outlet;
            subscribe -> sink;
        });
        let mut stream = listener.accept().unwrap().0;
        stream
            .write_all(&[hello("Value"), message(1, 0, &[], body.len() as u64, body)].concat())
            .unwrap();
        fails(subscriber, Code::PeerFailed, &["(a mock) has sent something that is no `Value`"]);
    }
}

fn a_bad_subscriber_is_turned_away() {
    let place = Place::new(Way::Local);
    let (publisher, sender) = publish::<Pinned>(place.publisher(), 3, 1);
    for bytes in [
        vec![0; 120],
        message(0, 0, &[], 1 << 40, &[]),
        message(0, 0, &[], 1, b"{"),
        message(8, 0, &[], 0, &[]),
    ] {
        let (mut stream, mut answer) =
            (UnixStream::connect_addr(&socket(&place)).unwrap(), Vec::new());
        stream.write_all(&bytes).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        assert!(String::from_utf8_lossy(&answer).contains("is turned away"));
    }
    drop(sender);
    let _subscriber = subscribe::<Pinned>(place.subscriber(), 3);
    assert_eq!(end(publisher).outcome, Outcome::Completed);
}

/// On a thread that has another user's id, as Linux allows.
fn as_nobody<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let work = || {
        rustix::thread::set_thread_uid(Uid::from_raw(65534)).expect("this test needs root");
        work()
    };
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn another_user_is_kept_out() {
    let (place, other) = (Place::new(Way::Local), Place::new(Way::Local));
    let (publisher, _sender) = publish::<Pinned>(place.publisher(), 3, 1);
    let (address, taken, mut answer) = (socket(&place), socket(&other), Vec::new());
    let mut stream = as_nobody(|| UnixStream::connect_addr(&address).unwrap());
    let _ = stream.write_all(&hello("u32[3]"));
    let _ = stream.read_to_end(&mut answer);
    assert!(answer.is_empty() && publisher.control().report().links.is_empty());

    let _listener = as_nobody(|| UnixListener::bind_addr(&taken).unwrap());
    let (subscriber, _receiver) = subscribe::<Pinned>(other.subscriber(), 3);
    fails(subscriber, Code::BadConnection, &["another user"]);
}
