//! A client for the calls that the operator makes to etcd, and the traits for putting another in its place.

#[cfg(feature = "controller")]
mod calls;
#[cfg(feature = "controller")]
mod changes;
#[cfg(feature = "controller")]
mod client;
#[cfg(feature = "controller")]
mod data;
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
pub(crate) use self::report::Report;
pub use self::report::{Alarm, Authentication, Change, Checksum, Contents, Health, Member};
#[cfg(feature = "controller")]
pub use self::{
    calls::{Call, Dialer, Etcd, Snapshot, Target, Watch},
    changes::{Batch, Event, KeyValue},
    client::Client,
    error::EtcdError,
    metrics::{Sample, fetch_metrics, parse_metrics},
    tls::Credentials,
};
