use std::{path::PathBuf, str::FromStr};

use axum::Router;
use rustls::ServerConfig;

use super::settings::{Fatal, Settings};
use crate::{
    ListenAddr, Runtime,
    tls::{self, FileCertificates},
};

/// The value of a flag that says where to listen: `HOST:PORT`, `:PORT`, or `0` for nowhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress(pub Option<ListenAddr>);

impl FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text != "0").then(|| text.parse()).transpose().map(Self)
    }
}

/// Routes, and where a program serves them.
#[must_use = "nothing is served until it is opened"]
pub struct Listener {
    addr: Option<ListenAddr>,
    routes: Router,
    tls: Option<Box<dyn FnOnce() -> Result<ServerConfig, Fatal> + Send>>,
}

impl Listener {
    /// Serves `routes` at `addr`, over plain HTTP.
    pub fn at(addr: ListenAddr, routes: Router) -> Self {
        Self {
            addr: Some(addr),
            routes,
            tls: None,
        }
    }

    /// For probes or metrics, which the admin server has too: where `flag` says, or else on
    /// `default_port` if there is no admin server.
    pub fn unless_admin(settings: &Settings, flag: Option<BindAddress>, default_port: u16, routes: Router) -> Self {
        let default = || settings.admin_addr.is_none().then(|| ListenAddr::any(default_port));
        let addr = flag.map_or_else(default, |flag| flag.0);
        Self {
            addr,
            routes,
            tls: None,
        }
    }

    /// Serves over TLS. `config` is not called for a plan, which is made where the certificate is not.
    pub fn tls(self, config: impl FnOnce() -> Result<ServerConfig, Fatal> + Send + 'static) -> Self {
        Self {
            tls: Some(Box::new(config)),
            ..self
        }
    }

    /// Serves over TLS, with files that are read again when they change.
    pub fn tls_from_files(self, certificate: PathBuf, key: PathBuf) -> Self {
        self.tls(|| Ok(tls::server_config(FileCertificates::load(certificate, key)?)?))
    }

    /// Opens them all, unless `runtime` is a dry run. Those with the same address share a port, which is
    /// served over TLS if any of them is.
    pub async fn open(runtime: &mut Runtime, listeners: impl IntoIterator<Item = Self>) -> Result<(), Fatal> {
        if runtime.is_dry_run() {
            return Ok(());
        }
        let mut ports: Vec<Self> = Vec::new();
        for listener in listeners {
            match ports
                .iter_mut()
                .find(|other| other.addr.is_some() && other.addr == listener.addr)
            {
                Some(other) => {
                    other.routes = std::mem::take(&mut other.routes).merge(listener.routes);
                    other.tls = other.tls.take().or(listener.tls);
                }
                None => ports.push(listener),
            }
        }
        for Self { addr, routes, tls } in ports {
            match (addr, tls.map(|config| config()).transpose()?) {
                (Some(addr), Some(config)) => runtime.listen_tls(&addr, routes, config).await?,
                (Some(addr), None) => runtime.listen(&addr, routes).await?,
                (None, _) => {}
            }
        }
        Ok(())
    }
}
