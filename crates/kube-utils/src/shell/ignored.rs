use clap::{Arg, ArgMatches, Command};

/// The flags of existing manifests that have nothing to act on here. They are accepted and hidden, and
/// one warning names those that were given.
#[derive(Clone, Copy, Debug)]
pub struct IgnoredFlags {
    /// Those that take a value.
    pub with_values: &'static [&'static str],
    /// Those that need none.
    pub switches: &'static [&'static str],
}

impl IgnoredFlags {
    pub(super) const NONE: Self = Self {
        with_values: &[],
        switches: &[],
    };

    pub(super) fn accept(self, command: Command) -> Command {
        // klog's flags are written both ways.
        let flag = |name: &&'static str| {
            let dashed = name.contains('_').then(|| name.replace('_', "-"));
            Arg::new(*name).long(*name).aliases(dashed).hide(true)
        };
        // Not booleans, which would refuse an empty value.
        let switch = |name| flag(name).num_args(0..=1).require_equals(true);
        command
            .args(self.with_values.iter().map(flag))
            .args(self.switches.iter().map(switch))
    }

    pub(super) fn given(self, matches: &ArgMatches) -> Vec<String> {
        let given = self
            .switches
            .iter()
            .chain(self.with_values)
            .filter(|name| matches.contains_id(name));
        given.map(|name| format!("--{name}")).collect()
    }
}
