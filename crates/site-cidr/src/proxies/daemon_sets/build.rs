//! A Site's DaemonSet, as a child.

use k8s_openapi::{
    api::apps::v1::{DaemonSet, DaemonSetSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube_utils::children::{Adoption, Child, Step};

use crate::{
    api::Site,
    kube_proxy::{NAME_LABEL, daemon_set::successor, spec},
};

/// `None` if the Site can have none. One that it has then stays as it is.
pub(super) fn desired(site: &Site, stored: Option<&DaemonSet>, namespace: &str, image: &str) -> Option<Child> {
    let set = successor(site, stored, namespace, image)?;
    let mut wanted = with_defaults(spec(&set)?.clone());
    // Another selector means a deletion, for which the name alone is not enough.
    let adoption = match stored.and_then(spec) {
        Some(stored) if stored.selector == wanted.selector => Adoption::Orphan,
        _ => Adoption::Labelled(NAME_LABEL),
    };
    let ours = child(&set, &wanted).adopting(adoption);

    // Another controller's wording of the script is no cause to restart every kube-proxy.
    let mut running = stored.and_then(spec).cloned().unwrap_or_default();
    if let Some((wanted, running)) = script(&mut wanted).zip(script(&mut running)) {
        wanted.clone_from(running);
    }
    let theirs = child(&set, &wanted).adopting(adoption);
    let restarts_anyway = match theirs.step(site, stored) {
        Step::Patch(patch) => patch.pointer("/spec/template").is_some(),
        step => step != Step::Leave,
    };
    Some(if restarts_anyway { ours } else { theirs })
}

fn child(set: &DaemonSet, spec: &DaemonSetSpec) -> Child {
    #[allow(clippy::useless_conversion, reason = "the field is an Option before Kubernetes 1.37")]
    let set = DaemonSet {
        spec: spec.clone().into(),
        ..set.clone()
    };
    // It has no owner reference, as upstream's has none. It goes when a pass finds its Site gone.
    Child::new(&set)
        .retained()
        .exact(&["/spec/template/spec", "/spec/updateStrategy"])
        .immutable(&["/spec/selector"])
        .unrecorded()
        .unconfirmed()
}

fn script(spec: &mut DaemonSetSpec) -> Option<&mut String> {
    spec.template
        .spec
        .as_mut()?
        .init_containers
        .as_mut()?
        .first_mut()?
        .command
        .as_mut()?
        .get_mut(2)
}

/// The spec as the API server stores it, as far as our DaemonSets leave anything to it.
fn with_defaults(mut spec: DaemonSetSpec) -> DaemonSetSpec {
    let fill = |field: &mut Option<String>, default: &str| _ = field.get_or_insert_with(|| default.to_owned());
    if let Some(rolling) = spec
        .update_strategy
        .as_mut()
        .and_then(|strategy| strategy.rolling_update.as_mut())
    {
        rolling.max_surge.get_or_insert(IntOrString::Int(0));
    }
    let pod = spec.template.spec.get_or_insert_default();
    fill(&mut pod.dns_policy, "ClusterFirst");
    fill(&mut pod.restart_policy, "Always");
    fill(&mut pod.scheduler_name, "default-scheduler");
    pod.service_account.clone_from(&pod.service_account_name);
    pod.security_context.get_or_insert_default();
    pod.termination_grace_period_seconds.get_or_insert(30);
    for container in pod.init_containers.iter_mut().flatten().chain(&mut pod.containers) {
        fill(&mut container.termination_message_path, "/dev/termination-log");
        fill(&mut container.termination_message_policy, "File");
    }
    spec
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        fixtures::{NOON, east, merged, patched, site},
        kube_proxy::APP,
        proxies::daemon_sets::decide::is_unwanted,
    };

    fn step(site: &Site, stored: Option<&DaemonSet>) -> Option<Step> {
        desired(site, stored, "system", "proxy:1").map(|child| child.step(site, stored))
    }

    /// The DaemonSet of [`east`] with what an API server adds, and then with `edit` made to its JSON.
    fn stored(edit: impl FnOnce(&mut Value)) -> DaemonSet {
        let Some(Step::Create(created)) = step(&east(), None) else {
            panic!()
        };
        let defaults = json!({"spec": {
            "revisionHistoryLimit": 10,
            "updateStrategy": {"rollingUpdate": {"maxSurge": 0}},
            "template": {"spec": {
                "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
                "securityContext": {}, "serviceAccount": APP, "terminationGracePeriodSeconds": 30,
            }},
        }});
        let mut set = merged(created, &defaults);
        for list in ["initContainers", "containers"] {
            let defaults =
                json!({"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"});
            json_patch::merge(&mut set["spec"]["template"]["spec"][list][0], &defaults);
        }
        edit(&mut set);
        serde_json::from_value(set).unwrap()
    }

    fn taken_over() -> DaemonSet {
        stored(|set| set["spec"]["template"]["spec"]["initContainers"][0]["command"][2] = json!("another script"))
    }

    fn repaired(set: &DaemonSet) -> DaemonSet {
        let Some(Step::Patch(patch)) = step(&east(), Some(set)) else {
            panic!("no patch")
        };
        patched(set, &patch)
    }

    #[test]
    fn defaults_extra_metadata_and_another_script_are_not_drift() {
        let decorated = patched(
            &stored(|_| ()),
            &json!({"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}),
        );
        let restarted = patched(
            &stored(|_| ()),
            &json!({"spec": {"template": {"metadata": {"annotations": {"e": "f"}}}}}),
        );
        for set in [decorated, restarted, taken_over()] {
            assert_eq!(step(&east(), Some(&set)), Some(Step::Leave));
        }
    }

    #[test]
    fn drift_is_reverted() {
        let pod = |fields| json!({"spec": {"template": {"spec": fields}}});
        for drift in [
            json!({"metadata": {"labels": {NAME_LABEL: null}}}),
            json!({"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}}),
            json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1}}}}),
            pod(json!({"nodeSelector": {"extra": "yes"}})),
            pod(json!({"dnsPolicy": "Default", "hostPID": true})),
            pod(json!({"initContainers": null})),
            pod(json!({"containers": [{"name": "kube-proxy", "image": "proxy:0"}]})),
        ] {
            assert_eq!(repaired(&patched(&stored(|_| ()), &drift)), stored(|_| ()), "{drift}");
        }
    }

    #[test]
    fn mending_a_label_restarts_no_pod() {
        assert_eq!(
            repaired(&patched(&taken_over(), &json!({"metadata": {"labels": null}}))),
            taken_over()
        );
    }

    #[test]
    fn it_is_deleted_for_another_selector_or_with_its_site() {
        let reselected = stored(|set| set["spec"]["selector"]["matchLabels"]["extra"] = json!("yes"));
        assert_eq!(step(&east(), Some(&reselected)), Some(Step::Recreate));
        assert!(is_unwanted(&stored(|_| ()), "east"));
    }

    #[test]
    fn one_with_neither_our_label_nor_our_selector_is_a_namesake() {
        let foreign = stored(|set| {
            set["metadata"]["labels"] = json!({"app": "theirs"});
            set["spec"]["selector"]["matchLabels"] = json!({"app": "theirs"});
        });
        assert_eq!(step(&east(), Some(&foreign)), Some(Step::Namesake));
    }

    #[test]
    fn it_is_left_alone_if_unlabelled_or_terminating_or_if_its_site_has_no_range() {
        for metadata in [json!({"labels": null}), json!({"deletionTimestamp": NOON})] {
            assert!(!is_unwanted(
                &patched(&stored(|_| ()), &json!({"metadata": metadata})),
                "east"
            ));
        }
        let rangeless = site("east", &json!({"podCidrAssignments": []}));
        assert_eq!(step(&rangeless, Some(&stored(|_| ()))), None);
    }
}
