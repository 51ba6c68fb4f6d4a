//! YAML in the style that Heimdallr's own operator writes.
//!
//! Pods restart when the checksum of their file changes, so the style is part of the format, and no
//! general library promises it.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;

/// A document in block style, with sorted keys. The keys are ours, and are written as they are.
pub(crate) fn document(value: &impl Serialize) -> String {
    let mut text = String::new();
    write(&mut text, &serde_json::to_value(value).unwrap_or_default(), 0);
    text
}

/// One item of a document that is a list.
pub(crate) fn item(value: &impl Serialize) -> String {
    document(&[value])
}

/// The first line goes on where `text` ends; the others are indented.
fn write(text: &mut String, value: &Value, indent: usize) {
    let pad = |text: &mut String, width: usize| text.extend(std::iter::repeat_n(' ', width));
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            // A linking program can make serde_json keep the order of insertion.
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| *name);
            for (number, (name, field)) in fields.into_iter().enumerate() {
                pad(text, if number == 0 { 0 } else { indent });
                text.push_str(name);
                let nested = match field {
                    Value::Object(fields) if !fields.is_empty() => Some(indent + 2),
                    Value::Array(items) if !items.is_empty() => Some(indent),
                    _ => None,
                };
                text.push_str(if nested.is_some() { ":\n" } else { ": " });
                pad(text, nested.unwrap_or(0));
                write(text, field, nested.unwrap_or(0));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (number, item) in items.iter().enumerate() {
                pad(text, if number == 0 { 0 } else { indent });
                text.push_str("- ");
                write(text, item, indent + 2);
            }
        }
        Value::String(string) => {
            scalar(text, string);
            text.push('\n');
        }
        other => {
            let _ = writeln!(text, "{other}");
        }
    }
}

fn scalar(text: &mut String, string: &str) {
    if !string.chars().all(is_printable) || reads_as_another_type(string) {
        text.push('"');
        for character in string.chars() {
            let _ = match (character, u32::from(character)) {
                ('"' | '\\', _) => write!(text, "\\{character}"),
                _ if is_printable(character) => text.write_char(character),
                (_, code @ ..=0xFFFF) => write!(text, "\\u{code:04X}"),
                (_, code) => write!(text, "\\U{code:08X}"),
            };
        }
        text.push('"');
    } else if reads_as_syntax(string) {
        let _ = write!(text, "'{}'", string.replace('\'', "''"));
    } else {
        text.push_str(string);
    }
}

/// Not a control character, a line break of YAML 1.1, or a byte order mark.
fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn reads_as_syntax(string: &str) -> bool {
    string.starts_with(|first: char| first.is_whitespace() || "#,[]{}&*!|>'\"%@`".contains(first))
        || string.ends_with(|last: char| last.is_whitespace() || last == ':')
        || matches!(string, "-" | "?")
        || ["- ", "? ", "---", "..."].iter().any(|start| string.starts_with(start))
        || string.contains(": ")
        || string.contains(" #")
}

/// Whether YAML 1.1 would take it for a null, a boolean, a number, a date or a special key.
fn reads_as_another_type(string: &str) -> bool {
    const WORDS: [&str; 17] = [
        "", "~", "null", "y", "n", "yes", "no", "on", "off", "true", "false", ".inf", "+.inf", "-.inf", ".nan", "<<",
        "=",
    ];
    if WORDS.iter().any(|word| word.eq_ignore_ascii_case(string)) {
        return true;
    }
    if !string.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return false;
    }
    let number = string.replace('_', "").to_ascii_lowercase();
    let unsigned = number.trim_start_matches(['+', '-']);
    let in_base = |(prefix, base)| {
        unsigned
            .strip_prefix(prefix)
            .is_some_and(|digits: &str| digits.chars().all(|digit| digit.is_digit(base) || digit == '-'))
    };
    let is_sexagesimal = unsigned.contains(':')
        && unsigned
            .split(':')
            .all(|part| !part.is_empty() && part.parse::<f64>().is_ok());
    let date: Vec<&str> = string
        .split(['T', 't', ' '])
        .next()
        .unwrap_or_default()
        .split('-')
        .collect();
    let is_date = date.len() == 3 && date[0].len() == 4 && date.iter().all(|part| part.parse::<u16>().is_ok());
    number.parse::<f64>().is_ok()
        || [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().any(in_base)
        || is_sexagesimal
        || is_date
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_scalar_is_quoted_only_if_it_has_to_be() {
        let written = |string: &str| document(&json!(string)).trim_end_matches('\n').to_owned();
        let plain = [
            ":4000",
            "1h30m0s",
            "a.*",
            "12-ab.apps.example",
            "0oa1b2c3",
            "10.0.0.1",
            "10.0.0.1:11211",
            "größe",
        ];
        for string in plain {
            assert_eq!(written(string), string);
        }
        for string in [
            "",
            "12345",
            "yes",
            "No",
            "~",
            "1e3",
            "0x1F",
            "1_000",
            "1:30",
            "2026-01-02",
            ".5",
            "<<",
        ] {
            assert_eq!(written(string), format!("\"{string}\""));
        }
        for (string, quoted) in [
            ("*.admin", "'*.admin'"),
            ("it's: so", "'it''s: so'"),
            (" a", "' a'"),
            ("a\n- b: \"", r#""a\u000A- b: \"""#),
            ("\u{85}\u{2028}", r#""\u0085\u2028""#),
        ] {
            assert_eq!(written(string), quoted);
        }
    }

    #[test]
    fn dashes_are_level_with_their_key() {
        let value = json!({"b": [{"d": [], "c": ["x", "z"]}, {}], "a": {"e": true}});
        assert_eq!(
            document(&value),
            "a:\n  e: true\nb:\n- c:\n  - x\n  - z\n  d: []\n- {}\n"
        );
        assert_eq!(document(&json!([])), "[]\n");
    }
}
