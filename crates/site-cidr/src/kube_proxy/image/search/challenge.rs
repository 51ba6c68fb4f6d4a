//! The header in which a registry asks for a token.

use std::collections::HashMap;

/// The parameters of the `Bearer` challenge in `WWW-Authenticate` (RFC 9110), by their names in lower case.
pub(super) fn bearer_challenge<'a>(values: impl Iterator<Item = &'a str>) -> Option<HashMap<String, String>> {
    let mut challenge: Option<HashMap<String, String>> = None;
    for item in values.flat_map(items) {
        let (head, value) = item.split_once('=').unwrap_or((&item, ""));
        let words: Vec<&str> = head.split_whitespace().collect();
        // A word before a parameter's name, or one that stands alone, begins another challenge.
        let (scheme, name) = match words[..] {
            [scheme, name] => (Some(scheme), name),
            [name] if item.contains('=') => (None, name),
            [scheme] => (Some(scheme), ""),
            _ => continue,
        };
        if scheme.is_some() && challenge.is_some() {
            break;
        }
        if scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("bearer")) {
            challenge = Some(HashMap::new());
        }
        challenge
            .iter_mut()
            .for_each(|all| _ = all.insert(name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    challenge
}

/// Splits at the commas that are outside quotes, and takes the quoting away.
fn items(value: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut is_quoted = false;
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => item.extend(characters.next()),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bearer_challenge_is_found_among_others() {
        let fields = |values: &[&str]| {
            let challenge = bearer_challenge(values.iter().copied())?;
            Some(
                ["realm", "scope"]
                    .map(|name| challenge.get(name).cloned().unwrap_or_default())
                    .join(" "),
            )
        };
        for (values, expected) in [
            (
                &[r#"Bearer realm="https://a/t?x=1",service="s",scope="repository:a:pull,push""#][..],
                "https://a/t?x=1 repository:a:pull,push",
            ),
            (
                &[r#"Basic realm="no", bearer Realm = "a\"b", scope=s, Other realm="no""#],
                "a\"b s",
            ),
            (&[r#"Basic realm="no", scope="no""#, "Bearer realm=r"], "r "),
        ] {
            assert_eq!(fields(values).as_deref(), Some(expected), "{values:?}");
        }
        assert_eq!(fields(&[r#"Basic realm="Bearer""#, ""]), None);
    }
}
