//! `pause` and `resume`.

use clap::Args;
use grant_issuer::CapacityGrant;
use kube_utils::{
    Key, conditions,
    status::{PAUSED, PAUSED_ANNOTATION},
};

use super::wait::{Step, Waiting, tell};
use crate::{
    cluster::{Cluster, Object},
    error::{Error, Outcome},
    health::{Health, State, conditions_of, pauses},
    kind::{Kind, Served},
    selection::{self, Selection, SelectionError},
    terminal,
};

#[derive(Debug, Args)]
#[command(mut_arg("timeout", |flag| flag.default_value("1m")))]
pub(crate) struct PauseFlags {
    /// The objects
    #[arg(value_name = "KIND/NAME", required = true)]
    objects: Vec<String>,
    /// Why, for whoever finds them paused
    #[arg(long, value_name = "TEXT", default_value = "true", hide_default_value = true, value_parser = reason)]
    reason: String,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(Debug, Args)]
pub(crate) struct ResumeFlags {
    /// The objects
    #[arg(value_name = "KIND/NAME", required = true)]
    objects: Vec<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub(crate) async fn pause(cluster: &Cluster, flags: &PauseFlags) -> Result<Outcome, Error> {
    let targets = targets(cluster, &flags.objects)?;
    if targets.iter().any(|(served, _)| served.kind.is::<CapacityGrant>()) {
        terminal::warn("a paused grant is not renewed, so its agent stops serving when its token expires");
    }
    Ok(set(cluster, targets, Some(&flags.reason), &flags.waiting).await)
}

pub(crate) async fn resume(cluster: &Cluster, flags: &ResumeFlags) -> Result<Outcome, Error> {
    Ok(set(cluster, targets(cluster, &flags.objects)?, None, &flags.waiting).await)
}

fn targets(cluster: &Cluster, words: &[String]) -> Result<Vec<(&'static Served, Key)>, SelectionError> {
    let target = |Selection { served, name }: Selection| match name {
        _ if !served.can_pause() => Err(SelectionError::NotPausable(served.kind.name.clone())),
        Some(name) => Ok((served, served.kind.key(&cluster.namespace, &name))),
        None => Err(SelectionError::Unnamed(served.kind.name.clone())),
    };
    selection::parse(words)?.into_iter().map(target).collect()
}

/// Annotates them all before it waits for any, and one that fails holds up no other.
async fn set(
    cluster: &Cluster,
    targets: Vec<(&'static Served, Key)>,
    reason: Option<&str>,
    waiting: &Waiting,
) -> Outcome {
    let mut outcome = Outcome::Fine;
    let mut fail = |error: Error| {
        terminal::complain(error);
        outcome = Outcome::Failed;
    };
    let mut annotated = Vec::new();
    for (served, key) in targets {
        match cluster.annotate(&served.kind, &key, PAUSED_ANNOTATION, reason).await {
            Ok(true) => annotated.push((served, key)),
            Ok(false) => fail(Error::Missing(format!("{} {key}", served.kind.name))),
            Err(error) => fail(error.into()),
        }
    }
    for (served, key) in annotated {
        confirm(cluster, served, &key, reason.is_some(), waiting)
            .await
            .unwrap_or_else(&mut fail);
    }
    outcome
}

async fn confirm(
    cluster: &Cluster,
    served: &Served,
    key: &Key,
    is_pause: bool,
    waiting: &Waiting,
) -> Result<(), Error> {
    let kind = &served.kind;
    let subject = format!("{} {key}", kind.name);
    if waiting.no_wait || !served.has_conditions {
        return tell(format!(
            "{subject} is marked as {}",
            if is_pause { "paused" } else { "not paused" }
        ));
    }
    if is_pause {
        waiting
            .follow(cluster, kind, key, async |object| pausing(served, object))
            .await?;
        return tell(format!("{subject} is paused"));
    }
    let object = waiting
        .follow(cluster, kind, key, async |object| resuming(kind, object))
        .await?;
    tell(format!(
        "{subject} is resumed, and {:?}",
        Health::of(kind, &object).state
    ))
}

/// The condition says that the controller has seen the annotation, and has ended its last pass.
fn pausing(served: &Served, object: &Object) -> Step {
    if !object.annotation(PAUSED_ANNOTATION).is_some_and(pauses) {
        Step::Failed("someone has resumed it".into())
    } else if says_paused(object) {
        Step::Done
    } else {
        Step::Waiting(format!("waiting for {} to take note", served.controller.name))
    }
}

fn resuming(kind: &Kind, object: &Object) -> Step {
    let health = Health::of(kind, object);
    match health.state {
        _ if health.paused.is_some() => Step::Failed("someone has paused it again".into()),
        _ if says_paused(object) => Step::Waiting("waiting for the controller to take note".into()),
        State::Ready | State::Inactive => Step::Done,
        State::Stalled => Step::Failed(health.cause()),
        _ => Step::Waiting(health.cause()),
    }
}

fn says_paused(object: &Object) -> bool {
    conditions::find(&conditions_of(object), PAUSED).is_some()
}

fn reason(text: &str) -> Result<String, &'static str> {
    pauses(text)
        .then(|| text.to_owned())
        .ok_or("that word means that the object is not paused")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{condition, object};

    #[test]
    fn a_status_from_during_the_pause_does_not_end_a_resume() {
        let step = |conditions: Value| {
            resuming(
                &Kind::of::<CapacityGrant>(),
                &object(&json!({"metadata": {}, "status": {"conditions": conditions}})),
            )
        };
        let (ready, unready) = (
            condition("Ready", "True", "Serving"),
            condition("Ready", "False", "Why"),
        );
        assert!(matches!(
            step(json!([ready, condition("Paused", "True", "Paused")])),
            Step::Waiting(_)
        ));
        assert_eq!(step(json!([ready])), Step::Done);
        assert_eq!(
            step(json!([unready, condition("Reconciling", "True", "Why")])),
            Step::Waiting("Why".into())
        );
        assert_eq!(
            step(json!([unready, condition("Stalled", "True", "Why")])),
            Step::Failed("Why".into())
        );
    }
}
