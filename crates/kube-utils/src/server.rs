//! HTTP listeners, with bounds on what a client can tie up.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
    time::Duration,
};

use axum::{Extension, Router, extract::ConnectInfo};
use hyper::{
    Request, Response,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use socket2::{Domain, Socket, Type};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::{Layer, ServiceExt};

use crate::tls::PeerChain;

/// Also how long a TLS handshake may take, and how long an HTTP/2 client may be silent before a
/// ping, and then after it.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// HTTP/1 cannot announce the end of an idle connection, so a request may cross it and fail. Go's
/// clients, the API server among them, give one up after 90 s, and should be the ones to close it.
const IDLE_LIMIT: Duration = Duration::from_secs(100);
/// A connection is asked to close at this age, so that one that never reads cannot stay for ever.
/// In HTTP/1 it is the next answer that asks.
const CONNECTION_AGE: Duration = Duration::from_mins(1);
/// With `BUFFER_LIMIT`, this bounds the memory that clients can tie up. Others wait in the backlog.
const CONNECTION_LIMIT: usize = 1_024;
const BUFFER_LIMIT: usize = 16 * 1_024;
const STREAM_LIMIT: u32 = 100;
/// How long requests in flight get once their connection is to close.
const DRAIN: Duration = Duration::from_secs(10);

/// Where to listen, as Go spells it: `HOST:PORT`, or `:PORT` for every IPv4 and IPv6 address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenAddr {
    host: String,
    port: u16,
}

impl ListenAddr {
    /// `port` on every address.
    pub fn any(port: u16) -> Self {
        Self {
            host: String::new(),
            port,
        }
    }

    pub(crate) async fn bind(&self) -> io::Result<TcpListener> {
        if !self.host.is_empty() {
            return TcpListener::bind((self.host.trim_matches(['[', ']']), self.port)).await;
        }
        // A kernel without IPv6 refuses the socket itself.
        let Ok(socket) = Socket::new(Domain::IPV6, Type::STREAM, None) else {
            return TcpListener::bind((Ipv4Addr::UNSPECIFIED, self.port)).await;
        };
        socket.set_only_v6(false)?;
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, self.port)).into())?;
        socket.listen(1_024)?;
        TcpListener::from_std(socket.into())
    }
}

impl FromStr for ListenAddr {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
        parts
            .map(|(host, port)| Self { host, port })
            .ok_or("want HOST:PORT or :PORT")
    }
}

impl fmt::Display for ListenAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Serves `router` until `stop`, then lets the requests in flight finish.
pub(crate) async fn serve(listener: TcpListener, router: Router, tls: Option<TlsAcceptor>, stop: CancellationToken) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            () = stop.cancelled() => break,
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept(), if connections.len() < CONNECTION_LIMIT => accepted,
        };
        let Ok((stream, peer)) = accepted else {
            // Most likely out of file descriptors; they come back as connections end.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let router = router.clone();
        let tls = tls.clone();
        let stop = stop.clone();
        connections.spawn(async move {
            let Some(tls) = tls else {
                return converse(stream, false, peer, None, router, stop).await;
            };
            if let Some(Ok(Ok(stream))) = stop
                .run_until_cancelled(timeout(HEADER_TIMEOUT, tls.accept(stream)))
                .await
            {
                let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                let chain = PeerChain(stream.get_ref().1.peer_certificates().unwrap_or_default().into());
                converse(stream, is_http2, peer, Some(chain), router, stop).await;
            }
        });
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_http2: bool,
    peer: SocketAddr,
    chain: Option<PeerChain>,
    router: Router,
    stop: CancellationToken,
) {
    // The version is fixed beforehand: guessing it would wait for the client without a timeout.
    let builder = auto::Builder::new(TokioExecutor::new());
    let mut builder = if is_http2 {
        builder.http2_only()
    } else {
        builder.http1_only()
    };
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_LIMIT)
        .max_buf_size(BUFFER_LIMIT);
    builder
        .http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(STREAM_LIMIT);
    builder
        .http2()
        .keep_alive_interval(HEADER_TIMEOUT)
        .keep_alive_timeout(HEADER_TIMEOUT);
    let asked = CancellationToken::new();
    let note = asked.clone();
    let service = Extension(ConnectInfo(peer))
        .layer(router)
        .map_request(move |mut request: Request<Incoming>| {
            note.cancel();
            if let Some(chain) = &chain {
                request.extensions_mut().insert(chain.clone());
            }
            request
        });
    let opened = Instant::now();
    let service = service.map_response(move |mut response: Response<_>| {
        if !is_http2 && opened.elapsed() >= CONNECTION_AGE {
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    });
    let mut connection =
        std::pin::pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));
    // HTTP/2 has no timeout of its own for the preface, and sends no ping before it.
    let opening = stop.run_until_cancelled(asked.run_until_cancelled(connection.as_mut()));
    if matches!(timeout(HEADER_TIMEOUT, opening).await, Err(_) | Ok(Some(Some(_)))) {
        return;
    }
    let age_limit = if is_http2 {
        CONNECTION_AGE
    } else {
        CONNECTION_AGE + IDLE_LIMIT
    };
    if timeout(age_limit, stop.run_until_cancelled(connection.as_mut()))
        .await
        .ok()
        .flatten()
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(DRAIN, connection).await;
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    #[test]
    fn addresses_read_as_in_go() {
        for text in [":8080", "127.0.0.1:80", "[::1]:443", "localhost:0"] {
            assert_eq!(text.parse::<ListenAddr>().unwrap().to_string(), text);
        }
        for text in ["", "8080", "host:", ":70000"] {
            assert!(text.parse::<ListenAddr>().is_err(), "{text:?}");
        }
    }

    /// What the server has said by the time it closes the connection.
    async fn answer_to(request: &str) -> String {
        let listener = "127.0.0.1:0".parse::<ListenAddr>().unwrap().bind().await.unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tokio::spawn(serve(
            listener,
            Router::new().route("/", get("hello")),
            None,
            CancellationToken::new(),
        ));
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = vec![0; 1_024];
        let length = timeout(HEADER_TIMEOUT * 2, stream.read(&mut answer))
            .await
            .unwrap()
            .unwrap();
        String::from_utf8_lossy(&answer[..length]).into_owned()
    }

    #[tokio::test]
    async fn a_client_that_stalls_in_its_headers_is_dropped() {
        assert_eq!(answer_to("GET / HTTP/1.1\r\nHost: a").await, "");
    }

    #[tokio::test]
    async fn an_http2_client_that_stalls_is_dropped() {
        let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".as_slice();
        let settings = [0, 0, 0, 4, 0, 0, 0, 0, 0];
        let get_root = [0, 0, 3, 1, 5, 0, 0, 0, 1, 0x82, 0x86, 0x84];
        let is_answered = async |sent: &[u8]| {
            let (mut client, server) = tokio::io::duplex(1_024);
            let peer = (Ipv4Addr::LOCALHOST, 1).into();
            let router = Router::new().route("/", get("hello"));
            tokio::spawn(converse(server, true, peer, None, router, CancellationToken::new()));
            client.write_all(sent).await.unwrap();
            let mut answer = Vec::new();
            timeout(CONNECTION_AGE / 2, client.read_to_end(&mut answer))
                .await
                .unwrap()
                .unwrap();
            String::from_utf8_lossy(&answer).contains("hello")
        };
        let one_and_a_half = [preface, &settings, &get_root, &get_root[..4]].concat();
        assert_eq!(
            tokio::join!(is_answered(&preface[..4]), is_answered(&one_and_a_half)),
            (false, true)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_connection_outlasts_gos_and_ends_with_an_answer() {
        let (mut client, server) = tokio::io::duplex(1_024);
        let peer = (Ipv4Addr::LOCALHOST, 1).into();
        let router = Router::new().route("/", get("hello"));
        tokio::spawn(converse(server, false, peer, None, router, CancellationToken::new()));
        let mut ask = async || {
            client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
            let mut answer = vec![0; 1_024];
            let length = client.read(&mut answer).await.unwrap();
            let answer = String::from_utf8_lossy(&answer[..length]);
            (answer.ends_with("hello"), answer.contains("connection: close"))
        };
        assert_eq!(ask().await, (true, false));
        sleep(Duration::from_secs(90)).await;
        assert_eq!(ask().await, (true, true));
        assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
    }

    #[tokio::test]
    async fn oversized_headers_are_refused() {
        let request = |size| format!("GET / HTTP/1.1\r\nPadding: {}\r\n\r\n", "x".repeat(size));
        assert!(answer_to(&request(100)).await.starts_with("HTTP/1.1 200"));
        assert!(answer_to(&request(2 * BUFFER_LIMIT)).await.starts_with("HTTP/1.1 431"));
    }
}
