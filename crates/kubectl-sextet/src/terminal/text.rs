//! Lines of coloured text, which cannot hold anything that steers a terminal. No I/O.

use std::fmt::{Display, Write};

use clap::builder::styling::{AnsiColor, Style};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Warn,
    Bad,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Line(Vec<(Tone, String)>);

impl Tone {
    /// A line that starts with `text` in this tone.
    pub(crate) fn of(self, text: impl Display) -> Line {
        Line::default().and(self, text)
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warn => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

impl Line {
    pub(crate) fn and(mut self, tone: Tone, text: impl Display) -> Self {
        let text = escape(&text.to_string().replace(['\n', '\t'], " "));
        self.0.push((tone, text));
        self
    }

    pub(crate) fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.chars().count()).sum()
    }

    pub(crate) fn paint(&self, in_colour: bool) -> String {
        let mut painted = String::new();
        for (tone, text) in self.0.iter().filter(|(_, text)| !text.is_empty()) {
            let style = if in_colour { tone.style() } else { Style::new() };
            let _ = write!(painted, "{style}{text}{style:#}");
        }
        painted.trim_end().to_owned()
    }
}

/// Spells out what could steer a terminal or reorder a line, as JSON does. Line feeds stay.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && character != '\n') {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Lines of cells, in columns that are two spaces apart.
pub(crate) fn table(rows: Vec<Vec<Line>>) -> Vec<Line> {
    let mut widths: Vec<usize> = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        widths
            .iter_mut()
            .zip(row)
            .for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    let join = |row: Vec<Line>| {
        let cells = row.into_iter().zip(&widths).filter(|(_, width)| **width > 0);
        cells.fold(Line::default(), |line, (cell, width)| {
            let padding = " ".repeat(width - cell.width() + 2);
            line.then(cell).and(Tone::Plain, padding)
        })
    };
    rows.into_iter().map(join).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_the_terminal() {
        let line = Tone::Bad.of("a\x1b[2J\u{9b}b\r\nc\u{202e}é");
        assert_eq!(line.paint(false), r"a\u001b[2J\u009bb\u000d c\u202eé");
        assert_eq!(line.paint(true), format!("\x1b[31m{}\x1b[0m", line.paint(false)));
    }

    #[test]
    fn escaped_json_means_the_same() {
        let value = serde_json::json!({"a\u{9b}": "\\\u{7f}\u{2066}\x1b"});
        let text = escape(&format!("{value:#}"));
        assert!(text.is_ascii());
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), value);
    }
}
