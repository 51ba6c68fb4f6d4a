use aws_lc_rs::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Pieces, TransferError};

/// A database is a whole number of these.
const SECTOR_BYTES: usize = 512;

/// Checks, piece by piece, that a snapshot ends in the SHA-256 of the rest.
pub(super) struct Check {
    hash: Context,
    hashed: usize,
    /// The last bytes so far, which may turn out to be the digest.
    tail: Vec<u8>,
}

impl Check {
    pub(super) fn new() -> Self {
        Self {
            hash: Context::new(&SHA256),
            hashed: 0,
            tail: Vec::new(),
        }
    }

    pub(super) fn feed(&mut self, piece: &[u8]) {
        self.tail.extend_from_slice(piece);
        let body = self.tail.len().saturating_sub(SHA256_OUTPUT_LEN);
        self.hash.update(self.tail.drain(..body).as_slice());
        self.hashed = self.hashed.saturating_add(body);
    }

    pub(super) fn finish(self) -> Result<(), TransferError> {
        let is_whole = self.hashed > 0 && self.hashed.is_multiple_of(SECTOR_BYTES);
        (is_whole && self.hash.finish().as_ref() == self.tail)
            .then_some(())
            .ok_or(TransferError::Corrupt)
    }
}

/// The same pieces, followed by an error unless they make a whole snapshot.
pub(crate) fn verified(pieces: Pieces) -> Pieces {
    let step = |(mut pieces, mut check): (Pieces, Check)| async {
        let Some(piece) = pieces.try_next().await? else {
            return check.finish().map(|()| None);
        };
        check.feed(&piece);
        Ok(Some((piece, (pieces, check))))
    };
    stream::try_unfold((pieces, Check::new()), step).boxed()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::transfer) fn snapshot(sectors: usize) -> Vec<u8> {
        let body: Vec<u8> = (0..=250).cycle().take(sectors * SECTOR_BYTES).collect();
        [&body, aws_lc_rs::digest::digest(&SHA256, &body).as_ref()].concat()
    }

    fn passes(bytes: &[u8], piece: usize) -> bool {
        let mut check = Check::new();
        bytes.chunks(piece).for_each(|piece| check.feed(piece));
        check.finish().is_ok()
    }

    #[test]
    fn a_whole_snapshot_passes_however_it_is_cut() {
        assert!(
            [1, 31, 32, 33, 512, 5000]
                .into_iter()
                .all(|piece| passes(&snapshot(3), piece))
        );
    }

    #[test]
    fn any_truncation_or_flipped_bit_fails() {
        let whole = snapshot(2);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            assert!(!passes(&whole[..at], 100) && !passes(&flipped, 100), "{at}");
        }
        assert!(!passes(&snapshot(0), 100));
    }
}
