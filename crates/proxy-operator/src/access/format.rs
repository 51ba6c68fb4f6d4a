//! The entries of the three files, as Heimdallr reads them.

use std::collections::BTreeMap;

use kube_utils::fields::is_default;
use serde::Serialize;

#[derive(Default, Serialize)]
#[expect(clippy::struct_excessive_bools, reason = "the format has them")]
pub(super) struct Backend<'a> {
    pub(super) name: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) fqdn: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) allow_root_user: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) disable_authn: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) allow_http: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) allow_preflight: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) max_session_duration: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) http: Vec<Route<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) socket: Option<Socket>,
    pub(super) permissions: Vec<Permission<'a>>,
}

#[derive(Default, Serialize)]
pub(super) struct Route<'a> {
    pub(super) path: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) upstream: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) insecure: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) agent: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) default: bool,
}

#[derive(Serialize)]
pub(super) struct Socket {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) upstream: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) timeout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) agent: bool,
}

#[derive(Serialize)]
pub(super) struct Permission<'a> {
    pub(super) name: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) webhook: &'a str,
    pub(super) locations: Vec<Location>,
}

/// A pattern for each method.
pub(super) type Location = BTreeMap<&'static str, String>;

#[derive(Default, Serialize)]
pub(super) struct Role<'a> {
    pub(super) name: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) title: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) description: &'a str,
    /// They are put in as text, since each finds its room alone.
    pub(super) bindings: [(); 0],
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Binding<'a> {
    Backend {
        backend: &'a str,
        #[serde(skip_serializing_if = "is_default")]
        permission: &'a str,
    },
    Rpc {
        rpc: &'a str,
    },
}

#[derive(Serialize)]
pub(super) struct RpcPermission<'a> {
    pub(super) name: &'a str,
    pub(super) allow: &'a [String],
}

impl<'a> Backend<'a> {
    /// One that keeps a name and a host, and opens nothing.
    pub(super) fn closed(name: &'a str, fqdn: &'a str) -> Self {
        Self {
            name,
            fqdn,
            ..Self::default()
        }
    }
}
