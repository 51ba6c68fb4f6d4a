//! The access files that are being served, read back. They are the record of who holds each name and
//! host, and of what has its place in the ConfigMap.
//!
//! Whichever operator wrote them, an entry starts with a dash in the first column and has its fields in
//! the third. Ours puts a comment with the object's key before each, and another with the
//! room that it had if it is suspended.

use std::fmt::Write;

use kube_utils::Key;

use super::files::SIZE_LIMIT;

/// How the entry of a Role starts while it has no grants.
pub(super) const NO_GRANTS: &str = "- bindings: []\n";
/// How it starts otherwise.
pub(super) const GRANTS: &str = "- bindings:\n";
const ROOM: &str = "# room: ";

/// An entry of one of the files.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Stored<'a> {
    /// Whose it is, unless another operator or an earlier release wrote it.
    pub(super) holder: Option<Key>,
    pub(super) name: &'a str,
    pub(super) fqdn: &'a str,
    /// Without the comment, and as if it had no grants.
    pub(super) text: String,
    pub(super) grants: Vec<String>,
    /// The bytes that are kept for it while it is suspended.
    pub(super) room: usize,
}

/// The comment that gives an entry to the object with this key.
pub(super) fn comment(key: &Key) -> String {
    format!("# {}\n", key.to_string().escape_debug())
}

/// The comment that keeps room for a suspended entry.
pub(super) fn room_comment(bytes: usize) -> String {
    format!("{ROOM}{bytes}\n")
}

pub(super) fn read(file: &str) -> Vec<Stored<'_>> {
    let mut entries: Vec<Stored<'_>> = Vec::new();
    let mut holder = None;
    let mut room = None;
    let mut is_in_grants = false;
    for line in file.lines() {
        if let Some(bytes) = line.strip_prefix(ROOM) {
            room = bytes.parse().ok().filter(|bytes| *bytes <= SIZE_LIMIT);
            continue;
        }
        if let Some(comment) = line.strip_prefix("# ") {
            holder = comment
                .split_once('/')
                .map(|(namespace, name)| Key::new(namespace, name));
            continue;
        }
        if line.starts_with("- ") {
            entries.push(Stored {
                holder: holder.take(),
                room: room.take().unwrap_or(0),
                ..Stored::default()
            });
        }
        let Some(entry) = entries.last_mut() else { continue };
        if is_in_grants && line.starts_with("  - ") {
            entry.grants.push(String::new());
        } else if !line.starts_with("    ") {
            is_in_grants = line == GRANTS.trim_end();
        }
        if line == GRANTS.trim_end() {
            entry.text.push_str(NO_GRANTS);
        } else {
            let grant = entry.grants.last_mut().filter(|_| is_in_grants);
            let _ = writeln!(grant.unwrap_or(&mut entry.text), "{line}");
        }
        match line.get(2..).and_then(|field| field.split_once(": ")) {
            Some(("name", name)) => entry.name = name.trim_matches(['"', '\'']),
            Some(("fqdn", fqdn)) => entry.fqdn = fqdn.trim_matches(['"', '\'']),
            _ => {}
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_entrys_own_fields_name_it() {
        let file = "\
# shop/12
- fqdn: a.org
  name: \"12\"
  permissions:
  - name: inner
    webhook: 'name: x'
- bindings:
  - backend: wiki
    permission: read
  - rpc: admin
  description: |-
    name: other
    # edge/other
  name: staff
";
        let [backend, role] = read(file).try_into().unwrap();
        assert_eq!(
            (backend.holder, backend.name, backend.fqdn),
            (Some(Key::new("shop", "12")), "12", "a.org")
        );
        assert_eq!((role.holder, role.name), (None, "staff"));
        assert_eq!(
            role.grants,
            ["  - backend: wiki\n    permission: read\n", "  - rpc: admin\n"]
        );
        assert_eq!(
            role.text,
            "- bindings: []\n  description: |-\n    name: other\n    # edge/other\n  name: staff\n"
        );
        assert_eq!(read("[]\n"), []);
    }
}
