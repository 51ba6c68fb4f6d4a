//! Whether Go's `regexp` compiles an expression.
//!
//! Rust's `regex` accepts much that Go refuses, such as `a++` or `a{1001}`, and one such pattern takes
//! the whole data plane down. So this knows the common part of Go's syntax, and refuses the rest.

/// Go's limit on a counted repetition, and on the product of nested ones.
const REPEAT_LIMIT: u32 = 1_000;
/// Far below where Go's limits on nesting and on the size of a program begin.
const LENGTH_LIMIT: usize = 500;
const CLASSES: [&str; 12] = [
    "alnum", "alpha", "ascii", "blank", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit",
];
/// How many plain steps take as much memory as one with a Unicode class.
const UNICODE_STEPS: usize = 60;

/// What matters of an expression that compiles.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// About how long its program is, with repetitions written out.
    pub(super) steps: usize,
    pub(super) captures: bool,
    /// How often its most repeated part is.
    repeats: u32,
}

/// `None` if Go might refuse it.
pub(super) fn shape(expression: &str) -> Option<Shape> {
    let mut rest = Rest(Some(expression).filter(|expression| expression.len() <= LENGTH_LIMIT)?);
    rest.sequence().filter(|_| rest.0.is_empty())
}

struct Rest<'a>(&'a str);

enum Atom {
    Character(char),
    /// With the steps that it counts for.
    Class(usize),
}

impl Atom {
    fn steps(&self) -> usize {
        if let Self::Class(steps) = self { *steps } else { 1 }
    }
}

impl Rest<'_> {
    fn eat(&mut self, start: &str) -> bool {
        self.0.strip_prefix(start).map(|rest| self.0 = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let first = self.0.chars().next()?;
        self.0 = &self.0[first.len_utf8()..];
        Some(first)
    }

    /// Reads up to a closing parenthesis or the end.
    fn sequence(&mut self) -> Option<Shape> {
        let single = |steps| Shape {
            steps,
            captures: false,
            repeats: 1,
        };
        let mut whole = single(1);
        while !self.0.is_empty() && !self.0.starts_with(')') {
            if ["|", "^", "$", "(?i)", r"\b", r"\B", r"\A", r"\z"]
                .iter()
                .any(|mark| self.eat(mark))
            {
                whole.steps += 1;
                continue;
            }
            let part = match self.next()? {
                '(' => {
                    whole.captures |= !(self.eat("?:") || self.eat("?i:"));
                    self.sequence().filter(|_| self.eat(")"))?
                }
                '[' => single(self.class()?),
                '\\' => single(self.escape()?.steps()),
                '*' | '+' | '?' | '{' => return None,
                _ => single(1),
            };
            let count = self.repetition()?;
            whole.repeats = whole
                .repeats
                .max(count.checked_mul(part.repeats).filter(|all| *all <= REPEAT_LIMIT)?);
            whole.steps += part.steps * usize::try_from(count).ok()?;
            whole.captures |= part.captures;
        }
        Some(whole)
    }

    fn repetition(&mut self) -> Option<u32> {
        let count = if self.eat("{") {
            let (bounds, rest) = self.0.split_once('}')?;
            self.0 = rest;
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
            let least: u32 = least.parse().ok()?;
            if most.is_empty() {
                least
            } else {
                most.parse().ok().filter(|most| least <= *most)?
            }
        } else if self.eat("*") || self.eat("+") || self.eat("?") {
            1
        } else {
            return Some(1);
        };
        self.eat("?");
        Some(count.max(1))
    }

    /// Returns the steps that it counts for.
    fn class(&mut self) -> Option<usize> {
        let length = self.0.len();
        let mut steps = 1;
        self.eat("^");
        loop {
            if self.eat("[:") {
                let (name, rest) = self.0.split_once(":]")?;
                self.0 = CLASSES.contains(&name).then_some(rest)?;
            } else {
                let member = self.member()?;
                steps += member.steps() - 1;
                if let Atom::Character(low) = member
                    && !self.0.starts_with("-]")
                    && self.eat("-")
                    && !matches!(self.member()?, Atom::Character(high) if low <= high)
                {
                    return None;
                }
            }
            if self.eat("]") {
                return Some(steps + (length - self.0.len()) / 16);
            }
        }
    }

    fn member(&mut self) -> Option<Atom> {
        match self.next()? {
            '\\' => self.escape(),
            character => Some(Atom::Character(character)),
        }
    }

    fn escape(&mut self) -> Option<Atom> {
        match self.next()? {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => Some(Atom::Class(1)),
            'p' | 'P' => ["L", "N", "{L}", "{N}", "{Ll}", "{Lu}"]
                .iter()
                .any(|name| self.eat(name))
                .then_some(Atom::Class(UNICODE_STEPS)),
            character => character.is_ascii_punctuation().then_some(Atom::Character(character)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions() {
        let uuid = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[[:xdigit:]]{12}";
        for expression in [
            "",
            r"^v\d+(\.\d+)*?$",
            "(?i)a|b",
            r"[^/\]-]+",
            r"[\w.-]{1,1000}",
            r"\pL",
            uuid,
        ] {
            assert!(shape(expression).is_some(), "{expression}");
        }
        let refused = [
            "(",
            ")",
            "*",
            "a++",
            "a{2}{3}",
            "a{1001}",
            "(a{40}){40}",
            "a{2,1}",
            "[a",
            "[z-a]",
            r"[a-\d]",
        ];
        for expression in refused
            .into_iter()
            .chain(["(?x)a", "(?=a)", r"\1", r"\u0041", "\\", "[[:nope:]]", "[]"])
        {
            assert!(shape(expression).is_none(), "{expression}");
        }
    }
}
