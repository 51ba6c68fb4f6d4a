//! Reads the revision of a snapshot while it streams by, since etcd does not tell it.
//!
//! A snapshot is a bbolt file. Its bucket `key` is a B+tree in the order of revisions, so the answer
//! is the last key of its last leaf. Pages come in no useful order, and free ones may hold older or
//! newer data, so a little is noted of each, and the tree is walked at the end.

use std::collections::BTreeSet;

const MAGIC: usize = 0xED0C_DAED;
const SMALLEST_PAGE: usize = 512;
const LARGEST_PAGE: usize = 1 << 16;
/// The size of a page's header, of each element after it, and of a bucket's header.
const RECORD: usize = 16;
const BRANCH: usize = 1;
const LEAF: usize = 2;
const IS_BUCKET: usize = 1;
/// A key is two numbers around an underscore, and one more letter for a deletion.
const KEY_LENGTHS: [usize; 2] = [17, 18];
const REVISION_BYTES: usize = 8;
const DEEPEST_TREE: usize = 32;

/// What is known of a snapshot's pages: 4 MiB for each GiB.
#[derive(Default)]
pub(super) struct Outline {
    page_size: Option<usize>,
    /// The end of the last whole page, which a key may have begun in, and what has come since.
    window: Vec<u8>,
    pages: Vec<Lead>,
    /// The pages that list the buckets.
    roots: Vec<usize>,
    /// Where in the file a leaf's last revision ends, and that leaf. Large values push it into later pages.
    awaited: BTreeSet<(usize, usize)>,
}

/// Where a page says the last revision is.
#[derive(Clone, Copy)]
enum Lead {
    Nowhere,
    Page(usize),
    Revision(i64),
}

impl Outline {
    pub(super) fn feed(&mut self, piece: &[u8]) {
        let mut window = std::mem::take(&mut self.window);
        window.resize(window.len().max(REVISION_BYTES), 0);
        window.extend_from_slice(piece);
        if self.page_size.is_none() && window.len() >= REVISION_BYTES + SMALLEST_PAGE {
            self.page_size = Some(self.read_meta(&window[REVISION_BYTES..]).unwrap_or(LARGEST_PAGE));
        }
        let mut done = 0;
        while let Some(part) = self
            .page_size
            .and_then(|size| window.get(done..done + REVISION_BYTES + size))
        {
            self.note(part);
            done += part.len() - REVISION_BYTES;
        }
        window.drain(..done);
        self.window = window;
    }

    /// `None` if it has no keys, or is not laid out as expected.
    pub(super) fn last_revision(&self) -> Option<i64> {
        let lead = |page: usize| {
            self.pages
                .get(page)
                .copied()
                .filter(|lead| !matches!(lead, Lead::Nowhere))
        };
        let first = self.roots.iter().find_map(|root| lead(*root));
        let path = std::iter::successors(
            first,
            |last| if let Lead::Page(next) = last { lead(*next) } else { None },
        );
        if let Lead::Revision(revision) = path.take(DEEPEST_TREE).last()? {
            Some(revision)
        } else {
            None
        }
    }

    /// Returns the size of a page.
    fn read_meta(&mut self, page: &[u8]) -> Option<usize> {
        let size = number::<4>(page, 24).filter(|size| (SMALLEST_PAGE..=LARGEST_PAGE).contains(size))?;
        self.roots
            .extend(number::<8>(page, 32).filter(|_| number::<4>(page, 16) == Some(MAGIC)));
        Some(size)
    }

    /// Takes the next page, after the last bytes of the one before.
    fn note(&mut self, window: &[u8]) {
        let id = self.pages.len();
        let page = &window[REVISION_BYTES..];
        let start = id * page.len();
        let lead = self.read_page(id, page);
        self.pages.push(lead.unwrap_or(Lead::Nowhere));
        while let Some((end, leaf)) = self
            .awaited
            .first()
            .copied()
            .filter(|(end, _)| *end <= start + page.len())
        {
            self.awaited.pop_first();
            self.pages[leaf] = revision(window, end - start).unwrap_or(Lead::Nowhere);
        }
    }

    fn read_page(&mut self, id: usize, page: &[u8]) -> Option<Lead> {
        let kind = number::<2>(page, 8).filter(|_| number::<8>(page, 0) == Some(id))?;
        let child = |element: usize| number::<8>(page, element + 8);
        match kind {
            BRANCH if self.roots.first() == Some(&id) => self.roots.extend(elements(page).filter_map(child)),
            BRANCH => return elements(page).next_back().and_then(child).map(Lead::Page),
            LEAF if number::<4>(page, RECORD)? == IS_BUCKET => return key_bucket(page),
            LEAF => drop(
                self.awaited
                    .insert((id * page.len() + last_key(page)? + REVISION_BYTES, id)),
            ),
            _ => {}
        }
        None
    }
}

fn key_bucket(leaf: &[u8]) -> Option<Lead> {
    let bucket = elements(leaf).find_map(|element| {
        let (start, length) = key_of(leaf, element)?;
        leaf.get(start..).filter(|_| length == 3)?.strip_prefix(b"key")
    })?;
    match number::<8>(bucket, 0)? {
        // A small bucket has its one leaf right there.
        0 => bucket.get(RECORD..).and_then(|leaf| revision(leaf, last_key(leaf)?)),
        root => Some(Lead::Page(root)),
    }
}

/// Where each element of a page is.
fn elements(page: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    (1..=number::<2>(page, 10).unwrap_or_default()).map(|place| place * RECORD)
}

/// Where the key of a leaf's element starts, and its length.
fn key_of(leaf: &[u8], element: usize) -> Option<(usize, usize)> {
    Some((
        element + number::<4>(leaf, element + 4)?,
        number::<4>(leaf, element + 8)?,
    ))
}

fn last_key(leaf: &[u8]) -> Option<usize> {
    let (start, length) = key_of(leaf, elements(leaf).next_back()?)?;
    KEY_LENGTHS.contains(&length).then_some(start)
}

fn revision(bytes: &[u8], at: usize) -> Option<Lead> {
    Some(Lead::Revision(i64::from_be_bytes(*bytes.get(at..)?.first_chunk()?)))
}

/// A little-endian number of `BYTES` bytes.
fn number<const BYTES: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let digits = bytes.get(at..)?.first_chunk::<BYTES>()?;
    usize::try_from(digits.iter().rfold(0, |sum, digit| sum << 8 | u64::from(*digit))).ok()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use base64::{Engine, prelude::BASE64_STANDARD};
    use serde_json::{Value, json};
    use testkit::{Process, Scratch, eventually, free_port, http, tool};

    use super::*;

    fn read(snapshot: &[u8], piece: usize) -> Option<i64> {
        let mut outline = Outline::default();
        snapshot.chunks(piece).for_each(|piece| outline.feed(piece));
        outline.last_revision()
    }

    #[tokio::test]
    async fn it_agrees_with_a_real_etcd_and_survives_damage() {
        let files = Scratch::new();
        let [url, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut command = Command::new(tool("etcd"));
        command.args(["listen-client-urls", "advertise-client-urls"].map(|flag| format!("--{flag}={url}")));
        let peer_flags = [
            "listen-peer-urls=",
            "initial-advertise-peer-urls=",
            "initial-cluster=default=",
        ];
        command
            .args(peer_flags.map(|flag| format!("--{flag}{peer}")))
            .arg("--data-dir")
            .arg(files.join("data"));
        let _etcd = Process::spawn(&mut command);
        let call = async |path: &str, body: Value| {
            let post = async || http("POST", &format!("{url}/v3/{path}"), &body.to_string()).await;
            eventually(path, async || post().await.filter(|reply| reply.code == 200)).await
        };
        let snapshot = async || {
            let reply = call("maintenance/snapshot", json!({})).await;
            let lines = reply
                .text
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap());
            lines
                .flat_map(|line| {
                    BASE64_STANDARD
                        .decode(line["result"]["blob"].as_str().unwrap())
                        .unwrap()
                })
                .collect::<Vec<_>>()
        };
        assert_eq!(read(&snapshot().await, 4096), None);

        // A bucket within its parent, a single leaf, leaves of many pages, and three levels.
        let mut last = Vec::new();
        for (count, size) in [
            (1, 1),
            (1, 1),
            (20, 50),
            (1, 9000),
            (1, 4003),
            (1, 1),
            (120, 2000),
            (120, 2000),
            (1, 1),
        ] {
            let value = BASE64_STANDARD.encode(vec![2; size]);
            let put = |key: u8| json!({"requestPut": {"key": BASE64_STANDARD.encode([key]), "value": value}});
            let reply = call("kv/txn", json!({"success": (1..=count).map(put).collect::<Vec<_>>()}))
                .await
                .json();
            let revision = reply["header"]["revision"].as_str().unwrap().parse().ok();
            last = snapshot().await;
            assert_eq!(
                [7, 4096, 100_000].map(|piece| read(&last, piece)),
                [revision; 3],
                "{count} of {size} bytes"
            );
        }

        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            for page in last.chunks_exact_mut(4096).skip(1) {
                page[rng.usize(8..64)] ^= u8::from(rng.u8(..20) == 0) << rng.u8(..8);
            }
            read(&last, 32 * 1024);
        }
    }
}
