//! One HTTP/2 connection for short calls, which saves CPU, one for each watch, and HTTP/1.1 for the rest.

use std::{error::Error, iter, time::Duration};

use futures::FutureExt;
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt, RustlsTlsError},
};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, util::BoxCloneSyncService};

use super::{connect_error::ConnectError, revocable::Revocable};

/// For a call, and for opening its connection.
pub(super) const DEADLINE: Duration = Duration::from_secs(30);

/// Load balancers drop a connection that is idle for 30 s or more, some without a word. A proxy counts only
/// data, so TCP's keepalive does not keep it open, and HTTP/2's ping does.
const KEEPALIVE: Duration = Duration::from_secs(10);
const KEEPALIVE_PROBES: u32 = 2;
/// An HTTP/1.1 connection has no ping, so it is not used again after this long.
const IDLE: Duration = Duration::from_secs(25);

/// What may have arrived on a watch and not been read yet. hyper would allow megabytes.
const WATCH_WINDOW: u32 = 128 << 10;

/// Marks a request for HTTP/2. The Lease must not share the fate of other calls, and goes without.
#[derive(Clone, Copy, Debug)]
pub(super) enum Multiplexed {
    Call,
    /// It keeps its stream, and the server limits those, so each gets a connection of its own.
    Watch,
}

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
type Pool = legacy::Client<Connector, Revocable>;

#[derive(Clone)]
pub(super) struct Connections {
    calls: Pool,
    watches: Pool,
    separate: Pool,
}

impl Connections {
    pub(super) fn new(config: &Config) -> Result<Self, ConnectError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(config.connect_timeout);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));

        // Only once, since it runs the kubeconfig's credential plugin.
        let settings = config.rustls_client_config()?;
        let name = config.tls_server_name.clone().map(ServerName::try_from).transpose();
        let name = name.map_err(|error| kube::Error::RustlsTls(RustlsTlsError::InvalidServerName(error)))?;
        let tls = || {
            let tls = HttpsConnectorBuilder::new()
                .with_tls_config(settings.clone())
                .https_or_http();
            match name.clone() {
                Some(name) => tls.with_server_name_resolver(FixedServerNameResolver::new(name)),
                None => tls,
            }
        };

        let mut builder = legacy::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        builder.pool_idle_timeout(IDLE);
        builder
            .http2_keep_alive_while_idle(true)
            .http2_keep_alive_interval(KEEPALIVE)
            .http2_keep_alive_timeout(KEEPALIVE);
        // A handshake can outlive its call too.
        let limited = |connector| Connector::new(ServiceBuilder::new().timeout(DEADLINE).service(connector));
        let multiplexed = limited(tls().enable_all_versions().wrap_connector(tcp.clone()));
        Ok(Self {
            calls: builder.build(multiplexed.clone()),
            separate: builder.build(limited(tls().enable_http1().wrap_connector(tcp))),
            watches: builder
                .pool_max_idle_per_host(0)
                .http2_initial_stream_window_size(WATCH_WINDOW)
                .build(multiplexed),
        })
    }

    pub(super) fn send(
        &self,
        request: Request<Body>,
    ) -> impl Future<Output = Result<Response<Incoming>, legacy::Error>> + use<> {
        let pool = match request.extensions().get() {
            Some(Multiplexed::Call) => &self.calls,
            Some(Multiplexed::Watch) => &self.watches,
            None => &self.separate,
        };
        let (request, caller) = Revocable::wrap(request);
        pool.request(request).inspect(|_| drop(caller))
    }
}

/// Whether the server has said that it did not process the request (RFC 9113, section 8.7), as it
/// does when it shuts down or sheds a connection. hyper may also report this once only the headers
/// have left, which is harmless since every write has a body.
pub(super) fn was_turned_away(error: &(dyn Error + 'static)) -> bool {
    let cause = iter::successors(Some(error), |&error| error.source()).find_map(<dyn Error>::downcast_ref::<h2::Error>);
    cause.filter(|cause| cause.is_remote()).is_some_and(|cause| {
        cause.reason()
            == Some(if cause.is_go_away() {
                h2::Reason::NO_ERROR
            } else {
                h2::Reason::REFUSED_STREAM
            })
    })
}

#[cfg(test)]
mod tests {
    use std::{net::Ipv4Addr, sync::Arc};

    use bytes::Bytes;
    use futures::{TryStreamExt, future::join_all};
    use h2::Reason;
    use http::Version;
    use k8s_openapi::api::core::v1::Namespace;
    use prometheus::Registry;
    use serde_json::json;
    use testkit::{Cluster, ControlPlane, PATIENCE, Task};
    use tokio::{
        io::{copy_bidirectional, duplex},
        net::TcpListener,
        sync::Notify,
        time::timeout,
    };

    use super::*;
    use crate::{
        Client, Key, connect,
        lease::{Fence, Trust},
        load_config,
        metrics::Metrics,
    };

    async fn version(client: &kube::Client, is_marked: bool) -> Option<Version> {
        let request = Request::get("/version");
        let request = if is_marked {
            request.extension(Multiplexed::Call)
        } else {
            request
        };
        Some(client.send(request.body(Body::empty()).unwrap()).await.ok()?.version())
    }

    #[tokio::test]
    async fn only_marked_requests_use_http2_and_they_get_over_a_restart() {
        let mut cluster = Cluster::private().await;
        let config = load_config(Some(&cluster.control_plane().kubeconfig())).await.unwrap();
        let client = connect(config.clone(), "ours/1").unwrap();
        assert_eq!(version(&client, true).await, Some(Version::HTTP_2));
        assert_eq!(version(&client, false).await, Some(Version::HTTP_11));
        cluster.restart_api_server().await;
        assert_eq!(version(&client, true).await, Some(Version::HTTP_2));

        for (name, expected) in [("kubernetes.default", Some(Version::HTTP_2)), ("elsewhere.test", None)] {
            let mut named = config.clone();
            named.tls_server_name = Some(name.to_owned());
            assert_eq!(
                version(&connect(named, "ours/1").unwrap(), true).await,
                expected,
                "{name}"
            );
        }
    }

    #[tokio::test]
    async fn a_server_with_one_stream_serves_many_watches_and_gets_no_write_that_was_given_up() {
        let flags = [ControlPlane::STANDALONE, &["--http2-max-streams-per-connection=1"]].concat();
        let plane = ControlPlane::start_on(Ipv4Addr::LOCALHOST.into(), &flags).await;
        let kube = connect(load_config(Some(&plane.kubeconfig())).await.unwrap(), "ours/1").unwrap();
        let client = Client::new(kube.clone(), Arc::new(Metrics::new(&Registry::new()).unwrap()));
        let watch = || Request::get("/api/v1/pods?watch=true&resourceVersion=0");
        let _first = client.events(watch().body(Vec::new()).unwrap()).await.unwrap();
        let _second = client.events(watch().body(Vec::new()).unwrap()).await.unwrap();

        let create = async |name: &str, fence: &Fence| {
            let body = json!({"metadata": {"name": name}}).to_string().into_bytes();
            let request = Request::post("/api/v1/namespaces").header("content-type", "application/json");
            client.call(request.extension(fence.clone()).body(body).unwrap()).await
        };
        let occupy = async || {
            let request = watch().extension(Multiplexed::Call).body(Body::empty());
            kube.send(request.unwrap()).await.unwrap()
        };
        let moment = Duration::from_millis(300);
        let fence = Fence::default();
        fence.extend(Trust::Always);
        fence.admit();
        create("first", &fence).await.unwrap();

        let stream = occupy().await;
        timeout(moment, create("abandoned", &fence)).await.unwrap_err();
        drop(stream);
        create("second", &fence).await.unwrap();

        let stream = occupy().await;
        let mut fenced = std::pin::pin!(create("fenced", &fence));
        timeout(moment, &mut fenced).await.unwrap_err();
        fence.close();
        drop(stream);
        fenced.await.unwrap_err();

        tokio::time::sleep(moment).await;
        for name in ["abandoned", "fenced"] {
            assert_eq!(client.get::<Namespace>(&Key::cluster(name)).await, Ok(None), "{name}");
        }
    }

    #[tokio::test]
    async fn a_server_that_sheds_connections_fails_no_create_and_gets_none_twice() {
        let flags = [ControlPlane::STANDALONE, &["--goaway-chance=0.02"]].concat();
        let plane = ControlPlane::start_on(Ipv4Addr::LOCALHOST.into(), &flags).await;
        let kube = connect(load_config(Some(&plane.kubeconfig())).await.unwrap(), "ours/1").unwrap();
        let client = Client::new(kube, Arc::new(Metrics::new(&Registry::new()).unwrap()));
        let create_some = async |worker| {
            for number in 0..50 {
                // The second create of one name would be refused.
                let body = json!({"metadata": {"name": format!("n-{worker}-{number}")}}).to_string();
                let request = Request::post("/api/v1/namespaces").header("content-type", "application/json");
                client.call(request.body(body.into_bytes()).unwrap()).await.unwrap();
            }
        };
        join_all((0..32).map(create_some)).await;
        assert!(
            client.metrics.requests.with_label_values(&["POST", "none"]).get() > 0,
            "none was turned away"
        );
    }

    /// How a request fails that a server accepts, and then resets or, after a GOAWAY, hangs up on.
    async fn failure(reset: Option<Reason>) -> h2::Error {
        let (near, far) = duplex(4_096);
        let _server = Task::spawn(async move {
            let mut connection = h2::server::handshake(far).await.unwrap();
            let (_request, mut reply) = connection.accept().await.unwrap().unwrap();
            match reset {
                Some(reason) => reply.send_reset(reason),
                None => connection.graceful_shutdown(),
            }
            let _ = timeout(Duration::from_secs(1), connection.accept()).await;
        });
        let (mut sender, connection) = h2::client::handshake(near).await.unwrap();
        let _client = Task::spawn(async { drop(connection.await) });
        let request = Request::post("https://server.test/").body(()).unwrap();
        let (reply, mut body) = sender.send_request(request, false).unwrap();
        body.send_data(Bytes::from("{}"), true).unwrap();
        reply.await.unwrap_err()
    }

    #[tokio::test(start_paused = true)]
    async fn what_the_server_may_have_processed_is_not_sent_again() {
        for (reset, sends) in [
            (None, 1),
            (Some(Reason::NO_ERROR), 1),
            (Some(Reason::INTERNAL_ERROR), 1),
            (Some(Reason::REFUSED_STREAM), 2),
        ] {
            let server = tower::service_fn(move |_| failure(reset).map(Err::<Response<Body>, _>));
            let metrics = Arc::new(Metrics::new(&Registry::new()).unwrap());
            let client = Client::new(kube::Client::new(server, "default"), metrics);
            client
                .call(Request::post("/").body(Vec::new()).unwrap())
                .await
                .unwrap_err();
            assert_eq!(
                client.metrics.requests.with_label_values(&["POST", "none"]).get(),
                sends,
                "{reset:?}"
            );
        }
    }

    /// A client whose first connection falls silent on request, as behind a proxy that still answers TCP.
    async fn behind_a_proxy(cluster: &Cluster) -> (kube::Client, Arc<Notify>, Task) {
        let mut config = load_config(Some(&cluster.control_plane().kubeconfig())).await.unwrap();
        let server = config.cluster_url.authority().unwrap().to_string();
        let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
        config.cluster_url = format!("https://{}", relay.local_addr().unwrap()).parse().unwrap();
        let client = connect(config, "ours/1").unwrap();

        let silence = Arc::new(Notify::new());
        let silenced = Arc::clone(&silence);
        let relay = Task::spawn(async move {
            let next = async || {
                (
                    relay.accept().await.unwrap().0,
                    TcpStream::connect(&server).await.unwrap(),
                )
            };
            let (mut first, mut upstream) = next().await;
            tokio::select! {
                biased;
                () = silenced.notified() => {}
                _ = copy_bidirectional(&mut first, &mut upstream) => {}
            }
            let (mut second, mut upstream) = next().await;
            let _ = copy_bidirectional(&mut second, &mut upstream).await;
        });
        (client, silence, relay)
    }

    #[tokio::test]
    async fn a_watch_that_falls_silent_ends() {
        let cluster = Cluster::start().await;
        let (kube, silence, _relay) = behind_a_proxy(&cluster).await;
        let client = Client::new(kube, Arc::new(Metrics::new(&Registry::new()).unwrap()));
        let watch = Request::get("/api/v1/namespaces/empty/pods?watch=true&resourceVersion=0").body(Vec::new());
        let mut lines = std::pin::pin!(client.events(watch.unwrap()).await.unwrap());
        silence.notify_one();
        tokio::time::pause();
        let end = timeout(KEEPALIVE * 3, lines.try_next()).await;
        assert!(matches!(end, Ok(Err(_))), "{end:?}");
    }

    #[tokio::test]
    async fn a_connection_that_falls_silent_is_replaced() {
        let cluster = Cluster::start().await;
        let (client, silence, _relay) = behind_a_proxy(&cluster).await;
        assert_eq!(version(&client, true).await, Some(Version::HTTP_2));
        silence.notify_one();
        // Nothing more will arrive, so the clock may run ahead to the keepalive's timers.
        tokio::time::pause();
        assert_eq!(timeout(PATIENCE, version(&client, true)).await, Ok(None));
        tokio::time::resume();
        assert_eq!(version(&client, true).await, Some(Version::HTTP_2));
    }
}
