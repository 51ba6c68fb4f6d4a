//! From what Kubernetes and etcd show of a cluster to the one next step, with no I/O.
//!
//! Each step is one write. Whatever a later step needs to know is in etcd's membership, the Pods,
//! the claims, the bootstrap ConfigMaps or the cluster's record, so a crash between any two steps is
//! harmless.

mod alarms;
mod budget;
pub(crate) mod claims;
mod decide;
mod facts;
mod founding;
mod join;
mod leaderless;
mod membership;
mod objects;
mod remembered;
mod request;
mod restore;
mod roll;
#[cfg(test)]
mod simulation;
mod source;
mod step;
mod storage;
mod timers;
mod upkeep;
mod versions;

pub(crate) use self::{
    decide::decide,
    facts::{Facts, Life, PodFacts, Request, Start},
    membership::{Membership, Peer},
    objects::Objects,
    remembered::{Job, Remembered},
    source::{Found, Purpose, Replay, Search, Source, Tie},
    step::{Decision, Step, Warning},
};
