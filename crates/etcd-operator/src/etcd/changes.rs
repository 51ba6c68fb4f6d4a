//! The changes that a watch reports, in etcd's own encoding.

use prost::Message;

/// One version of one key.
#[derive(Clone, PartialEq, Eq, Message)]
#[non_exhaustive]
pub struct KeyValue {
    /// The key.
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    /// The revision that has created it.
    #[prost(int64, tag = "2")]
    pub create_revision: i64,
    /// The revision that has written this version.
    #[prost(int64, tag = "3")]
    pub mod_revision: i64,
    /// How often it has been written since its creation.
    #[prost(int64, tag = "4")]
    pub version: i64,
    /// The value.
    #[prost(bytes = "vec", tag = "5")]
    pub value: Vec<u8>,
    /// The lease that it ends with, or zero.
    #[prost(int64, tag = "6")]
    pub lease: i64,
}

/// A change of one key.
#[derive(Clone, PartialEq, Eq, Message)]
#[non_exhaustive]
pub struct Event {
    /// Whether it was deleted, and not written.
    #[prost(bool, tag = "1")]
    pub is_deletion: bool,
    /// What it has become. Of a deletion, only the key and the revision are given.
    #[prost(message, required, tag = "2")]
    pub kv: KeyValue,
}

/// One message of a watch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// The id of the cluster that has sent it.
    pub cluster_id: u64,
    /// In the order of their revisions.
    pub events: Vec<Event>,
    /// Whether its last revision may go on in the next message.
    pub is_fragment: bool,
    /// Whether the watch ends, since what it was to report next has been compacted.
    pub is_compacted: bool,
}
