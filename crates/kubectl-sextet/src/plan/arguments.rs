//! What of a Deployment reaches a plan that runs on the user's machine, with the user's rights. No I/O.
//!
//! A tenant can label a Deployment of its own as a controller. So each flag becomes one word, `--name=value`,
//! which cannot swallow or start another, and is judged by its name. The names' endings cover flags yet to come.

use std::path::{Path, PathBuf};

use kube_utils::{names::is_subdomain, text::excerpt};
use proxy_operator::api::DEFAULT_GITHUB_API_URL;

use crate::{
    controller::{Controller, PROXY_OPERATOR},
    installations::{ConfigMaps, Launch, Source},
};

/// All that is taken from the Deployment's environment.
pub(super) const VARIABLES: [&str; 2] = ["POD_NAMESPACE", "POD_SERVICE_ACCOUNT"];

/// What the user has said, which is trusted.
pub(super) struct User<'a> {
    pub(super) overrides: &'a [(String, String)],
    /// The values of `--trust`.
    pub(super) trusted: &'a [String],
    /// An empty folder, which stands in for the container's files.
    pub(super) folder: &'a Path,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Invocation {
    pub(super) arguments: Vec<String>,
    pub(super) variables: Vec<(&'static str, String)>,
    /// A file to write first, and its text.
    pub(super) file: Option<(PathBuf, String)>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the Deployment has --{0}, which decides where credentials go; if that is right, repeat it after --trust")]
    Untrusted(String),
    #[error("the Deployment's {0} is not the name of an object")]
    InvalidName(String),
    #[error("the Deployment's --{0} needs a variable that cannot be read; give that flag after --")]
    UnknownVariable(String),
    #[error("the file of the Deployment's --{0} is not in a ConfigMap; give that flag, with a copy of it, after --")]
    UnknownFile(&'static str),
}

#[derive(Debug, PartialEq, Eq)]
enum Treatment {
    Keep,
    /// It picks the cluster, or is about logs and traces. The user's choice counts.
    Drop,
    /// It is a path in the container, and must not be taken for one here.
    Confine,
    /// It ends up in a URL of the API server.
    Name,
    /// It has credentials used or sent elsewhere.
    Ask,
}

fn treatment(flag: &str) -> Treatment {
    let starts = |starts: &[&str]| starts.iter().any(|start| flag.starts_with(start));
    let ends = |ends: &[&str]| ends.iter().any(|end| flag.rsplit('-').next() == Some(end));
    match flag {
        "kubeconfig" | "context" | "apiserver-url" | "filename" | "default-namespace" | "output" | "help"
        | "version" | "debug" | "v" | "enable-tracing" | "otlp-endpoint" => Treatment::Drop,
        _ if starts(&["log-", "zap-", "secure-metrics-"]) => Treatment::Drop,
        _ if ends(&["url", "endpoint"]) || flag.contains("credentials") => Treatment::Ask,
        _ if ends(&["file", "dir", "socket", "cert", "key", "path"]) => Treatment::Confine,
        _ if ends(&["namespace", "name", "secret", "service", "configmap"]) => Treatment::Name,
        _ => Treatment::Keep,
    }
}

impl User<'_> {
    fn gives(&self, flag: &str) -> bool {
        self.overrides.iter().any(|(name, _)| name == flag)
    }

    fn trusts(&self, flag: &str, value: &str) -> bool {
        let is_it = |trusted: &String| trusted.trim_start_matches('-').split_once('=') == Some((flag, value));
        (flag, value) == ("github-api-url", DEFAULT_GITHUB_API_URL) || self.trusted.iter().any(is_it)
    }
}

/// The ConfigMap with the file that the plan reads, if there is one.
pub(super) fn mounted_config_map(controller: &Controller, launch: &Launch, user: &User<'_>) -> Option<String> {
    let (flag, default) = controller.file.filter(|(flag, _)| !user.gives(flag))?;
    match launch.source_of(launch.flag(&[flag]).unwrap_or(default)) {
        Source::ConfigMap { name, .. } => Some(name),
        Source::Image | Source::OtherVolume => None,
    }
}

impl Invocation {
    pub(super) fn of(
        controller: &Controller,
        launch: &Launch,
        maps: &ConfigMaps,
        user: &User<'_>,
    ) -> Result<Self, Refusal> {
        let mut invocation = Self::default();
        let is_set_here = |flag: &str| {
            let is_outside = controller
                .outside
                .iter()
                .any(|word| word.starts_with(&format!("--{flag}=")));
            user.gives(flag) || is_outside || controller.file.is_some_and(|(name, _)| name == flag)
        };
        for (flag, value) in launch.flags.iter().filter(|(flag, _)| !is_set_here(flag)) {
            let value = match treatment(flag) {
                Treatment::Drop => continue,
                _ if value.is_empty() => String::new(),
                Treatment::Confine => user.folder.join("absent").display().to_string(),
                _ if value.contains("$(") => return Err(Refusal::UnknownVariable(excerpt(flag))),
                // That one is NAMESPACE/NAME, and its program checks both.
                Treatment::Name if *controller == PROXY_OPERATOR && flag == "webhook-service" => value.clone(),
                Treatment::Name if !is_subdomain(value) => {
                    return Err(Refusal::InvalidName(format!("--{}", excerpt(flag))));
                }
                Treatment::Ask if !user.trusts(flag, value) => {
                    return Err(Refusal::Untrusted(format!("{flag}={value}")));
                }
                Treatment::Keep | Treatment::Name | Treatment::Ask => value.clone(),
            };
            invocation.arguments.push(format!("--{flag}={value}"));
        }
        if let Some((flag, default)) = controller.file.filter(|(flag, _)| !user.gives(flag)) {
            let given = launch.flag(&[flag]).filter(|path| *path != default);
            let text = match launch.source_of(given.unwrap_or(default)) {
                Source::ConfigMap { name, entry } => maps.get(&name).and_then(|map| map.get(&entry)).cloned(),
                // Our images have no such file, and an empty one means the same as none.
                Source::Image if given.is_none() => None,
                Source::Image | Source::OtherVolume => return Err(Refusal::UnknownFile(flag)),
            };
            let path = user.folder.join(flag);
            invocation.arguments.push(format!("--{flag}={}", path.display()));
            invocation.file = Some((path, text.unwrap_or_default()));
        }
        let own_image = controller
            .own_image
            .filter(|flag| !user.gives(flag) && launch.flag(&[flag]).is_none());
        if let Some((flag, image)) = own_image.zip(launch.image()) {
            invocation.arguments.push(format!("--{flag}={image}"));
        }
        let [namespace, account] = VARIABLES;
        for (name, value) in [
            (namespace, Some(launch.own_namespace())),
            (account, launch.variable(account)),
        ] {
            match value {
                Some(value) if is_subdomain(value) => invocation.variables.push((name, value.to_owned())),
                Some(_) => return Err(Refusal::InvalidName(name.to_owned())),
                None => {}
            }
        }
        Ok(invocation)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        controller::{ETCD_OPERATOR, SITE_CIDR},
        fixtures::deployment,
    };

    fn invoke(
        controller: &Controller,
        container: Value,
        overrides: &[&str],
        trusted: &[&str],
    ) -> Result<Invocation, Refusal> {
        let pod = json!({"containers": Value::Array(vec![container]), "volumes": [{"name": "config", "configMap": {"name": "net"}}]});
        let maps = [(
            "net".to_owned(),
            [("config.yaml".to_owned(), "node: {mtu: 9000}".to_owned())].into(),
        )]
        .into();
        let overrides: Vec<(String, String)> = overrides
            .iter()
            .map(|name| ((*name).to_owned(), String::new()))
            .collect();
        let trusted: Vec<String> = trusted.iter().map(|flag| (*flag).to_owned()).collect();
        let user = User {
            overrides: &overrides,
            trusted: &trusted,
            folder: Path::new("/empty"),
        };
        Invocation::of(
            controller,
            &Launch::of(controller, &deployment("system", &pod), &maps),
            &maps,
            &user,
        )
    }

    fn with_args(args: &[&str]) -> Value {
        json!({"name": "main", "args": args})
    }

    #[test]
    fn a_deployment_picks_no_cluster_no_local_file_and_no_variable() {
        let mut container = with_args(&[
            "-kubeconfig",
            "/home/ann/other",
            "--context=prod",
            "--filename",
            "/home/ann/notes",
            "--log-level=trace",
            "--cert=/home/ann/.ssh/id",
            "--workers",
            "4",
            "--",
            "crds",
            "--dev=false",
            "--disable-webhook",
        ]);
        container["env"] =
            json!([{"name": "HTTPS_PROXY", "value": "proxy"}, {"name": "POD_SERVICE_ACCOUNT", "value": "op"}]);
        let invocation = invoke(&ETCD_OPERATOR, container, &[], &[]).unwrap();
        assert_eq!(
            invocation.arguments,
            ["--cert=/empty/absent", "--workers=4", "--disable-webhook=true"]
        );
        assert_eq!(
            invocation.variables,
            [("POD_NAMESPACE", "system".into()), ("POD_SERVICE_ACCOUNT", "op".into())]
        );
    }

    #[test]
    fn where_credentials_go_is_for_the_user_to_say() {
        let flag = "--github-api-url=https://git.example";
        let plan =
            |overrides, trusted| invoke(&PROXY_OPERATOR, with_args(&[flag]), overrides, trusted).map(|it| it.arguments);
        let refusal = || Err(Refusal::Untrusted(flag[2..].into()));
        assert_eq!(plan(&[], &[]), refusal());
        assert_eq!(plan(&[], &["github-api-url=https://other.example"]), refusal());
        assert_eq!(
            plan(&[], &["github-api-url=https://git.example"]),
            Ok(vec![flag.into()])
        );
        assert_eq!(plan(&["github-api-url"], &[]), Ok(vec![]));
        let ambient = invoke(
            &ETCD_OPERATOR,
            with_args(&["--ambient-credentials-namespaces=*"]),
            &[],
            &[],
        );
        assert!(matches!(ambient, Err(Refusal::Untrusted(_))));
    }

    #[test]
    fn what_cannot_be_known_is_not_guessed() {
        for (arg, refusal) in [
            (
                "--node-mtu=$(FROM_A_SECRET)",
                Refusal::UnknownVariable("node-mtu".into()),
            ),
            (
                "--config-file=/home/ann/config.yaml",
                Refusal::UnknownFile("config-file"),
            ),
            (
                "--webhook-service=a/proxy",
                Refusal::InvalidName("--webhook-service".into()),
            ),
        ] {
            assert_eq!(invoke(&SITE_CIDR, with_args(&[arg]), &[], &[]), Err(refusal));
        }
    }

    #[test]
    fn etcd_operators_helper_is_its_own_image_unless_a_flag_names_another() {
        let helper = |args: &[&str]| {
            let container = json!({"name": "main", "image": "mirror.example/own:1", "args": args});
            invoke(&ETCD_OPERATOR, container, &[], &[]).unwrap().arguments
        };
        assert_eq!(helper(&[]), ["--helper-image=mirror.example/own:1"]);
        assert_eq!(helper(&["--helper-image=other"]), ["--helper-image=other"]);
    }

    #[test]
    fn proxy_operators_webhook_service_has_a_namespace() {
        let flag = "--webhook-service=system/webhook";
        assert_eq!(
            invoke(&PROXY_OPERATOR, with_args(&[flag]), &[], &[]).unwrap().arguments,
            [flag]
        );
    }

    #[test]
    fn a_mounted_file_comes_from_its_config_map() {
        let container =
            json!({"name": "main", "volumeMounts": [{"name": "config", "mountPath": "/etc/unbounded-net"}]});
        let invocation = invoke(&SITE_CIDR, container, &[], &[]).unwrap();
        assert_eq!(invocation.arguments, ["--config-file=/empty/config-file"]);
        assert_eq!(
            invocation.file,
            Some(("/empty/config-file".into(), "node: {mtu: 9000}".into()))
        );
    }
}
