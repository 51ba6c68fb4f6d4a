//! The six controllers, as their libraries describe them.

use std::{fmt, process::ExitCode};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::rbac::RuleSet;
use serde::{Serialize, Serializer};

pub(crate) struct Controller {
    pub(crate) name: &'static str,
    /// Its whole program.
    pub(crate) main: fn() -> ExitCode,
    pub(crate) crds: fn() -> Vec<CustomResourceDefinition>,
    pub(crate) rbac: &'static [RuleSet],
    /// The flags that its plan needs outside its Pod.
    pub(crate) outside: &'static [&'static str],
    /// The flag whose file its plan reads, and that flag's default.
    pub(crate) file: Option<(&'static str, &'static str)>,
    /// The flag whose default is the image that it runs from.
    pub(crate) own_image: Option<&'static str>,
}

pub(crate) static GRANT_ISSUER: Controller = Controller {
    name: "grant-issuer",
    main: grant_issuer::main,
    crds: grant_issuer::api::crds,
    rbac: grant_issuer::RBAC,
    outside: &[],
    file: None,
    own_image: None,
};

pub(crate) static SANDBOX_POOLS: Controller = Controller {
    name: "sandbox-pools",
    main: sandbox_pools::main,
    crds: sandbox_pools::api::crds,
    rbac: sandbox_pools::RBAC,
    outside: &[],
    file: Some((
        "allowed-label-domains-file",
        "/etc/sandbox-config/allowed-label-domains",
    )),
    own_image: None,
};

pub(crate) static SITE_CIDR: Controller = Controller {
    name: "site-cidr",
    main: site_cidr::main,
    crds: site_cidr::api::crds,
    rbac: site_cidr::RBAC,
    // The config file can name another API server, which would get the user's credentials.
    outside: &["--apiserver-url="],
    file: Some(("config-file", "/etc/unbounded-net/config.yaml")),
    own_image: None,
};

pub(crate) static MESH_CONFIG: Controller = Controller {
    name: "mesh-config",
    main: mesh_config::main,
    crds: mesh_config::api::crds,
    rbac: mesh_config::RBAC,
    outside: &[],
    file: None,
    own_image: None,
};

pub(crate) static ETCD_OPERATOR: Controller = Controller {
    name: "etcd-operator",
    main: etcd_operator::main,
    crds: etcd_operator::api::crds,
    rbac: etcd_operator::RBAC,
    // Members are reached by port-forwarding.
    outside: &["--dev=true"],
    file: None,
    own_image: Some("helper-image"),
};

pub(crate) static PROXY_OPERATOR: Controller = Controller {
    name: "proxy-operator",
    main: proxy_operator::main,
    crds: proxy_operator::api::crds,
    rbac: proxy_operator::RBAC,
    outside: &[],
    file: None,
    own_image: None,
};

pub(crate) static ALL: [&Controller; 6] = [
    &GRANT_ISSUER,
    &SANDBOX_POOLS,
    &SITE_CIDR,
    &MESH_CONFIG,
    &ETCD_OPERATOR,
    &PROXY_OPERATOR,
];

impl Controller {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        ALL.into_iter().find(|controller| controller.name == name)
    }
}

impl PartialEq for Controller {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Serialize for Controller {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
