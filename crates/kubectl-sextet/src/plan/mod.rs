//! `plan`: each controller's own, started as its Deployment would start it.

mod arguments;
mod child;
mod concern;
mod render;

use std::{collections::BTreeSet, io, path::PathBuf};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{Key, shell::read_manifests};
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use self::child::CONTROLLER_VARIABLE;
use self::{
    arguments::{Invocation, Refusal},
    concern::Concern,
};
use crate::{
    cli::Connection,
    cluster::{CallError, Cluster, Survey},
    controller::{self, Controller},
    error::{Error, Outcome},
    installations::{self, ChoiceError, ConfigMaps, Installation, Launch, parse_flags},
    kind::Kind,
    terminal,
};

#[derive(Debug, Args)]
#[command(after_help = "Exits with 0 if nothing is due and all is well, with 2 if writes are due, and else with 1.")]
pub(crate) struct Flags {
    /// The controller; with --filename, otherwise each that the manifests concern
    #[arg(value_name = "NAME", value_parser = controller_name(), required_unless_present = "filename")]
    controller: Option<&'static Controller>,
    /// Plan as if these manifests had been applied: a file, a folder of them, or - for standard input
    #[arg(long, short, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Only the Deployment in this namespace, or of this name
    #[arg(long, value_name = "NAMESPACE[/NAME]")]
    installation: Option<String>,
    /// Read no Deployment, and use only the flags after --
    #[arg(long, requires = "controller", conflicts_with = "installation")]
    uninstalled: bool,
    /// Take a flag from the Deployment that decides where credentials go, if it has just this value
    #[arg(long, value_name = "FLAG=VALUE")]
    trust: Vec<String>,
    /// How to print it
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Flags for the controller, in place of the Deployment's of the same names
    #[arg(last = true, value_name = "FLAG", requires = "controller")]
    overrides: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Output {
    Text,
    Json,
}

/// One plan to make.
struct Job {
    controller: &'static Controller,
    /// The Deployment, unless the user gives all flags.
    deployment: Result<Option<(Key, Launch)>, ChoiceError>,
}

/// Why one plan was not made. The others still are.
#[derive(Debug, thiserror::Error)]
enum JobError {
    #[error(transparent)]
    Choice(#[from] ChoiceError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("cannot start the plan: {0}")]
    Start(#[from] io::Error),
}

/// An entry of `--output json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    controller: &'static Controller,
    #[serde(skip_serializing_if = "Option::is_none")]
    deployment: Option<Key>,
    exit_code: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub(crate) async fn run(cluster: &Cluster, connection: &Connection, flags: &Flags) -> Result<Outcome, Error> {
    let manifests = read_manifests(&flags.filename).map_err(Error::Manifests)?;
    if !flags.filename.is_empty() {
        let served = cluster.groups().await?.groups;
        let groups: Vec<&str> = served.iter().map(|group| &*group.name).collect();
        concern::check(&manifests, &groups).map_err(|fault| Error::Manifests(fault.into()))?;
    }
    let (jobs, is_complete) = jobs(cluster, flags, &manifests).await?;
    // Where Deployments may be hidden, finding none says nothing.
    let mut worst = if jobs.is_empty() && !is_complete {
        Outcome::Failed
    } else {
        Outcome::Fine
    };
    if jobs.is_empty() && flags.output == Output::Text {
        terminal::print(&[render::nothing(is_complete)])?;
    }
    let mut answers = Vec::new();
    for (index, job) in jobs.into_iter().enumerate() {
        let controller = job.controller;
        let deployment = job
            .deployment
            .as_ref()
            .ok()
            .and_then(Option::as_ref)
            .map(|(key, _)| key.clone());
        if flags.output == Output::Text {
            terminal::print(&render::heading(controller, deployment.as_ref(), index == 0))?;
        }
        let printed = Box::pin(make(cluster, connection, flags, job, &manifests))
            .await
            .unwrap_or_else(|error| child::Printed {
                outcome: Outcome::Failed,
                plan: String::new(),
                log: format!("error: {error}"),
            });
        worst = worst.max(printed.outcome);
        if flags.output == Output::Text {
            terminal::print(&render::plan(&printed.plan))?;
        }
        printed
            .log
            .lines()
            .for_each(|line| terminal::note(terminal::Tone::Plain.of(line)));
        let plan: Option<Value> = serde_json::from_str(&printed.plan).ok();
        let error = plan.is_none().then(|| printed.log.trim().to_owned());
        answers.push(Answer {
            controller,
            deployment,
            exit_code: printed.outcome.code(),
            plan,
            error,
        });
    }
    if flags.output == Output::Json {
        terminal::print_json(&json!({"plans": answers}))?;
    }
    Ok(worst)
}

/// The plans to make, and whether every installation could be seen.
async fn jobs(cluster: &Cluster, flags: &Flags, manifests: &[Value]) -> Result<(Vec<Job>, bool), Error> {
    let concerns: Vec<Concern> = match flags.controller {
        Some(controller) if flags.uninstalled => {
            return Ok((
                vec![Job {
                    controller,
                    deployment: Ok(None),
                }],
                true,
            ));
        }
        Some(controller) => vec![Concern::everything(controller)],
        None => controller::ALL
            .into_iter()
            .filter_map(|it| Concern::of(it, manifests, &cluster.namespace))
            .collect(),
    };
    if concerns.is_empty() {
        return Ok((Vec::new(), true));
    }
    let survey = Survey::begin(cluster).await?;
    let controllers: Vec<&'static Controller> = concerns.iter().map(|concern| concern.controller).collect();
    let found = installations::choose(&survey, &controllers, flags.installation.as_deref()).await;
    survey.into_gaps().iter().for_each(|gap| terminal::warn(&gap.message));

    let mut jobs = Vec::new();
    for concern in concerns {
        let controller = concern.controller;
        let reached: Vec<&Installation> = found.installations.iter().filter(|it| concern.reaches(it)).collect();
        let job = |installation: &&Installation| {
            let deployed = installation
                .deployment
                .as_ref()
                .map(|it| Some((it.key.clone(), it.launch.clone())));
            Job {
                controller,
                deployment: deployed.ok_or(ChoiceError::NoDeployment(controller.name)),
            }
        };
        jobs.extend(reached.iter().map(job));
        if reached.is_empty() && concern.is_own {
            jobs.push(Job {
                controller,
                deployment: Err(concern.fault(&found.installations)),
            });
        }
    }
    Ok((jobs, found.is_complete))
}

async fn make(
    cluster: &Cluster,
    connection: &Connection,
    flags: &Flags,
    job: Job,
    manifests: &[Value],
) -> Result<child::Printed, JobError> {
    let folder = tempfile::tempdir()?;
    let overrides = parse_flags(flags.overrides.iter().cloned());
    let user = arguments::User {
        overrides: &overrides,
        trusted: &flags.trust,
        folder: folder.path(),
    };
    let invocation = match job.deployment? {
        Some((_, launch)) => {
            let mut maps = ConfigMaps::new();
            if launch.flags.iter().any(|(_, value)| value.contains("$(")) {
                read_config_maps(
                    cluster,
                    &launch.namespace,
                    launch.variable_sources().collect(),
                    &mut maps,
                )
                .await?;
            }
            let launch = launch.with(&maps);
            let mounted = arguments::mounted_config_map(job.controller, &launch, &user);
            read_config_maps(
                cluster,
                &launch.namespace,
                mounted.as_deref().into_iter().collect(),
                &mut maps,
            )
            .await?;
            Invocation::of(job.controller, &launch, &maps, &user)?
        }
        None => Invocation::default(),
    };
    Ok(child::run(
        job.controller,
        connection,
        &cluster.namespace,
        flags,
        &invocation,
        manifests,
    )?)
}

async fn read_config_maps(
    cluster: &Cluster,
    namespace: &str,
    names: BTreeSet<&str>,
    maps: &mut ConfigMaps,
) -> Result<(), CallError> {
    for name in names {
        let map: Option<ConfigMap> = cluster
            .get(&Kind::of::<ConfigMap>(), &Key::new(namespace, name))
            .await?;
        maps.insert(name.to_owned(), map.and_then(|map| map.data).unwrap_or_default());
    }
    Ok(())
}

fn controller_name() -> impl TypedValueParser<Value = &'static Controller> {
    PossibleValuesParser::new(controller::ALL.map(|it| it.name))
        .try_map(|name| Controller::named(&name).ok_or("no such controller"))
}
