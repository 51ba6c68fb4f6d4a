//! `grant rotate-key`. It reads only the metadata of the key's Secret.

use clap::Args;
use grant_issuer::api::{DEFAULT_KEY_SECRET, PROMOTE_AT_ANNOTATION, ROTATE_ANNOTATION, ROTATED_FOR_ANNOTATION};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Secret};
use kube_utils::Key;

use super::wait::{Step, Waiting, tell};
use crate::{
    cli,
    cluster::{Cluster, Extent, Filter, Object, Survey},
    controller::GRANT_ISSUER,
    error::{Error, Outcome},
    installations::{self, ChoiceError, Installation},
    kind::Kind,
    terminal,
};

#[derive(Debug, Args)]
#[command(mut_arg("timeout", |flag| flag.default_value("5m")))]
pub(crate) struct RotateFlags {
    /// The installation in this namespace, or of this name, if there are several
    #[arg(long, value_name = "NAMESPACE[/NAME]")]
    installation: Option<String>,
    /// The key's Secret, in --namespace; otherwise the installation's
    #[arg(long, value_name = "NAME", value_parser = cli::name, conflicts_with = "installation")]
    secret: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub(crate) async fn rotate_key(cluster: &Cluster, flags: &RotateFlags) -> Result<Outcome, Error> {
    let key = if let Some(name) = &flags.secret {
        Key::new(&cluster.namespace, name)
    } else {
        let survey = Survey::begin(cluster).await?;
        let found = installations::choose(&survey, &[&GRANT_ISSUER], flags.installation.as_deref()).await;
        survey.into_gaps().iter().for_each(|gap| terminal::warn(&gap.message));
        key_secret(&found.installations)?
    };
    let kind = Kind::of::<Secret>();
    if !cluster
        .annotate(&kind, &key, ROTATE_ANNOTATION, Some(&Timestamp::now().to_string()))
        .await?
    {
        return Err(Error::Missing(format!("Secret {key}")));
    }
    tell(format!("Secret {key} asks for a new key"))?;
    if !flags.waiting.no_wait {
        let judge = async |secret: &Object| match step(secret) {
            Step::Waiting(doing) if !is_acted_on(secret) => {
                Step::Waiting(last_warning(cluster, secret).await.unwrap_or(doing))
            }
            step => step,
        };
        flags.waiting.follow(cluster, &kind, &key, judge).await?;
        tell("the new key signs; the old one is published until its last token has expired")?;
    }
    Ok(Outcome::Fine)
}

fn key_secret(installations: &[Installation]) -> Result<Key, ChoiceError> {
    let installation = match installations {
        [] => return Err(ChoiceError::NoIssuer),
        [only] => only,
        several => {
            return Err(ChoiceError::SeveralIssuers(
                several.iter().map(|it| it.key().to_string()).collect(),
            ));
        }
    };
    let Some(deployed) = &installation.deployment else {
        return Ok(installation.lease.sibling(DEFAULT_KEY_SECRET));
    };
    let launch = &deployed.launch;
    let namespace = launch.flag(&["namespace"]).unwrap_or(launch.own_namespace());
    let secret = Key::new(namespace, launch.flag(&["key-secret"]).unwrap_or(DEFAULT_KEY_SECRET));
    // Whoever wrote the Deployment need have no rights there.
    if secret.namespace() == deployed.key.namespace() {
        Ok(secret)
    } else {
        Err(ChoiceError::ForeignSecret {
            deployment: deployed.key.clone(),
            secret,
        })
    }
}

/// A later request of someone else's replaces ours, and serves as well.
fn step(secret: &Object) -> Step {
    match (is_acted_on(secret), secret.annotation(PROMOTE_AT_ANNOTATION)) {
        _ if secret.annotation(ROTATE_ANNOTATION).is_none() => Step::Failed("someone has withdrawn the request".into()),
        (false, None) => Step::Waiting("waiting for grant-issuer to make a key".into()),
        (false, Some(time)) => Step::Waiting(format!("an earlier rotation comes first, at {time}")),
        (true, Some(time)) => Step::Waiting(format!(
            "the new key is published, and signs from {time}, once agents have it"
        )),
        (true, None) => Step::Done,
    }
}

fn is_acted_on(secret: &Object) -> bool {
    secret.annotation(ROTATE_ANNOTATION) == secret.annotation(ROTATED_FOR_ANNOTATION)
}

/// A Secret has no status, so what is wrong with it is in Events. They only improve the message.
async fn last_warning(cluster: &Cluster, secret: &Object) -> Option<String> {
    let filter = Filter {
        fields: Some(format!(
            "type=Warning,reason=InvalidKey,involvedObject.uid={}",
            secret.metadata.uid
        )),
        ..Filter::within(secret.metadata.namespace.as_deref())
    };
    let events = cluster
        .list::<Event>(&Kind::of::<Event>(), &filter, Extent::Whole)
        .await
        .ok()?;
    let last = events
        .into_iter()
        .flatten()
        .max_by_key(|event| event.last_timestamp.clone())?;
    Some(format!(
        "no key has been made yet; the last Warning was {}: {}",
        last.reason?, last.message?
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::object;

    #[test]
    fn a_rotation_is_done_when_the_key_for_the_last_request_signs() {
        let at = |annotations: Value| {
            format!(
                "{:?}",
                step(&object(&json!({"metadata": {"annotations": annotations}})))
            )
        };
        assert!(at(json!({ROTATE_ANNOTATION: "2", ROTATED_FOR_ANNOTATION: "1"})).contains("to make a key"));
        assert!(
            at(json!({ROTATE_ANNOTATION: "2", ROTATED_FOR_ANNOTATION: "1", PROMOTE_AT_ANNOTATION: "noon"}))
                .contains("earlier")
        );
        assert!(
            at(json!({ROTATE_ANNOTATION: "2", ROTATED_FOR_ANNOTATION: "2", PROMOTE_AT_ANNOTATION: "noon"}))
                .contains("signs from noon")
        );
        assert_eq!(at(json!({ROTATE_ANNOTATION: "2", ROTATED_FOR_ANNOTATION: "2"})), "Done");
        assert!(at(json!({})).starts_with("Failed"));
    }
}
