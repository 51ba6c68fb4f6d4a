//! What the API server calls: `/validate` and `/conversion`.

pub(crate) mod certificate;
pub(crate) mod retirement;

use axum::Router;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube_utils::{
    admission::{Decision, Request, json_route},
    text::json_fault,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::conversion::convert;

#[derive(Deserialize)]
struct Review {
    request: Conversion,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    api_version: &'static str,
    kind: &'static str,
    response: Response,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    uid: String,
    result: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    converted_objects: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct Conversion {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    wanted: String,
    objects: Vec<Value>,
}

/// The routes `/validate` and `/conversion`, to be served over TLS.
///
/// The first allows everything. It is there because existing installations refuse all writes while
/// nothing answers it; faults are reported on the stored objects.
pub fn webhook_routes() -> Router {
    let validate = |body: &[u8]| {
        Ok(Request::from_review(body)
            .map_err(|error| error.to_string())?
            .answer(&Decision::allow()))
    };
    Router::new()
        .route("/validate", json_route(validate))
        .route("/conversion", json_route(conversion))
}

fn conversion(body: &[u8]) -> Result<Value, String> {
    let review = serde_json::from_slice::<Review>(body);
    let review = review.map_err(|error| format!("cannot decode the ConversionReview: {}", json_fault(&error)))?;
    let Conversion { uid, wanted, objects } = review.request;
    let converted: Result<Vec<Value>, _> = objects.into_iter().map(|it| convert(it, &wanted)).collect();
    let result = Status {
        status: Some(if converted.is_ok() { "Success" } else { "Failure" }.into()),
        message: converted.as_ref().err().map(ToString::to_string),
        ..Status::default()
    };
    let answer = Answer {
        api_version: "apiextensions.k8s.io/v1",
        kind: "ConversionReview",
        response: Response {
            uid,
            result,
            converted_objects: converted.ok(),
        },
    };
    serde_json::to_value(answer).map_err(|error| error.to_string())
}
