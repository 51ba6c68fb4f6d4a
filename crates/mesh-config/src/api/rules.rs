//! What the API server refuses in `spec.proxy` by itself.
//!
//! No field has a type. Aether takes a number in quotes too, and a server-side apply fails on any object that is
//! stored with another type than its schema's. CEL cannot read such fields, so these are the schema's own rules, each
//! of which applies to one type of value. The API server quotes a pattern in its refusal, so each says what to write.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{JSON, JSONSchemaProps};

use crate::protojson::snake_case;

const JSON_NUMBER: &str = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?";

pub(super) fn proxy() -> JSONSchemaProps {
    let percentage = JSONSchemaProps {
        multiple_of: Some(1.0),
        ..number(
            100,
            "The whole percentage, 0 to 100, of successful requests that are logged.",
        )
    };
    let fields = [
        ("accessLogsEnabled", switch("Whether access logs are on")),
        ("accessLogSuccessSampleRate", percentage),
        ("tracingEnabled", switch("Whether requests are traced")),
        (
            "traceSampleRate",
            number(1, "The share, 0 to 1, of requests that are traced."),
        ),
        (
            "emitStatsPod",
            switch("Whether request counters have the Pod as a label"),
        ),
    ];
    let in_both_spellings = fields.into_iter().flat_map(|(name, schema)| {
        let alias = JSONSchemaProps {
            description: Some(format!("Another spelling of {name}. Give only one.")),
            ..schema.clone()
        };
        [(name.to_owned(), schema), (snake_case(name).collect(), alias)]
    });
    JSONSchemaProps {
        properties: Some(in_both_spellings.collect()),
        ..untyped("The proxy's settings. A field that is absent or null is inherited. Unknown keys are ignored.")
    }
}

fn switch(meaning: &str) -> JSONSchemaProps {
    let either = JSONSchemaProps {
        enum_: Some(vec![JSON(true.into()), JSON(false.into())]),
        ..JSONSchemaProps::default()
    };
    JSONSchemaProps {
        // An enum on the field itself would refuse null, even if it listed that.
        all_of: Some(vec![either]),
        // The enum alone would answer "true" with: supported values: "true", "false".
        pattern: Some("true or false, without quotes".to_owned()),
        ..untyped(&format!("{meaning}: true or false."))
    }
}

fn number(maximum: u8, description: &str) -> JSONSchemaProps {
    JSONSchemaProps {
        minimum: Some(0.0),
        maximum: Some(maximum.into()),
        pattern: Some(format!("^(?<a_number_from_0_to_{maximum}>{JSON_NUMBER})$")),
        ..untyped(description)
    }
}

fn untyped(description: &str) -> JSONSchemaProps {
    JSONSchemaProps {
        description: Some(description.to_owned()),
        nullable: Some(true),
        x_kubernetes_preserve_unknown_fields: Some(true),
        ..JSONSchemaProps::default()
    }
}
