//! What etcd says of itself, and what it can be told, as plain data.

/// With this part of its quota free, writes go on for long enough to be worth a defragmentation.
const ROOM_PARTS: i64 = 32;

/// One entry of a cluster's membership.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its id.
    pub id: u64,
    /// Its name; empty until it has first started.
    pub name: String,
    /// Where the others reach it.
    pub peer_urls: Vec<String>,
    /// Whether it has no vote.
    pub is_learner: bool,
}

/// A member's answer to a Status call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// Its own id.
    pub member_id: u64,
    /// The id of its cluster.
    pub cluster_id: u64,
    /// The id of the leader; zero if it knows of none.
    pub leader: u64,
    /// Its raft term.
    pub term: u64,
    /// The last raft entry that it has applied.
    pub applied_index: u64,
    /// The revision of its keys.
    pub revision: i64,
    /// Its version, such as `3.6.5`.
    pub version: String,
    /// The size of its database file in bytes.
    pub db_size: i64,
    /// How many of those are in use.
    pub in_use_size: i64,
    /// Whether it has no vote.
    pub is_learner: bool,
    /// Whether an alarm names it as corrupt.
    pub is_corrupt: bool,
}

impl Health {
    pub(crate) fn has_room(&self, quota: i64) -> bool {
        self.db_size < quota - quota / ROOM_PARTS
    }

    pub(crate) fn could_have_room(&self, quota: i64) -> bool {
        self.in_use_size < quota - quota / ROOM_PARTS
    }
}

/// What a member's keys and values come to, from its last compaction up to some revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checksum {
    /// The revision of that compaction.
    pub compacted_at: i64,
    /// The hash.
    pub hash: u32,
}

/// The state of etcd's own authentication.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Authentication {
    /// Whoever has a certificate may do anything.
    Off,
    /// With a number that each change of users or roles raises. On 3.4 that is always zero.
    On(u64),
}

/// What all keys come to at one revision, with their values, revisions, versions and leases.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Contents {
    /// How many there are.
    pub keys: u64,
    /// Their SHA-256, in hex.
    pub hash: String,
}

/// A fault that etcd has noticed, and that limits it until the alarm is disarmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Alarm {
    /// This member's database has reached the quota, so writes are refused.
    NoSpace(u64),
    /// This member's data differs from the others', so reads and writes are refused. Zero stands
    /// for a member that etcd could not tell.
    Corrupt(u64),
}

impl Alarm {
    pub(crate) fn member(self) -> u64 {
        let (Self::NoSpace(member) | Self::Corrupt(member)) = self;
        member
    }
}

/// A change to a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Adds a member without a vote, at this peer URL.
    AddLearner(String),
    /// Gives a learner its vote. etcd refuses until it has caught up.
    Promote(u64),
    /// Removes a member.
    Remove(u64),
    /// Gives a member another peer URL.
    SetPeerUrl(u64, String),
    /// Makes a member the leader. Only the leader can be told this.
    MoveLeader(u64),
    /// Clears an alarm.
    Disarm(Alarm),
    /// Compacts the database file of the member that is told, which serves nothing meanwhile.
    Defragment,
}

/// All that one member has said in one pass.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub(crate) health: Health,
    /// A learner does not tell.
    pub(crate) members: Option<Vec<Member>>,
    /// Only a leader is asked, and before it is asked for the members. The answer passes through
    /// raft, so it proves that the leader has a quorum and that its membership is current.
    pub(crate) alarms: Option<Vec<Alarm>>,
    /// Only a leader is asked.
    pub(crate) authentication: Option<Authentication>,
}
