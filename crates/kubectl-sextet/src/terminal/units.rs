//! Ages, sizes and shares, for people. No I/O.

use jiff::Timestamp;

use super::{Line, Tone};

const BAR_WIDTH: u8 = 20;

/// In the largest unit of which there are at least two.
pub(crate) fn age(then: Timestamp, now: Timestamp) -> String {
    let seconds = now.duration_since(then).as_secs().max(0);
    let units = [("d", 86_400), ("h", 3_600), ("m", 60)];
    let (unit, length) = units
        .into_iter()
        .find(|(_, length)| seconds >= 2 * length)
        .unwrap_or(("s", 1));
    format!("{}{unit}", seconds / length)
}

pub(crate) fn size(bytes: i64) -> String {
    let units = [("GiB", 1_i64 << 30), ("MiB", 1 << 20)];
    let (unit, length) = units
        .into_iter()
        .find(|(_, length)| bytes >= *length)
        .unwrap_or(("KiB", 1 << 10));
    format!("{}.{} {unit}", bytes / length, bytes % length * 10 / length)
}

/// It is empty only for nothing, and full only for everything.
pub(crate) fn bar(part: u64, whole: u64, tone: Tone) -> Line {
    let width = usize::from(BAR_WIDTH);
    let filled = match part {
        0 => 0,
        _ if part >= whole => width,
        _ => usize::try_from(u128::from(part) * u128::from(BAR_WIDTH) / u128::from(whole))
            .unwrap_or(0)
            .max(1),
    };
    tone.of("█".repeat(filled)).and(Tone::Faint, "░".repeat(width - filled))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_and_sizes_are_short() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let ages = [-5, 119, 120, 7_200, 200_000].map(|second| age(at(0), at(second)));
        assert_eq!(ages, ["0s", "119s", "2m", "2h", "2d"]);
        assert_eq!(
            [20_480, 1_572_864, 3 << 30].map(size),
            ["20.0 KiB", "1.5 MiB", "3.0 GiB"]
        );
    }

    #[test]
    fn a_bar_never_rounds_to_its_ends() {
        let filled = |(part, whole)| bar(part, whole, Tone::Good).paint(false).matches('█').count();
        let shares = [(0, 0), (1, u64::MAX), (1, 2), (u64::MAX - 1, u64::MAX), (4, 3), (1, 0)];
        assert_eq!(shares.map(filled), [0, 1, 10, 19, 20, 20]);
    }
}
