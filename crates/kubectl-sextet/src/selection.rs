//! The objects that a command line names. No I/O.

use kube_utils::names::is_subdomain;

use crate::kind::{SERVED, Served};

/// All objects of a kind, or one.
#[derive(Debug, PartialEq)]
pub(crate) struct Selection {
    pub(crate) served: &'static Served,
    pub(crate) name: Option<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum SelectionError {
    #[error("no controller of Sextet serves the kind {0:?}; there are {kinds}", kinds = kinds())]
    UnknownKind(String),
    #[error("{0:?} is not the name of an object")]
    InvalidName(String),
    #[error("write KIND/NAME for every object, or KIND once and then the names")]
    Mixed,
    #[error("say which {0}, as in {kind}/NAME", kind = .0.to_lowercase())]
    Unnamed(String),
    #[error("a name needs its namespace: pass --namespace in place of --all-namespaces")]
    NamedEverywhere,
    #[error("a pause holds nothing back for a {0}")]
    NotPausable(String),
}

/// Reads `KIND,...`, `KIND NAME...` or `KIND/NAME...`, as kubectl does.
pub(crate) fn parse(words: &[String]) -> Result<Vec<Selection>, SelectionError> {
    let Some((first, names)) = words.split_first() else {
        return Ok(Vec::new());
    };
    let pairs: Vec<(&str, Option<&str>)> = if words.iter().any(|word| word.contains('/')) {
        let pairs = words
            .iter()
            .map(|word| word.split_once('/').map(|(kind, name)| (kind, Some(name))));
        pairs.collect::<Option<_>>().ok_or(SelectionError::Mixed)?
    } else if names.is_empty() {
        first.split(',').map(|kind| (kind, None)).collect()
    } else {
        names.iter().map(|name| (first.as_str(), Some(name.as_str()))).collect()
    };
    let mut selections = Vec::new();
    for (kind, name) in pairs {
        let served = Served::called(kind).ok_or_else(|| SelectionError::UnknownKind(kind.to_owned()))?;
        if let Some(name) = name.filter(|name| !is_subdomain(name)) {
            return Err(SelectionError::InvalidName(name.to_owned()));
        }
        let selection = Selection {
            served,
            name: name.map(str::to_owned),
        };
        if !selections.contains(&selection) {
            selections.push(selection);
        }
    }
    Ok(selections)
}

fn kinds() -> String {
    let names: Vec<&str> = SERVED.iter().map(|served| &*served.kind.name).collect();
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<String, SelectionError> {
        let words: Vec<String> = line.split_whitespace().map(str::to_owned).collect();
        let show = |it: &Selection| format!("{}/{}", it.served.kind.name, it.name.as_deref().unwrap_or("*"));
        Ok(parse(&words)?.iter().map(show).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn objects_are_named_as_for_kubectl() {
        assert_eq!(read("cg,sites,st").unwrap(), "CapacityGrant/* Site/*");
        assert_eq!(read("cg a b").unwrap(), "CapacityGrant/a CapacityGrant/b");
        assert_eq!(read("cg/a proxy/b").unwrap(), "CapacityGrant/a Proxy/b");
        assert_eq!(read("cg a/b c"), Err(SelectionError::Mixed));
        assert_eq!(read("cg/../x"), Err(SelectionError::InvalidName("../x".into())));
        assert_eq!(read("pod/a"), Err(SelectionError::UnknownKind("pod".into())));
    }
}
