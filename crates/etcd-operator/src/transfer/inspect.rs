//! Reads a snapshot to its end, before anything is restored from it.

use futures::TryStreamExt;

use super::{Pieces, TransferError, revision::Outline};
use crate::Names;

/// How a member is stored in a snapshot.
const MEMBER: &str = "\"peerURLs\":[";

/// Returns the revision of its last write. With `home`, it fails if all its members are elsewhere.
pub(crate) async fn inspect(mut pieces: Pieces, home: Option<&Names>) -> Result<Option<i64>, TransferError> {
    let mut outline = Outline::default();
    let mut members = home.map(Members::of);
    while let Some(piece) = pieces.try_next().await? {
        outline.feed(&piece);
        members.iter_mut().for_each(|members| members.feed(&piece));
    }
    if members.is_some_and(|members| members.has_any && !members.is_home) {
        return Err(TransferError::Foreign);
    }
    Ok(outline.last_revision())
}

/// Looks for peer URLs among the bytes.
struct Members {
    /// A part of the host names of our members, and of upstream's.
    hosts: [String; 2],
    /// The last bytes so far, which a text may have begun in.
    window: Vec<u8>,
    has_any: bool,
    is_home: bool,
}

impl Members {
    fn of(names: &Names) -> Self {
        let namespace = names.namespace();
        let hosts = [
            format!(".{}.{namespace}.svc.", names.discovery_service()),
            format!(".{namespace}.pod."),
        ];
        Self {
            hosts,
            window: Vec::new(),
            has_any: false,
            is_home: false,
        }
    }

    fn feed(&mut self, piece: &[u8]) {
        if self.is_home {
            return;
        }
        self.window.extend_from_slice(piece);
        let text = String::from_utf8_lossy(&self.window);
        self.has_any |= text.contains(MEMBER);
        self.is_home = self.hosts.iter().any(|host| text.contains(host));
        self.window
            .drain(..self.window.len().saturating_sub(self.hosts[0].len()));
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn only_a_snapshot_whose_members_are_all_elsewhere_is_foreign() {
        let home = Names::new("shop", "db", "cluster.local");
        for (text, is_foreign) in [
            (
                r#"{"peerURLs":["https://db-1.db-discovery.shop.svc.cluster.local:2380"]}"#,
                false,
            ),
            (
                r#"{"peerURLs":["https://10-0-0-1.shop.pod.cluster.local:2380"]}"#,
                false,
            ),
            (
                r#"{"peerURLs":["https://db-1.db-discovery.workshop.svc.cluster.local:2380"]}"#,
                true,
            ),
            ("nothing that tells", false),
        ] {
            let pieces = stream::iter(text.as_bytes().chunks(3).map(|piece| Ok(piece.into()))).boxed();
            assert_eq!(inspect(pieces, Some(&home)).await.is_err(), is_foreign, "{text}");
        }
    }
}
