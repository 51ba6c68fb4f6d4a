//! The operator's side of handing a snapshot to a Pod.
//!
//! Over mutual TLS, it sends pieces that each start with their length as four big-endian bytes, and
//! then a length of zero. Before that may come [`CHANGES_FOLLOW`], and transactions in pieces of the
//! same form. The receiver answers with one line, which is `ok` or the cause.

use std::{io, net::SocketAddr, time::Duration};

use futures::TryStreamExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{Excerpts, Pieces, TransferError};
use crate::etcd::Credentials;

pub(super) const LARGEST_PIECE: u32 = 64 * 1024;
/// A receiver that knows of no changes takes this for a length, and refuses it.
pub(super) const CHANGES_FOLLOW: u32 = u32::MAX;
pub(super) const ACCEPTED: &str = "ok";
const LONGEST_ANSWER: u64 = 500;
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_mins(2);

pub(crate) async fn deliver(
    mut pieces: Pieces,
    changes: Option<Excerpts>,
    to: SocketAddr,
    credentials: &Credentials,
) -> Result<(), TransferError> {
    let connect = async { tokio::time::timeout(CONNECT_DEADLINE, credentials.connect(to)).await? };
    let mut stream = patiently(connect).await?;
    while let Some(piece) = pieces.try_next().await? {
        for part in piece.chunks(LARGEST_PIECE as usize) {
            let length = u32::try_from(part.len()).unwrap_or(LARGEST_PIECE);
            patiently(stream.write_all(&[&length.to_be_bytes(), part].concat())).await?;
        }
    }
    if let Some(mut changes) = changes {
        patiently(stream.write_u32(CHANGES_FOLLOW)).await?;
        while let Some(excerpt) = changes.try_next().await? {
            if let Ok(length @ 1..) = u32::try_from(excerpt.bytes.len()) {
                patiently(stream.write_u32(length)).await?;
                patiently(stream.write_all(&excerpt.bytes)).await?;
            }
        }
    }
    let mut answer = String::new();
    patiently(async {
        stream.write_u32(0).await?;
        stream.flush().await?;
        BufReader::new(stream.take(LONGEST_ANSWER)).read_line(&mut answer).await
    })
    .await?;
    if answer.trim_end() == ACCEPTED {
        Ok(())
    } else {
        Err(TransferError::Delivery(answer.trim_end().to_owned()))
    }
}

/// Gives up on a peer that has gone silent.
pub(super) async fn patiently<T>(io: impl Future<Output = io::Result<T>>) -> Result<T, TransferError> {
    let outcome = tokio::time::timeout(SILENCE, io)
        .await
        .unwrap_or_else(|elapsed| Err(elapsed.into()));
    outcome.map_err(|error| TransferError::Delivery(error.to_string()))
}
