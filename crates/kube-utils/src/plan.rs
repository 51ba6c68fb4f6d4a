//! The result of a dry run.

use std::{collections::HashSet, fmt};

use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::{Key, writer::Effect};

/// The writes that are due, from [`Runtime::plan`](crate::Runtime::plan).
///
/// It displays as a summary and a diff per object, and serializes for programs. Neither form holds
/// the values of Secrets.
#[derive(Debug, Default, Serialize)]
pub struct Plan {
    writes: Vec<PlannedWrite>,
    notes: Vec<Remark>,
    errors: Vec<Remark>,
}

#[derive(Debug, Serialize)]
struct PlannedWrite {
    verb: &'static str,
    #[serde(flatten)]
    subject: Subject,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(Debug, Serialize)]
struct Remark {
    #[serde(flatten)]
    subject: Subject,
    text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    problem: bool,
}

/// What a note means for the verdict on a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Weight {
    Note,
    /// Something is refused, unknown, awaited, or warned of.
    Problem,
}

#[derive(Debug, Serialize)]
struct Subject {
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
}

impl Plan {
    /// Whether no write is due.
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Whether every object could be looked at. If not, writes may be missing.
    pub fn is_complete(&self) -> bool {
        self.errors.is_empty()
    }

    /// Whether an object is refused, waits or draws a Warning, or something that is needed could not
    /// be read.
    pub fn has_problems(&self) -> bool {
        self.notes.iter().any(|note| note.problem)
    }

    pub(crate) fn add_write(&mut self, verb: &'static str, kind: &str, key: &Key, Effect { before, after }: Effect) {
        self.writes.push(PlannedWrite {
            verb,
            subject: Subject::new(kind, key),
            before,
            after,
            description: None,
        });
    }

    pub(crate) fn add_external(&mut self, system: &str, key: &Key, description: &str) {
        let subject = Subject::new(system, key);
        let description = Some(description.to_owned());
        self.writes.push(PlannedWrite {
            verb: "external",
            subject,
            before: None,
            after: None,
            description,
        });
    }

    pub(crate) fn add_note(&mut self, weight: Weight, kind: &str, key: &Key, text: &str) {
        let problem = weight == Weight::Problem;
        self.notes.push(Remark {
            subject: Subject::new(kind, key),
            text: text.to_owned(),
            problem,
        });
    }

    /// A Warning and a status often say the same.
    pub(crate) fn drop_repeats(&mut self) {
        let mut seen = HashSet::new();
        self.notes
            .retain(|note| seen.insert((note.subject.to_string(), note.text.clone())));
    }

    /// Turns the problems of other objects into notes.
    pub(crate) fn keep_problems_of(&mut self, counts: impl Fn(&str, &Key) -> bool) {
        for Remark { subject, problem, .. } in &mut self.notes {
            *problem &= counts(&subject.kind, &Key::scoped(subject.namespace.as_deref(), &subject.name));
        }
    }

    pub(crate) fn add_error(&mut self, kind: &str, key: &Key, text: &str) {
        self.errors.push(Remark {
            subject: Subject::new(kind, key),
            text: text.to_owned(),
            problem: false,
        });
    }
}

impl Subject {
    fn new(kind: &str, key: &Key) -> Self {
        Self {
            kind: kind.to_owned(),
            namespace: key.namespace().map(str::to_owned),
            name: key.name().to_owned(),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.kind,
            Key::scoped(self.namespace.as_deref(), &self.name)
        )
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.writes.len() {
            0 => writeln!(f, "No writes are due.")?,
            1 => writeln!(f, "1 write is due:")?,
            count => writeln!(f, "{count} writes are due:")?,
        }
        for write in &self.writes {
            writeln!(f, "  {:<8} {}", write.verb, write.subject)?;
        }
        let (problems, notes): (Vec<&Remark>, Vec<&Remark>) = self.notes.iter().partition(|note| note.problem);
        let errors = self.errors.iter().collect();
        for (heading, remarks) in [
            ("Notes", notes),
            ("Problems", problems),
            ("Errors, so this plan is incomplete", errors),
        ] {
            if !remarks.is_empty() {
                writeln!(f, "\n{heading}:")?;
            }
            for remark in remarks {
                writeln!(f, "  {}: {}", remark.subject, printable(&remark.text))?;
            }
        }
        self.writes.iter().try_for_each(|write| write!(f, "\n{write}"))
    }
}

impl fmt::Display for PlannedWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "=== {} {}", self.verb, self.subject)?;
        if let Some(description) = &self.description {
            return writeln!(f, "{}", printable(description));
        }
        let yaml = |object: &Option<Value>| {
            object
                .as_ref()
                .map(serde_saphyr::to_string)
                .transpose()
                .map_err(|_| fmt::Error)
        };
        let before = yaml(&self.before)?.unwrap_or_default();
        let after = yaml(&self.after)?.unwrap_or_default();
        write!(f, "{}", TextDiff::from_lines(&before, &after).unified_diff())
    }
}

/// Remarks quote what users wrote, which must not start a line or steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_as_a_summary_and_diffs() {
        let mut plan = Plan::default();
        let key = Key::new("shop", "menu");
        assert_eq!(plan.to_string(), "No writes are due.\n");

        let menu = |soup| Some(json!({"data": {"bread": "rye", "soup": soup}}));
        plan.add_write(
            "patch",
            "ConfigMap",
            &key,
            Effect {
                before: menu("leek"),
                after: menu("pea"),
            },
        );
        plan.add_external("printer", &key, "print the menu");
        plan.add_note(Weight::Note, "ConfigMap", &key, "two\nlines");
        assert!(!plan.has_problems());
        plan.add_note(Weight::Problem, "ConfigMap", &key, "out of paper");
        assert!(plan.has_problems());
        assert_eq!(
            [0, 1].map(|note| json!(plan)["notes"][note]["problem"].clone()),
            [json!(null), json!(true)]
        );
        insta::assert_snapshot!(plan, @r"
        2 writes are due:
          patch    ConfigMap shop/menu
          external printer shop/menu

        Notes:
          ConfigMap shop/menu: two lines

        Problems:
          ConfigMap shop/menu: out of paper

        === patch ConfigMap shop/menu
        @@ -1,3 +1,3 @@
         data:
           bread: rye
        -  soup: leek
        +  soup: pea

        === external printer shop/menu
        print the menu
        ");
        assert_eq!(
            json!(plan)["writes"][1],
            json!({"verb": "external", "kind": "printer", "namespace": "shop", "name": "menu", "description": "print the menu"})
        );
    }
}
