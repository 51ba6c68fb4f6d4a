//! How a Deployment starts its controller, as the kubelet would work it out. No I/O.
//!
//! Anyone who may create a Deployment can label it as a controller, so none of this is to be trusted.

use std::{collections::BTreeMap, path::Path};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Container, EnvVar, PodSpec},
};
use kube_utils::meta;

use crate::controller::Controller;

/// Variables can name each other, and so double in size with each one. Past this, references stay as they are.
const EXPANSION_LIMIT: usize = 1 << 20;

/// The entries of ConfigMaps, by their names.
pub(crate) type ConfigMaps = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Launch {
    pub(crate) namespace: String,
    pod: PodSpec,
    container: Container,
    variables: BTreeMap<String, String>,
    /// Names without their dashes, and values. A switch has the value `true`.
    pub(crate) flags: Vec<(String, String)>,
}

/// Where a file in the container comes from.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Image,
    ConfigMap { name: String, entry: String },
    OtherVolume,
}

impl Launch {
    /// A variable from a Secret, or from a ConfigMap that is not among `maps`, stays `$(NAME)`.
    pub(crate) fn of(controller: &Controller, deployment: &Deployment, maps: &ConfigMaps) -> Self {
        let pod = deployment.spec.template.spec.clone().unwrap_or_default();
        let named = pod
            .containers
            .iter()
            .find(|container| container.name == controller.name);
        let container = named.or(pod.containers.first()).cloned().unwrap_or_default();
        Self {
            namespace: meta::namespace(deployment).to_owned(),
            pod,
            container,
            ..Self::default()
        }
        .with(maps)
    }

    /// The same, now that these ConfigMaps are known.
    pub(crate) fn with(&self, maps: &ConfigMaps) -> Self {
        let mut budget = EXPANSION_LIMIT;
        let mut variables = BTreeMap::new();
        for source in self.container.env_from.iter().flatten() {
            let entries = source.config_map_ref.as_ref().and_then(|map| maps.get(&map.name));
            for (name, value) in entries.into_iter().flatten() {
                let name = format!("{}{name}", source.prefix.as_deref().unwrap_or_default());
                if spend(&mut budget, name.len() + value.len()) {
                    variables.insert(name, value.clone());
                }
            }
        }
        for variable in self.container.env.iter().flatten() {
            let value = match &variable.value_from {
                None => Some(expand(
                    variable.value.as_deref().unwrap_or_default(),
                    &variables,
                    &mut budget,
                )),
                Some(_) => self
                    .referenced(variable, maps)
                    .filter(|it| spend(&mut budget, it.len()))
                    .map(str::to_owned),
            };
            match value {
                Some(value) => variables.insert(variable.name.clone(), value),
                None => variables.remove(&variable.name),
            };
        }
        let words = self
            .container
            .command
            .iter()
            .flatten()
            .skip(1)
            .chain(self.container.args.iter().flatten());
        let flags = parse_flags(words.map(|word| expand(word, &variables, &mut budget)));
        Self {
            variables,
            flags,
            ..self.clone()
        }
    }

    /// The value of the last flag that has one of these names, unless it is empty.
    pub(crate) fn flag(&self, names: &[&str]) -> Option<&str> {
        let (_, value) = self.flags.iter().rfind(|(name, _)| names.contains(&name.as_str()))?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// The entries of a flag that takes a list.
    pub(crate) fn list(&self, name: &str) -> Vec<&str> {
        let entries = self.flag(&[name]).unwrap_or_default().split(',');
        entries.map(str::trim).filter(|entry| !entry.is_empty()).collect()
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub(crate) fn image(&self) -> Option<&str> {
        self.container.image.as_deref()
    }

    /// `POD_NAMESPACE`, or else the Pod's.
    pub(crate) fn own_namespace(&self) -> &str {
        self.variable("POD_NAMESPACE").unwrap_or(&self.namespace)
    }

    /// The ConfigMaps that variables come from.
    pub(crate) fn variable_sources(&self) -> impl Iterator<Item = &str> {
        let whole = self
            .container
            .env_from
            .iter()
            .flatten()
            .filter_map(|source| source.config_map_ref.as_ref());
        let single = self.container.env.iter().flatten();
        let single = single.filter_map(|variable| variable.value_from.as_ref()?.config_map_key_ref.as_ref());
        whole
            .map(|map| map.name.as_str())
            .chain(single.map(|entry| entry.name.as_str()))
    }

    pub(crate) fn source_of(&self, file: &str) -> Source {
        let mounts = self.container.volume_mounts.iter().flatten();
        let covering = mounts.filter_map(|mount| Some((mount, Path::new(file).strip_prefix(&mount.mount_path).ok()?)));
        let Some((mount, rest)) = covering.max_by_key(|(mount, _)| mount.mount_path.len()) else {
            return Source::Image;
        };
        let volume = self
            .pod
            .volumes
            .iter()
            .flatten()
            .find(|volume| volume.name == mount.name);
        let Some(map) = volume.and_then(|volume| volume.config_map.as_ref()) else {
            return Source::OtherVolume;
        };
        let path = Path::new(mount.sub_path.as_deref().unwrap_or_default()).join(rest);
        let entry = match map.items.as_deref() {
            None | Some([]) => Some(path.to_string_lossy().trim_end_matches('/').to_owned()),
            Some(items) => items
                .iter()
                .find(|item| Path::new(&item.path) == path)
                .map(|item| item.key.clone()),
        };
        Source::ConfigMap {
            name: map.name.clone(),
            entry: entry.unwrap_or_default(),
        }
    }

    fn referenced<'a>(&'a self, variable: &EnvVar, maps: &'a ConfigMaps) -> Option<&'a str> {
        let source = variable.value_from.as_ref()?;
        if let Some(entry) = &source.config_map_key_ref {
            return maps.get(&entry.name)?.get(&entry.key).map(String::as_str);
        }
        match source.field_ref.as_ref()?.field_path.as_str() {
            "metadata.namespace" => Some(&self.namespace),
            "spec.serviceAccountName" => Some(self.pod.service_account_name.as_deref().unwrap_or("default")),
            _ => None,
        }
    }
}

/// Reads flags as the controllers do. They take no operands, so a word that is no flag is a value.
pub(crate) fn parse_flags(words: impl Iterator<Item = String>) -> Vec<(String, String)> {
    fn flag(word: &str) -> Option<&str> {
        let flag = word.strip_prefix("--").or(word.strip_prefix('-'))?;
        flag.starts_with(|first: char| first.is_ascii_alphabetic())
            .then_some(flag)
    }
    let mut words = words.peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let Some(given) = flag(&word) else { continue };
        flags.push(match given.split_once('=') {
            Some((name, value)) => (name.to_owned(), value.to_owned()),
            None => (
                given.to_owned(),
                words
                    .next_if(|next| flag(next).is_none())
                    .unwrap_or_else(|| "true".into()),
            ),
        });
    }
    flags
}

/// Kubernetes' own rule: `$(NAME)` is a known variable's value, `$$` is a dollar, and all else stays.
fn expand(mut rest: &str, variables: &BTreeMap<String, String>, budget: &mut usize) -> String {
    let mut expanded = String::new();
    // Looking for a parenthesis that is not there, again and again, would take quadratic time.
    let mut may_close = true;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let opened = after.strip_prefix('(').filter(|_| may_close);
        let Some((name, after)) = opened.and_then(|inside| inside.split_once(')')) else {
            may_close &= opened.is_none();
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        match variables.get(name).filter(|value| spend(budget, value.len())) {
            Some(value) => expanded.push_str(value),
            None => expanded.extend(["$(", name, ")"]),
        }
        rest = after;
    }
    expanded + rest
}

fn spend(budget: &mut usize, bytes: usize) -> bool {
    budget.checked_sub(bytes).map(|left| *budget = left).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{controller::GRANT_ISSUER, fixtures::deployment};

    fn launch(mut container: Value, volumes: &Value) -> Launch {
        container["name"] = "grant-issuer".into();
        let pod =
            json!({"serviceAccountName": "issuer", "containers": [{"name": "sidecar"}, container], "volumes": volumes});
        let maps = [("settings".to_owned(), [("tier".to_owned(), "gold".to_owned())].into())].into();
        Launch::of(&GRANT_ISSUER, &deployment("system", &pod), &maps)
    }

    #[test]
    fn flags_are_read_as_go_reads_them_after_the_kubelet_has_expanded_them() {
        let container = json!({
            "command": ["/bin/issuer", "-a"],
            "args": ["--b", "-1", "-c=$(NS)/$(ACCOUNT)", "--d", "$(BOTH) $$(NS) $(TOKEN) $ $(", "--e=$(X_tier)", "--f"],
            "envFrom": [{"prefix": "X_", "configMapRef": {"name": "settings"}}],
            "env": [
                {"name": "NS", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
                {"name": "ACCOUNT", "valueFrom": {"fieldRef": {"fieldPath": "spec.serviceAccountName"}}},
                {"name": "TIER", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "tier"}}},
                {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
                {"name": "BOTH", "value": "$(NS)-$(TIER)"},
            ],
        });
        let flags: Vec<String> = launch(container, &json!([]))
            .flags
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        assert_eq!(
            flags,
            [
                "a=true",
                "b=-1",
                "c=system/issuer",
                "d=system-gold $(NS) $(TOKEN) $ $(",
                "e=gold",
                "f=true"
            ]
        );
    }

    #[test]
    fn variables_that_double_stay_small() {
        let doubling = (1..100).map(|n| json!({"name": format!("V{n}"), "value": format!("$(V{0})$(V{0})", n - 1)}));
        let env: Vec<Value> = [json!({"name": "V0", "value": "ha"})]
            .into_iter()
            .chain(doubling)
            .collect();
        let launch = launch(json!({"env": env, "args": ["--a=$(V99)"]}), &json!([]));
        assert!(launch.variables.values().map(String::len).sum::<usize>() < 2 * EXPANSION_LIMIT);
    }

    #[test]
    fn a_file_is_traced_to_its_config_map() {
        let mounts = json!([
            {"name": "plain", "mountPath": "/etc/app/"},
            {"name": "renamed", "mountPath": "/etc/app/one.yaml", "subPath": "inner"},
            {"name": "secret", "mountPath": "/run/tls"},
        ]);
        let volumes = json!([
            {"name": "plain", "configMap": {"name": "a"}},
            {"name": "renamed", "configMap": {"name": "b", "items": [{"key": "outer", "path": "inner"}]}},
            {"name": "secret", "secret": {"secretName": "c"}},
        ]);
        let launch = launch(json!({"volumeMounts": mounts}), &volumes);
        let entry = |name: &str, entry: &str| Source::ConfigMap {
            name: name.into(),
            entry: entry.into(),
        };
        assert_eq!(launch.source_of("/etc/app/two.yaml"), entry("a", "two.yaml"));
        assert_eq!(launch.source_of("/etc/app/one.yaml"), entry("b", "outer"));
        assert_eq!(launch.source_of("/run/tls/key"), Source::OtherVolume);
        assert_eq!(launch.source_of("/etc/application"), Source::Image);
    }
}
