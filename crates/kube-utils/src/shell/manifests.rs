//! The files of `plan -f`.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::Args;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::settings::Fatal;
use crate::{client::Proposal, text::yaml_fault};

const MOST_MEBIBYTES: u64 = 16;

#[derive(Debug, Args)]
pub(super) struct ManifestFlags {
    /// Plan as if these manifests had been applied: a file, a folder of them, or - for standard input
    #[arg(long, short, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The namespace of the manifests that name none; otherwise the kubeconfig's
    #[arg(long, value_name = "NAMESPACE")]
    default_namespace: Option<String>,
}

impl ManifestFlags {
    pub(super) fn read(&self, namespace: &str, definitions: &[CustomResourceDefinition]) -> Result<Proposal, Fatal> {
        let namespace = self.default_namespace.as_deref().unwrap_or(namespace);
        Ok(Proposal::new(read_manifests(&self.filename)?, namespace, definitions)?)
    }
}

/// The objects in files or folders of YAML or JSON, as `kubectl apply -f` reads them. `-` is standard input.
/// Each has an `apiVersion`, a `kind` and a name. An error quotes none of the text.
pub fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Value>, Fatal> {
    let mut objects = Vec::new();
    for path in paths {
        let about = |path: &Path, cause: String| format!("cannot read {}: {cause}", path.display());
        for file in files(path).map_err(|error| about(path, error.to_string()))? {
            for mut document in documents(&file).map_err(|cause| about(&file, cause))? {
                let items = match document.get_mut("items").map(Value::take) {
                    Some(Value::Array(items)) => items,
                    _ => Vec::from_iter(Some(document).filter(|document| !document.is_null())),
                };
                let is_named = |it: &Value| {
                    [&it["apiVersion"], &it["kind"], &it["metadata"]["name"]]
                        .iter()
                        .all(|it| it.is_string())
                };
                if !items.iter().all(is_named) {
                    return Err(about(&file, "a manifest lacks apiVersion, kind or metadata.name".into()).into());
                }
                objects.extend(items);
            }
        }
    }
    Ok(objects)
}

fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files: Vec<PathBuf> = fs::read_dir(path)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<_>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|it| it == "yaml" || it == "yml" || it == "json")
    });
    files.sort();
    Ok(files)
}

fn documents(file: &Path) -> Result<Vec<Value>, String> {
    let source: Box<dyn Read> = if file == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(fs::File::open(file).map_err(|error| error.to_string())?)
    };
    let mut source = source.take(MOST_MEBIBYTES << 20);
    let text = io::read_to_string(&mut source).map_err(|error| error.to_string())?;
    if source.limit() == 0 {
        return Err(format!("it has {MOST_MEBIBYTES} MiB or more"));
    }
    serde_saphyr::from_multiple(&text).map_err(|error| yaml_fault(&error))
}
