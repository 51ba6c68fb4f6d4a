use std::{fmt, time::Duration};

/// What a process has used from its start until its last write.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) time: Duration,
    pub(crate) cpu: Duration,
    /// What the control plane has used meanwhile.
    pub(crate) server_cpu: Duration,
    pub(crate) memory: u64,
}

impl Cost {
    /// Of each figure apart.
    pub(crate) fn median<'a>(runs: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self {
            time: median(runs.clone().map(|run| run.time)),
            cpu: median(runs.clone().map(|run| run.cpu)),
            server_cpu: median(runs.clone().map(|run| run.server_cpu)),
            memory: median(runs.map(|run| run.memory)),
        }
    }
}

pub(crate) fn median<T: Ord>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}

/// The ratios of pairs of runs. The machine's speed drifts, and a pair shares the drift.
#[derive(Clone, Copy)]
pub(crate) struct Ratios {
    pub(crate) least: f64,
    pub(crate) median: f64,
    pub(crate) most: f64,
}

impl Ratios {
    pub(crate) fn of(pairs: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let mut ratios: Vec<f64> = pairs.into_iter().map(|(ours, theirs)| ours / theirs).collect();
        ratios.sort_by(f64::total_cmp);
        Self {
            least: ratios[0],
            median: ratios[ratios.len() / 2],
            most: ratios[ratios.len() - 1],
        }
    }
}

impl fmt::Display for Ratios {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.median, self.least, self.most)
    }
}

pub(crate) fn quantile(sorted: &[Duration], percent: usize) -> Duration {
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
