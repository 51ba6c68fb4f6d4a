const SUFFIXES: [(&str, u64); 6] = [
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("K", 1_000),
    ("M", 1_000_000),
    ("G", 1_000_000_000),
];

/// Why a text is not a count of bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseBytesError {
    /// It is not digits with a known suffix.
    #[error("want whole bytes with an optional suffix Ki, Mi, Gi, K, M or G")]
    Syntax,
    /// The count does not fit in 64 bits.
    #[error("more bytes than fit in 64 bits")]
    Overflow,
}

/// Reads a count of bytes such as `64Mi`. An empty text is 0.
///
/// This is not a Kubernetes quantity: there are no fractions or exponents, and `k` is no suffix.
pub fn parse_bytes(text: &str) -> Result<u64, ParseBytesError> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(0);
    }
    let suffixed = SUFFIXES
        .iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?.trim(), *unit)));
    let (digits, unit) = suffixed.unwrap_or((text, 1));
    // `parse` alone would accept a leading plus sign.
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(ParseBytesError::Syntax);
    }
    digits
        .parse::<u64>()
        .ok()
        .and_then(|count| count.checked_mul(unit))
        .ok_or(ParseBytesError::Overflow)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_counts() {
        for (text, bytes) in [
            ("", 0),
            ("  ", 0),
            ("0Gi", 0),
            ("4096", 4096),
            ("007", 7),
            (" 32 Mi ", 33_554_432),
            ("1Ki", 1024),
            ("1K", 1000),
            ("5M", 5_000_000),
            ("2G", 2_000_000_000),
            ("1Gi", 1_073_741_824),
            ("18446744073709551615", u64::MAX),
        ] {
            assert_eq!(parse_bytes(text), Ok(bytes), "{text:?}");
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in "1.5Gi 1k 1mi 1Ti 1T 1MB 1MiB 100m 1e3 -1 +1 1_000 0x10 Mi 1KMi".split(' ') {
            assert_eq!(parse_bytes(text), Err(ParseBytesError::Syntax), "{text}");
        }
        for text in ["18446744073709551616", "17179869184Gi"] {
            assert_eq!(parse_bytes(text), Err(ParseBytesError::Overflow), "{text}");
        }
    }
}
