//! The init container that takes a snapshot from the operator, so that the store's credentials
//! never enter the cluster's namespace.

use std::{
    error::Error,
    ffi::OsString,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use clap::{ArgAction, Parser};
use rustls::{
    RootCertStore, ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{
        PrivateKeyDer,
        pem::{self, PemObject},
    },
    server::WebPkiClientVerifier,
};
use tokio::{
    fs,
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{
    TransferError,
    delivery::{ACCEPTED, CHANGES_FOLLOW, LARGEST_PIECE, patiently},
    digest::Check,
    replay::Replay,
    segment,
};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(5);

type Fatal = Box<dyn Error + Send + Sync>;

/// Receives one etcd snapshot from the operator. It runs in the Pod of a member that is restored.
#[derive(Debug, Parser)]
pub(crate) struct Receiver {
    /// Where to wait for the operator, on every address
    #[arg(long)]
    port: u16,
    /// The authority that the operator's certificate must come from
    #[arg(long, value_name = "FILE")]
    trusted_ca_file: PathBuf,
    /// The certificate to show
    #[arg(long, value_name = "FILE")]
    cert_file: PathBuf,
    /// Its key
    #[arg(long, value_name = "FILE")]
    key_file: PathBuf,
    /// Where to put the snapshot
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The member's data folder, which is removed once a whole snapshot is here
    #[arg(long, value_name = "FOLDER")]
    data_dir: PathBuf,
    /// Log each connection
    #[arg(long, action = ArgAction::Set, default_value_t = false)]
    verbose: bool,
}

pub(crate) fn main(args: impl Iterator<Item = OsString>) -> ExitCode {
    let run = || {
        let receiver = Receiver::try_parse_from(args)?;
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(async {
                // As a container's first process, it would otherwise ignore the signal.
                let mut terminate = signal(SignalKind::terminate())?;
                let addrs: [SocketAddr; 2] = [
                    (Ipv6Addr::UNSPECIFIED, receiver.port).into(),
                    (Ipv4Addr::UNSPECIFIED, receiver.port).into(),
                ];
                let listener = TcpListener::bind(&addrs[..]).await?;
                tokio::select! {
                    received = receiver.run(listener) => received,
                    _ = terminate.recv() => Err::<(), Fatal>("stopped before a snapshot came".into()),
                }
            })
    };
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Receiver {
    async fn run(&self, listener: TcpListener) -> Result<(), Fatal> {
        // Side by side, so that a stranger who connects and says nothing holds nobody up.
        let mut handshakes = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => {
                    let (socket, peer) = accepted?;
                    if self.verbose {
                        eprintln!("connection from {peer}");
                    }
                    // Read each time, since the certificate may be renewed while this waits.
                    handshakes.spawn(timeout(HANDSHAKE_DEADLINE, self.acceptor()?.accept(socket)));
                }
                Some(handshake) = handshakes.join_next() => match handshake? {
                    Ok(Ok(stream)) => match self.serve(stream).await {
                        Ok(()) => return Ok(()),
                        Err(error) => eprintln!("{error}; waiting for another attempt"),
                    },
                    Ok(Err(error)) => eprintln!("refused a connection: {error}"),
                    Err(_) => eprintln!("dropped a silent connection"),
                },
            }
        }
    }

    fn acceptor(&self) -> Result<TlsAcceptor, Fatal> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        for authority in read_all(&self.trusted_ca_file)? {
            roots.add(authority)?;
        }
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build()?;
        let chain = read_all(&self.cert_file)?;
        let key = PrivateKeyDer::from_pem_file(&self.key_file).map_err(|error| unreadable(&self.key_file, &error))?;
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(Arc::new(config.with_client_cert_verifier(clients).with_single_cert(chain, key)?).into())
    }

    async fn serve(&self, mut stream: TlsStream<TcpStream>) -> Result<(), TransferError> {
        let outcome = self.store(&mut stream).await;
        let answer = outcome
            .as_ref()
            .map_or_else(ToString::to_string, |()| ACCEPTED.to_owned());
        // If the answer is lost, the operator sees from the Pod how it went.
        let _ = patiently(async {
            stream.write_all(format!("{answer}\n").as_bytes()).await?;
            stream.shutdown().await
        })
        .await;
        outcome
    }

    async fn store(&self, stream: &mut (impl AsyncRead + Unpin)) -> Result<(), TransferError> {
        let mut file = patiently(fs::File::create(&self.output)).await?;
        let mut check = Check::new();
        let mut piece = Vec::new();
        let mut length = patiently(stream.read_u32()).await?;
        while !matches!(length, 0 | CHANGES_FOLLOW) {
            read_piece(stream, &mut piece, length, LARGEST_PIECE as usize).await?;
            check.feed(&piece);
            patiently(file.write_all(&piece)).await?;
            length = patiently(stream.read_u32()).await?;
        }
        check.finish()?;
        patiently(file.flush()).await?;
        if length == CHANGES_FOLLOW {
            self.add_changes(stream).await?;
        }
        // The restore tool refuses a folder that an interrupted attempt has left.
        let removed = fs::remove_dir_all(&self.data_dir).await;
        let removed = removed.or_else(|error| {
            if error.kind() == io::ErrorKind::NotFound {
                Ok(())
            } else {
                Err(error)
            }
        });
        removed.map_err(|error| TransferError::Delivery(format!("remove {}: {error}", self.data_dir.display())))
    }

    /// It blocks on the file, since the process has nothing else to do.
    async fn add_changes(&self, stream: &mut (impl AsyncRead + Unpin)) -> Result<(), TransferError> {
        let failed = |error: io::Error| TransferError::Delivery(format!("add the changes: {error}"));
        let file = std::fs::File::options().read(true).write(true).open(&self.output);
        let mut replay = file.and_then(Replay::onto).map_err(failed)?;
        let mut piece = Vec::new();
        while let length @ 1.. = patiently(stream.read_u32()).await? {
            read_piece(stream, &mut piece, length, segment::LARGEST).await?;
            for transaction in segment::transactions(&piece) {
                replay.add(transaction?).map_err(failed)?;
            }
        }
        replay.finish().map_err(failed)
    }
}

async fn read_piece(
    stream: &mut (impl AsyncRead + Unpin),
    piece: &mut Vec<u8>,
    length: u32,
    limit: usize,
) -> Result<(), TransferError> {
    if length as usize > limit {
        return Err(TransferError::Delivery(format!(
            "a piece of {length} bytes is too large"
        )));
    }
    piece.resize(length as usize, 0);
    patiently(stream.read_exact(piece)).await.map(drop)
}

fn read_all<T: PemObject>(file: &Path) -> Result<Vec<T>, Fatal> {
    let all = T::pem_file_iter(file).and_then(Iterator::collect);
    all.map_err(|error| unreadable(file, &error))
}

fn unreadable(file: &Path, error: &pem::Error) -> Fatal {
    format!("read PEM from {}: {error}", file.display()).into()
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};
    use serde_json::json;
    use testkit::Scratch;

    use super::*;
    use crate::{
        certificates::{self, Identity, Leaf},
        etcd::Credentials,
        fixtures::cluster,
        transfer::{deliver, digest::tests::snapshot},
    };

    #[tokio::test]
    async fn only_a_whole_snapshot_from_a_known_client_displaces_the_data() {
        let cluster = cluster(json!({}));
        let now = jiff::Timestamp::now();
        let files = Scratch::new();
        let [ours, theirs] = [(); 2].map(|()| certificates::issue_authority(cluster.names(), now).unwrap());
        let server = Leaf::Server.issue(cluster.names(), &ours, now).unwrap();
        std::fs::create_dir(files.join("data")).unwrap();
        let old_data = files.write("data/wal", "old");
        let receiver = Receiver {
            port: 0,
            trusted_ca_file: files.write("ca", ours.certificate().pem()),
            cert_file: files.write("cert", server.certificate().pem()),
            key_file: files.write("key", server.key_pem()),
            output: files.join("db"),
            data_dir: files.join("data"),
            verbose: false,
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let addr = listener.local_addr().unwrap();
        let send = async |issuer: &Identity, bytes: &[u8]| {
            let client = Leaf::Client.issue(cluster.names(), issuer, now).unwrap();
            let secret = Leaf::Client.secret(&cluster, &client, ours.certificate());
            let pieces = stream::iter([Ok(bytes.to_vec().into())]).boxed();
            deliver(
                pieces,
                None,
                addr,
                &Credentials::from_secret(cluster.names(), &secret).unwrap(),
            )
            .await
        };
        let whole = snapshot(300);
        let attempts = async {
            let _silent = TcpStream::connect(addr).await.unwrap();
            send(&theirs, &whole).await.unwrap_err();
            assert!(
                send(&ours, &whole[..1056])
                    .await
                    .unwrap_err()
                    .to_string()
                    .contains("truncated or corrupt")
            );
            assert!(old_data.exists());
            send(&ours, &whole).await.unwrap();
        };
        tokio::join!(receiver.run(listener), attempts).0.unwrap();
        assert!(std::fs::read(files.join("db")).unwrap() == whole && !files.join("data").exists());
    }
}
