//! Pairs of runs, and their ratios.

use std::time::Duration;

use e2e::{mebibytes, print_table};
use testkit::Process;

use crate::cost::{Ratios, median};

pub(super) const BARE_CLIENT: &str = "a bare client";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Amount {
    Time(Duration),
    Kibibytes(u64),
}

/// What one side has taken. A figure that only one side has is left out.
#[derive(Default)]
pub(super) struct Run {
    figures: Vec<(&'static str, Amount)>,
    throttle: Option<&'static str>,
}

/// One figure over all pairs.
pub(super) struct Row {
    pub(super) contest: String,
    pub(super) figure: &'static str,
    pub(super) ratios: Ratios,
}

impl Run {
    pub(super) fn time(&mut self, figure: &'static str, time: Duration) {
        self.figures.push((figure, Amount::Time(time)));
    }

    /// Adds what `process` has used so far, and whether client-go says in its log that it was held back.
    pub(super) fn usage(&mut self, process: &Process) {
        self.time("CPU", process.cpu_time());
        self.figures
            .push(("peak memory", Amount::Kibibytes(process.peak_memory())));
        if (process.stdout() + &process.stderr()).contains("client-side throttling") {
            self.throttled("its log says so");
        }
    }

    pub(super) fn throttled(&mut self, how: &'static str) {
        self.throttle = Some(how);
    }

    fn amount(&self, figure: &str) -> Option<Amount> {
        self.figures.iter().find(|it| it.0 == figure).map(|it| it.1)
    }
}

impl Amount {
    fn number(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Kibibytes(size) => size as f64,
        }
    }

    fn text(self) -> String {
        match self {
            Self::Time(time) => format!("{time:.2?}"),
            Self::Kibibytes(size) => mebibytes(size),
        }
    }
}

/// Runs both sides `rounds` times, each first in turn, and prints the medians.
pub(super) async fn compare(
    [name, peer]: [&str; 2],
    rounds: usize,
    ours: impl AsyncFn() -> Run,
    theirs: impl AsyncFn() -> Run,
) -> Vec<Row> {
    let contest = format!("{name} against {peer}");
    println!("{contest}: medians of {rounds} pairs");
    let mut pairs = Vec::new();
    for round in 0..rounds {
        pairs.push(if round % 2 == 0 {
            (ours().await, theirs().await)
        } else {
            let first = theirs().await;
            (ours().await, first)
        });
    }
    let mut lines = Vec::new();
    let mut rows = Vec::new();
    for &(figure, _) in &pairs[0].0.figures {
        let both = pairs
            .iter()
            .map(|(ours, theirs)| ours.amount(figure).zip(theirs.amount(figure)));
        let Some(both) = both.collect::<Option<Vec<_>>>() else {
            continue;
        };
        let ratios = Ratios::of(both.iter().map(|(ours, theirs)| (ours.number(), theirs.number())));
        let (ours, theirs): (Vec<_>, Vec<_>) = both.into_iter().unzip();
        lines.push([
            figure.to_owned(),
            median(ours).text(),
            median(theirs).text(),
            ratios.to_string(),
        ]);
        rows.push(Row {
            contest: contest.clone(),
            figure,
            ratios,
        });
    }
    print_table(["FIGURE", "OURS", "THE PEER'S", "RATIO (LEAST TO MOST)"], &lines);
    if let Some(how) = pairs.iter().find_map(|(_, theirs)| theirs.throttle) {
        println!("{peer} was throttled: {how}\n");
    }
    rows
}
