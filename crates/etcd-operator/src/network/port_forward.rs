use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr},
};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::{
    api::core::v1::{Pod, Service},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::{Api, ResourceExt, api::ListParams};
use kube_utils::Key;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::{Network, Route};

/// For an operator outside the cluster: through the API server, as `kubectl port-forward` does.
#[derive(Clone)]
pub struct PortForward(kube::Client);

impl PortForward {
    /// The client needs `get` and `create` on `pods/portforward`.
    pub fn new(client: kube::Client) -> Self {
        Self(client)
    }

    async fn tunnel(&self, pod: &Key, port: u16) -> io::Result<Route> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let addr = listener.local_addr()?;
        let pods = self.pods(pod.namespace().unwrap_or_default());
        let name = pod.name().to_owned();
        let tunnel = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(forward(socket, pods.clone(), name.clone(), port).map(|outcome| {
                    if let Err(error) = outcome {
                        tracing::debug!(%error, "port-forward failed");
                    }
                }));
            }
        });
        Ok(Route {
            addr,
            _tunnel: Some(AbortOnDropHandle::new(tunnel)),
        })
    }

    async fn backend(&self, service: &Service) -> io::Result<(Key, u16)> {
        let missing = || io::Error::other(format!("the Service {} has no ready Pod", Key::of(service)));
        let spec = service.spec.as_ref().ok_or_else(missing)?;
        let (selector, port) = spec
            .selector
            .as_ref()
            .zip(spec.ports.iter().flatten().next())
            .ok_or_else(missing)?;
        let selector: Vec<String> = selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let pods = self.pods(&service.namespace().unwrap_or_default());
        let params = ListParams::default();
        let pods = pods
            .list(&params.labels(&selector.join(",")))
            .await
            .map_err(io::Error::other)?;
        let is_ready = |pod: &&Pod| {
            let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
            conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
        };
        let pod = pods.iter().find(is_ready).ok_or_else(missing)?;
        let number = match &port.target_port {
            Some(IntOrString::Int(number)) => Some(*number),
            Some(IntOrString::String(name)) => {
                let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
                let mut ports = containers.flat_map(|container| container.ports.iter().flatten());
                ports
                    .find(|port| port.name.as_ref() == Some(name))
                    .map(|port| port.container_port)
            }
            None => Some(port.port),
        };
        Ok((
            Key::of(pod),
            number.and_then(|number| number.try_into().ok()).ok_or_else(missing)?,
        ))
    }

    fn pods(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.0.clone(), namespace)
    }
}

impl fmt::Debug for PortForward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PortForward")
    }
}

impl Network for PortForward {
    fn to_pod<'a>(&'a self, pod: &'a Key, _: IpAddr, port: u16) -> BoxFuture<'a, io::Result<Route>> {
        self.tunnel(pod, port).boxed()
    }

    fn to_service<'a>(&'a self, service: &'a Service) -> BoxFuture<'a, io::Result<Option<Route>>> {
        Box::pin(async {
            let (pod, port) = self.backend(service).await?;
            self.tunnel(&pod, port).await.map(Some)
        })
    }
}

async fn forward(mut socket: TcpStream, pods: Api<Pod>, name: String, port: u16) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut forwarder = pods.portforward(&name, &[port]).await.map_err(io::Error::other)?;
    let mut stream = forwarder.take_stream(port).ok_or(io::ErrorKind::NotConnected)?;
    tokio::io::copy_bidirectional(&mut socket, &mut stream).await.map(drop)
}
