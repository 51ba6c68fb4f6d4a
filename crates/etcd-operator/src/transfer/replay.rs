//! Adds changes to a snapshot, so that it is as if it had been taken later.
//!
//! Sending them to a running etcd would give the keys other revisions and versions. So they are
//! written as etcd itself writes them: to the bucket `key`, in the order of revisions.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, Write},
};

use aws_lc_rs::digest::{Context, SHA256};
use prost::Message;

use super::{
    bolt::{Builder, Database, Entry},
    segment::Transaction,
};
use crate::etcd::{Event, KeyValue};

const KEYS: &[u8] = b"key";
const LEASES: &[u8] = b"lease";
/// For a lease that had ended by the time its key was seen, or that etcd could no longer be asked about.
const UNKNOWN_LEASE_SECONDS: i64 = 60;

/// A lease as etcd stores it.
#[derive(Clone, Message)]
struct Lease {
    #[prost(int64, tag = "1")]
    id: i64,
    #[prost(int64, tag = "2")]
    seconds: i64,
}

pub(super) struct Replay {
    database: Database,
    buckets: Vec<Entry>,
    keys: Builder,
    /// Of the last transaction that has been added.
    revision: Option<i64>,
    leases: BTreeMap<i64, i64>,
}

impl Replay {
    /// `snapshot` is open for reading and writing.
    pub(super) fn onto(snapshot: File) -> io::Result<Self> {
        let database = Database::open(snapshot)?;
        let mut buckets = database.entries(database.root())?;
        Ok(Self {
            keys: Builder::continuing(&database, named(&mut buckets, KEYS)?.bucket()?)?,
            database,
            buckets,
            revision: None,
            leases: BTreeMap::new(),
        })
    }

    pub(super) fn add(&mut self, transaction: Transaction) -> io::Result<()> {
        let revision = transaction.revision;
        if self.revision.is_some_and(|last| last.checked_add(1) != Some(revision)) {
            return Err(io::Error::other(format!("the changes skip to revision {revision}")));
        }
        self.revision = Some(revision);
        if self.keys.last_key() >= Some(&revision.to_be_bytes()) {
            return Ok(());
        }
        self.leases.extend(transaction.leases);
        for (place, event) in (0..).zip(transaction.events) {
            self.keys.push(&mut self.database, stored(event, revision, place))?;
        }
        Ok(())
    }

    /// Makes the file a whole snapshot again.
    pub(super) fn finish(mut self) -> io::Result<()> {
        let leases = self.write_leases()?;
        named(&mut self.buckets, LEASES)?.set_bucket(leases);
        named(&mut self.buckets, KEYS)?.set_bucket(self.keys.finish(&mut self.database)?);
        let root = tree(&mut self.database, self.buckets)?;
        seal(self.database.commit(root)?)
    }

    /// A key whose lease is not in the database would never expire.
    fn write_leases(&mut self) -> io::Result<u64> {
        let new = self.leases.iter().map(|(&id, &seconds)| {
            let seconds = if seconds > 0 { seconds } else { UNKNOWN_LEASE_SECONDS };
            Entry::new(id.to_be_bytes().into(), Lease { id, seconds }.encode_to_vec())
        });
        let old = self.database.entries(named(&mut self.buckets, LEASES)?.bucket()?)?;
        let all: BTreeMap<_, _> = new.chain(old).map(|entry| (entry.key.clone(), entry)).collect();
        tree(&mut self.database, all.into_values())
    }
}

fn named<'a>(buckets: &'a mut [Entry], name: &[u8]) -> io::Result<&'a mut Entry> {
    let bucket = buckets.iter_mut().find(|bucket| bucket.key == name);
    bucket.ok_or_else(|| io::Error::other("the database is not etcd's"))
}

fn tree(database: &mut Database, entries: impl IntoIterator<Item = Entry>) -> io::Result<u64> {
    let mut tree = Builder::default();
    for entry in entries {
        tree.push(database, entry)?;
    }
    tree.finish(database)
}

/// `place` counts the events of one revision.
fn stored(event: Event, revision: i64, place: i64) -> Entry {
    let mut key = [&revision.to_be_bytes()[..], b"_", &place.to_be_bytes()].concat();
    let mut kv = event.kv;
    if event.is_deletion {
        key.push(b't');
        kv = KeyValue {
            key: kv.key,
            ..KeyValue::default()
        };
    }
    Entry::new(key, kv.encode_to_vec())
}

fn seal(mut file: File) -> io::Result<()> {
    let mut hash = Context::new(&SHA256);
    let mut piece = vec![0; 64 << 10];
    file.rewind()?;
    while let length @ 1.. = file.read(&mut piece)? {
        hash.update(&piece[..length]);
    }
    file.write_all(hash.finish().as_ref())
}
