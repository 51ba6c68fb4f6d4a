//! Reads pages of a database, and appends new ones.

use std::{fs::File, io, ops::RangeInclusive, os::unix::fs::FileExt};

use super::page::{Bucket, Entry, Node, RECORD, field, length, malformed};

const MAGIC: u32 = 0xED0C_DAED;
const FORMAT: u32 = 2;
const PAGE_SIZES: RangeInclusive<usize> = 512..=1 << 16;
pub(super) const DEEPEST_TREE: usize = 32;

/// Where the fields of a meta page are. The first two pages are such.
const PAGE_SIZE_AT: usize = 24;
const ROOT_AT: usize = 32;
const FREE_LIST_AT: usize = 48;
const PAGE_COUNT_AT: usize = 56;
const CHECKSUM_AT: usize = 72;
const META_BYTES: usize = 80;

/// The database of a snapshot, in which both meta pages name the same tree.
pub(in crate::transfer) struct Database {
    file: File,
    pub(super) page_size: usize,
    pages: u64,
    root: u64,
}

impl Database {
    /// What follows its last page, such as a digest, is cut off.
    pub(in crate::transfer) fn open(file: File) -> io::Result<Self> {
        let mut meta = [0; META_BYTES];
        file.read_exact_at(&mut meta, 0)?;
        let page_size = length(&meta, PAGE_SIZE_AT)?;
        let kind = [RECORD, RECORD + 4].map(|at| field(&meta, at).map(u32::from_le_bytes).ok());
        if kind != [Some(MAGIC), Some(FORMAT)] || !PAGE_SIZES.contains(&page_size) {
            return Err(malformed());
        }
        let pages = u64::from_le_bytes(field(&meta, PAGE_COUNT_AT)?);
        if pages > file.metadata()?.len() / page_size as u64 {
            return Err(malformed());
        }
        file.set_len(pages * page_size as u64)?;
        Ok(Self {
            file,
            page_size,
            pages,
            root: u64::from_le_bytes(field(&meta, ROOT_AT)?),
        })
    }

    /// The bucket that holds the others.
    pub(in crate::transfer) fn root(&self) -> Bucket {
        Bucket::At(self.root)
    }

    /// All of a bucket that is small enough for that.
    pub(in crate::transfer) fn entries(&self, bucket: Bucket) -> io::Result<Vec<Entry>> {
        let mut unread = match bucket {
            Bucket::Inline(entries) => return Ok(entries),
            Bucket::At(page) => vec![page],
        };
        let mut all = Vec::new();
        // A tree has no more nodes than the file has pages.
        for _ in 0..self.pages {
            match unread.pop().map(|page| self.read(page)).transpose()? {
                Some(Node::Leaf(entries)) => all.extend(entries),
                Some(Node::Branch(links)) => unread.extend(links.iter().rev().map(|link| link.page)),
                None => return Ok(all),
            }
        }
        Err(malformed())
    }

    /// Makes the tree at `root` the one that holds the buckets.
    pub(in crate::transfer) fn commit(self, root: u64) -> io::Result<File> {
        for start in [0, self.offset(1)] {
            let mut meta = [0; META_BYTES];
            self.file.read_exact_at(&mut meta, start)?;
            for (at, number) in [(ROOT_AT, root), (FREE_LIST_AT, u64::MAX), (PAGE_COUNT_AT, self.pages)] {
                meta[at..at + 8].copy_from_slice(&number.to_le_bytes());
            }
            let checksum = fnv1a(&meta[RECORD..CHECKSUM_AT]);
            meta[CHECKSUM_AT..].copy_from_slice(&checksum.to_le_bytes());
            self.file.write_all_at(&meta, start)?;
        }
        Ok(self.file)
    }

    pub(super) fn read(&self, page: u64) -> io::Result<Node> {
        let room = self.pages.checked_sub(page).ok_or_else(malformed)?;
        let mut header = [0; RECORD];
        self.file.read_exact_at(&mut header, self.offset(page))?;
        let pages = Node::overflow(&header)? + 1;
        if pages as u64 > room {
            return Err(malformed());
        }
        let mut bytes = vec![0; pages * self.page_size];
        self.file.read_exact_at(&mut bytes, self.offset(page))?;
        Node::read(&bytes)
    }

    /// Returns its page.
    pub(super) fn append(&mut self, node: &Node) -> io::Result<u64> {
        let page = self.pages;
        let bytes = node.write(page, self.page_size)?;
        self.file.write_all_at(&bytes, self.offset(page))?;
        self.pages += (bytes.len() / self.page_size) as u64;
        Ok(page)
    }

    fn offset(&self, page: u64) -> u64 {
        page * self.page_size as u64
    }
}

fn fnv1a(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

#[cfg(test)]
mod tests {
    use testkit::Scratch;

    use super::{super::Builder, *};

    /// The least page size, so that few keys make a deep tree.
    const PAGE: usize = 512;

    fn empty(files: &Scratch) -> Database {
        let mut meta = vec![0; PAGE];
        for (at, number) in [
            (RECORD, MAGIC),
            (RECORD + 4, FORMAT),
            (PAGE_SIZE_AT, 512),
            (PAGE_COUNT_AT, 2),
        ] {
            meta[at..at + 4].copy_from_slice(&number.to_le_bytes());
        }
        let path = files.write("db", meta.repeat(2));
        Database::open(File::options().read(true).write(true).open(path).unwrap()).unwrap()
    }

    /// Checks what bbolt relies on, and returns the height.
    fn height(database: &Database, page: u64) -> usize {
        let Node::Branch(links) = database.read(page).unwrap() else {
            return 0;
        };
        assert!(links.len() >= 2);
        let below = links.iter().map(|link| {
            assert_eq!(database.read(link.page).unwrap().first_key(), Some(&*link.key));
            height(database, link.page)
        });
        let heights: Vec<usize> = below.collect();
        assert!(heights.iter().all(|height| *height == heights[0]));
        heights[0] + 1
    }

    #[test]
    fn a_tree_that_is_continued_again_and_again_stays_whole_and_balanced() {
        let files = Scratch::new();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut database = empty(&files);
        let mut bucket = Bucket::Inline(Vec::new());
        let mut expected = Vec::new();
        let mut tallest = 0;
        for _ in 0..60 {
            let mut tree = Builder::continuing(&database, bucket).unwrap();
            for _ in 0..rng.usize(..60) {
                let length = if rng.u8(..10) == 0 { 3 * PAGE } else { rng.usize(..200) };
                let entry = Entry::new(expected.len().to_be_bytes().into(), vec![rng.u8(..); length]);
                expected.push(entry.clone());
                tree.push(&mut database, entry).unwrap();
            }
            let root = tree.finish(&mut database).unwrap();
            database = Database::open(database.commit(root).unwrap()).unwrap();
            bucket = database.root();
            assert!(database.entries(bucket.clone()).unwrap() == expected);
            tallest = height(&database, root);
        }
        assert!(tallest >= 3);
        let mut tree = Builder::continuing(&database, bucket).unwrap();
        assert!(tree.push(&mut database, expected.remove(0)).is_err());
    }
}
