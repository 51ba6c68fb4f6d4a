use std::{fmt, net::IpAddr};

use bytes::Bytes;
use futures::{future::BoxFuture, stream::BoxStream};
use kube_utils::Key;

use super::{Alarm, Authentication, Batch, Change, Checksum, Contents, Credentials, EtcdError, Health, Member};

/// A call to etcd that is under way.
pub type Call<'a, T> = BoxFuture<'a, Result<T, EtcdError>>;

/// The bytes of a snapshot: the database, then its SHA-256.
pub type Snapshot = BoxStream<'static, Result<Bytes, EtcdError>>;

/// The changes of all keys, for as long as the member has a leader.
pub type Watch = BoxStream<'static, Result<Batch, EtcdError>>;

/// One member of a cluster. Each call has to end by itself.
pub trait Etcd: Send + Sync {
    /// What it says of itself. This is all that a learner answers.
    fn health(&self) -> Call<'_, Health>;

    /// The members that it knows of. It needs no quorum.
    fn members(&self) -> Call<'_, Vec<Member>>;

    /// The alarms that stand. It has to fail without a quorum, since the operator relies on that.
    fn alarms(&self) -> Call<'_, Vec<Alarm>>;

    /// Makes a change.
    fn change(&self, change: Change) -> Call<'_, ()>;

    /// Starts a snapshot. It needs no quorum.
    fn snapshot(&self) -> Call<'_, Snapshot>;

    /// The checksum of its data up to a revision; zero stands for the latest. Without it, a member
    /// that fails the check at its start is never replaced.
    fn checksum(&self, _revision: i64) -> Call<'_, Checksum> {
        unsupported("checksums")
    }

    /// Whether etcd's own authentication is on.
    fn authentication(&self) -> Call<'_, Authentication> {
        Box::pin(async { Ok(Authentication::Off) })
    }

    /// Starts a watch of all keys, from a revision on. Without it, there is no continuous backup.
    fn watch(&self, _revision: i64) -> Call<'_, Watch> {
        unsupported("watches")
    }

    /// The seconds that a lease was granted for, unless it has ended.
    fn lease_length(&self, _lease: i64) -> Call<'_, Option<i64>> {
        unsupported("leases")
    }

    /// Reads all keys at a revision. Without it, no backup is verified.
    fn contents(&self, _revision: i64) -> Call<'_, Contents> {
        unsupported("reads")
    }
}

fn unsupported<T>(what: &'static str) -> Call<'static, T> {
    Box::pin(async move { Err(EtcdError::Refused(format!("{what} are not supported"))) })
}

/// A member's Pod, and what is needed to talk to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The Pod.
    pub pod: Key,
    /// Its address.
    pub address: IpAddr,
    /// A client certificate of the cluster's.
    pub credentials: Credentials,
}

/// Connects the operator to members.
pub trait Dialer: fmt::Debug + Send + Sync {
    /// Connects to one member.
    fn dial<'a>(&'a self, target: &'a Target) -> Call<'a, Box<dyn Etcd>>;
}
