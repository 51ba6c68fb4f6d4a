//! Resource quantities, exactly.

const NANO: i128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A resource quantity such as `1.5Gi`: an exact amount, and the family of suffixes that it was written in.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    /// `None` if `text` is no quantity, or one too large to matter.
    pub fn parse(text: &str) -> Option<Self> {
        let end = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
        let (number, suffix) = text.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let position = |suffixes: &[&str]| i32::try_from(suffixes.iter().position(|known| *known == suffix)?).ok();
        let (notation, factor, exponent) = match (position(&DECIMAL), position(&BINARY)) {
            (Some(step), _) => (Notation::Decimal, 1, 3 * step),
            (_, Some(step)) => (Notation::Binary, 1 << (10 * step), 9),
            _ => (
                Notation::Exponent,
                1,
                suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.checked_add(9)?,
            ),
        };
        let exponent = exponent.checked_sub(fraction.len().try_into().ok()?)?;
        let amount = digits.checked_mul(factor)?;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
        // What is finer than a billionth is rounded away from zero.
        let nanos = if exponent < 0 {
            amount / scale + (amount % scale).signum()
        } else {
            amount.checked_mul(scale)?
        };
        Some(Self { nanos, notation })
    }

    /// The amount in billionths, by which quantities compare however they are written.
    pub fn nanos(self) -> i128 {
        self.nanos
    }

    /// The amount without its fraction, such as a number of bytes. It saturates.
    pub fn whole(self) -> i64 {
        let whole = self.nanos / NANO;
        whole.try_into().unwrap_or(if whole < 0 { i64::MIN } else { i64::MAX })
    }

    /// As Kubernetes writes it: a whole number with the largest suffix that loses nothing.
    pub fn canonical(self) -> String {
        let reduce = |mut amount: i128, base: i128, steps: usize| {
            let mut step = 0;
            while step + 1 < steps && amount % base == 0 {
                (amount, step) = (amount / base, step + 1);
            }
            (amount, step)
        };
        if self.nanos == 0 {
            return "0".into();
        }
        if self.notation == Notation::Binary && self.nanos % NANO == 0 && (self.nanos / NANO).abs() >= 1024 {
            let (amount, step) = reduce(self.nanos / NANO, 1024, BINARY.len());
            return format!("{amount}{}", BINARY[step]);
        }
        match (reduce(self.nanos, 1000, DECIMAL.len()), self.notation) {
            ((amount, step), Notation::Exponent) if step != 3 => format!("{amount}e{}", 3 * step.cast_signed() - 9),
            ((amount, step), _) => format!("{amount}{}", DECIMAL[step]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_canonical_form() {
        let cases = [
            ("2000m", "2"),
            ("0.5", "500m"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("1000", "1k"),
            ("0.5Ki", "512"),
            ("12e6", "12e6"),
            ("1E", "1E"),
            ("0Gi", "0"),
            ("-1.5", "-1500m"),
            ("0.1n", "1n"),
        ];
        for (text, canonical) in cases {
            assert_eq!(Quantity::parse(text).unwrap().canonical(), canonical, "{text}");
        }
        for text in ["", "Gi", "1Gb", "1e999999999999", "1e99"] {
            assert!(Quantity::parse(text).is_none(), "{text}");
        }
    }
}
