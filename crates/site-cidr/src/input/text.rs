//! Users' text in messages, labels and counts.

use kube_utils::text::excerpt;

/// The most bytes in a label's value.
pub(crate) const LONGEST_LABEL_VALUE: usize = 63;

/// The start of the text, in quotes and on one line, in at most 105 bytes.
pub(crate) fn quoted(text: &str) -> String {
    // Twice, because escapes make an excerpt longer.
    format!("\"{}\"", excerpt(&excerpt(text)))
}

/// The name of a Site or a pool, which cannot be put in the label that marks its Nodes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the name has {0} characters, and a label on a Node can hold only {LONGEST_LABEL_VALUE}")]
pub(crate) struct NameTooLong(usize);

/// The API server allows only characters in a name that it allows in a label, but more of them.
pub(crate) fn check_name(name: &str) -> Result<(), NameTooLong> {
    if name.len() > LONGEST_LABEL_VALUE {
        Err(NameTooLong(name.len()))
    } else {
        Ok(())
    }
}

/// A length, as a status holds it.
pub(crate) fn count(length: usize) -> i64 {
    i64::try_from(length).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_one_short_line() {
        assert_eq!(quoted("a\nb"), r#""a\nb""#);
        for filler in ["x", "\u{0}", "\u{1f600}"] {
            let quote = quoted(&filler.repeat(10_000));
            assert!(quote.len() <= 105 && quote.ends_with("...\""), "{quote}");
        }
    }
}
