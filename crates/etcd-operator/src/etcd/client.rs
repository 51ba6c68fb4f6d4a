use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use hyper_util::rt::TokioIo;
use kube_utils::GoDuration;
use prost::Message;
use tonic::{
    Code, Request,
    client::Grpc,
    codegen::http::uri::PathAndQuery,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use super::{
    Alarm, Authentication, Call, Change, Checksum, Contents, Credentials, Dialer, Etcd, EtcdError, Health, Member,
    Snapshot, Target, Watch, messages as wire, tls::KEEPALIVE,
};
use crate::{
    api::CLIENT_PORT,
    network::{Network, Route},
};

const DEADLINE: Duration = Duration::from_secs(5);
/// Longer than the 7 s after which etcd gives up by itself.
const CHANGE_DEADLINE: Duration = Duration::from_secs(10);
/// For a call that goes through the whole database.
const SCAN_DEADLINE: Duration = Duration::from_mins(10);
const SNAPSHOT_SILENCE: Duration = Duration::from_mins(1);

/// Parts of the messages with which etcd refuses a change that is only too early.
const NOT_YET: [&str; 3] = ["unhealthy cluster", "in sync with leader", "not enough started members"];

/// A connection to etcd over mutual TLS. Its calls are those of [`Etcd`].
#[derive(Clone, Debug)]
pub struct Client {
    channel: Channel,
    route: Option<Arc<Route>>,
}

impl Client {
    /// Connects to the cluster's client Service, which works only from inside Kubernetes.
    pub async fn connect(credentials: &Credentials) -> Result<Self, EtcdError> {
        Self::open(format!("{}:{CLIENT_PORT}", credentials.host), credentials).await
    }

    /// Connects to one member, or to anything else that leads to the cluster.
    pub async fn connect_over(route: impl Into<Route>, credentials: &Credentials) -> Result<Self, EtcdError> {
        let route = route.into();
        let client = Self::open(route.addr().to_string(), credentials).await?;
        Ok(Self {
            route: Some(Arc::new(route)),
            ..client
        })
    }

    async fn open(addr: String, credentials: &Credentials) -> Result<Self, EtcdError> {
        // The connector does the TLS, so tonic must not be told of it.
        let endpoint =
            Endpoint::from_shared(format!("http://{addr}")).map_err(|error| EtcdError::unreachable(&error))?;
        // Only during a call, since etcd hangs up on pings between calls.
        let endpoint = endpoint
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE);
        let credentials = credentials.clone();
        let connector = tower::service_fn(move |_| {
            let addr = addr.clone();
            let credentials = credentials.clone();
            async move { credentials.connect(addr).await.map(TokioIo::new) }
        });
        let connect = async {
            endpoint
                .connect_with_connector(connector)
                .await
                .map_err(|error| EtcdError::unreachable(&error))
        };
        Ok(Self {
            channel: within(DEADLINE, connect).await?,
            route: None,
        })
    }

    /// Makes any of etcd's unary calls, such as `/etcdserverpb.KV/Range`, with messages of your own.
    pub async fn call<Q, R>(&self, path: &'static str, request: Q, deadline: Duration) -> Result<R, EtcdError>
    where
        Q: Message + 'static,
        R: Message + Default + 'static,
    {
        within(deadline, async {
            let path = PathAndQuery::from_static(path);
            Ok(self
                .grpc()
                .await?
                .unary(Request::new(request), path, ProstCodec::default())
                .await?
                .into_inner())
        })
        .await
    }

    pub(super) async fn grpc(&self) -> Result<Grpc<Channel>, EtcdError> {
        let mut grpc = Grpc::new(self.channel.clone());
        grpc.ready().await.map_err(|error| EtcdError::unreachable(&error))?;
        Ok(grpc)
    }

    async fn about(&self, path: &'static str, id: u64, peer_url: Option<String>) -> Result<(), EtcdError> {
        self.call(
            path,
            wire::Subject {
                id,
                peer_urls: peer_url.into_iter().collect(),
            },
            CHANGE_DEADLINE,
        )
        .await
    }
}

impl Etcd for Client {
    fn health(&self) -> Call<'_, Health> {
        Box::pin(async {
            let status: wire::Status = self.call("/etcdserverpb.Maintenance/Status", (), DEADLINE).await?;
            // Each alarm is there as text: `memberID:123 alarm:CORRUPT`.
            let own = format!("memberID:{} ", status.header.member_id);
            Ok(Health {
                is_corrupt: status
                    .errors
                    .iter()
                    .any(|error| error.starts_with(&own) && error.contains("CORRUPT")),
                member_id: status.header.member_id,
                cluster_id: status.header.cluster_id,
                leader: status.leader,
                term: status.term,
                applied_index: status.applied_index,
                revision: status.header.revision,
                version: status.version,
                db_size: status.db_size,
                in_use_size: status.in_use_size,
                is_learner: status.is_learner,
            })
        })
    }

    fn members(&self) -> Call<'_, Vec<Member>> {
        Box::pin(async {
            let wire::Members { members } = self.call("/etcdserverpb.Cluster/MemberList", (), DEADLINE).await?;
            let member = |wire::Member {
                              id,
                              name,
                              peer_urls,
                              is_learner,
                          }| Member {
                id,
                name,
                peer_urls,
                is_learner,
            };
            Ok(members.into_iter().map(member).collect())
        })
    }

    fn alarms(&self) -> Call<'_, Vec<Alarm>> {
        Box::pin(async {
            let request = wire::AlarmRequest {
                action: wire::ALARM_LIST,
                ..Default::default()
            };
            let wire::Alarms { alarms } = self.call("/etcdserverpb.Maintenance/Alarm", request, DEADLINE).await?;
            let known = |alarm: &wire::Alarm| match alarm.kind {
                wire::NO_SPACE => Some(Alarm::NoSpace(alarm.member_id)),
                wire::CORRUPT => Some(Alarm::Corrupt(alarm.member_id)),
                _ => None,
            };
            let mut alarms: Vec<Alarm> = alarms.iter().filter_map(known).collect();
            alarms.sort_by_key(|alarm| alarm.member());
            Ok(alarms)
        })
    }

    fn change(&self, change: Change) -> Call<'_, ()> {
        Box::pin(async move {
            match change {
                Change::AddLearner(url) => {
                    let request = wire::Addition {
                        peer_urls: vec![url],
                        is_learner: true,
                    };
                    self.call("/etcdserverpb.Cluster/MemberAdd", request, CHANGE_DEADLINE)
                        .await
                }
                Change::Promote(id) => self.about("/etcdserverpb.Cluster/MemberPromote", id, None).await,
                Change::Remove(id) => self.about("/etcdserverpb.Cluster/MemberRemove", id, None).await,
                Change::SetPeerUrl(id, url) => self.about("/etcdserverpb.Cluster/MemberUpdate", id, Some(url)).await,
                Change::MoveLeader(id) => self.about("/etcdserverpb.Maintenance/MoveLeader", id, None).await,
                Change::Disarm(alarm) => {
                    let kind = if matches!(alarm, Alarm::NoSpace(_)) {
                        wire::NO_SPACE
                    } else {
                        wire::CORRUPT
                    };
                    let request = wire::AlarmRequest {
                        action: wire::ALARM_DISARM,
                        member_id: alarm.member(),
                        kind,
                    };
                    self.call("/etcdserverpb.Maintenance/Alarm", request, CHANGE_DEADLINE)
                        .await
                }
                Change::Defragment => {
                    self.call("/etcdserverpb.Maintenance/Defragment", (), SCAN_DEADLINE)
                        .await
                }
            }
        })
    }

    fn checksum(&self, revision: i64) -> Call<'_, Checksum> {
        Box::pin(async move {
            let call = self.call(
                "/etcdserverpb.Maintenance/HashKV",
                wire::HashRequest { revision },
                SCAN_DEADLINE,
            );
            let wire::Hash { hash, compacted_at } = call.await?;
            Ok(Checksum { compacted_at, hash })
        })
    }

    fn authentication(&self) -> Call<'_, Authentication> {
        Box::pin(async {
            match self.call("/etcdserverpb.Auth/AuthStatus", (), DEADLINE).await {
                Ok(wire::AuthStatus { is_enabled: false, .. }) => return Ok(Authentication::Off),
                Ok(wire::AuthStatus { revision, .. }) => return Ok(Authentication::On(revision)),
                Err(EtcdError::Refused(_)) => {}
                Err(error) => return Err(error),
            }
            // 3.4 has no such call. It shows only in how a login without a name is turned down.
            match self
                .call::<(), ()>("/etcdserverpb.Auth/Authenticate", (), DEADLINE)
                .await
            {
                Err(EtcdError::Refused(cause)) if cause.contains("not enabled") => Ok(Authentication::Off),
                Err(EtcdError::Refused(cause)) if cause.contains("authentication failed") => Ok(Authentication::On(0)),
                outcome => outcome.map(|()| Authentication::On(0)),
            }
        })
    }

    fn watch(&self, revision: i64) -> Call<'_, Watch> {
        Box::pin(within(DEADLINE, self.watch_all(revision)))
    }

    fn lease_length(&self, lease: i64) -> Call<'_, Option<i64>> {
        Box::pin(async move {
            let request = wire::LeaseRequest { id: lease };
            let call = self.call("/etcdserverpb.Lease/LeaseTimeToLive", request, DEADLINE);
            let wire::Lease { granted_seconds } = call.await?;
            Ok((granted_seconds > 0).then_some(granted_seconds))
        })
    }

    fn contents(&self, revision: i64) -> Call<'_, Contents> {
        Box::pin(within(SCAN_DEADLINE, self.read_all(revision)))
    }

    fn snapshot(&self) -> Call<'_, Snapshot> {
        Box::pin(within(SNAPSHOT_SILENCE, async {
            let path = PathAndQuery::from_static("/etcdserverpb.Maintenance/Snapshot");
            let codec = ProstCodec::<(), wire::SnapshotPiece>::default();
            let pieces = self
                .grpc()
                .await?
                .server_streaming(Request::new(()), path, codec)
                .await?
                .into_inner();
            let pieces = stream::try_unfold((pieces, self.route.clone()), |(mut pieces, route)| async {
                let piece = within(SNAPSHOT_SILENCE, async { Ok(pieces.message().await?) }).await?;
                Ok(piece.map(|piece| (piece.bytes, (pieces, route))))
            });
            Ok(pieces.boxed())
        }))
    }
}

impl From<tonic::Status> for EtcdError {
    fn from(status: tonic::Status) -> Self {
        let message = status.message().to_owned();
        match std::error::Error::source(&status) {
            Some(cause) => Self::unreachable(cause),
            None if NOT_YET.iter().any(|part| message.contains(part)) => Self::NotYet(message),
            None if matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded) => Self::Unreachable(message),
            None => Self::Refused(message),
        }
    }
}

async fn within<T>(deadline: Duration, call: impl Future<Output = Result<T, EtcdError>>) -> Result<T, EtcdError> {
    let late = |_| {
        Err(EtcdError::Unreachable(format!(
            "timed out after {}",
            GoDuration::from(deadline)
        )))
    };
    tokio::time::timeout(deadline, call).await.unwrap_or_else(late)
}

/// The real thing: gRPC over mutual TLS.
#[derive(Debug)]
pub(crate) struct GrpcDialer(pub(crate) Arc<dyn Network>);

impl Dialer for GrpcDialer {
    fn dial<'a>(&'a self, target: &'a Target) -> Call<'a, Box<dyn Etcd>> {
        Box::pin(async {
            let route = self.0.to_pod(&target.pod, target.address, CLIENT_PORT).await;
            let route = route.map_err(|error| EtcdError::unreachable(&error))?;
            Ok(Box::new(Client::connect_over(route, &target.credentials).await?) as Box<dyn Etcd>)
        })
    }
}
