//! Regular expressions for Node names.

use regex::{
    Error,
    bytes::{Regex, RegexBuilder},
};

use super::text::quoted;

/// The most memory for one compiled pattern, in bytes.
const LARGEST_PROGRAM: usize = 1 << 20;
/// What a pattern for names usually stays well under.
const SMALL_PROGRAM: usize = 10 << 10;
/// What one pattern may keep, in order to match faster.
const LARGEST_CACHE: usize = 16 << 10;
const MOST_PATTERNS: usize = 1_000;
const MOST_LARGE_PATTERNS: usize = 8;
/// In patterns that need Unicode. Folding the case of one class takes milliseconds, however small the result.
const MOST_UNICODE_BYTES: usize = 1_024;

/// A pattern that may match anywhere in a name.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(Regex);

/// Compiles the patterns of one Site, within limits that bound its time and memory.
#[derive(Default)]
pub(crate) struct Patterns {
    count: usize,
    large_count: usize,
    unicode_bytes: usize,
}

/// A text that is not a regular expression, or is too large a one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} {fault}", quoted(.pattern))]
pub struct PatternError {
    pattern: String,
    fault: String,
}

impl Patterns {
    pub(crate) fn compile(&mut self, pattern: &str) -> Result<Pattern, PatternError> {
        let refuse = |fault| PatternError {
            pattern: pattern.to_owned(),
            fault,
        };
        let too_many = |limit: String| refuse(format!("is one too many: a Site may have only {limit}"));
        self.count += 1;
        if self.count > MOST_PATTERNS {
            return Err(too_many(format!("{MOST_PATTERNS} patterns")));
        }
        if needs_unicode(pattern) {
            self.unicode_bytes += pattern.len();
            if self.unicode_bytes > MOST_UNICODE_BYTES {
                return Err(too_many(format!(
                    "{MOST_UNICODE_BYTES} bytes of patterns that use Unicode"
                )));
            }
        }
        let mut built = build(pattern, SMALL_PROGRAM);
        if matches!(built, Err(Error::CompiledTooBig(_))) {
            self.large_count += 1;
            if self.large_count > MOST_LARGE_PATTERNS {
                let size = SMALL_PROGRAM >> 10;
                return Err(too_many(format!(
                    "{MOST_LARGE_PATTERNS} that compile to more than {size} KiB"
                )));
            }
            built = build(pattern, LARGEST_PROGRAM);
        }
        built.map(Pattern).map_err(|error| {
            // The lines before the last draw the pattern again.
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            refuse(format!("is not a regular expression: {cause}"))
        })
    }
}

/// Otherwise `\w` is ASCII, as in RE2. In Unicode, `\w{1,63}` alone would take megabytes.
fn needs_unicode(pattern: &str) -> bool {
    !pattern.is_ascii() || pattern.contains(r"\p") || pattern.contains(r"\P")
}

fn build(pattern: &str, size_limit: usize) -> Result<Regex, Error> {
    RegexBuilder::new(&from_re2(pattern))
        .unicode(needs_unicode(pattern))
        .size_limit(size_limit)
        .dfa_size_limit(LARGEST_CACHE)
        .build()
}

impl Pattern {
    /// One that stands alone.
    pub(crate) fn new(pattern: &str) -> Result<Self, PatternError> {
        Patterns::default().compile(pattern)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name.as_bytes())
    }
}

/// Respells the two forms of RE2 that `regex` refuses and that are of use on a name: quoted text,
/// as in `\Qa.b\E`, and a hyphen after a class, as in `[\w-.]`.
fn from_re2(pattern: &str) -> String {
    let mut respelled = String::new();
    let mut rest = pattern;
    while let Some(backslash) = rest.find('\\') {
        let escaped = rest[backslash + 1..].chars().next();
        let (head, tail) = rest.split_at(backslash + 1 + escaped.map_or(0, char::len_utf8));
        rest = tail;
        match escaped {
            Some('Q') => {
                let (text, after) = tail.split_once(r"\E").unwrap_or((tail, ""));
                respelled.extend([&head[..backslash], &regex::escape(text)]);
                rest = after;
            }
            Some(class) if "dswDSW".contains(class) && tail.starts_with('-') => respelled.extend([head, r"\"]),
            _ => respelled.push_str(head),
        }
    }
    respelled + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_anywhere_unless_anchored() {
        for (pattern, expected) in [
            ("", true),
            ("gpu", true),
            ("^gpu", false),
            (r"^\w{1,253}-gpu-\d+$", true),
            (r"(?i)GPU-[[:digit:]]", true),
            (r"^\pL+-[^.]*$", true),
            (r"^[\w-.]+\w-\d$", true),
            (r"^\Qeast-\E.*\Q-7", true),
            (r"\Qeast.\E", false),
            (r"\\Q|^east", true),
        ] {
            assert_eq!(
                Pattern::new(pattern).unwrap().matches("east-gpu-7"),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn braces_and_set_operations_are_not_read_as_in_re2() {
        assert!(Pattern::new("a{").is_err());
        assert!(!Pattern::new("[a&&b]").unwrap().matches("a"));
    }

    #[test]
    fn small_patterns_that_use_unicode_count_by_their_length() {
        let mut patterns = Patterns::default();
        let pattern = r"(?i)^gp-\p{Any}$";
        for _ in 0..MOST_UNICODE_BYTES / pattern.len() {
            patterns.compile(pattern).unwrap();
        }
        let refusal = patterns.compile(pattern).unwrap_err().to_string();
        assert!(
            refusal.ends_with("1024 bytes of patterns that use Unicode"),
            "{refusal}"
        );
        assert!(patterns.compile(r"(?i)^gpu-\w+$").is_ok());
    }

    #[test]
    fn a_fault_is_named_in_one_line() {
        let fault = |pattern| Pattern::new(pattern).unwrap_err().to_string();
        assert_eq!(fault("a("), r#""a(" is not a regular expression: unclosed group"#);
        assert!(fault("a\\").contains("incomplete escape"));
        assert!(fault("\\\u{e9}").contains("unrecognized escape"));
        assert!(fault("(?!a)").contains("look-around"));
        assert!(fault("((a{1000}){1000}){1000}").contains("exceeds size limit"));
    }
}
