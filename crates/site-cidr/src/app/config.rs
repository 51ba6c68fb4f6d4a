//! The config file, which the node agents read too. Keys that are not ours are passed over.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    str::FromStr,
};

use kube_utils::GoDuration;
use serde_json::Value;

/// The most that a ConfigMap holds.
const LARGEST_FILE: u64 = 1 << 20;

/// What the file says. A key that is absent, null or empty says nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Config {
    pub(super) apiserver_url: Option<ServerUrl>,
    pub(super) log_level: Option<i32>,
    pub(super) health_port: Option<u16>,
    pub(super) require_dashboard_auth: Option<bool>,
    pub(super) managed_kube_proxy: Option<bool>,
    pub(super) kube_proxy_image: Option<String>,
    pub(super) leader_elect: Option<bool>,
    pub(super) lease_duration: Option<GoDuration>,
    pub(super) renew_deadline: Option<GoDuration>,
    pub(super) retry_period: Option<GoDuration>,
    pub(super) lease_namespace: Option<String>,
    pub(super) lease_name: Option<String>,
    pub(super) node_mtu: Option<i64>,
}

/// The address of an API server.
#[derive(Clone, PartialEq)]
pub(super) struct ServerUrl(pub(super) http::Uri);

#[derive(Debug, thiserror::Error)]
#[error("config file {}: {cause}", .path.display())]
pub(super) struct ConfigError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is larger than 1 MiB")]
    TooLarge,
    #[error("it is not YAML: {0}")]
    Syntax(String),
    #[error("it has several YAML documents")]
    Documents,
    #[error("{0} must be a mapping of keys to values")]
    Shape(String),
    #[error("{key}: {why}")]
    Value { key: &'static str, why: String },
}

impl ConfigError {
    pub(super) fn is_missing(&self) -> bool {
        matches!(&self.cause, Cause::Unreadable(error) if error.kind() == io::ErrorKind::NotFound)
    }
}

impl Config {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let read = || {
            let mut bytes = Vec::new();
            if File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
                return Err(Cause::TooLarge);
            }
            Self::parse(&bytes)
        };
        read().map_err(|cause| ConfigError {
            path: path.to_owned(),
            cause,
        })
    }

    fn parse(mut bytes: &[u8]) -> Result<Self, Cause> {
        let syntax = |error: serde_saphyr::Error| Cause::Syntax(kube_utils::text::yaml_fault(&error));
        let mut documents: Vec<Value> = serde_saphyr::read(&mut bytes)
            .collect::<Result<_, _>>()
            .map_err(syntax)?;
        documents.retain(|document| !document.is_null());
        let file = documents.pop().unwrap_or_default();
        if !documents.is_empty() {
            return Err(Cause::Documents);
        }
        // The caches need no resync, but a malformed period is still a mistake.
        get::<GoDuration>(&file, "controller.informerResyncPeriod")?;
        Ok(Self {
            apiserver_url: get(&file, "common.apiserverURL")?,
            log_level: get(&file, "common.logLevel")?,
            health_port: get(&file, "controller.healthPort")?,
            require_dashboard_auth: get(&file, "controller.requireDashboardAuth")?,
            managed_kube_proxy: get(&file, "controller.managedKubeProxy.enabled")?,
            kube_proxy_image: get(&file, "controller.managedKubeProxy.image")?,
            leader_elect: get(&file, "controller.leaderElection.enabled")?,
            lease_duration: get(&file, "controller.leaderElection.leaseDuration")?,
            renew_deadline: get(&file, "controller.leaderElection.renewDeadline")?,
            retry_period: get(&file, "controller.leaderElection.retryPeriod")?,
            lease_namespace: get(&file, "controller.leaderElection.resourceNamespace")?,
            lease_name: get(&file, "controller.leaderElection.resourceName")?,
            node_mtu: get(&file, "node.mtu")?,
        })
    }
}

/// The value under a dotted key, whether or not it is in quotes.
fn get<T: FromStr<Err: fmt::Display>>(file: &Value, key: &'static str) -> Result<Option<T>, Cause> {
    let mut value = file;
    let mut section = "the file";
    for name in key.split('.') {
        if !value.is_object() && !value.is_null() {
            return Err(Cause::Shape(section.to_owned()));
        }
        (value, section) = (&value[name], name);
    }
    let text = match value {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    let malformed = |why: String| Cause::Value { key, why };
    if value.is_object() || value.is_array() {
        return Err(malformed("want a single value".to_owned()));
    }
    (!text.is_empty())
        .then(|| text.parse().map_err(|error: T::Err| malformed(error.to_string())))
        .transpose()
}

impl fmt::Debug for ServerUrl {
    /// Without any user and password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.0
                .authority()
                .and_then(|all| all.as_str().rsplit('@').next())
                .unwrap_or_default(),
        )
    }
}

impl FromStr for ServerUrl {
    type Err = &'static str;

    /// As in client-go, a bare `host:port` is HTTPS.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let whole = if text.contains("://") {
            text.to_owned()
        } else {
            format!("https://{text}")
        };
        let url = whole
            .parse()
            .ok()
            .filter(|url: &http::Uri| matches!(url.scheme_str(), Some("http" | "https")));
        url.map(Self).ok_or("want a URL such as https://10.0.0.1:6443")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXAMPLE: &str = include_str!("../../examples/config.yaml");

    fn parse(text: impl AsRef<[u8]>) -> Result<Config, String> {
        Config::parse(text.as_ref()).map_err(|cause| cause.to_string())
    }

    #[test]
    fn every_key_is_read_however_the_file_was_saved() {
        let expected = Config {
            apiserver_url: "https://api.cluster.example:6443".parse().ok(),
            log_level: Some(2),
            health_port: Some(9999),
            require_dashboard_auth: Some(true),
            managed_kube_proxy: Some(true),
            kube_proxy_image: Some("registry.example/kube-proxy".into()),
            leader_elect: Some(true),
            lease_duration: "30s".parse().ok(),
            renew_deadline: "15s".parse().ok(),
            retry_period: "10s".parse().ok(),
            lease_namespace: Some("unbounded-system".into()),
            lease_name: Some("unbounded-net-controller".into()),
            node_mtu: Some(1380),
        };
        let utf16: Vec<u8> = format!("\u{feff}{EXAMPLE}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let texts = [
            EXAMPLE.to_owned(),
            format!("\u{feff}{EXAMPLE}"),
            EXAMPLE.replace('\n', "\r\n"),
            EXAMPLE.trim_end().replace('\n', " \t\n"),
            format!("---\n{EXAMPLE}...\n"),
            format!("{EXAMPLE}---\n"),
            EXAMPLE.replace("9999", "'9999'").replace("true", "\"true\""),
            EXAMPLE.replace("true", "True"),
            EXAMPLE.replace("true", "yes"),
            format!("{EXAMPLE}dashboard: {{theme: [dark], 1: 2.5}}\n"),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(
                parse(&bytes).as_ref(),
                Ok(&expected),
                "{}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }

    #[test]
    fn what_is_empty_says_nothing() {
        for text in [
            "",
            "# nothing\n",
            "{}",
            "common:\ncontroller: {healthPort: '', managedKubeProxy: {image: ~}}",
        ] {
            assert_eq!(parse(text), Ok(Config::default()), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, start) in [
            (
                "controller: {healthPort: 70000}",
                "controller.healthPort: number too large",
            ),
            (
                "controller: {informerResyncPeriod: 300}",
                "controller.informerResyncPeriod: want numbers with",
            ),
            (
                "controller: {managedKubeProxy: false}",
                "managedKubeProxy must be a mapping",
            ),
            (
                "controller: {managedKubeProxy: {image: [a]}}",
                "controller.managedKubeProxy.image: want a single",
            ),
            ("common: {apiserverURL: 'ftp://a'}", "common.apiserverURL: want a URL"),
            ("just words", "the file must be a mapping"),
            ("node:\n\tmtu: 1", "it is not YAML: there is a mistake at line 2"),
            ("node: {mtu: 1}\nnode: {mtu: 2}", "it is not YAML: "),
            ("node: {mtu: 1}\n---\nnode: {mtu: 2}", "it has several YAML documents"),
        ] {
            let message = parse(text).unwrap_err();
            assert!(message.starts_with(start) && !message.contains('\n'), "{message}");
        }
    }
}
