//! What in a Pod reaches past its namespace: what the Pod Security Standards' level `baseline` forbids,
//! and the priorities that evict other tenants' Pods. The kubelet itself refuses unsafe sysctls.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{api::PodTemplate, blueprint::spec::items};

pub(super) const HOST_NETWORK: &str = "hostNetwork";

const HARMLESS_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const CONTAINER_TYPES: [&str; 5] = [
    "",
    "container_t",
    "container_init_t",
    "container_kvm_t",
    "container_engine_t",
];
/// The kubelet makes these requests from the node, where no NetworkPolicy applies.
const HANDLERS: [&str; 5] = [
    "/livenessProbe",
    "/readinessProbe",
    "/startupProbe",
    "/lifecycle/postStart",
    "/lifecycle/preStop",
];
const APP_ARMOR_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";

/// The names of the privileges that a Pod made from `template` would have.
pub(super) fn asked_by(template: &PodTemplate) -> BTreeSet<&'static str> {
    let spec = template.spec.to_value();
    let lifts_app_armor = |(key, profile): (&String, &String)| {
        key.starts_with(APP_ARMOR_PREFIX)
            && !(matches!(profile.as_str(), "" | "runtime/default") || profile.starts_with("localhost/"))
    };
    let of_pod = [
        (HOST_NETWORK, spec["hostNetwork"] == true),
        ("hostPID", spec["hostPID"] == true),
        ("hostIPC", spec["hostIPC"] == true),
        (
            "hostPath",
            items(&spec["volumes"]).any(|volume| !volume["hostPath"].is_null()),
        ),
        (
            "priorityClassName",
            text(&spec["priorityClassName"]).starts_with("system-"),
        ),
        (
            "appArmorProfile",
            template.metadata().annotations.iter().any(lifts_app_armor),
        ),
    ];
    let containers = || items(&spec["containers"]).chain(items(&spec["initContainers"]));
    let contexts = containers()
        .chain([&spec])
        .flat_map(|holder| of_context(&holder["securityContext"]));
    let all = of_pod
        .into_iter()
        .chain(containers().flat_map(of_container))
        .chain(contexts);
    all.filter_map(|(name, is_asked)| is_asked.then_some(name)).collect()
}

fn of_container(container: &Value) -> [(&'static str, bool); 2] {
    let names_host = |handler: &Value| {
        ["httpGet", "tcpSocket"]
            .iter()
            .any(|way| !text(&handler[way]["host"]).is_empty())
    };
    [
        (
            "hostPort",
            items(&container["ports"]).any(|port| port["hostPort"].as_i64().is_some_and(|port| port != 0)),
        ),
        (
            "the host of a probe or hook",
            HANDLERS
                .iter()
                .filter_map(|path| container.pointer(path))
                .any(names_host),
        ),
    ]
}

fn of_context(context: &Value) -> [(&'static str, bool); 7] {
    let mut added = items(&context["capabilities"]["add"]);
    let labels = &context["seLinuxOptions"];
    let is_relabelled = !CONTAINER_TYPES.contains(&text(&labels["type"]))
        || ["user", "role"].iter().any(|part| !text(&labels[part]).is_empty());
    [
        ("privileged", context["privileged"] == true),
        ("hostProcess", context["windowsOptions"]["hostProcess"] == true),
        (
            "capabilities",
            added.any(|capability| !HARMLESS_CAPABILITIES.contains(&text(capability))),
        ),
        ("procMount", !matches!(text(&context["procMount"]), "" | "Default")),
        ("seccompProfile", context["seccompProfile"]["type"] == "Unconfined"),
        ("appArmorProfile", context["appArmorProfile"]["type"] == "Unconfined"),
        ("seLinuxOptions", is_relabelled),
    ]
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::parse;

    #[test]
    fn each_way_out_of_a_pod_is_named() {
        let asked = |template: Value| Vec::from_iter(asked_by(&parse(template))).join(",");
        let container = |container: Value| json!({"initContainers": [container]});
        let context = |context: Value| container(json!({"securityContext": context}));
        let cases = [
            (
                json!({"hostNetwork": true, "hostPID": true, "hostIPC": true}),
                "hostIPC,hostNetwork,hostPID",
            ),
            (json!({"volumes": [{"emptyDir": {}}, {"hostPath": {}}]}), "hostPath"),
            (
                json!({"priorityClassName": "system-node-critical"}),
                "priorityClassName",
            ),
            (
                json!({"securityContext": {"seccompProfile": {"type": "Unconfined"}}}),
                "seccompProfile",
            ),
            (json!({"containers": [{"ports": [{"hostPort": 80}]}]}), "hostPort"),
            (
                container(json!({"lifecycle": {"preStop": {"httpGet": {"host": "a"}}}})),
                "the host of a probe or hook",
            ),
            (
                context(json!({"privileged": true, "procMount": "Unmasked"})),
                "privileged,procMount",
            ),
            (context(json!({"windowsOptions": {"hostProcess": true}})), "hostProcess"),
            (
                context(json!({"capabilities": {"add": ["CHOWN", "sys_admin"]}})),
                "capabilities",
            ),
            (
                context(json!({"appArmorProfile": {"type": "Unconfined"}})),
                "appArmorProfile",
            ),
            (context(json!({"seLinuxOptions": {"type": "spc_t"}})), "seLinuxOptions"),
            (
                context(json!({"privileged": false, "capabilities": {"add": ["CHOWN"], "drop": ["ALL"]}})),
                "",
            ),
            (
                container(json!({"ports": [{"hostPort": 0}], "readinessProbe": {"httpGet": {"port": 80}}})),
                "",
            ),
        ];
        for (spec, expected) in cases {
            assert_eq!(asked(json!({"spec": spec})), expected);
        }
        let annotations = json!({format!("{APP_ARMOR_PREFIX}main"): "unconfined"});
        assert_eq!(
            asked(json!({"spec": {}, "metadata": {"annotations": annotations}})),
            "appArmorProfile"
        );
    }
}
