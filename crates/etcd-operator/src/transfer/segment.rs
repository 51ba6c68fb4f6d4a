//! The stored form of changes.
//!
//! A segment is a run of [`Transaction`]s with consecutive revisions, each after its length as a
//! varint, and then the SHA-256 of all that.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use bytes::{Buf, Bytes};
use jiff::Timestamp;
use prost::Message;

use super::TransferError;
use crate::{backup::Span, etcd::Event, spec::Goal};

/// No larger one is written or read.
pub(crate) const LARGEST: usize = 16 << 20;

/// All that one revision has changed.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Transaction {
    #[prost(int64, tag = "1")]
    pub(crate) revision: i64,
    /// When the operator saw it, in Unix milliseconds.
    #[prost(int64, tag = "2")]
    pub(crate) seen_at: i64,
    #[prost(message, repeated, tag = "3")]
    pub(crate) events: Vec<Event>,
    /// The seconds that the leases of its keys were granted for; zero if that is unknown.
    #[prost(btree_map = "int64, int64", tag = "4")]
    pub(crate) leases: BTreeMap<i64, i64>,
    /// Whether it was made before the watch began, and so at any time before it was seen.
    #[prost(bool, tag = "5")]
    pub(crate) is_late: bool,
}

/// The part of it that the operator reads, which takes no memory whatever a store holds.
#[derive(Clone, Message)]
struct Heading {
    #[prost(int64, tag = "1")]
    revision: i64,
    #[prost(int64, tag = "2")]
    seen_at: i64,
    #[prost(bool, tag = "5")]
    is_late: bool,
}

/// The transactions of a segment that a restore needs.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Excerpt {
    /// As in the segment, without a digest.
    pub(crate) bytes: Bytes,
    /// `None` if there are none.
    pub(crate) span: Option<Span>,
    pub(crate) end: End,
}

/// What comes after the changes that have been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum End {
    #[default]
    Nothing,
    /// A change that was seen as it was made.
    Timely,
    /// One that was caught up on.
    Late,
    Damage,
}

/// Ends `transactions` with their digest.
pub(crate) fn seal(mut transactions: Vec<u8>) -> Bytes {
    let hash = digest(&SHA256, &transactions);
    transactions.extend_from_slice(hash.as_ref());
    transactions.into()
}

/// Checks that `segment` holds just `span`, and takes out what lies after `after` and not beyond `goal`.
pub(super) fn excerpt(segment: &Bytes, span: Span, after: i64, goal: Goal) -> Result<Excerpt, TransferError> {
    let length = segment.len().checked_sub(SHA256_OUTPUT_LEN);
    let body = segment.slice(..length.ok_or(TransferError::Corrupt)?);
    if digest(&SHA256, &body).as_ref() != &segment[body.len()..] {
        return Err(TransferError::Corrupt);
    }
    let mut rest = &*body;
    let mut revision = span.after;
    let mut taken = 0..0;
    let mut reached = None;
    let mut next = End::Nothing;
    while rest.has_remaining() {
        let heading = Heading::decode_length_delimited(&mut rest).map_err(|_| TransferError::Corrupt)?;
        let seen_at = Timestamp::from_millisecond(heading.seen_at).map_err(|_| TransferError::Corrupt)?;
        revision = revision.saturating_add(1);
        if heading.revision != revision {
            return Err(TransferError::Corrupt);
        }
        let end = body.len() - rest.len();
        if revision <= after {
            taken = end..end;
        } else if goal.includes(revision, seen_at) {
            taken.end = end;
            reached = Some(Span {
                last: revision,
                after,
                seen_at,
            });
        } else {
            next = if heading.is_late { End::Late } else { End::Timely };
            revision = span.last;
            break;
        }
    }
    let excerpt = Excerpt {
        bytes: body.slice(taken),
        span: reached,
        end: next,
    };
    (revision == span.last).then_some(excerpt).ok_or(TransferError::Corrupt)
}

/// The transactions in an [`Excerpt`].
pub(crate) fn transactions(mut bytes: &[u8]) -> impl Iterator<Item = Result<Transaction, TransferError>> {
    std::iter::from_fn(move || {
        let next = bytes
            .has_remaining()
            .then(|| Transaction::decode_length_delimited(&mut bytes));
        Some(next?.map_err(|_| TransferError::Corrupt))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millisecond: i64) -> Timestamp {
        Timestamp::from_millisecond(millisecond).unwrap()
    }

    /// The revisions from 5 to 8, seen at as many tens of milliseconds.
    fn segment() -> (Bytes, Span) {
        let transaction = |revision| Transaction {
            revision,
            seen_at: 10 * revision,
            ..Transaction::default()
        };
        let body = (5..=8).flat_map(|revision| transaction(revision).encode_length_delimited_to_vec());
        let span = Span {
            last: 8,
            after: 4,
            seen_at: at(80),
        };
        (seal(body.collect()), span)
    }

    /// If this fails, what an earlier release has stored no longer opens.
    #[test]
    fn the_stored_form_is_read_whole() {
        let put = b"\x1a\x10\x12\x0e\x0a\x01a\x10\x02\x18\x05\x20\x03\x2a\x01b\x30\x09";
        let deletion = b"\x1a\x09\x08\x01\x12\x05\x0a\x01c\x18\x05";
        let stored = [&b"\x27\x08\x05\x10\x32"[..], put, deletion, b"\x22\x04\x08\x09\x10\x3c"].concat();
        let read = transactions(&stored).next().unwrap().unwrap();
        assert_eq!((read.revision, read.seen_at, read.leases[&9]), (5, 50, 60));
        assert_eq!(
            (&*read.events[0].kv.value, read.events[1].is_deletion),
            (&b"b"[..], true)
        );
        assert_eq!(read.encode_length_delimited_to_vec(), stored);
    }

    #[test]
    fn an_excerpt_ends_at_the_goal() {
        let (segment, span) = segment();
        for (after, goal, expected) in [
            (4, Goal::Latest, &[5, 6, 7, 8][..]),
            (5, Goal::Revision(7), &[6, 7]),
            (4, Goal::Time(at(69)), &[5, 6]),
            (6, Goal::Time(at(69)), &[]),
        ] {
            let Excerpt { bytes, span, .. } = excerpt(&segment, span, after, goal).unwrap();
            let revisions: Vec<i64> = transactions(&bytes).map(|it| it.unwrap().revision).collect();
            assert_eq!(revisions, expected);
            assert_eq!(span.map(|span| span.last).as_ref(), expected.last());
        }
    }

    #[test]
    fn damage_or_another_span_is_noticed() {
        let (segment, span) = segment();
        for place in 0..segment.len() {
            let mut flipped = segment.to_vec();
            flipped[place] ^= 1;
            assert!(excerpt(&flipped.into(), span, 4, Goal::Latest).is_err());
            assert!(excerpt(&segment.slice(..place), span, 4, Goal::Latest).is_err());
        }
        for other in [Span { last: 9, ..span }, Span { after: 3, ..span }] {
            assert!(excerpt(&segment, other, 4, Goal::Latest).is_err());
        }
    }
}
