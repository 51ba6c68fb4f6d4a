//! Counters and histograms whose labels hold names that tenants choose.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use kube_utils::{Clock, Key, metrics::on_scrape, time::later};
use parking_lot::Mutex;
use prometheus::{
    Registry, Result,
    core::{Collector, MetricVec, MetricVecBuilder},
};

/// How many series one namespace may bring into a metric.
const MOST_SERIES: usize = 1_000;
/// The labels whose values give way to [`OTHER`] past that.
const NAMING: [&str; 2] = ["sandbox_template", "warmpool_name"];
pub(super) const OTHER: &str = "__other__";
/// A series outlasts its last count by this long, so that the count is scraped.
const LINGER: Duration = Duration::from_mins(10);

/// Gives the pools, or the templates, that exist.
pub(super) type Subjects = Arc<dyn Fn() -> HashSet<Key> + Send + Sync>;

/// A metric with labels. prometheus does not export the types that would name one otherwise.
pub(super) trait Labelled: Collector + Clone + 'static {
    type One;

    fn one(&self, labels: &[String]) -> Self::One;
    fn remove(&self, labels: &[String]);
}

impl<B: MetricVecBuilder + 'static> Labelled for MetricVec<B> {
    type One = B::M;

    fn one(&self, labels: &[String]) -> B::M {
        self.with_label_values(labels)
    }

    fn remove(&self, labels: &[String]) {
        drop(self.remove_label_values(labels));
    }
}

/// A metric whose series go once their subject is gone, and they have stood still for a while.
pub(super) struct Series<M> {
    metric: M,
    subjects: Subjects,
    clock: Clock,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// For each namespace, the latest count of each series, by its labels.
    counts: HashMap<String, HashMap<Vec<String>, Count>>,
    next_sweep: Timestamp,
}

struct Count {
    subject: Key,
    at: Timestamp,
}

impl<M: Labelled> Series<M> {
    pub(super) fn register(
        registry: &Registry,
        metric: Result<M>,
        clock: &Clock,
        subjects: &Subjects,
    ) -> Result<Arc<Self>> {
        let series = Arc::new(Self {
            metric: metric?,
            subjects: Arc::clone(subjects),
            clock: clock.clone(),
            ledger: Mutex::default(),
        });
        let scraped = Arc::clone(&series);
        on_scrape(registry, Ok(series.metric.clone()), move |_| {
            scraped.sweep(&mut scraped.ledger.lock());
        })?;
        Ok(series)
    }

    /// The series in which to count something of `subject`.
    pub(super) fn of(&self, subject: Key, labels: &[&str]) -> M::One {
        let at = self.clock.now();
        let mut ledger = self.ledger.lock();
        // Nobody may be scraping.
        if ledger.next_sweep <= at {
            self.sweep(&mut ledger);
        }
        let namespace = subject.namespace().unwrap_or_default().to_owned();
        let known = ledger.counts.entry(namespace).or_default();
        let mut labels: Vec<String> = labels.iter().copied().map(str::to_owned).collect();
        if known.len() >= MOST_SERIES && !known.contains_key(&labels) {
            let names = self.metric.desc().into_iter().flat_map(|desc| &desc.variable_labels);
            for (value, _) in labels
                .iter_mut()
                .zip(names)
                .filter(|(_, name)| NAMING.contains(&name.as_str()))
            {
                OTHER.clone_into(value);
            }
        }
        let series = self.metric.one(&labels);
        known.insert(labels, Count { subject, at });
        series
    }

    fn sweep(&self, ledger: &mut Ledger) {
        let now = self.clock.now();
        let subjects = (self.subjects)();
        let mut dropped = HashSet::new();
        for known in ledger.counts.values_mut() {
            let is_over = |count: &Count| later(count.at, LINGER) <= now && !subjects.contains(&count.subject);
            dropped.extend(known.extract_if(|_, count| is_over(count)).map(|(labels, _)| labels));
        }
        ledger.counts.retain(|_, known| !known.is_empty());
        // Namespaces share the series of a metric that has no label for them.
        for labels in ledger.counts.values().flat_map(HashMap::keys) {
            dropped.remove(labels);
        }
        for labels in dropped {
            self.metric.remove(&labels);
        }
        ledger.next_sweep = later(now, LINGER);
    }
}

#[cfg(test)]
mod tests {
    use prometheus::{IntCounterVec, Opts};
    use testkit::checks::TestClock;

    use super::*;

    #[test]
    fn a_namespace_gets_only_its_share_of_series_and_gets_it_back() {
        let time = TestClock::default();
        let read = time.clone();
        let subjects: Subjects = Arc::new(|| [Key::new("calm", "7")].into());
        let counter = IntCounterVec::new(Opts::new("made", "Made."), &["warmpool_name"]);
        let series = Series::register(
            &Registry::new(),
            counter,
            &Clock::from_fn(move || read.now()),
            &subjects,
        )
        .unwrap();
        let count = |namespace: &str, name: &str| {
            let counter = series.of(Key::new(namespace, name), &[name]);
            counter.inc();
            counter.get()
        };
        assert!((0..MOST_SERIES).all(|number| count("busy", &number.to_string()) == 1));
        assert_eq!([count("busy", "a"), count("busy", "b"), count("busy", "7")], [1, 2, 2]);
        assert_eq!([count("calm", "a"), count("calm", "7")], [1, 3]);

        time.advance(LINGER);
        assert_eq!([count("busy", "a"), count("busy", "b"), count("calm", "7")], [1, 1, 4]);
    }
}
