//! The `config.yaml` of each component. A change of one byte restarts its Pods.

use kube_utils::meta::namespace;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Component, Installation, NotReady};
use crate::{
    api::{DASHBOARD_PORT, INTERNAL_PORT, PROXY_HTTP_PORT, PROXY_PORT, RPC_METRICS_PORT, RPC_SERVER_PORT},
    formats::yaml,
};

/// Where `file` is in a container.
pub(super) fn path(file: &str) -> String {
    format!("/etc/heimdallr/{file}")
}

/// Heimdallr's settings, which are set by their dotted names.
#[derive(Default, Serialize)]
struct Settings(Value);

impl Settings {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        *name.split('.').fold(&mut self.0, |section, key| &mut section[key]) = value.into();
    }

    fn set_unless_empty<T: Default + PartialEq + Into<Value>>(&mut self, name: &str, value: T) {
        if value != T::default() {
            self.set(name, value);
        }
    }

    fn set_file(&mut self, name: &str, file: &str) {
        self.set(name, path(file));
    }

    fn set_port(&mut self, name: &str, port: u16) {
        self.set(name, format!(":{port}"));
    }
}

impl Installation {
    /// The text of a component's `config.yaml`. Only the dashboard's needs no datastore.
    pub fn config(&self, component: Component) -> Result<String, NotReady> {
        let mut settings = match component {
            Component::Proxy => self.proxy_settings()?,
            Component::RpcServer => self.rpc_server_settings()?,
            Component::Dashboard => self.dashboard_settings(),
        };
        self.add_authority(&mut settings, component);
        settings.set("logger.encoding", "console");
        settings.set(
            "logger.level",
            if self.proxy.spec.development { "debug" } else { "info" },
        );
        Ok(yaml::document(&settings))
    }

    /// What the proxy and the rpcserver have in common.
    fn server_settings(&self) -> Result<Settings, NotReady> {
        let spec = &self.proxy.spec;
        let endpoint = self.datastore_access()?.endpoint;
        let address = endpoint.split_once("://").map_or(endpoint, |(_, rest)| rest);
        let mut it = Settings::default();
        it.set_file(
            "access_proxy.credential.internal_token_file",
            "internal_token/internal_token",
        );
        it.set_file(
            "access_proxy.credential.signing_private_key_file",
            "privkey/privkey.pem",
        );
        it.set("access_proxy.http.server_name", self.proxy.domain());
        it.set_file("access_proxy.proxy_file", "proxy/proxies.yaml");
        it.set_file("authorization_engine.role_file", "proxy/roles.yaml");
        it.set_unless_empty("authorization_engine.root_users", spec.root_users.as_slice());
        it.set_file("authorization_engine.rpc_permission_file", "proxy/rpc_permissions.yaml");
        it.set_file("datastore.etcd.ca_cert_file", "datastore/ca.crt");
        it.set_file("datastore.etcd.cert_file", "datastore/client.crt");
        it.set_file("datastore.etcd.key_file", "datastore/client.key");
        it.set("datastore.etcd.namespace", "/heimdallr/");
        it.set("datastore.etcd.url", format!("etcds://{address}"));
        Ok(it)
    }

    fn proxy_settings(&self) -> Result<Settings, NotReady> {
        let spec = &self.proxy.spec;
        let mut it = self.server_settings()?;
        it.set_file(
            "access_proxy.credential.github_webhook_secret_file",
            "github_secret/webhook_secret",
        );
        it.set_port("access_proxy.http.bind", PROXY_PORT);
        if spec.http_port != 0 {
            it.set_port("access_proxy.http.bind_http", PROXY_HTTP_PORT);
        }
        it.set_file("access_proxy.http.certificate.cert_file", "certs/tls.crt");
        it.set_file("access_proxy.http.certificate.key_file", "certs/tls.key");
        it.set_file("access_proxy.http.session.key_file", "session/cookie_secret");
        it.set_unless_empty("access_proxy.http.session.servers", spec.session.servers.as_slice());
        it.set_unless_empty("access_proxy.http.session.type", spec.session.type_.as_str());
        it.set("access_proxy.rpc_server", self.rpc_address());
        it.set("dashboard", Map::new());

        let provider = &spec.identity_provider;
        let client_secret = format!("idp/{}", provider.client_secret_ref.key);
        it.set("identity_provider.client_id", provider.client_id.as_str());
        it.set_file("identity_provider.client_secret_file", &client_secret);
        it.set_unless_empty("identity_provider.domain", provider.domain.as_str());
        it.set("identity_provider.extra_scopes", ["email"]);
        it.set_unless_empty("identity_provider.issuer", provider.issuer.as_str());
        it.set("identity_provider.provider", provider.provider.as_str());
        it.set("identity_provider.redirect_url", provider.redirect_url.as_str());
        Ok(it)
    }

    fn rpc_server_settings(&self) -> Result<Settings, NotReady> {
        let mut it = self.server_settings()?;
        it.set_port("rpc_server.bind", RPC_SERVER_PORT);
        if self.has_grpc_probes() || self.proxy.spec.monitor.prometheus_monitoring {
            it.set_port("rpc_server.metrics_bind", RPC_METRICS_PORT);
        }
        Ok(it)
    }

    fn dashboard_settings(&self) -> Settings {
        let host = format!("{}.{}.svc", self.internal_service_name(), namespace(&*self.proxy));
        let public_key = format!("http://{host}:{INTERNAL_PORT}/internal/publickey");
        let mut it = Settings::default();
        it.set_port("dashboard.bind", DASHBOARD_PORT);
        it.set("dashboard.publickey_url", public_key);
        it.set("dashboard.rpc_server", self.rpc_address());
        it.set_file("dashboard.token_file", "internal_token/internal_token");
        it
    }

    /// Only the rpcserver issues certificates, and so learns of the key and the subject.
    fn add_authority(&self, it: &mut Settings, component: Component) {
        let authority = &self.proxy.spec.certificate_authority;
        let is_local = authority.local.is_some() || authority.vault.is_none();
        let issues = component == Component::RpcServer;
        if is_local || issues {
            let subject = authority.local.clone().filter(|_| issues).unwrap_or_default();
            let file = |is_known: bool, name| if is_known { path(name) } else { String::new() };
            it.set("certificate_authority.local.cert_file", file(is_local, "ca/ca.crt"));
            it.set("certificate_authority.local.country", subject.country);
            it.set(
                "certificate_authority.local.key_file",
                file(is_local && issues, "ca/ca.key"),
            );
            it.set("certificate_authority.local.organization", subject.organization);
            it.set(
                "certificate_authority.local.organization_unit",
                subject.administrator_unit,
            );
        }
        if let Some(vault) = &authority.vault {
            it.set("certificate_authority.vault.addr", vault.addr.as_str());
            it.set("certificate_authority.vault.role", vault.role.as_str());
            it.set("certificate_authority.vault.token", vault.token.as_str());
        }
    }

    fn rpc_address(&self) -> String {
        format!("{}:{RPC_SERVER_PORT}", self.name_of(Component::RpcServer))
    }
}
