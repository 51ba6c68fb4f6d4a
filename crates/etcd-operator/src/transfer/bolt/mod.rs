//! Just enough of bbolt, etcd's database file, to add to a snapshot.
//!
//! The file is a tree of buckets, each of which is a B+tree of pages. New pages are only ever appended.
//! The file is left without a list of free pages, which bbolt then works out for itself.

mod file;
mod page;
mod tree;

pub(super) use self::{file::Database, page::Entry, tree::Builder};
