//! Just those fields of etcd's messages that the operator uses. Protobuf skips the others.

use bytes::Bytes;
use prost::Message;

pub(super) const ALARM_LIST: i32 = 0;
pub(super) const ALARM_DISARM: i32 = 2;
pub(super) const NO_SPACE: i32 = 1;
pub(super) const CORRUPT: i32 = 2;

#[derive(Clone, Message)]
pub(super) struct Header {
    #[prost(uint64, tag = "1")]
    pub(super) cluster_id: u64,
    #[prost(uint64, tag = "2")]
    pub(super) member_id: u64,
    #[prost(int64, tag = "3")]
    pub(super) revision: i64,
}

#[derive(Clone, Message)]
pub(super) struct Status {
    #[prost(message, required, tag = "1")]
    pub(super) header: Header,
    #[prost(string, tag = "2")]
    pub(super) version: String,
    #[prost(int64, tag = "3")]
    pub(super) db_size: i64,
    #[prost(uint64, tag = "4")]
    pub(super) leader: u64,
    #[prost(uint64, tag = "6")]
    pub(super) term: u64,
    #[prost(uint64, tag = "7")]
    pub(super) applied_index: u64,
    #[prost(string, repeated, tag = "8")]
    pub(super) errors: Vec<String>,
    #[prost(int64, tag = "9")]
    pub(super) in_use_size: i64,
    #[prost(bool, tag = "10")]
    pub(super) is_learner: bool,
}

#[derive(Clone, Message)]
pub(super) struct Member {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(string, repeated, tag = "3")]
    pub(super) peer_urls: Vec<String>,
    #[prost(bool, tag = "5")]
    pub(super) is_learner: bool,
}

#[derive(Clone, Message)]
pub(super) struct Members {
    #[prost(message, repeated, tag = "2")]
    pub(super) members: Vec<Member>,
}

#[derive(Clone, Message)]
pub(super) struct Addition {
    #[prost(string, repeated, tag = "1")]
    pub(super) peer_urls: Vec<String>,
    #[prost(bool, tag = "2")]
    pub(super) is_learner: bool,
}

/// The request to remove, promote or update a member, or to hand it the lead.
#[derive(Clone, Message)]
pub(super) struct Subject {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(string, repeated, tag = "2")]
    pub(super) peer_urls: Vec<String>,
}

#[derive(Clone, Message)]
pub(super) struct AlarmRequest {
    #[prost(int32, tag = "1")]
    pub(super) action: i32,
    #[prost(uint64, tag = "2")]
    pub(super) member_id: u64,
    #[prost(int32, tag = "3")]
    pub(super) kind: i32,
}

#[derive(Clone, Message)]
pub(super) struct Alarm {
    #[prost(uint64, tag = "1")]
    pub(super) member_id: u64,
    #[prost(int32, tag = "2")]
    pub(super) kind: i32,
}

#[derive(Clone, Message)]
pub(super) struct Alarms {
    #[prost(message, repeated, tag = "2")]
    pub(super) alarms: Vec<Alarm>,
}

#[derive(Clone, Message)]
pub(super) struct SnapshotPiece {
    #[prost(bytes = "bytes", tag = "3")]
    pub(super) bytes: Bytes,
}

#[derive(Clone, Message)]
pub(super) struct HashRequest {
    #[prost(int64, tag = "1")]
    pub(super) revision: i64,
}

#[derive(Clone, Message)]
pub(super) struct Hash {
    #[prost(uint32, tag = "2")]
    pub(super) hash: u32,
    #[prost(int64, tag = "3")]
    pub(super) compacted_at: i64,
}

#[derive(Clone, Message)]
pub(super) struct AuthStatus {
    #[prost(bool, tag = "2")]
    pub(super) is_enabled: bool,
    #[prost(uint64, tag = "3")]
    pub(super) revision: u64,
}

#[derive(Clone, Message)]
pub(super) struct WatchRequest {
    #[prost(message, required, tag = "1")]
    pub(super) create: NewWatch,
}

#[derive(Clone, Message)]
pub(super) struct NewWatch {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) end: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub(super) revision: i64,
    #[prost(bool, tag = "8")]
    pub(super) fragments: bool,
}

#[derive(Clone, Message)]
pub(super) struct Watched {
    #[prost(message, required, tag = "1")]
    pub(super) header: Header,
    #[prost(bool, tag = "4")]
    pub(super) is_cancelled: bool,
    #[prost(int64, tag = "5")]
    pub(super) compacted_at: i64,
    #[prost(string, tag = "6")]
    pub(super) cancel_reason: String,
    #[prost(bool, tag = "7")]
    pub(super) is_fragment: bool,
    #[prost(bytes = "bytes", repeated, tag = "11")]
    pub(super) events: Vec<Bytes>,
}

#[derive(Clone, Message)]
pub(super) struct LeaseRequest {
    #[prost(int64, tag = "1")]
    pub(super) id: i64,
}

#[derive(Clone, Message)]
pub(super) struct Lease {
    #[prost(int64, tag = "4")]
    pub(super) granted_seconds: i64,
}

#[derive(Clone, Message)]
pub(super) struct RangeRequest {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) end: Vec<u8>,
    #[prost(uint64, tag = "3")]
    pub(super) limit: u64,
    #[prost(int64, tag = "4")]
    pub(super) revision: i64,
}

#[derive(Clone, Message)]
pub(super) struct Range {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub(super) entries: Vec<Bytes>,
    #[prost(bool, tag = "3")]
    pub(super) has_more: bool,
}
