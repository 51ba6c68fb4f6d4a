//! All output. Answers go to standard output; progress, notes and errors to standard error.

mod text;
pub(crate) mod units;

use std::{
    env,
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
};

use serde::Serialize;

pub(crate) use self::text::{Line, Tone, escape, table};
use crate::error::Error;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
const CLEAR_LINE: &str = "\r\x1b[K";

pub(crate) fn print(lines: &[Line]) -> io::Result<()> {
    write_lines(io::stdout(), "", lines)
}

/// Whether [`redraw`] replaces what is there.
pub(crate) fn can_redraw() -> bool {
    is_capable(&io::stdout())
}

pub(crate) fn redraw(lines: &[Line]) -> io::Result<()> {
    write_lines(io::stdout(), CLEAR_SCREEN, lines)
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(value).map_err(|error| Error::Format(error.to_string()))?;
    Ok(writeln!(io::stdout(), "{}", escape(&json))?)
}

pub(crate) fn print_yaml(value: &impl Serialize) -> Result<(), Error> {
    let yaml = serde_saphyr::to_string(value).map_err(|error| Error::Format(error.to_string()))?;
    Ok(write!(io::stdout(), "---\n{}", escape(&yaml))?)
}

/// If standard error is closed there is nobody to tell, so this cannot fail.
pub(crate) fn note(line: Line) {
    let start = if is_capable(&io::stderr()) { CLEAR_LINE } else { "" };
    let _ = write_lines(io::stderr(), start, &[line]);
}

pub(crate) fn warn(text: impl Display) {
    note(Tone::Warn.of("warning: ").and(Tone::Plain, text));
}

pub(crate) fn complain(error: impl Display) {
    note(Tone::Bad.of("error: ").and(Tone::Plain, error));
}

/// Shows a short line until the next one or the next note, and only on a terminal.
pub(crate) fn flash(line: &Line) {
    let mut stream = io::stderr();
    if is_capable(&stream) {
        let _ = write!(stream, "{CLEAR_LINE}{}", line.paint(has_colour(&stream)));
    }
}

/// The user's answer; `None` if there is no terminal to ask on.
pub(crate) fn ask(question: &[Line], prompt: &str) -> io::Result<Option<String>> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(None);
    }
    write_lines(io::stderr(), "", question)?;
    write!(io::stderr(), "{}", escape(prompt))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(answer.trim().to_owned()))
}

fn write_lines(stream: impl Write + IsTerminal, start: &str, lines: &[Line]) -> io::Result<()> {
    let in_colour = has_colour(&stream);
    let mut stream = BufWriter::new(stream);
    stream.write_all(start.as_bytes())?;
    lines
        .iter()
        .try_for_each(|line| writeln!(stream, "{}", line.paint(in_colour)))?;
    stream.flush()
}

fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn has_colour(stream: &impl IsTerminal) -> bool {
    is_capable(stream) && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
