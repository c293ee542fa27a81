//! What `classify` fetches, from a server of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread::{self, JoinHandle};

use safetensors::Dtype;
use serde_json::{Map, json};

use crate::classify::{classify, network, picture};
use crate::process::{Folder, Run, text};

/// Answers the command's one request, and gives the first line of that.
fn serve(
    command: &mut Command,
    status: &'static str,
    promised: usize,
    body: String,
) -> JoinHandle<String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    command.env("HF_ENDPOINT", format!("http://{}/", listener.local_addr().unwrap()));
    command.env("NO_PROXY", "127.0.0.1").env_remove("HF_HUB_OFFLINE");
    thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        let mut head: Vec<_> = lines.take_while(|it| !it.is_empty()).collect();
        write!(client, "HTTP/1.1 {status}\r\nContent-Length: {promised}\r\n\r\n{body}").unwrap();
        head.remove(0)
    })
}

#[test]
fn weights_that_do_not_arrive_whole_and_right_are_not_kept() {
    let folder = Folder::with_input(&picture([8, 8]));
    classify(&folder, "in").fails("HF_HUB_OFFLINE is set");
    for (status, promised, cause) in [
        ("404 Not Found", 5, "404"),
        ("200 OK", 5, "its SHA-256 is"),
        ("200 OK", 500, "disconnected"),
    ] {
        let mut command = classify(&folder, "in");
        let request = serve(&mut command, status, promised, "hello".into());
        let output = command.output().unwrap();
        let messages = text(&output.stderr);
        assert_eq!(output.status.code(), Some(1));
        assert!(messages.contains(cause) && messages.contains("`--weights`"), "{messages}");
        assert!(
            request
                .join()
                .unwrap()
                .contains(" /timm/resnet18.a1_in1k/resolve/main/model.safetensors ")
        );
        assert_eq!(folder.names(), ["in"]);
    }
}

#[test]
fn the_names_are_fetched_once_and_again_if_they_have_been_spoilt() {
    let folder = Folder::with_input(&picture([8, 8]));
    folder.write("net", &network(1000).file(Dtype::F16));
    let names: Map<_, _> =
        (0..1000).map(|it| (it.to_string(), json!(format!("thing {it}")))).collect();
    let (config, mut command) =
        (json!({ "id2label": names }).to_string(), classify(&folder, "in --weights net"));
    serve(&mut command, "200 OK", config.len(), config);
    let printed = text(&command.succeeds().stdout);
    assert_eq!(printed.matches("  thing ").count(), 5);
    assert_eq!(text(&classify(&folder, "in --weights net").succeeds().stdout), printed);

    folder.write("cache/models/microsoft/resnet-50/config.json", b"{");
    let output = classify(&folder, "in --weights net").succeeds();
    let messages = text(&output.stderr);
    assert_eq!(text(&output.stdout), printed.replace("thing", "class"));
    assert!(
        messages.contains("is fetched again") && messages.contains("only numbers"),
        "{messages}"
    );
}
