//! What Kubernetes accepts as a name, a label's key and a label's value.

const LONGEST_LABEL: usize = 63;
const LONGEST_SUBDOMAIN: usize = 253;

/// Whether it is one DNS label in lower case, as the name of a namespace is.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_lower_word(text)
}

/// Whether it can be the name of most kinds of object. Unlike DNS, this limits only the whole length.
pub fn is_subdomain(text: &str) -> bool {
    text.len() <= LONGEST_SUBDOMAIN && text.split('.').all(is_lower_word)
}

/// Whether it can be the key of a label. That of an annotation is checked in lower case.
pub fn is_qualified_name(key: &str) -> bool {
    key.split_once('/')
        .map_or_else(|| is_name(key), |(prefix, name)| is_subdomain(prefix) && is_name(name))
}

/// Whether it can be the value of a label.
pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || is_name(value)
}

fn is_name(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_lower_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_word(text: &str, is_plain: fn(char) -> bool, inside: &str) -> bool {
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || inside.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_has_its_own_characters_and_length() {
        let long = "a".repeat(64);
        let checks = [is_dns_label, is_subdomain, is_qualified_name, is_label_value];
        for (text, expected) in [
            ("web-1", [true, true, true, true]),
            ("web.shop", [false, true, true, true]),
            ("Web_1", [false, false, true, true]),
            ("example.org/Web", [false, false, true, false]),
            (&long, [false, true, false, false]),
            ("", [false, false, false, true]),
        ] {
            assert_eq!(checks.map(|check| check(text)), expected, "{text}");
        }
        for text in ["-a", "a-", "a b", "é", "/a", "a/", "a/b/c", "Example.org/a", ".."] {
            assert_eq!(checks.map(|check| check(text)), [false; 4], "{text}");
        }
    }
}
