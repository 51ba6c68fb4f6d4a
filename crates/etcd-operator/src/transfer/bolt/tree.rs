//! Builds a tree from keys in rising order, with only its right edge in memory.

use std::{io, mem};

use super::{
    file::{DEEPEST_TREE, Database},
    page::{Bucket, Entry, Link, Node, RECORD, malformed},
};

/// bbolt panics when it rebalances below a branch with fewer children.
const FEWEST_LINKS: usize = 2;

#[derive(Default)]
pub(in crate::transfer) struct Builder {
    leaf: Vec<Entry>,
    leaf_bytes: usize,
    /// The finished children of the last branch at each height, from the lowest up.
    branches: Vec<Vec<Link>>,
}

impl Builder {
    /// Goes on where `bucket` ends. Its last leaf, and the branches above that, are written anew.
    pub(in crate::transfer) fn continuing(database: &Database, bucket: Bucket) -> io::Result<Self> {
        let mut branches = Vec::new();
        let mut node = match bucket {
            Bucket::Inline(entries) => Node::Leaf(entries),
            Bucket::At(page) => database.read(page)?,
        };
        for _ in 0..DEEPEST_TREE {
            match node {
                Node::Leaf(leaf) => {
                    let leaf_bytes = leaf.iter().map(Entry::size).sum();
                    return Ok(Self {
                        leaf,
                        leaf_bytes,
                        branches,
                    });
                }
                Node::Branch(mut links) => {
                    node = database.read(links.pop().ok_or_else(malformed)?.page)?;
                    branches.insert(0, links);
                }
            }
        }
        Err(malformed())
    }

    pub(in crate::transfer) fn last_key(&self) -> Option<&[u8]> {
        self.leaf.last().map(|entry| &*entry.key)
    }

    /// Its key has to come after all others.
    pub(in crate::transfer) fn push(&mut self, database: &mut Database, entry: Entry) -> io::Result<()> {
        if self.last_key() >= Some(&entry.key) {
            return Err(malformed());
        }
        if !self.leaf.is_empty() && RECORD + self.leaf_bytes + entry.size() > database.page_size {
            self.leaf_bytes = 0;
            let full = Node::Leaf(mem::take(&mut self.leaf));
            self.link(database, 0, &full)?;
        }
        self.leaf_bytes += entry.size();
        self.leaf.push(entry);
        Ok(())
    }

    /// Returns the page of its root.
    pub(in crate::transfer) fn finish(mut self, database: &mut Database) -> io::Result<u64> {
        let mut node = Node::Leaf(mem::take(&mut self.leaf));
        let mut height = 0;
        while height < self.branches.len() {
            self.link(database, height, &node)?;
            node = Node::Branch(mem::take(&mut self.branches[height]));
            height += 1;
        }
        database.append(&node)
    }

    /// Writes `node`, and makes it the last child at `height`.
    fn link(&mut self, database: &mut Database, height: usize, node: &Node) -> io::Result<()> {
        let link = Link {
            key: node.first_key().ok_or_else(malformed)?.to_vec(),
            page: database.append(node)?,
        };
        if height == self.branches.len() {
            self.branches.push(Vec::new());
        }
        let links = &mut self.branches[height];
        links.push(link);
        let bytes = RECORD + links.iter().map(Link::size).sum::<usize>();
        if bytes <= database.page_size || links.len() < 2 * FEWEST_LINKS {
            return Ok(());
        }
        let full = Node::Branch(links.drain(..links.len() - FEWEST_LINKS).collect());
        self.link(database, height + 1, &full)
    }
}
