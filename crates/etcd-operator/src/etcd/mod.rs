//! A client for etcd's membership and maintenance calls, and the traits for putting another in its place.

#[cfg(feature = "controller")]
mod calls;
#[cfg(feature = "controller")]
mod client;
#[cfg(feature = "controller")]
mod error;
#[cfg(feature = "controller")]
mod messages;
#[cfg(feature = "controller")]
mod metrics;
mod report;
#[cfg(feature = "controller")]
mod tls;

#[cfg(feature = "controller")]
pub(crate) use self::client::GrpcDialer;
#[cfg(test)]
pub(crate) use self::report::QUOTA_BYTES;
pub(crate) use self::report::Report;
pub use self::report::{Alarm, Change, Checksum, Health, Member};
#[cfg(feature = "controller")]
pub use self::{
    calls::{Call, Dialer, Etcd, Snapshot, Target},
    client::Client,
    error::EtcdError,
    metrics::{Sample, fetch_metrics, parse_metrics},
    tls::Credentials,
};
