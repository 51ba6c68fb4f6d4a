//! Makes clap read flags as Go's `flag` package does, so that existing manifests keep working.

use std::{any::TypeId, ffi::OsString};

use clap::{Arg, ArgAction, Command};

/// Lets booleans be given as `--flag` or `--flag=false`, and the last of a repeated flag win.
pub(super) fn adapt(command: Command) -> Command {
    command.args_override_self(true).mut_args(|arg| {
        if !is_boolean(&arg) {
            return arg;
        }
        let default = matches!(arg.get_action(), ArgAction::SetTrue) && arg.get_default_values().is_empty();
        let arg = if default { arg.default_value("false") } else { arg };
        arg.action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_name("BOOL")
            .value_parser(boolean)
    })
}

/// Rewrites `-flag value` and `--flag value` as `--flag=value`, whatever the value looks like.
pub(super) fn normalize(command: &Command, args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut args = args.into_iter();
    let mut normalized: Vec<OsString> = args.next().into_iter().collect();
    while let Some(arg) = args.next() {
        let flag = arg
            .to_str()
            .and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-')))
            .unwrap_or_default();
        let name = flag.split_once('=').map_or(flag, |(name, _)| name);
        let known = find(command, name);
        // One letter is a short flag, unless there is a long one of that name.
        if known.is_none() && name.len() < 2 {
            normalized.push(arg);
            continue;
        }
        let mut long = OsString::from(format!("--{flag}"));
        if name == flag
            && known.is_some_and(|known| !known.is_require_equals_set() && known.get_action().takes_values())
            && let Some(value) = args.next()
        {
            long.push("=");
            long.push(value);
        }
        normalized.push(long);
    }
    normalized
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let mut args = command
        .get_arguments()
        .chain(command.get_subcommands().flat_map(Command::get_arguments));
    args.find(|arg| {
        arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
    })
}

fn is_boolean(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<bool>()
}

fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err("want true or false"),
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, FromArgMatches, Parser};

    use super::*;

    #[derive(Debug, Parser)]
    struct Flags {
        #[arg(long, alias = "interval")]
        poll: Option<String>,
        #[arg(long)]
        debug: bool,
        #[arg(long, default_value_t = true)]
        tenant: bool,
        #[arg(long)]
        elect: Option<bool>,
        #[arg(short = 'v')]
        verbosity: Option<u8>,
    }

    fn parse(line: &str) -> Result<Flags, clap::Error> {
        let command = adapt(Flags::command());
        let args = normalize(
            &command,
            std::iter::once("app")
                .chain(line.split_whitespace())
                .map(OsString::from),
        );
        Flags::from_arg_matches(&command.try_get_matches_from(args)?)
    }

    #[test]
    fn a_value_is_read_in_every_spelling() {
        for line in [
            "-poll 1s",
            "-poll=1s",
            "--poll 1s",
            "--poll=1s",
            "-interval 1s",
            "-poll 9s -poll 1s",
        ] {
            assert_eq!(parse(line).unwrap().poll.as_deref(), Some("1s"), "{line}");
        }
        assert_eq!(parse("-poll -debug").unwrap().poll.as_deref(), Some("-debug"));
        assert_eq!(parse("-v=2").unwrap().verbosity, Some(2));
    }

    #[test]
    fn booleans_stand_alone_or_take_an_equals_sign() {
        let read = |line| {
            parse(line)
                .map(|flags| (flags.debug, flags.tenant, flags.elect))
                .unwrap()
        };
        assert_eq!(read(""), (false, true, None));
        assert_eq!(read("-debug -tenant=false -elect"), (true, false, Some(true)));
        assert_eq!(read("--debug --debug=0 --elect=F"), (false, true, Some(false)));
    }

    #[test]
    fn mistakes_are_errors() {
        for line in ["-pol 1s", "-poll", "-debug false", "-debug=yes", "---poll=1s", "stray"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
