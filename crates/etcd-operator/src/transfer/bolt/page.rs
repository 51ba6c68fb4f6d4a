//! The layout of pages. All numbers are little-endian.

use std::io;

/// The size of a page's header, of each element after it, and of a bucket's header.
pub(super) const RECORD: usize = 16;
const BRANCH: u16 = 1;
const LEAF: u16 = 2;

/// A key of a leaf.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::transfer) struct Entry {
    pub(in crate::transfer) key: Vec<u8>,
    pub(in crate::transfer) value: Vec<u8>,
    /// 1 if the value is a bucket.
    pub(in crate::transfer) flags: u32,
}

/// A key of a branch: the first under `page`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Link {
    pub(super) key: Vec<u8>,
    pub(super) page: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Node {
    Branch(Vec<Link>),
    Leaf(Vec<Entry>),
}

/// Where a bucket's tree is.
#[derive(Clone, Debug)]
pub(in crate::transfer) enum Bucket {
    At(u64),
    /// A small one has its only leaf within its parent.
    Inline(Vec<Entry>),
}

impl Entry {
    pub(in crate::transfer) fn new(key: Vec<u8>, value: Vec<u8>) -> Self {
        Self { key, value, flags: 0 }
    }

    pub(super) fn size(&self) -> usize {
        RECORD + self.key.len() + self.value.len()
    }

    pub(in crate::transfer) fn bucket(&self) -> io::Result<Bucket> {
        match u64::from_le_bytes(field(&self.value, 0)?) {
            0 => match Node::read(self.value.get(RECORD..).unwrap_or_default())? {
                Node::Leaf(entries) => Ok(Bucket::Inline(entries)),
                Node::Branch(_) => Err(malformed()),
            },
            page => Ok(Bucket::At(page)),
        }
    }

    /// Moves the bucket that it holds to the tree at `page`.
    pub(in crate::transfer) fn set_bucket(&mut self, page: u64) {
        self.value.resize(RECORD, 0);
        self.value[..8].copy_from_slice(&page.to_le_bytes());
    }
}

impl Link {
    pub(super) fn size(&self) -> usize {
        RECORD + self.key.len()
    }
}

impl Node {
    /// How many further pages the node takes that begins with `header`.
    pub(super) fn overflow(header: &[u8]) -> io::Result<usize> {
        length(header, 12)
    }

    pub(super) fn read(page: &[u8]) -> io::Result<Self> {
        let count = usize::from(u16::from_le_bytes(field(page, 10)?));
        let elements = (1..=count).map(|place| page.get(place * RECORD..).ok_or_else(malformed));
        let part = |element: &[u8], start: usize, size: usize| {
            let bytes = element.get(start..).and_then(|rest| rest.get(..size));
            bytes.map(<[u8]>::to_vec).ok_or_else(malformed)
        };
        let link = |element: &[u8]| {
            Ok(Link {
                key: part(element, length(element, 0)?, length(element, 4)?)?,
                page: u64::from_le_bytes(field(element, 8)?),
            })
        };
        let entry = |element: &[u8]| {
            let start = length(element, 4)?;
            let key = part(element, start, length(element, 8)?)?;
            Ok(Entry {
                flags: u32::from_le_bytes(field(element, 0)?),
                value: part(element, start + key.len(), length(element, 12)?)?,
                key,
            })
        };
        match u16::from_le_bytes(field(page, 8)?) {
            BRANCH if count > 0 => elements
                .map(|it| link(it?))
                .collect::<io::Result<_>>()
                .map(Self::Branch),
            LEAF => elements.map(|it| entry(it?)).collect::<io::Result<_>>().map(Self::Leaf),
            _ => Err(malformed()),
        }
    }

    /// The node as the page `id`, and as many after it as it needs.
    pub(super) fn write(&self, id: u64, page_size: usize) -> io::Result<Vec<u8>> {
        let narrow = |number: usize| u32::try_from(number).map(u32::to_le_bytes).map_err(|_| malformed());
        let (kind, count) = match self {
            Self::Branch(links) => (BRANCH, links.len()),
            Self::Leaf(entries) => (LEAF, entries.len()),
        };
        let mut elements = Vec::new();
        let mut data = Vec::new();
        for place in 0..count {
            // Counted from the element itself.
            let start = narrow((count - place) * RECORD + data.len())?;
            match self {
                Self::Branch(links) => {
                    let Link { key, page } = &links[place];
                    elements.extend([&start[..], &narrow(key.len())?, &page.to_le_bytes()].concat());
                    data.extend_from_slice(key);
                }
                Self::Leaf(entries) => {
                    let Entry { key, value, flags } = &entries[place];
                    elements.extend([flags.to_le_bytes(), start, narrow(key.len())?, narrow(value.len())?].concat());
                    data.extend_from_slice(key);
                    data.extend_from_slice(value);
                }
            }
        }
        let pages = (RECORD + elements.len() + data.len()).div_ceil(page_size);
        let count = u16::try_from(count).map_err(|_| malformed())?.to_le_bytes();
        let header = [&id.to_le_bytes()[..], &kind.to_le_bytes(), &count, &narrow(pages - 1)?].concat();
        let mut bytes = [header, elements, data].concat();
        bytes.resize(pages * page_size, 0);
        Ok(bytes)
    }

    pub(super) fn first_key(&self) -> Option<&[u8]> {
        match self {
            Self::Branch(links) => links.first().map(|link| &*link.key),
            Self::Leaf(entries) => entries.first().map(|entry| &*entry.key),
        }
    }
}

pub(super) fn field<const BYTES: usize>(bytes: &[u8], at: usize) -> io::Result<[u8; BYTES]> {
    let field = bytes.get(at..).and_then(<[u8]>::first_chunk);
    field.copied().ok_or_else(malformed)
}

pub(super) fn length(bytes: &[u8], at: usize) -> io::Result<usize> {
    Ok(u32::from_le_bytes(field(bytes, at)?) as usize)
}

pub(super) fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the database is not laid out as expected")
}
