use std::io::{IsTerminal, stderr};

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Registry, filter::Targets, fmt, layer::SubscriberExt, reload, util::SubscriberInitExt};

/// Libraries whose debug lines are noise, and may quote requests.
const LIBRARIES: [&str; 7] = ["h2", "hyper", "hyper_util", "kube_client", "rustls", "tonic", "tower"];

#[derive(Debug, Args)]
pub(super) struct LogFlags {
    /// One of error, warn, info, debug and trace; otherwise info, or warn for `plan`
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<LevelFilter>,
    /// The form of log lines, which go to standard error; otherwise json, or text for `plan`
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
}

/// The form of log lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum LogFormat {
    /// One JSON object per line
    Json,
    /// For people
    #[value(alias = "console")]
    Text,
}

/// Changes the log level of a running program.
#[derive(Clone, Debug)]
pub struct LogControl(Option<reload::Handle<Targets, Registry>>);

impl LogControl {
    /// Does nothing if `--log-level` was given.
    pub fn set_level(&self, level: LevelFilter) {
        // An error only says that the program has installed a subscriber of its own.
        let _ = self.0.as_ref().map(|handle| handle.reload(filter(level)));
    }
}

fn filter(level: LevelFilter) -> Targets {
    Targets::new()
        .with_default(level)
        .with_targets(LIBRARIES.map(|name| (name, level.min(LevelFilter::INFO))))
}

impl LogFlags {
    /// `interactive` is for commands that a person runs and reads.
    pub(super) fn install(
        &self,
        app_level: Option<LevelFilter>,
        app_format: Option<LogFormat>,
        interactive: bool,
    ) -> LogControl {
        let (level, format) = if interactive {
            (LevelFilter::WARN, LogFormat::Text)
        } else {
            (LevelFilter::INFO, LogFormat::Json)
        };
        let level = self.log_level.or(app_level).unwrap_or(level);
        let format = self.log_format.or(app_format).unwrap_or(format);
        let (filter, handle) = reload::Layer::new(filter(level));
        let json = || {
            fmt::layer()
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .with_writer(stderr)
        };
        let text = || {
            fmt::layer()
                .with_target(false)
                .with_ansi(stderr().is_terminal())
                .with_writer(stderr)
        };
        let subscriber = tracing_subscriber::registry().with(filter);
        // An error only says that the program has installed a subscriber of its own.
        let _ = subscriber
            .with((format == LogFormat::Json).then(json))
            .with((format == LogFormat::Text).then(text))
            .try_init();
        std::panic::set_hook(Box::new(|panic| tracing::error!(panic = panic.to_string(), "panicked")));
        LogControl(self.log_level.is_none().then_some(handle))
    }
}
