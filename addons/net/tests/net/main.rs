//! Tests of `hsdk-net`. This program also plays the other processes, so it has a harness of its own.
//!
//! `HSDK_TEST_BACKEND` is `host` (the default) or `cuda`. The ignored tests take a minute, or need root.

mod blocked_links;
mod endings;
mod groups;
mod kit;
mod real_processes;
mod safety;
mod slow_links;
mod topics;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Lists a module's tests. Those under `each_way` run on this machine's sockets, and through Zenoh with and without TLS.
macro_rules! tests {
    (each_way: [$($both:ident),* $(,)?], once: [$($once:ident),* $(,)?] $(, ignored: [$($ignored:ident),* $(,)?])? $(,)?) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            let name = |test: &str| format!("{}::{test}", module_path!().trim_start_matches("net::"));
            vec![
                $(
                    $crate::trial(name(concat!(stringify!($both), "::local")), || $both($crate::kit::Way::Local)),
                    $crate::trial(name(concat!(stringify!($both), "::remote")), || $both($crate::kit::Way::Remote)),
                    $crate::trial(name(concat!(stringify!($both), "::encrypted")), || $both($crate::kit::Way::Encrypted)),
                )*
                $($crate::trial(name(stringify!($once)), $once),)*
                $($($crate::trial(name(stringify!($ignored)), $ignored).with_ignored_flag(true),)*)?
            ]
        }
    };
}
pub(crate) use tests;

fn trial(name: String, test: fn()) -> Trial {
    Trial::test(name, move || {
        test();
        Ok(())
    })
}

fn main() -> ExitCode {
    let played = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [role, part] if role == "end" => real_processes::play(&serde_json::from_str(part).unwrap()),
        [role, scenario @ ..] if role == "groups" => groups::play(scenario),
        _ => {
            let tests = [
                topics::tests(),
                endings::tests(),
                safety::tests(),
                real_processes::tests(),
                blocked_links::tests(),
                slow_links::tests(),
                groups::tests(),
            ];
            return libtest_mimic::run(
                &Arguments::from_args(),
                tests.into_iter().flatten().collect(),
            )
            .exit_code();
        }
    };
    played
        .inspect_err(|error| println!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
