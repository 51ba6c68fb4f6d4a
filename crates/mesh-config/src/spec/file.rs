//! `mesh-config.yaml`: writing it, and reading it as an agent does.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::Value;

use super::{DecodeError, Proxy, Spec, ValidationError, settings::float};
use crate::api::CONFIG_FILE;

/// No ConfigMap holds more.
const SIZE_LIMIT: u64 = 1 << 20;

/// Why a file gives no spec.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The file exists, and cannot be read.
    #[error("cannot read the mesh config: {0}")]
    Read(#[from] io::Error),
    /// It is larger than a ConfigMap can be.
    #[error("the mesh config is larger than 1 MiB")]
    TooLarge,
    /// It is not one YAML document in UTF-8.
    #[error("the mesh config is not valid YAML: {0}")]
    Yaml(String),
    /// It holds nothing, which may be a write that was cut short.
    #[error("the mesh config is empty; a spec without settings is written {{}}")]
    Empty,
    /// A field has the wrong type.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A field is out of its range.
    #[error(transparent)]
    Invalid(#[from] ValidationError),
}

impl Spec {
    /// The `data` of the ConfigMap, which has one key. Rendering does not validate.
    pub fn render(&self) -> BTreeMap<String, String> {
        [(CONFIG_FILE.to_owned(), self.to_yaml())].into()
    }

    /// Reads and validates a file. One that does not exist is an empty spec.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            file => file?,
        };
        let mut yaml = Vec::new();
        file.take(SIZE_LIMIT + 1).read_to_end(&mut yaml)?;
        Self::from_yaml(&yaml)
    }

    /// Reads and validates the content of a file.
    pub fn from_yaml(yaml: &[u8]) -> Result<Self, LoadError> {
        if yaml.len() as u64 > SIZE_LIMIT {
            return Err(LoadError::TooLarge);
        }
        // YAML 1.1 reads 025 as 21 and YAML 1.2 as 25. As a string it is refused by name.
        let options = serde_saphyr::options! { leading_zero_numbers_as_strings: true, with_snippet: false };
        let document: Value =
            serde_saphyr::from_slice_with_options(yaml, options).map_err(|error| LoadError::Yaml(error.to_string()))?;
        if document.is_null() {
            return Err(LoadError::Empty);
        }
        let spec = Self::decode(&document.to_string())?;
        spec.validate()?;
        Ok(spec)
    }

    /// Written by hand, since one byte's difference from Aether's own controller would make the
    /// two overwrite each other.
    pub(crate) fn to_yaml(&self) -> String {
        let Some(proxy) = &self.proxy else {
            return "{}\n".to_owned();
        };
        let Proxy {
            access_logs_enabled,
            access_log_success_sample_rate,
            tracing_enabled,
            trace_sample_rate,
            emit_stats_pod,
        } = proxy;
        let lines = [
            access_log_success_sample_rate.map(|percent| format!("  accessLogSuccessSampleRate: {percent}\n")),
            access_logs_enabled.map(|on| format!("  accessLogsEnabled: {on}\n")),
            emit_stats_pod.map(|on| format!("  emitStatsPod: {on}\n")),
            trace_sample_rate.map(|share| format!("  traceSampleRate: {}\n", float(share))),
            tracing_enabled.map(|on| format!("  tracingEnabled: {on}\n")),
        ];
        let lines: String = lines.into_iter().flatten().collect();
        if lines.is_empty() {
            "proxy: {}\n".to_owned()
        } else {
            format!("proxy:\n{lines}")
        }
    }
}

#[cfg(test)]
mod tests {
    use testkit::Scratch;

    use super::*;

    #[test]
    fn rates_have_the_fewest_digits() {
        let rates = [
            0.0,
            -0.0,
            1.0,
            1e-2,
            1e-4,
            1.2345e-4,
            1e-5,
            2.5e-5,
            1e-7,
            1.5e-10,
            5e-324,
            0.1 + 0.2,
        ];
        assert_eq!(
            rates.map(float).join(" "),
            "0 0 1 0.01 0.0001 0.00012345 1e-05 2.5e-05 1e-07 1.5e-10 5e-324 0.30000000000000004"
        );
    }

    #[test]
    fn keys_are_camel_case_in_byte_order() {
        let yaml = "proxy: {tracing_enabled: true, traceSampleRate: '1e-2', emitStatsPod: false, other: [1],\n  \
                    accessLogsEnabled: true, access_log_success_sample_rate: '100'}";
        let rendered = "proxy:\n  accessLogSuccessSampleRate: 100\n  accessLogsEnabled: true\n  emitStatsPod: false\n  \
                        traceSampleRate: 0.01\n  tracingEnabled: true\n";
        let data = Spec::from_yaml(yaml.as_bytes()).unwrap().render();
        assert_eq!(data, [("mesh-config.yaml".to_owned(), rendered.to_owned())].into());
    }

    #[test]
    fn empty_specs_are_still_documents() {
        for yaml in ["{}\n", "proxy: {}\n"] {
            assert_eq!(Spec::from_yaml(yaml.as_bytes()).unwrap().to_yaml(), yaml);
        }
        for yaml in ["", "# nothing\n", "null\n", "---\n"] {
            assert!(
                matches!(Spec::from_yaml(yaml.as_bytes()), Err(LoadError::Empty)),
                "{yaml:?}"
            );
        }
    }

    #[test]
    fn a_file_from_an_editor_reads_like_a_clean_one() {
        let yaml =
            "\u{feff}---\r\n# Tracing\r\nproxy:  \r\n    tracingEnabled: yes # on\r\n\r\n    traceSampleRate: .5";
        let spec = Spec::from_yaml(yaml.as_bytes()).unwrap();
        assert_eq!(
            spec.to_yaml(),
            "proxy:\n  traceSampleRate: 0.5\n  tracingEnabled: true\n"
        );
    }

    #[test]
    fn bad_content_is_refused_with_its_cause() {
        let cases = [
            ("proxy: [".to_owned(), "not valid YAML"),
            ("proxy: {}\n---\nproxy: {}".to_owned(), "not valid YAML"),
            ("proxy: {traceSampleRate: .nan}".to_owned(), "not valid YAML"),
            (format!("other: {}", "[".repeat(100_000)), "not valid YAML"),
            ("proxy: {accessLogSuccessSampleRate: 025}".to_owned(), r#"got "025""#),
            ("proxy: {traceSampleRate: 1.5}".to_owned(), "failed validation"),
            ("#".repeat(2 << 20), "larger than 1 MiB"),
        ];
        for (yaml, cause) in cases {
            let error = Spec::from_yaml(yaml.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn only_a_missing_file_is_an_empty_spec() {
        let scratch = Scratch::new();
        assert_eq!(Spec::load(scratch.join("missing")).unwrap(), Spec::default());
        assert_eq!(
            Spec::load(scratch.write("file", "proxy: {}")).unwrap().proxy,
            Some(Proxy::default())
        );
        assert!(matches!(Spec::load(scratch.join("")), Err(LoadError::Read(_))));
    }
}
