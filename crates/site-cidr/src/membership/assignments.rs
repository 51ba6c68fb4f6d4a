//! Which of a Site's assignments serves a Node.

use super::MOST_RANGES;
use crate::{
    allocator::{PoolError, Pools},
    api::{PodCidrAssignment, Site},
    input::{
        cidr,
        pattern::{Pattern, PatternError, Patterns},
    },
};

const DEFAULT_PRIORITY: i32 = 100;

/// A Site's enabled assignments, parsed. It holds no state, so it is built anew when the spec changes.
#[derive(Debug, Default)]
pub(crate) struct Assignments {
    /// The best first.
    pub(crate) usable: Vec<Assignment>,
    /// By index.
    pub(crate) invalid: Vec<(usize, AssignmentError)>,
}

#[derive(Debug)]
pub(crate) struct Assignment {
    /// Its place in `podCidrAssignments`.
    pub(crate) index: usize,
    pub(crate) pools: Pools,
    priority: i32,
    patterns: Vec<Pattern>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum AssignmentError {
    #[error(transparent)]
    Pools(#[from] PoolError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error("a Site may have only {MOST_RANGES} cidrBlocks in all")]
    TooManyRanges,
}

/// The index in `podCidrAssignments` of the one that gives a member of this name its blocks.
///
/// Disabled and invalid assignments are passed over. A full one is not.
pub fn assignment_for(site: &Site, node_name: &str) -> Option<usize> {
    Assignments::of(site)
        .choose(node_name)
        .map(|assignment| assignment.index)
}

impl Assignments {
    pub(crate) fn of(site: &Site) -> Self {
        let mut all = Self::default();
        let mut patterns = Patterns::default();
        let mut ranges = 0;
        for (index, spec) in site.assignments().iter().enumerate() {
            ranges += spec.cidr_blocks.len();
            if ranges > MOST_RANGES && spec.assignment_enabled != Some(false) {
                all.invalid.push((index, AssignmentError::TooManyRanges));
                continue;
            }
            match read(site, index, spec, &mut patterns) {
                Ok(assignment) => all.usable.extend(assignment),
                Err(error) => all.invalid.push((index, error)),
            }
        }
        all.usable
            .sort_by_key(|assignment| (assignment.priority, assignment.index));
        all
    }

    pub(crate) fn choose(&self, node_name: &str) -> Option<&Assignment> {
        self.usable.iter().find(|assignment| {
            assignment.patterns.is_empty() || assignment.patterns.iter().any(|pattern| pattern.matches(node_name))
        })
    }
}

pub(crate) fn is_enabled(site: &Site, assignment: &PodCidrAssignment) -> bool {
    let inherited = || site.spec.as_ref()?.manage_cni_plugin;
    assignment.assignment_enabled.or_else(inherited).unwrap_or(true)
}

/// The assignment, if it gives blocks.
///
/// One that is off only through `manageCniPlugin` still tells kube-proxy where Pods are, so its ranges must parse.
fn read(
    site: &Site,
    index: usize,
    spec: &PodCidrAssignment,
    patterns: &mut Patterns,
) -> Result<Option<Assignment>, AssignmentError> {
    if is_enabled(site, spec) {
        return Assignment::new(index, spec, patterns).map(Some);
    }
    if spec.assignment_enabled.is_none() {
        spec.cidr_blocks
            .iter()
            .try_for_each(|text| cidr::parse(text).map(drop))
            .map_err(PoolError::from)?;
    }
    Ok(None)
}

impl Assignment {
    fn new(index: usize, spec: &PodCidrAssignment, patterns: &mut Patterns) -> Result<Self, AssignmentError> {
        Ok(Self {
            index,
            pools: Pools::new(&spec.cidr_blocks, spec.node_block_sizes.unwrap_or_default())?,
            priority: spec.priority.unwrap_or(DEFAULT_PRIORITY),
            patterns: spec
                .node_regex
                .iter()
                .map(|pattern| patterns.compile(pattern))
                .collect::<Result<_, _>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{merged, site};

    fn chosen(manage: Option<bool>, assignments: &Value) -> Option<usize> {
        let complete = |fields| merged(json!({"cidrBlocks": ["100.64.0.0/16"]}), fields);
        let assignments: Value = assignments.as_array().unwrap().iter().map(complete).collect();
        assignment_for(
            &site(
                "s",
                &json!({"manageCniPlugin": manage, "podCidrAssignments": assignments}),
            ),
            "big-gpu-1",
        )
    }

    #[test]
    fn patterns_past_a_sites_limits_put_their_assignment_aside() {
        let faults = |patterns: &[Vec<String>]| -> Vec<String> {
            let assignment = |patterns| json!({"cidrBlocks": ["100.64.0.0/16"], "nodeRegex": patterns});
            let assignments: Vec<_> = patterns.iter().map(assignment).collect();
            let invalid = Assignments::of(&site("s", &json!({"podCidrAssignments": assignments}))).invalid;
            invalid
                .iter()
                .map(|(index, error)| format!("{index}: {error}"))
                .collect()
        };
        let names = |count| {
            (0..count)
                .map(|n| format!(r"^(aks|gke)-pool{n}-[0-9a-f]{{8}}-vmss\w+$"))
                .collect()
        };
        let heavy = |count| vec!["(a{100}){10}".to_owned(); count];
        assert!(faults(&[names(992), heavy(8)]).is_empty());

        let past = faults(&[heavy(8), heavy(1), names(1)]).concat();
        assert!(
            past.starts_with("1: ") && past.ends_with("may have only 8 that compile to more than 10 KiB"),
            "{past}"
        );
        assert!(
            faults(&[names(1001)])
                .concat()
                .ends_with("a Site may have only 1000 patterns")
        );
    }

    #[test]
    fn an_assignments_own_switch_beats_the_sites() {
        for (manage, own, is_on) in [
            (None, None, true),
            (Some(false), None, false),
            (Some(false), Some(true), true),
            (Some(true), Some(false), false),
        ] {
            assert_eq!(chosen(manage, &json!([{"assignmentEnabled": own}])).is_some(), is_on);
        }
    }

    #[test]
    fn the_lowest_priority_wins_and_then_the_lowest_index() {
        for (assignments, expected) in [
            (json!([{}, {}]), Some(0)),
            (
                json!([{}, {"priority": 100}, {"priority": 99}, {"priority": 99}]),
                Some(2),
            ),
            (json!([{"priority": 101}, {}]), Some(1)),
            (json!([{"priority": 0}, {"priority": -1}]), Some(1)),
            (json!([{"nodeRegex": ["^gpu"]}, {"nodeRegex": ["cpu", "gpu"]}]), Some(1)),
            (json!([{"nodeRegex": ["cpu"]}]), None),
            (json!([{"assignmentEnabled": false}, {}]), Some(1)),
        ] {
            assert_eq!(chosen(None, &assignments), expected, "{assignments}");
        }
    }

    #[test]
    fn one_fault_puts_a_whole_assignment_aside_but_no_other() {
        for faulty in [
            json!({"cidrBlocks": ["100.64.0.0/16", "nonsense"]}),
            json!({"nodeBlockSizes": {"ipv4": 16}}),
            json!({"nodeRegex": ["gpu", "("]}),
        ] {
            assert_eq!(
                chosen(None, &json!([faulty, {"nodeBlockSizes": {"ipv4": 32}}])),
                Some(1)
            );
        }
    }
}
