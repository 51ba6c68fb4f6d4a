use std::{fmt, str::FromStr, time::Duration};

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

/// Later digits of a fraction are worth less than a nanosecond, even of an hour.
const FRACTION_DIGITS: usize = 20;

/// A signed count of nanoseconds that is read and printed as Go's `time.Duration` is.
///
/// [`kube::core::Duration`] prints differently and accepts more, so it will not do where the text
/// is visible or hashed.
///
/// ```
/// let lease: kube_utils::GoDuration = "1.5h".parse()?;
/// assert_eq!(lease.to_string(), "1h30m0s");
/// # Ok::<(), kube_utils::ParseDurationError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(i64);

/// Why a text is not a [`GoDuration`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseDurationError {
    /// The text is not a run of numbers with units.
    #[error("want numbers with units (ns, us, ms, s, m, h), such as 1m30s")]
    Syntax,
    /// The value does not fit in 64 bits of nanoseconds.
    #[error("longer than 292 years")]
    Overflow,
}

impl GoDuration {
    /// The duration, if it is above zero.
    pub fn positive(self) -> Option<Duration> {
        u64::try_from(self.0)
            .ok()
            .filter(|nanos| *nanos > 0)
            .map(Duration::from_nanos)
    }
}

impl From<Duration> for GoDuration {
    /// Saturates at about 292 years.
    fn from(duration: Duration) -> Self {
        Self(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
    }
}

impl FromStr for GoDuration {
    type Err = ParseDurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if rest == "0" {
            return Ok(Self(0));
        }
        let in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut total: i128 = 0;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !in_number(c)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
            total = total.saturating_add(nanoseconds(number, unit)?);
            rest = tail;
            if rest.is_empty() {
                return i64::try_from(sign * total)
                    .map(Self)
                    .map_err(|_| ParseDurationError::Overflow);
            }
        }
    }
}

fn nanoseconds(number: &str, unit: &str) -> Result<i128, ParseDurationError> {
    let unit = i128::from(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return Err(ParseDurationError::Syntax),
    });
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return Err(ParseDurationError::Syntax);
    }
    let digit = |byte: u8| i128::from(byte - b'0');
    let whole = whole
        .bytes()
        .fold(0_i128, |sum, byte| sum.saturating_mul(10).saturating_add(digit(byte)));
    let (numerator, denominator) = (fraction.bytes().take(FRACTION_DIGITS))
        .fold((0, 1), |(numerator, denominator), byte| {
            (numerator * 10 + digit(byte), denominator * 10)
        });
    Ok(whole
        .saturating_mul(unit)
        .saturating_add(numerator * unit / denominator))
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0.unsigned_abs();
        let sign = if self.0 < 0 { "-" } else { "" };
        let seconds = || decimal(nanos % MINUTE, SECOND);
        match nanos {
            0 => write!(f, "0s"),
            1..MICROSECOND => write!(f, "{sign}{nanos}ns"),
            MICROSECOND..MILLISECOND => write!(f, "{sign}{}\u{b5}s", decimal(nanos, MICROSECOND)),
            MILLISECOND..SECOND => write!(f, "{sign}{}ms", decimal(nanos, MILLISECOND)),
            SECOND..MINUTE => write!(f, "{sign}{}s", seconds()),
            MINUTE..HOUR => write!(f, "{sign}{}m{}s", nanos / MINUTE, seconds()),
            HOUR.. => write!(f, "{sign}{}h{}m{}s", nanos / HOUR, nanos % HOUR / MINUTE, seconds()),
        }
    }
}

/// `nanos` in a `unit` that is a power of ten, without trailing zeros.
fn decimal(nanos: u64, unit: u64) -> String {
    let text = format!(
        "{}.{:0width$}",
        nanos / unit,
        nanos % unit,
        width = unit.ilog10() as usize
    );
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn prints_the_canonical_form() {
        for (input, canonical) in [
            ("10m", "10m0s"),
            ("+5m", "5m0s"),
            ("90s", "1m30s"),
            ("30s1m", "1m30s"),
            (".5m", "30s"),
            ("1.m", "1m0s"),
            ("1h", "1h0m0s"),
            ("3600s", "1h0m0s"),
            ("1.5h", "1h30m0s"),
            ("61.25s", "1m1.25s"),
            ("36h", "36h0m0s"),
            ("1500ms", "1.5s"),
            ("500ms", "500ms"),
            ("1500us", "1.5ms"),
            ("1\u{3bc}s1\u{b5}s", "2\u{b5}s"),
            ("2562047h", "2562047h0m0s"),
            ("0", "0s"),
            ("-0", "0s"),
            ("0.1ns", "0s"),
            ("-1m", "-1m0s"),
            ("0.99999999999999999999999999999999999999999s", "999.999999ms"),
        ] {
            assert_eq!(input.parse::<GoDuration>().unwrap().to_string(), canonical, "{input}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        for input in [
            "", "-", "10", "1d", "10M", "1h 30m", "1e3s", ".s", " 10m", "1.2.3s", "--1s", "1s0", "00",
        ] {
            assert_eq!(
                input.parse::<GoDuration>(),
                Err(ParseDurationError::Syntax),
                "{input:?}"
            );
        }
        for input in ["2562048h", "9223372036854775808ns", &format!("{}h", "9".repeat(60))] {
            assert_eq!(
                input.parse::<GoDuration>(),
                Err(ParseDurationError::Overflow),
                "{input:?}"
            );
        }
    }

    #[test]
    fn only_values_above_zero_are_positive() {
        let positive = |text: &str| text.parse::<GoDuration>().unwrap().positive();
        assert_eq!(
            [positive("-1s"), positive("0s"), positive("1ns")],
            [None, None, Some(Duration::from_nanos(1))]
        );
    }

    proptest! {
        #![proptest_config(testkit::seeded(512))]

        #[test]
        fn what_is_printed_reads_back(nanos: i64, shift in 0..63) {
            let duration = GoDuration(nanos >> shift);
            prop_assert_eq!(duration.to_string().parse(), Ok(duration));
        }
    }
}
