use std::time::Duration;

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
