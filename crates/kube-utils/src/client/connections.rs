//! One HTTP/2 connection for short calls, which saves CPU, another for watches, and HTTP/1.1 for the rest.

use std::{error::Error, iter, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::TryFutureExt;
use http::{Request, Response, Uri};
use http_body_util::BodyExt;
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
use tokio::{net::TcpStream, sync::Semaphore};
use tower::{BoxError, ServiceBuilder, util::BoxCloneSyncService};

use super::connect_error::ConnectError;

/// For a call, and for opening its connection.
pub(super) const DEADLINE: Duration = Duration::from_secs(30);

/// Load balancers drop a connection that is idle for 30 s or more, some without a word. A proxy counts only
/// data, so TCP's keepalive does not keep it open, and HTTP/2's ping does.
const KEEPALIVE: Duration = Duration::from_secs(10);
const KEEPALIVE_PROBES: u32 = 2;
/// An HTTP/1.1 connection has no ping, so it is not used again after this long.
const IDLE: Duration = Duration::from_secs(25);

/// Half of what an API server allows by default; the rest is for streams that are still closing.
/// At the server's limit hyper holds a request back, and may send it after its caller has gone,
/// which would take a write past the fence.
const STREAMS: usize = 50;

/// Marks a request that may share a connection. The Lease must not share the fate of other calls.
#[derive(Clone, Copy, Debug)]
pub(super) enum Multiplexed {
    Call,
    /// It keeps its stream, so it would crowd calls out.
    Watch,
}

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
type Pool = legacy::Client<Connector, Body>;

#[derive(Clone)]
pub(super) struct Connections {
    calls: Shared,
    watches: Shared,
    separate: Pool,
}

#[derive(Clone)]
struct Shared {
    pool: Pool,
    free_streams: Arc<Semaphore>,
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
        let pool = |connector| {
            builder.build(Connector::new(
                ServiceBuilder::new().timeout(DEADLINE).service(connector),
            ))
        };
        let shared = || Shared {
            pool: pool(tls().enable_all_versions().wrap_connector(tcp.clone())),
            free_streams: Arc::new(Semaphore::new(STREAMS)),
        };
        Ok(Self {
            calls: shared(),
            watches: shared(),
            separate: pool(tls().enable_http1().wrap_connector(tcp)),
        })
    }

    pub(super) fn send(
        &self,
        request: Request<Body>,
    ) -> impl Future<
        Output = Result<Response<impl hyper::body::Body<Data = Bytes, Error = hyper::Error> + use<>>, legacy::Error>,
    > + use<> {
        let shared = request.extensions().get::<Multiplexed>().map(|mark| match mark {
            Multiplexed::Call => &self.calls,
            Multiplexed::Watch => &self.watches,
        });
        let stream = shared.and_then(|shared| Arc::clone(&shared.free_streams).try_acquire_owned().ok());
        let pool = shared
            .filter(|_| stream.is_some())
            .map_or(&self.separate, |shared| &shared.pool);
        // The stream is in use until the body is dropped.
        let holding_stream = move |frame| {
            let _ = &stream;
            frame
        };
        pool.request(request)
            .map_ok(|response| response.map(|body| body.map_frame(holding_stream)))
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
    use std::net::Ipv4Addr;

    use futures::{FutureExt, TryStreamExt, future::join_all};
    use h2::Reason;
    use http::Version;
    use prometheus::Registry;
    use serde_json::json;
    use testkit::{Cluster, ControlPlane, Fault, Link, PATIENCE, Task, until};
    use tokio::{
        io::{copy_bidirectional, duplex},
        net::TcpListener,
        sync::Notify,
        time::timeout,
    };

    use super::*;
    use crate::{Client, connect, load_config, metrics::Metrics};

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
    async fn no_request_waits_for_a_stream() {
        let cluster = Cluster::private().await;
        let link = Link::encrypted_to(&cluster.client()).await;
        link.intercept(|_| Fault::Swallow);
        let client = connect(link.config(), "ours/1").unwrap();
        tokio::select! {
            _ = join_all((0..STREAMS + 10).map(|_| version(&client, true))) => panic!("the link has answered"),
            () = until("all to arrive", async || link.requests().len() == STREAMS + 10) => {}
        }
        assert_eq!(
            link.requests()
                .iter()
                .filter(|request| request.version == Version::HTTP_2)
                .count(),
            STREAMS
        );

        link.intercept(|_| Fault::None);
        assert_eq!(
            version(&client, true).await,
            Some(Version::HTTP_2),
            "abandoned calls should free their streams"
        );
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
        let mut lines = std::pin::pin!(client.lines(watch.unwrap()).await.unwrap());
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
