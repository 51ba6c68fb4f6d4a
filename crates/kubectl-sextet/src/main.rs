//! A kubectl plugin.

fn main() {}
