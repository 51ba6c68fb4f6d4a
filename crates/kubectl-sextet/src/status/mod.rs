//! `status`: the cluster is read into a [`Report`], which is then drawn or serialized.

mod children;
mod cidrs;
mod etcd;
mod family;
mod observe;
mod render;
mod report;

use std::time::Duration;

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use self::{observe::observe, report::Report};
use crate::{
    cluster::Cluster,
    error::{Error, Outcome},
    selection::{self, Selection, SelectionError},
    terminal::{self, Line, Tone},
};

/// The least pause between two readings of `--watch`.
const PAUSE: Duration = Duration::from_secs(2);
/// The pause is this many times as long as the reading, so that a large cluster is not kept busy.
const REST: u32 = 4;

#[derive(Debug, Args)]
#[command(
    after_help = "Exits with 0 if all is well, with 2 if an object or a controller is not, and with 1 if that cannot be told."
)]
pub(crate) struct Flags {
    /// Only these kinds, or these objects with their children
    #[arg(value_name = "KIND[/NAME]")]
    objects: Vec<String>,
    /// Every namespace, and the kinds that have none
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// How to print it
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Show each change, until interrupted
    #[arg(long, short)]
    watch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Output {
    Text,
    Json,
    Yaml,
}

/// What to report on.
struct Question<'a> {
    /// Empty stands for every kind.
    selections: Vec<Selection>,
    /// `None` stands for all.
    namespace: Option<&'a str>,
}

pub(crate) async fn run(cluster: &Cluster, flags: &Flags) -> Result<Outcome, Error> {
    let selections = selection::parse(&flags.objects)?;
    if flags.all_namespaces
        && selections
            .iter()
            .any(|it| it.name.is_some() && it.served.kind.is_namespaced)
    {
        return Err(SelectionError::NamedEverywhere.into());
    }
    let question = Question {
        selections,
        namespace: (!flags.all_namespaces).then_some(&cluster.namespace),
    };
    let started = Instant::now();
    let report = observe(cluster, &question).await?;
    if flags.watch {
        return watch(cluster, &question, flags.output, report, started).await;
    }
    show(&report, flags.output)?;
    Ok(report.outcome())
}

/// Reads again and again, which needs no right to watch. Once it has begun, a failure is only news.
async fn watch(
    cluster: &Cluster,
    question: &Question<'_>,
    output: Output,
    first: Report,
    mut started: Instant,
) -> Result<Outcome, Error> {
    let is_live = output == Output::Text && terminal::can_redraw();
    let (mut latest, mut shown) = (Ok(first), None);
    loop {
        match &latest {
            // Ages move on even while nothing changes.
            Ok(report) if is_live => terminal::redraw(&render::report(report, Timestamp::now()))?,
            _ if shown.as_ref() == Some(&latest) => {}
            Ok(report) => {
                if output == Output::Text && shown.is_some() {
                    terminal::print(&[Line::default(), Tone::Faint.of(format!("--- {:.0}", Timestamp::now()))])?;
                }
                show(report, output)?;
            }
            Err(error) => terminal::complain(error),
        }
        shown = Some(latest);
        sleep(PAUSE.max(started.elapsed() * REST).min(Duration::from_mins(1))).await;
        started = Instant::now();
        latest = observe(cluster, question).await.map_err(|error| error.to_string());
    }
}

fn show(report: &Report, output: Output) -> Result<(), Error> {
    match output {
        Output::Text => Ok(terminal::print(&render::report(report, Timestamp::now()))?),
        Output::Json => terminal::print_json(report),
        Output::Yaml => terminal::print_yaml(report),
    }
}
