//! What can come next on a command line. No I/O.

use clap::{Arg, Command, CommandFactory};
use etcd_operator::{EtcdBackup, EtcdCluster};
use k8s_openapi::api::core::v1::Namespace;

use crate::{
    cli::{Cli, Connection},
    kind::{Kind, SERVED, Served},
};

#[derive(Debug, PartialEq)]
pub(super) enum Offer {
    /// Each may be followed by a tab and a description.
    Words(Vec<String>),
    /// The starts of words.
    Stems(Vec<String>),
    /// The names of the cluster's objects, each after `prefix`.
    Names {
        kind: Kind,
        prefix: String,
    },
    Files,
    /// Those of the kubeconfig.
    Contexts,
}

/// What to offer for the word `last`, and the cluster that the words before it name.
pub(super) fn offer(before: &[String], last: &str) -> (Offer, Connection) {
    let mut root = Cli::command();
    root.build();
    let (mut command, mut connection) = (&root, Connection::default());
    let (mut operands, mut open): (Vec<&str>, Option<&Arg>) = (Vec::new(), None);
    for word in before {
        if let Some(flag) = open.take() {
            remember(&mut connection, flag, word);
        } else if word.starts_with('-') {
            match flag_with_value(command, word) {
                Some((flag, Some(value))) => remember(&mut connection, flag, value),
                found => open = found.map(|(flag, _)| flag),
            }
        } else if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
        } else {
            operands.push(word);
        }
    }
    let attached = flag_with_value(command, last)
        .filter(|_| last.contains('='))
        .map(|(flag, _)| flag);
    let offer = match open.or(attached) {
        Some(flag) => values(flag, &[], last),
        None if last.starts_with('-') => {
            let flags = command
                .get_arguments()
                .filter_map(|flag| Some((format!("--{}", flag.get_long()?), flag.get_help())));
            Offer::Words(flags.map(|(flag, help)| described(&flag, help)).collect())
        }
        None => match command.get_positionals().next() {
            Some(operand) => values(operand, &operands, last),
            None => Offer::Words(
                command
                    .get_subcommands()
                    .map(|it| described(it.get_name(), it.get_about()))
                    .collect(),
            ),
        },
    };
    (offer, connection)
}

/// The flag that `word` is, if it takes a value, and the value if `word` has it.
fn flag_with_value<'a, 'w>(command: &'a Command, word: &'w str) -> Option<(&'a Arg, Option<&'w str>)> {
    let mut flags = command.get_arguments().filter(|flag| flag.get_action().takes_values());
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long
            .split_once('=')
            .map_or((long, None), |(name, value)| (name, Some(value)));
        return Some((flags.find(|flag| flag.get_long() == Some(name))?, value));
    }
    let mut letters = word.strip_prefix('-')?.chars();
    let short = letters.next()?;
    let value = Some(letters.as_str())
        .filter(|value| !value.is_empty())
        .map(|value| value.trim_start_matches('='));
    Some((flags.find(|flag| flag.get_short() == Some(short))?, value))
}

fn remember(connection: &mut Connection, flag: &Arg, value: &str) {
    match flag.get_id().as_str() {
        "namespace" => connection.namespace = Some(value.into()),
        "context" => connection.context = Some(value.into()),
        "kubeconfig" => connection.kubeconfig = Some(value.into()),
        _ => {}
    }
}

fn values(arg: &Arg, operands: &[&str], last: &str) -> Offer {
    let names = |kind: Kind| Offer::Names {
        kind,
        prefix: String::new(),
    };
    match arg.get_id().as_str() {
        "objects" => objects(operands, last),
        _ if !operands.is_empty() => Offer::Words(Vec::new()),
        "namespace" | "installation" => names(Kind::of::<Namespace>()),
        "cluster" => names(Kind::of::<EtcdCluster>()),
        "backup" => names(Kind::of::<EtcdBackup>()),
        "context" => Offer::Contexts,
        "filename" | "kubeconfig" => Offer::Files,
        _ => Offer::Words(
            arg.get_possible_values()
                .iter()
                .map(|value| value.get_name().to_owned())
                .collect(),
        ),
    }
}

fn objects(operands: &[&str], last: &str) -> Offer {
    let (word, prefix) = match (last.split_once('/'), operands.first()) {
        (Some((kind, _)), _) => (kind, format!("{kind}/")),
        (None, Some(kind)) if !kind.contains('/') => (*kind, String::new()),
        (None, _) => {
            return Offer::Stems(
                SERVED
                    .iter()
                    .map(|it| format!("{}/", it.kind.name.to_lowercase()))
                    .collect(),
            );
        }
    };
    Served::called(word).map_or(Offer::Words(Vec::new()), |served| Offer::Names {
        kind: served.kind.clone(),
        prefix,
    })
}

fn described(word: &str, help: Option<&clap::builder::StyledStr>) -> String {
    help.map_or_else(|| word.to_owned(), |help| format!("{word}\t{help}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offered(line: &str) -> String {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        let (last, before) = words.split_last().unwrap();
        match offer(before, last) {
            (Offer::Words(words) | Offer::Stems(words), _) => {
                let bare = words.iter().filter_map(|word| word.split('\t').next());
                bare.filter(|word| word.starts_with(last)).collect::<Vec<_>>().join(" ")
            }
            (Offer::Names { kind, prefix }, to) => {
                format!("{prefix}<{} in {}>", kind.name, to.namespace.unwrap_or_default())
            }
            (Offer::Files, _) => "<files>".into(),
            (Offer::Contexts, _) => "<contexts>".into(),
        }
    }

    #[test]
    fn each_place_has_its_own_words() {
        for (line, expected) in [
            ("p", "plan pause"),
            ("-n shop etcd ", "backup restore"),
            ("plan s", "sandbox-pools site-cidr"),
            ("plan -f ", "<files>"),
            ("status -o ", "text json yaml"),
            ("status --w", "--watch"),
            ("status -A etcdc", "etcdcluster/"),
            ("status -nshop swp/", "swp/<SandboxWarmPool in shop>"),
            ("pause --namespace=shop cg ", "<CapacityGrant in shop>"),
            ("etcd restore -n shop ", "<EtcdCluster in shop>"),
            ("etcd restore db --backup ", "<EtcdBackup in >"),
            ("etcd backup db ", ""),
            ("status --namespace=", "<Namespace in >"),
        ] {
            assert_eq!(offered(line), expected, "{line}");
        }
    }
}
