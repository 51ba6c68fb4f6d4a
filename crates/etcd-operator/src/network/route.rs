use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::Service;
use kube_utils::Key;
use tokio_util::task::AbortOnDropHandle;

/// The way to members and to object stores in the cluster.
pub trait Network: fmt::Debug + Send + Sync {
    /// The way to `port` of the Pod that has `address`.
    fn to_pod<'a>(&'a self, pod: &'a Key, address: IpAddr, port: u16) -> BoxFuture<'a, io::Result<Route>>;

    /// The way to the first port of `service`, or `None` to look its name up in DNS.
    fn to_service<'a>(&'a self, service: &'a Service) -> BoxFuture<'a, io::Result<Option<Route>>>;

    /// Where the S3 server with this host name is, or `None` to look it up in DNS. An address from DNS is
    /// refused if it is the operator's own, or a cloud's metadata service.
    fn to_host(&self, _host: &str) -> Option<SocketAddr> {
        None
    }
}

/// An address to connect to, for as long as this is kept.
#[derive(Debug)]
pub struct Route {
    pub(super) addr: SocketAddr,
    pub(super) _tunnel: Option<AbortOnDropHandle<()>>,
}

impl Route {
    /// Where to connect.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }
}

impl From<SocketAddr> for Route {
    fn from(addr: SocketAddr) -> Self {
        Self { addr, _tunnel: None }
    }
}

/// For an operator that runs in the cluster.
#[derive(Clone, Copy, Debug)]
pub struct Direct;

impl Network for Direct {
    fn to_pod<'a>(&'a self, _: &'a Key, address: IpAddr, port: u16) -> BoxFuture<'a, io::Result<Route>> {
        async move { Ok(SocketAddr::new(address, port).into()) }.boxed()
    }

    fn to_service<'a>(&'a self, _: &'a Service) -> BoxFuture<'a, io::Result<Option<Route>>> {
        async { Ok(None) }.boxed()
    }
}
