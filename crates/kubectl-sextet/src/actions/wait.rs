//! Follows an object until its controller is done, and shows each step.

use std::time::Duration;

use clap::Args;
use kube_utils::{GoDuration, Key};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    cluster::{Cluster, Object},
    error::Error,
    kind::Kind,
    terminal::{self, Line, Tone},
};

const INTERVAL: Duration = Duration::from_millis(500);
const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];

#[derive(Debug, Args)]
pub(super) struct Waiting {
    /// How long to wait for the controller. The work goes on afterwards
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = period)]
    timeout: Duration,
    /// Return as soon as the request is stored
    #[arg(long)]
    pub(super) no_wait: bool,
}

/// How far a controller has come.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Waiting(String),
    Done,
    Failed(String),
}

impl Waiting {
    /// Returns the object as it was when `judge` found it done. An outage of the API server is waited out.
    pub(super) async fn follow(
        &self,
        cluster: &Cluster,
        kind: &Kind,
        key: &Key,
        mut judge: impl AsyncFnMut(&Object) -> Step,
    ) -> Result<Object, Error> {
        let subject = format!("{} {key}", kind.name);
        let started = Instant::now();
        let mut last = String::new();
        let steps = async {
            for frame in SPINNER.into_iter().cycle() {
                let doing = match cluster.get::<Object>(kind, key).await {
                    Ok(Some(object)) => match judge(&object).await {
                        Step::Waiting(doing) => doing,
                        Step::Done => return Ok(object),
                        Step::Failed(cause) => {
                            return Err(Error::Failed {
                                subject: subject.clone(),
                                cause,
                            });
                        }
                    },
                    Ok(None) => break,
                    Err(error) if error.is_transient() => error.to_string(),
                    Err(error) => return Err(error.into()),
                };
                let elapsed = format!("{:>4}s", started.elapsed().as_secs());
                if doing != last {
                    terminal::note(Tone::Faint.of(format!("{elapsed}  ")).and(Tone::Plain, &doing));
                    last = doing;
                }
                terminal::flash(&Tone::Faint.of(format!("{elapsed}  ")).and(Tone::Warn, frame));
                sleep(INTERVAL).await;
            }
            Err(Error::Failed {
                subject: subject.clone(),
                cause: "it has been deleted".into(),
            })
        };
        let outcome = timeout_at(started + self.timeout, steps).await;
        terminal::flash(&Line::default());
        outcome.map_err(|_| Error::TimedOut {
            subject,
            timeout: self.timeout.into(),
            last,
        })?
    }
}

/// Tells what has been achieved.
pub(super) fn tell(text: impl std::fmt::Display) -> Result<(), Error> {
    Ok(terminal::print(&[Tone::Good.of("✓ ").and(Tone::Plain, text)])?)
}

fn period(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<GoDuration>().map_err(|error| error.to_string())?;
    duration
        .positive()
        .ok_or_else(|| "it must be above 0; to not wait, pass --no-wait".to_owned())
}
