use std::collections::BTreeMap;

use kube_utils::{
    names::{is_label_value, is_qualified_name},
    text::excerpt,
};

use super::limits::too_many;
use crate::api::{LabelRequirement, size::Items};

/// A label selector that is known to be well formed. An empty one matches everything.
#[derive(Clone, Copy)]
pub(crate) struct Labels<'a> {
    pub(super) equal: &'a BTreeMap<String, String>,
    requirements: &'a [LabelRequirement],
}

impl<'a> Labels<'a> {
    pub(crate) fn new(
        equal: &'a BTreeMap<String, String>,
        requirements: &'a [LabelRequirement],
    ) -> Result<Self, String> {
        if let Some(why) = too_many(equal.len() + requirements.items(), "labels and values") {
            return Err(why);
        }
        let mut keys = equal
            .keys()
            .chain(requirements.iter().map(|requirement| &requirement.key));
        if let Some(key) = keys.find(|key| !is_qualified_name(key)) {
            return Err(format!("\"{}\" is not a label", excerpt(key)));
        }
        let mut values = equal
            .values()
            .chain(requirements.iter().flat_map(|requirement| &requirement.values));
        if let Some(value) = values.find(|value| !is_label_value(value)) {
            return Err(format!("\"{}\" is not a label's value", excerpt(value)));
        }
        for LabelRequirement { operator, values, .. } in requirements {
            match (operator.as_str(), values.is_empty()) {
                ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
                ("In" | "NotIn", true) => return Err(format!("{operator} needs values")),
                ("Exists" | "DoesNotExist", false) => return Err(format!("{operator} takes no values")),
                _ => return Err(format!("\"{}\" is not an operator", excerpt(operator))),
            }
        }
        Ok(Self { equal, requirements })
    }

    pub(crate) fn is_empty(self) -> bool {
        self.equal.is_empty() && self.requirements.is_empty()
    }

    pub(crate) fn matches(self, labels: &BTreeMap<String, String>) -> bool {
        self.matches_by(|key| labels.get(key).map(String::as_str))
    }

    pub(super) fn matches_by<'b>(self, label: impl Fn(&str) -> Option<&'b str>) -> bool {
        let holds = |LabelRequirement { key, operator, values }: &LabelRequirement| {
            let is_listed = label(key).is_some_and(|value| values.is_empty() || values.iter().any(|one| one == value));
            is_listed == matches!(operator.as_str(), "In" | "Exists")
        };
        self.equal.iter().all(|(key, value)| label(key) == Some(value)) && self.requirements.iter().all(holds)
    }
}
