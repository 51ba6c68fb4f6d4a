//! The process around a controller: flags, logs, signals and exit codes.
//!
//! Implement [`App`] on the controller's flags and call [`main`]. That gives the program the
//! common options, an admin server, leader election, and the `crds`, `rbac` and `plan` commands.

mod app;
mod backends;
mod cli;
mod go_flags;
mod ignored;
mod listener;
mod logs;
mod manifests;
mod settings;
mod telemetry;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    num::NonZero,
    process::ExitCode,
    time::Duration,
};

use prometheus::Registry;

use self::cli::{CommonFlags, CrdFlags, Invocation, Output, PlanFlags};
pub use self::{
    app::App,
    backends::Backend,
    ignored::IgnoredFlags,
    listener::{BindAddress, Listener},
    logs::{LogControl, LogFormat},
    manifests::read_manifests,
    settings::{Fatal, Settings},
};
use crate::{
    Election, Key, Runtime, RuntimeError, client::uses_service_account, connect, crd, load_context, rbac,
    runtime::stop_on_signal,
};

const LINGER: Duration = Duration::from_secs(5);
const WRITES_ARE_DUE: u8 = 2;

/// Runs `A` as the whole process.
///
/// The exit code is 0 after SIGTERM or SIGINT, 1 after any error, a usage error included, and 2 if
/// `plan` finds writes that are due. With none due, it gives 0 only if it finds no problem either.
pub fn main<A: App>() -> ExitCode {
    let outcome = match cli::parse::<A>(std::env::args_os()) {
        Ok(Invocation::Run(flags, mut app)) => app.load().and_then(|()| block_on(A::THREADS, run(flags, app))),
        Ok(Invocation::Plan(flags, mut app, own)) => {
            app.load().and_then(|()| block_on(A::THREADS, plan(flags, app, own)))
        }
        Ok(Invocation::Crds(flags)) => crds::<A>(&flags),
        Ok(Invocation::Rbac) => rules::<A>(),
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    outcome.unwrap_or_else(|error| {
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!("{error}");
        } else {
            eprintln!("{}: {error}", A::NAME);
        }
        ExitCode::FAILURE
    })
}

fn block_on(most_threads: usize, work: impl Future<Output = Result<ExitCode, Fatal>>) -> Result<ExitCode, Fatal> {
    let threads = std::thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(most_threads.max(1));
    let executor = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()?;
    let outcome = executor.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    executor.shutdown_background();
    outcome
}

async fn run<A: App>(flags: CommonFlags, app: A) -> Result<ExitCode, Fatal> {
    let log = flags.logs.install(app.log_level(), app.log_format(), false);
    let stop = stop_on_signal()?;
    tracing::info!(version = A::VERSION, "starting {}", A::NAME);
    let start = async {
        let (client, settings) = prepare(&flags, &app, log).await?;
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let mut runtime = Runtime::new(client, &registry)?;
        if let Some(outcome) = app.run_instead(runtime.client()).await {
            return outcome.map(|()| None);
        }
        set_scope::<A>(&mut runtime, &settings);
        flags.telemetry.install::<A>(&mut runtime, &settings).await?;
        app.install(&mut runtime, &settings).await?;
        if let Some(addr) = &settings.admin_addr {
            runtime
                .listen(addr, runtime.admin_routes(flags.debug_from_anywhere))
                .await?;
        }
        // Upstream's Deployments have no `preStop` hook, and some of their webhooks fail open.
        if uses_service_account(flags.kubeconfig.as_deref()) {
            runtime.linger(LINGER);
        }
        if settings.leader_elect {
            runtime.elect(settings.election);
        }
        Ok(Some(runtime))
    };
    if let Some(runtime) = stop.run_until_cancelled(start).await.transpose()?.flatten() {
        match tokio::spawn(runtime.run(stop)).await? {
            Err(RuntimeError::LeaseLost) if A::LEASE_LOSS_IS_SUCCESS => {}
            outcome => outcome?,
        }
    }
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

async fn plan<A: App>(flags: CommonFlags, app: A, own: PlanFlags) -> Result<ExitCode, Fatal> {
    let (client, settings) = prepare(
        &flags,
        &app,
        flags.logs.install(app.log_level(), app.log_format(), true),
    )
    .await?;
    let proposal = own.manifests.read(client.default_namespace(), &A::crds())?;
    let mut runtime = Runtime::dry_run(client)?;
    runtime.client().propose(proposal);
    set_scope::<A>(&mut runtime, &settings);
    let backends = app.backends();
    app.install(&mut runtime, &settings).await?;
    let client = runtime.client().clone();
    let mut plan = runtime.plan().await?;
    backends::check(&client, &backends, &mut plan).await;
    print(&match own.output {
        Output::Text => plan.to_string(),
        Output::Json => serde_json::to_string_pretty(&plan)? + "\n",
    })?;
    Ok(match (plan.is_complete(), plan.is_empty()) {
        (true, false) => ExitCode::from(WRITES_ARE_DUE),
        (true, true) if !plan.has_problems() => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}

fn set_scope<A: App>(runtime: &mut Runtime, settings: &Settings) {
    runtime.serve_only(settings.watch_namespaces.clone());
    if settings.claims {
        let installation = Key::new(&settings.election.namespace, &settings.election.name);
        runtime.claim(A::NAME, &installation, A::IS_NAMESPACED);
    }
}

fn crds<A: App>(flags: &CrdFlags) -> Result<ExitCode, Fatal> {
    for mut definition in A::crds() {
        if flags.default_status {
            definition = crd::with_default_status(definition);
        }
        print(&format!("---\n{}", serde_saphyr::to_string(&definition)?))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn rules<A: App>() -> Result<ExitCode, Fatal> {
    let sets = A::RBAC.iter().chain(rbac::COMMON);
    let by_name: BTreeMap<&str, &[rbac::Rule]> = sets.map(|set| (set.name, set.rules)).collect();
    print(&serde_saphyr::to_string(&by_name)?)?;
    Ok(ExitCode::SUCCESS)
}

async fn prepare<A: App>(flags: &CommonFlags, app: &A, log: LogControl) -> Result<(kube::Client, Settings), Fatal> {
    if !flags.ignored.is_empty() {
        tracing::warn!(
            flags = flags.ignored.join(" "),
            "ignoring flags for features that {} does not have",
            A::NAME
        );
    }
    let mut config = load_context(flags.kubeconfig.as_deref(), flags.context.as_deref()).await?;
    app.adjust_connection(&mut config);
    let namespace = std::env::var("POD_NAMESPACE")
        .ok()
        .filter(|namespace| !namespace.is_empty());
    let mut settings = Settings {
        is_in_pod: namespace.is_some() || uses_service_account(flags.kubeconfig.as_deref()),
        namespace: namespace.unwrap_or_else(|| config.default_namespace.trim().to_owned()),
        leader_elect: true,
        election: Election::new("", A::NAME),
        watch_namespaces: Vec::new(),
        claims: true,
        admin_addr: None,
        log,
    };
    app.configure(&mut settings);

    if let Some(given) = &flags.watch_namespaces {
        if !A::IS_NAMESPACED {
            return Err(format!("{} serves the whole cluster, and has no --watch-namespaces", A::NAME).into());
        }
        settings.watch_namespaces.clone_from(&given.0);
    }
    let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
    let Settings {
        namespace,
        leader_elect,
        election,
        admin_addr,
        ..
    } = &mut settings;
    *leader_elect = flags.leader_elect.unwrap_or(*leader_elect);
    *admin_addr = flags.admin_addr.clone().or(admin_addr.take());
    election.name = given(&flags.leader_election_id).unwrap_or_else(|| election.name.clone());
    election.namespace = given(&flags.leader_election_namespace).unwrap_or_else(|| election.namespace.clone());
    if election.namespace.is_empty() {
        election.namespace.clone_from(namespace);
    }
    Ok((connect(config, &format!("{}/{}", A::NAME, A::VERSION))?, settings))
}

/// Like `print!`, but a reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
