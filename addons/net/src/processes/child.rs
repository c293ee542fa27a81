//! The life of a process that has been launched for one group.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use hsdk_core::endpoint::warn;
use hsdk_core::{Control, Error, Plan};

use super::reports::{Account, OUTCOMES};
use crate::link::{local, spawn};

/// It holds `ID:NAME:GROUP`.
pub(super) const VARIABLE: &str = "HSDK_PROCESS";

/// How long a process has to end in order, once it has been told to stop.
pub(super) const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Launch {
    pub(super) id: String,
    pub(super) group: String,
}

impl Launch {
    pub(super) fn socket(id: &str) -> String {
        format!("launch:{id}")
    }

    pub(super) fn variable(id: &str, name: &str, group: &str) -> String {
        format!("{id}:{name}:{group}")
    }

    /// One that has only inherited the variable from another program's group has another name.
    pub(super) fn of_this_process(name: &str) -> Option<Self> {
        let variable = std::env::var(VARIABLE).ok()?;
        let (id, rest) = variable.split_once(':')?;
        Some(Self { id: id.into(), group: rest.strip_prefix(name)?.strip_prefix(':')?.into() })
    }

    pub(super) fn run(&self, plan: Result<Plan, Error>, started: impl FnOnce(Control)) -> ! {
        let Ok(Some(launcher)) = local::connect(&Self::socket(&self.id)) else {
            warn(format_args!("process group `{}` ends, since its launcher has gone", self.group));
            drop((plan, started));
            std::process::exit(1);
        };
        let (launcher, (sender, controls)) =
            (Arc::new(launcher), std::sync::mpsc::channel::<Control>());
        let own_end = Arc::clone(&launcher);
        // The launcher sends a byte to interrupt the run. It closes its side to stop it, and so does its death.
        let watcher = spawn("launcher", move || {
            let (mut orders, mut control) =
                (std::io::BufReader::new(&*own_end).bytes().map_while(Result::ok), None);
            if orders.next().is_some() {
                control = controls.recv().ok().inspect(Control::request_interruption);
                orders.for_each(drop);
            }
            control
                .or_else(|| controls.recv_timeout(GRACE).ok())
                .iter()
                .for_each(Control::request_stop);
            std::thread::sleep(GRACE);
            std::process::exit(1);
        });
        let plan = plan.and_then(|plan| watcher.map(|_| plan).map_err(crate::network::refuse));
        let started = |control: Control| {
            let _ = sender.send(control.clone());
            started(control);
        };
        let account = match plan.and_then(|it| it.run_with(started)) {
            Ok(report) => {
                report.cleanup_errors.iter().for_each(warn);
                let outcome = OUTCOMES
                    .iter()
                    .position(|&it| it == report.outcome)
                    .unwrap_or(OUTCOMES.len() - 1);
                Account::Ended { outcome, text: report.to_string(), json: report.to_json() }
            }
            Err(error) => {
                let messages: Vec<_> = error.diagnostics().map(|it| it.1).collect();
                Account::Failed { code: error.code().number(), message: messages.join("; ") }
            }
        };
        let _ = (&*launcher)
            .write_all(&serde_json::to_vec(&(&self.group, &account)).unwrap_or_default());
        let _ = std::io::stdout().flush();
        std::process::exit(matches!(account, Account::Failed { .. }).into())
    }
}
