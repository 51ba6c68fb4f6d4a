//! The real Heimdallr on an installation's own files, as plain processes with an etcd, all on loopback.
//!
//! Every upstream in the access files is replaced by one local server, which says what it stood for.

use std::{collections::HashMap, fs, net::Ipv4Addr, os::unix::fs::symlink, path::Path, process::Command, sync::Arc};

use aws_lc_rs::{rand::SystemRandom, rsa::PublicKeyComponents, signature::KeyPair as _, signature::RSA_PKCS1_SHA256};
use axum::{Json, Router, extract::Query, http::Uri, routing::any};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::Timestamp;
use kube_utils::pki::{Identity, Subject};
use serde_json::{Value, json};
use testkit::{Process, Scratch, Task, eventually, free_port, http, http_get, secret_entry, tool, until};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs::default_provider},
};

use crate::{
    fake_github::KEY,
    model::{Answer, DOMAIN, Request, Visitor, decoded},
    support::{DEPLOYMENTS, Edge},
    world::ROLES,
};

const DASHBOARD: &str = "http://gate-dashboard:4100";
/// The Role that reaches the Backend by which a reload is seen to be over.
const PROBE: &str = "probe";

pub(crate) struct Heimdallr {
    programs: Vec<Process>,
    scratch: Scratch,
    peers: String,
    port: u16,
    dashboard_port: u16,
    tls: TlsConnector,
    root_cookie: String,
    loads: usize,
    _peers: Task,
}

pub(crate) struct Response {
    pub(crate) code: u16,
    pub(crate) text: String,
}

impl Heimdallr {
    /// Starts the programs in `$SEXTET_HEIMDALLR` on what the example's Proxy has in the cluster.
    pub(crate) async fn start(edge: &Edge) -> Self {
        let folder = std::env::var("SEXTET_HEIMDALLR").unwrap();
        let scratch = Scratch::new();
        let (peers, serving) = serve_peers().await;
        let (etcd, etcd_port) = start_etcd(&scratch).await;
        let tls = write_secrets(edge, &scratch).await;
        let [port, plain, internal, rpc, dashboard_port] = [(); 5].map(|()| free_port());
        let mut this = Self {
            programs: vec![etcd],
            scratch,
            peers,
            port,
            dashboard_port,
            tls,
            root_cookie: String::new(),
            loads: 0,
            _peers: serving,
        };
        this.mount(&edge.files().await);

        let at = |port: u16| format!("127.0.0.1:{port}");
        let datastore = json!({"url": format!("etcd://{}", at(etcd_port)), "ca_cert_file": null, "cert_file": null, "key_file": null});
        let binds = json!({"bind": at(port), "bind_http": at(plain), "bind_internal_api": at(internal)});
        let programs = [
            (
                "heim-rpcserver",
                rpc,
                json!({"rpc_server": {"bind": at(rpc), "metrics_bind": null}, "datastore": {"etcd": datastore}}),
            ),
            (
                "heimdallr-proxy",
                internal,
                json!({
                    "access_proxy": {"http": binds, "rpc_server": at(rpc)}, "datastore": {"etcd": datastore},
                    "identity_provider": {"provider": "custom", "issuer": this.peers},
                }),
            ),
            (
                "heim-dashboard",
                dashboard_port,
                json!({"dashboard": {
                    "bind": at(dashboard_port), "rpc_server": at(rpc), "publickey_url": format!("http://{}/internal/publickey", at(internal)),
                }}),
            ),
        ];
        for (key, (program, port, local)) in DEPLOYMENTS.into_iter().zip(programs) {
            let text = edge.must_get("ConfigMap", key).await["data"]["config.yaml"]
                .as_str()
                .unwrap()
                .to_owned();
            let text = text.replace("/etc/heimdallr", this.scratch.join("etc").to_str().unwrap());
            let mut config: Value = serde_saphyr::from_str(&text).unwrap();
            json_patch::merge(&mut config, &local);
            let file = this.scratch.write(program, config.to_string());
            this.programs.push(Process::spawn(
                Command::new(Path::new(&folder).join(program))
                    .env_clear()
                    .arg("-c")
                    .arg(file),
            ));
            until(&format!("{program} to listen"), async || {
                TcpStream::connect(at(port)).await.is_ok()
            })
            .await;
        }
        this.root_cookie = eventually("the root user to log in", async || this.log_in().await).await;
        this
    }

    /// Changes the access files as the kubelet would, and waits until the proxy has read them.
    pub(crate) async fn load(&mut self, files: &[String; 3]) {
        self.mount(files);
        let host = format!("{PROBE}-{}.{DOMAIN}", self.loads);
        let probe = Request {
            visitor: Visitor::Holder(PROBE),
            method: "GET",
            host: &host,
            path: "/",
        };
        until("the files to be read", async || {
            self.send(probe).await.is_some_and(|response| response.code == 200)
        })
        .await;
        assert!(
            self.programs.iter_mut().all(|program| program.status().is_none()),
            "a program has stopped"
        );
    }

    /// The most memory that the proxy or the rpcserver has had, in KiB.
    pub(crate) fn peak_memory(&self) -> u64 {
        self.programs[1..3].iter().map(Process::peak_memory).max().unwrap()
    }

    pub(crate) async fn answer(&self, request: Request<'_>) -> Answer {
        let Some(Response { code, text }) = self.send(request).await else {
            return Answer::UnknownHost;
        };
        match code {
            200 => {
                let (upstream, path) = text.rsplit_once("\r\n").unwrap().1.split_once(' ').unwrap();
                Answer::Served(upstream.to_owned(), decoded(path))
            }
            303 => Answer::Login,
            401 => Answer::Denied,
            502 => Answer::BadGateway,
            _ => panic!("{request:?}: {text}"),
        }
    }

    /// `None` if the connection is closed without a response.
    pub(crate) async fn send(&self, request: Request<'_>) -> Option<Response> {
        let credentials = match request.visitor {
            Visitor::Anonymous => String::new(),
            Visitor::Root => format!("Cookie: {}\r\n", self.root_cookie),
            Visitor::Holder(role) => format!("Authorization: LP-TOKEN\r\nX-LP-Token: {role}\r\n"),
        };
        self.exchange(request, &credentials).await
    }

    /// By hand, since a client would resolve the dots in a path.
    async fn exchange(&self, Request { method, host, path, .. }: Request<'_>, headers: &str) -> Option<Response> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.ok()?;
        stream.set_nodelay(true).unwrap();
        let mut stream = self.tls.connect(DOMAIN.try_into().unwrap(), stream).await.unwrap();
        let head = format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{headers}\r\n");
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut bytes = Vec::new();
        let _ = stream.read_to_end(&mut bytes).await;
        let text = String::from_utf8(bytes).unwrap();
        Some(Response {
            code: text.split(' ').nth(1)?.parse().unwrap(),
            text,
        })
    }

    /// Root users are known only by a session, which the identity provider gives to anyone.
    async fn log_in(&self) -> Option<String> {
        let get = async |path: &str, headers: &str| {
            self.exchange(
                Request {
                    visitor: Visitor::Anonymous,
                    method: "GET",
                    host: DOMAIN,
                    path,
                },
                headers,
            )
            .await
        };
        let after =
            |text: &str, start: &str| Some(text.split_once(start)?.1.split([';', '&', '\r']).next()?.to_owned());
        let asked = get("/auth", "").await?.text;
        let cookie = format!("Cookie: {}\r\n", after(&asked, "Set-Cookie: ")?);
        after(
            &get(
                &format!("/auth/callback?code=any&state={}", after(&asked, "state=")?),
                &cookie,
            )
            .await?
            .text,
            "Set-Cookie: ",
        )
    }

    fn mount(&mut self, files: &[String; 3]) {
        self.loads += 1;
        let probe = format!("{PROBE}-{}", self.loads);
        let additions = [
            format!(
                "- name: {probe}\n  http:\n  - path: /\n    upstream: {PROBE}\n  permissions: [{{name: all, locations: [{{any: /}}]}}]\n"
            ),
            format!("- {{name: {PROBE}, bindings: [{{backend: {probe}, permission: all}}]}}\n"),
            String::new(),
        ];
        let folder = self.scratch.join("etc/proxy");
        let data = format!("..{}", self.loads);
        fs::create_dir_all(folder.join(&data)).unwrap();
        for ((name, text), added) in ["proxies.yaml", "roles.yaml", "rpc_permissions.yaml"]
            .into_iter()
            .zip(files)
            .zip(additions)
        {
            let text: String = format!("{text}{added}")
                .lines()
                .map(|line| self.redirected(line) + "\n")
                .collect();
            fs::write(folder.join(&data).join(name), text).unwrap();
            let _ = symlink(format!("..data/{name}"), folder.join(name));
        }
        symlink(&data, folder.join("..next")).unwrap();
        fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
    }

    fn redirected(&self, line: &str) -> String {
        match line.split_once("upstream: ") {
            Some((start, DASHBOARD)) => format!("{start}upstream: http://127.0.0.1:{}", self.dashboard_port),
            Some((start, upstream)) => {
                format!(
                    "{start}upstream: {}?for={}",
                    self.peers,
                    BASE64_URL_SAFE_NO_PAD.encode(upstream)
                )
            }
            None => line.to_owned(),
        }
    }
}

/// The identity provider, and every upstream.
async fn serve_peers() -> (String, Task) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let discovery = json!({
        "issuer": url, "authorization_endpoint": format!("{url}/oidc/login"), "token_endpoint": format!("{url}/oidc/token"),
        "jwks_uri": format!("{url}/oidc/keys"),
    });
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    let public = PublicKeyComponents::<Vec<u8>>::from(KEY.public_key());
    let keys = json!({"keys": [{"kty": "RSA", "kid": "1", "use": "sig", "alg": "RS256", "n": encode(&public.n), "e": encode(&public.e)}]});
    let now = Timestamp::now().as_second();
    let claims =
        json!({"iss": url, "sub": "root", "aud": "cid", "iat": now - 5, "exp": now + 600, "email": "root@example.com"});
    let signed = [json!({"alg": "RS256", "kid": "1"}), claims]
        .map(|part| encode(part.to_string().as_bytes()))
        .join(".");
    let mut signature = vec![0; KEY.public_modulus_len()];
    KEY.sign(
        &RSA_PKCS1_SHA256,
        &SystemRandom::new(),
        signed.as_bytes(),
        &mut signature,
    )
    .unwrap();
    let token =
        json!({"access_token": "any", "token_type": "bearer", "id_token": format!("{signed}.{}", encode(&signature))});
    let echo = async |Query(query): Query<HashMap<String, String>>, uri: Uri| {
        format!(
            "{} {}",
            String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(&query["for"]).unwrap()).unwrap(),
            uri.path()
        )
    };
    let routes = Router::new()
        .route("/.well-known/openid-configuration", any(async move || Json(discovery)))
        .route("/oidc/keys", any(async move || Json(keys)))
        .route("/oidc/token", any(async move || Json(token)))
        .fallback(echo);
    (
        url,
        Task::spawn(async move { axum::serve(listener, routes).await.unwrap() }),
    )
}

/// With a user for each Role, whose access token is the Role's name.
async fn start_etcd(scratch: &Scratch) -> (Process, u16) {
    let port = free_port();
    let url = format!("http://127.0.0.1:{port}");
    let etcd = Process::spawn(
        Command::new(tool("etcd"))
            .arg("--data-dir")
            .arg(scratch.join("etcd"))
            .args([
                format!("--listen-client-urls={url}"),
                format!("--advertise-client-urls={url}"),
                format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
            ]),
    );
    until("etcd", async || {
        http_get(&format!("{url}/health"))
            .await
            .is_some_and(|reply| reply.code == 200)
    })
    .await;
    for role in ROLES.into_iter().chain([PROBE]) {
        let user = json!({"id": role, "roles": [role], "admin": true});
        for (kind, value) in [("user", user), ("user_token", json!({"value": role, "user_id": role}))] {
            let [key, value] =
                [format!("/heimdallr/{kind}/{role}"), value.to_string()].map(|text| BASE64_STANDARD.encode(text));
            let reply = http(
                "POST",
                &format!("{url}/v3/kv/put"),
                &json!({"key": key, "value": value}).to_string(),
            )
            .await;
            assert_eq!(reply.unwrap().code, 200);
        }
    }
    (etcd, port)
}

/// Puts the Secrets where the Pods would have them. Returns a client that trusts the public certificate.
async fn write_secrets(edge: &Edge, scratch: &Scratch) -> TlsConnector {
    let write = |path: String, text: String| {
        let path = scratch.join("etc").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    for (name, folder) in [
        ("gate-ca", "ca"),
        ("gate-privkey", "privkey"),
        ("gate-github-secret", "github_secret"),
        ("gate-cookie-secret", "session"),
        ("gate-internal-token", "internal_token"),
        ("oauth-client", "idp"),
    ] {
        let secret = edge.must_get("Secret", &format!("edge/{name}")).await;
        for entry in secret["data"].as_object().unwrap().keys() {
            write(format!("{folder}/{entry}"), secret_entry(&secret, entry).unwrap());
        }
    }
    let authority = Identity::authority(&Subject::named("test"), Timestamp::now()).unwrap();
    let issued = authority.issue(&[DOMAIN.to_owned()], &[], Timestamp::now()).unwrap();
    write("certs/tls.crt".to_owned(), issued.certificate().pem());
    write("certs/tls.key".to_owned(), issued.key_pem());
    let mut roots = RootCertStore::empty();
    roots.add(authority.certificate().der().to_vec().into()).unwrap();
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap();
    Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into()
}
