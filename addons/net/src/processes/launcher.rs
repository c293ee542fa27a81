//! Starts a process for each group, and sees to it that they end together.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::{Code, Outcome};
use parking_lot::Mutex;
use rustix::net::{SendFlags, send};
use rustix::process::Signal;

use super::child::{GRACE, Launch, VARIABLE};
use super::reports::{Account, GroupReport, OUTCOMES, Reports};
use crate::link::{local, spawn};
use crate::network::refuse;

const PERIOD: Duration = Duration::from_millis(5);

/// What the processes' connections have brought.
#[derive(Default)]
struct Heard {
    streams: Vec<Arc<UnixStream>>,
    accounts: HashMap<String, Account>,
}

struct Process {
    group: String,
    child: Child,
    /// With the time at which that was seen.
    status: Option<(ExitStatus, Instant)>,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Launcher {
    processes: Vec<Process>,
    heard: Arc<Mutex<Heard>>,
    stopping_since: Option<Instant>,
    is_interrupted: bool,
    /// How many connections have been told so.
    told: usize,
}

/// The launcher is a graph of this one operator, so that signals mean to it what they do to any run.
#[operator(trigger = on_clock(PERIOD))]
struct Watch(Arc<Mutex<Launcher>>);

impl Compute for Watch {
    fn compute(&mut self, _: WatchPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if self.0.lock().look()? {
            cx.finish();
        }
        Ok(())
    }
}

pub(super) fn run(name: &str, groups: Vec<String>) -> Result<Reports, Error> {
    let cannot = |error: std::io::Error| {
        refuse(format_args!("the process groups cannot be launched: {error}"))
    };
    let (id, heard) =
        (format!("{:010x}", RandomState::new().hash_one(()) >> 24), Arc::<Mutex<Heard>>::default());
    let shared = Arc::clone(&heard);
    let _listener = local::Listener::new(&Launch::socket(&id), move |it| listen_to(it, &shared))
        .map_err(cannot)?;
    let start = |group: String| {
        let mut arguments = std::env::args_os();
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg0(arguments.next().unwrap_or_default())
            .args(arguments)
            .env(VARIABLE, Launch::variable(&id, name, &group));
        Ok(Process { group, child: command.spawn()?, status: None })
    };
    let processes = groups.into_iter().map(start).collect::<Result<_, _>>().map_err(cannot)?;
    let launcher = Arc::new(Mutex::new(Launcher {
        processes,
        heard,
        stopping_since: None,
        is_interrupted: false,
        told: 0,
    }));

    let options = Options::new().backend(Backend::Host).partition("main", Binding::new().no_gpu());
    let watched =
        graph! { let launcher = Watch(Arc::clone(&launcher)); }.compile(options)?.run()?;
    let mut launcher = launcher.lock();
    launcher.is_interrupted = watched.outcome != Outcome::Completed;
    while !launcher.look().map_err(cannot)? {
        std::thread::sleep(PERIOD);
    }
    launcher.verdict()
}

fn listen_to(stream: UnixStream, heard: &Arc<Mutex<Heard>>) {
    let (stream, shared, mut heard) = (Arc::new(stream), Arc::clone(heard), heard.lock());
    let read = Arc::clone(&stream);
    let reader = spawn("process", move || {
        let mut accounts =
            serde_json::Deserializer::from_reader(std::io::BufReader::new(&*read)).into_iter();
        let account: Option<(String, Account)> = accounts.next().and_then(Result::ok);
        shared.lock().accounts.extend(account);
    });
    heard.streams.extend(reader.ok().map(|_| stream));
}

impl Launcher {
    /// Returns whether all have ended.
    fn look(&mut self) -> std::io::Result<bool> {
        let heard = self.heard.lock();
        // They may have had the signal too, and a second one would end them.
        for stream in heard.streams[self.told..].iter().filter(|_| self.is_interrupted) {
            let _ = send(stream, &[0], SendFlags::NOSIGNAL);
            self.told += 1;
        }
        for process in self.processes.iter_mut().filter(|it| it.status.is_none()) {
            process.status = process.child.try_wait()?.map(|it| (it, Instant::now()));
        }
        // An account may be read a little after its process has ended.
        let is_settled = |it: &Process| {
            it.status.is_some_and(|(_, since)| {
                heard.accounts.contains_key(&it.group)
                    || since.elapsed() > Duration::from_millis(500)
            })
        };
        let stops = |it: &Process| {
            let is_orderly = matches!(heard.accounts.get(&it.group), Some(Account::Ended { outcome, .. }) if OUTCOMES.get(*outcome) != Some(&Outcome::Stopped));
            is_settled(it) && !is_orderly
        };
        if self.processes.iter().any(stops) {
            heard.streams.iter().for_each(|it| _ = it.shutdown(Shutdown::Write));
            if self.stopping_since.get_or_insert_with(Instant::now).elapsed() > GRACE {
                self.processes.iter_mut().try_for_each(|it| it.child.kill())?;
            }
        }
        Ok(self.processes.iter().all(is_settled))
    }

    fn verdict(&self) -> Result<Reports, Error> {
        let (mut heard, mut groups, mut errors) = (self.heard.lock(), Vec::new(), Vec::new());
        let mut was_cut_off = false;
        for Process { group, child, status } in &self.processes {
            let (name, pid, Some((status, when))) = (group.clone(), child.id(), *status) else {
                unreachable!("all have ended")
            };
            let title = format!("process group `{name}` (pid {pid})");
            match heard.accounts.remove(group) {
                Some(Account::Ended { outcome, text, json }) => {
                    groups.push(GroupReport {
                        name,
                        pid,
                        outcome: OUTCOMES[outcome.min(OUTCOMES.len() - 1)],
                        text,
                        json,
                    });
                }
                Some(Account::Failed { code, message }) => {
                    let code = Code::from_number(code).unwrap_or(Code::PeerFailed);
                    errors.push((
                        code == Code::PeerFailed,
                        when,
                        Error::new(code, format!("{title}: {message}")),
                    ));
                }
                // The signal that was meant for all has ended this one at once, as it does during start-up.
                None if self.is_interrupted
                    && [Signal::INT, Signal::TERM]
                        .iter()
                        .any(|it| status.signal() == Some(it.as_raw())) =>
                {
                    was_cut_off = true;
                }
                None => {
                    let was_killed_here = self.stopping_since.is_some_and(|it| it + GRACE < when);
                    let how = if was_killed_here {
                        "did not stop, and was killed"
                    } else {
                        "has ended before its run did"
                    };
                    errors.push((
                        was_killed_here,
                        when,
                        Error::new(Code::PeerFailed, format!("{title} {how} ({status})")),
                    ));
                }
            }
        }
        errors.retain(|&(has_followed, ..)| !(has_followed && was_cut_off));
        // The first that has not only followed another.
        if let Some((.., error)) =
            errors.into_iter().min_by_key(|&(has_followed, when, _)| (has_followed, when))
        {
            return Err(error);
        }
        let outcome =
            OUTCOMES.into_iter().rfind(|&it| groups.iter().any(|group| group.outcome == it));
        Ok(Reports {
            outcome: outcome.filter(|_| !was_cut_off).unwrap_or(Outcome::Stopped),
            groups,
        })
    }
}
