use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use tracing::level_filters::LevelFilter;

use super::{
    backends::Backend,
    ignored::IgnoredFlags,
    logs::LogFormat,
    settings::{Fatal, Settings},
};
use crate::{Client, Runtime, rbac::RuleSet};

/// A controller as a program. The implementing type holds its flags, and its doc comment is the
/// program's description in `--help`.
pub trait App: clap::Args + Sized {
    /// The program's name, which is also the default name of its Lease.
    const NAME: &'static str;
    /// What `--version` prints.
    const VERSION: &'static str;
    /// Whether losing the Lease ends the process with 0 instead of 1.
    const LEASE_LOSS_IS_SUCCESS: bool = false;
    /// The flags that are accepted and have no effect.
    const IGNORED_FLAGS: IgnoredFlags = IgnoredFlags::NONE;
    /// What the `rbac` command prints, beside the rules that every controller has.
    const RBAC: &'static [RuleSet] = &[];

    /// Whether an installation can serve some namespaces and leave the others. It then has `--watch-namespaces`.
    const IS_NAMESPACED: bool = true;
    /// The service's name in traces.
    const TRACED_AS: &'static str = Self::NAME;

    /// How many threads do its work, if the machine has as many cores. A controller waits for the API server, and
    /// handing each reply from one thread to another costs more than the work on it.
    const THREADS: usize = 1;

    /// What the `crds` command prints.
    fn crds() -> Vec<CustomResourceDefinition>;

    /// Adjusts the command line, for example to give a common flag a second name.
    fn customize(command: clap::Command) -> clap::Command {
        command
    }

    /// Reads what the flags point to, such as a config file, before there is a log or a client.
    fn load(&mut self) -> Result<(), Fatal> {
        Ok(())
    }

    /// The level that the controller's own flags ask for. `--log-level` overrides it.
    fn log_level(&self) -> Option<LevelFilter> {
        None
    }

    /// The format that the controller's own flags ask for. `--log-format` overrides it.
    fn log_format(&self) -> Option<LogFormat> {
        None
    }

    /// The webhooks and APIServices for which `plan` checks that they keep a backend. The first match counts.
    fn backends(&self) -> Vec<Backend> {
        Vec::new()
    }

    /// Changes the defaults. The common flags override the result.
    fn configure(&self, _settings: &mut Settings) {}

    /// Changes how the API server is reached.
    fn adjust_connection(&self, _config: &mut kube::Config) {}

    /// Does a job that a flag asks for in place of the run, and gives its outcome. With `None`, the
    /// controller starts.
    fn run_instead(&self, _client: &Client) -> impl Future<Output = Option<Result<(), Fatal>>> {
        async { None }
    }

    /// Adds the controller's caches, loops and listeners to `runtime`, which may be a dry run.
    fn install(self, runtime: &mut Runtime, settings: &Settings) -> impl Future<Output = Result<(), Fatal>>;
}
