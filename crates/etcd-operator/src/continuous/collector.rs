//! From the messages of a watch to segments, in which each transaction is whole.

use std::{collections::BTreeMap, mem};

use bytes::Bytes;
use jiff::Timestamp;
use prost::Message;

use crate::{
    backup::Span,
    etcd::{Batch, Event},
    transfer::segment::{self, Transaction},
};

/// From this size on, a segment is stored without waiting.
const FULL_BYTES: usize = 1 << 20;
/// Only the deletion of some hundred thousand keys at once is larger. A snapshot follows that instead.
const LARGEST_TRANSACTION: usize = 8 << 20;

/// The changes cannot be continued, so only a snapshot leads on.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Gap;

pub(super) struct Collector {
    /// The last revision that is in a segment.
    sealed: i64,
    /// The whole transactions after that, encoded.
    whole: Vec<u8>,
    span: Option<Span>,
    /// The events so far of the next revision, encoded.
    open: Vec<u8>,
    /// The member's revision as the watch began.
    backlog: i64,
}

impl Collector {
    pub(super) fn after(revision: i64) -> Self {
        Self {
            sealed: revision,
            whole: Vec::new(),
            span: None,
            open: Vec::new(),
            backlog: 0,
        }
    }

    /// The revision that a new watch is to start from. That is the last whole one and not the next, since a
    /// compaction at the very start of a watch drops that revision's deletions without an error.
    pub(super) fn rewind(&mut self, present: i64) -> i64 {
        self.backlog = present;
        self.open.clear();
        self.position()
    }

    /// `leases` has the lengths of those that are known.
    pub(super) fn take(&mut self, batch: Batch, leases: &BTreeMap<i64, i64>, now: Timestamp) -> Result<(), Gap> {
        if batch.is_compacted {
            return Err(Gap);
        }
        for event in batch.events {
            // Each revision changes at least one key.
            match event.kv.mod_revision.saturating_sub(self.position()) {
                ..=0 => continue,
                1 => {}
                2 if !self.open.is_empty() => self.close(now),
                _ => return Err(Gap),
            }
            self.open.extend(encoded(event, leases));
            if self.open.len() > LARGEST_TRANSACTION {
                return Err(Gap);
            }
        }
        if !batch.is_fragment && !self.open.is_empty() {
            self.close(now);
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.span.is_none()
    }

    pub(super) fn is_full(&self) -> bool {
        self.whole.len() >= FULL_BYTES
    }

    /// Makes a segment of the whole transactions, if there are any.
    pub(super) fn seal(&mut self) -> Option<(Span, Bytes)> {
        let span = self.span.take()?;
        self.sealed = span.last;
        Some((span, segment::seal(mem::take(&mut self.whole))))
    }

    fn position(&self) -> i64 {
        self.span.map_or(self.sealed, |span| span.last)
    }

    fn close(&mut self, now: Timestamp) {
        let heading = Transaction {
            revision: self.position() + 1,
            seen_at: now.as_millisecond(),
            is_late: self.position() < self.backlog,
            ..Transaction::default()
        };
        let length = heading.encoded_len() + self.open.len();
        // A vector has room for anything.
        let _ = prost::encode_length_delimiter(length, &mut self.whole);
        self.whole.extend(heading.encode_to_vec());
        self.whole.extend(mem::take(&mut self.open));
        self.span = Some(Span {
            last: heading.revision,
            after: self.sealed,
            seen_at: Timestamp::from_millisecond(heading.seen_at).unwrap_or(now),
        });
    }
}

/// A transaction with just this event. Protobuf reads several in a row as one, so they are never held decoded.
fn encoded(event: Event, leases: &BTreeMap<i64, i64>) -> Vec<u8> {
    let lease = Some(event.kv.lease).filter(|lease| *lease != 0);
    let length = lease.map(|lease| (lease, leases.get(&lease).copied().unwrap_or_default()));
    let part = Transaction {
        leases: length.into_iter().collect(),
        events: vec![event],
        ..Transaction::default()
    };
    part.encode_to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{etcd::KeyValue, fixtures::now};

    /// One event for each revision, whose lease is as large.
    fn batch(revisions: &[i64], is_fragment: bool) -> Batch {
        let event = |&revision: &i64| Event {
            kv: KeyValue {
                mod_revision: revision,
                lease: revision,
                ..KeyValue::default()
            },
            is_deletion: false,
        };
        Batch {
            events: revisions.iter().map(event).collect(),
            is_fragment,
            ..Batch::default()
        }
    }

    fn take(collector: &mut Collector, batch: Batch) -> Result<(), Gap> {
        collector.take(batch, &[(6, 30)].into(), now())
    }

    /// The revision, the number of events and the leases' lengths of each transaction in the next segment.
    fn sealed(collector: &mut Collector) -> Vec<(i64, usize, Vec<i64>)> {
        let (_, bytes) = collector.seal().unwrap();
        let transactions = segment::transactions(&bytes[..bytes.len() - 32]).map(Result::unwrap);
        transactions
            .map(|it| (it.revision, it.events.len(), it.leases.into_values().collect()))
            .collect()
    }

    #[test]
    fn a_transaction_is_stored_whole_or_not_at_all() {
        let mut collector = Collector::after(4);
        take(&mut collector, batch(&[4, 4, 5, 6], true)).unwrap();
        assert_eq!(sealed(&mut collector), [(5, 1, vec![0])]);
        take(&mut collector, batch(&[6], true)).unwrap();
        assert!(collector.is_empty());

        assert_eq!(collector.rewind(7), 5);
        take(&mut collector, batch(&[5, 6, 6], true)).unwrap();
        take(&mut collector, batch(&[6, 7], false)).unwrap();
        assert_eq!(sealed(&mut collector), [(6, 3, vec![30]), (7, 1, vec![0])]);
    }

    #[test]
    fn a_missing_revision_a_compaction_and_a_huge_transaction_are_gaps() {
        let mut huge = batch(&[5], false);
        huge.events[0].kv.value = vec![0; LARGEST_TRANSACTION];
        let compacted = Batch {
            is_compacted: true,
            ..Batch::default()
        };
        for batch in [batch(&[6], false), batch(&[5, 7], false), compacted, huge] {
            assert_eq!(take(&mut Collector::after(4), batch), Err(Gap));
        }
    }
}
