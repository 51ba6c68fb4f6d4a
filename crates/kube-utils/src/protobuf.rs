//! Reads a few fields of a built-in kind from protobuf, which costs both ends less than JSON.
//!
//! A table names the fields that are wanted, by their numbers in Kubernetes' `generated.proto`. They are turned
//! into the JSON that the API server would have sent, and the rest is skipped unread. See
//! [`Watch::in_protobuf`](crate::Watch::in_protobuf).

use http::{HeaderValue, Request, Response, header};
use jiff::Timestamp;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::{Map, Value, json};

use self::Shape::{Flag, List, Number, Object, OptionalNumber, Strings, Text, Time};
use crate::ApiError;

const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const EITHER: &str = "application/vnd.kubernetes.protobuf, application/json";
/// What each object begins with, before its envelope.
const MAGIC: &[u8] = b"k8s\0";

/// The fields of a message that are read: the number of each, its name in JSON, and its shape.
pub type Message = &'static [(u32, &'static str, Shape)];

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// A string. An empty one is left out.
    Text,
    /// An integer. Zero is left out.
    Number,
    /// An integer that Go holds behind a pointer, so that zero is a value.
    OptionalNumber,
    /// A boolean.
    Flag,
    /// A `Time`.
    Time,
    /// A map from strings to strings.
    Strings,
    /// A message.
    Object(Message),
    /// A repeated field of strings or messages.
    List(&'static Shape),
}

/// An `ObjectMeta`, without its managed fields.
pub const METADATA: Shape = Object(&[
    (1, "name", Text),
    (2, "generateName", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (7, "generation", Number),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (10, "deletionGracePeriodSeconds", OptionalNumber),
    (11, "labels", Strings),
    (12, "annotations", Strings),
    (13, "ownerReferences", List(&OWNER)),
    (14, "finalizers", List(&Text)),
]);

/// What [`pod::Status`](crate::pod::Status) holds of a `PodStatus`.
pub const POD_STATUS: Shape = Object(&[
    (1, "phase", Text),
    (2, "conditions", List(&CONDITION)),
    (8, "containerStatuses", List(&CONTAINER_STATUS)),
    (10, "initContainerStatuses", List(&CONTAINER_STATUS)),
    (12, "podIPs", List(&Object(&[(1, "ip", Text)]))),
]);
const CONDITION: Shape = Object(&[
    (1, "type", Text),
    (2, "status", Text),
    (5, "reason", Text),
    (6, "message", Text),
]);
const CONTAINER_STATUS: Shape = Object(&[(1, "name", Text), (2, "state", CONTAINER_STATE), (6, "image", Text)]);
const CONTAINER_STATE: Shape = Object(&[
    (1, "waiting", Object(&[(1, "reason", Text), (2, "message", Text)])),
    (3, "terminated", Object(&[(3, "reason", Text)])),
]);
const OWNER: Shape = Object(&[
    (1, "kind", Text),
    (3, "name", Text),
    (4, "uid", Text),
    (5, "apiVersion", Text),
    (6, "controller", Flag),
    (7, "blockOwnerDeletion", Flag),
]);
const LIST: Message = &[(
    1,
    "metadata",
    Object(&[(2, "resourceVersion", Text), (3, "continue", Text)]),
)];
const LIST_ITEMS: u32 = 2;
const STATUS: Message = &[
    (2, "status", Text),
    (3, "message", Text),
    (4, "reason", Text),
    (5, "details", Object(&[(4, "causes", List(&CAUSE))])),
    (6, "code", Number),
];
const CAUSE: Shape = Object(&[(1, "reason", Text), (2, "message", Text), (3, "field", Text)]);

/// On a request, the fields that are wanted of the objects in its reply.
#[derive(Clone, Copy)]
pub(crate) struct Wanted(Message);

/// One field as it was sent.
#[derive(Clone, Copy, Default)]
struct Field<'a> {
    number: u32,
    integer: u64,
    bytes: &'a [u8],
}

/// Makes `request` ask for protobuf, if there is a table to read it by.
pub(crate) fn asking<T>(mut request: Request<T>, message: Option<Message>) -> Request<T> {
    if let Some(message) = message {
        request.extensions_mut().insert(Wanted(message));
        let accepted = HeaderValue::from_static(EITHER);
        request.headers_mut().insert(header::ACCEPT, accepted);
    }
    request
}

impl Wanted {
    /// Whether the server, or a proxy before it, has answered in protobuf.
    pub(crate) fn is_in<T>(response: &Response<T>) -> bool {
        let media_type = response.headers().get(header::CONTENT_TYPE);
        media_type.is_some_and(|it| it.as_bytes().starts_with(MEDIA_TYPE.as_bytes()))
    }

    /// An object, a page of a list, or a `Status`.
    pub(crate) fn reply(self, bytes: &[u8]) -> Result<Vec<u8>, ApiError> {
        written(self.unwrapped(bytes))
    }

    /// One event of a watch.
    pub(crate) fn event(self, frame: &[u8]) -> Result<Vec<u8>, ApiError> {
        let event = || {
            let object = self.unwrapped(find(find(frame, 2)?.bytes, 1)?.bytes)?;
            let mut event = json!({"type": String::from_utf8_lossy(find(frame, 1)?.bytes)});
            event["object"] = object;
            Some(event)
        };
        written(event())
    }

    fn unwrapped(self, bytes: &[u8]) -> Option<Value> {
        let envelope = bytes.strip_prefix(MAGIC)?;
        let kind = find(find(envelope, 1)?.bytes, 2)?.bytes;
        let content = find(envelope, 2)?.bytes;
        if kind == b"Status" {
            return read(content, STATUS);
        } else if !kind.ends_with(b"List") {
            return read(content, self.0);
        }
        let mut items = Vec::new();
        for field in fields(content) {
            if let Field {
                number: LIST_ITEMS,
                bytes,
                ..
            } = field?
            {
                items.push(read(bytes, self.0)?);
            }
        }
        let mut page = read(content, LIST)?;
        page["items"] = items.into();
        Some(page)
    }
}

fn written(json: Option<Value>) -> Result<Vec<u8>, ApiError> {
    let text = json.and_then(|json| serde_json::to_vec(&json).ok());
    text.ok_or_else(|| ApiError::Undecodable("the reply is not the protobuf that it says".to_owned()))
}

/// `None`, here and below, means that the bytes are malformed.
fn read(bytes: &[u8], message: Message) -> Option<Value> {
    let mut object = Map::new();
    for field in fields(bytes) {
        let field = field?;
        let Some(&(_, name, shape)) = message.iter().find(|(number, ..)| *number == field.number) else {
            continue;
        };
        // Go writes the zero values that its JSON leaves out.
        if !(matches!(shape, Text | Time | Number) && field.bytes.is_empty() && field.integer == 0) {
            add(object.entry(name).or_insert(Value::Null), shape, field)?;
        }
    }
    Some(object.into())
}

fn add(place: &mut Value, shape: Shape, field: Field<'_>) -> Option<()> {
    // A client that writes protobuf can store text that is not UTF-8, which JSON would show like this.
    let text = |field: Field<'_>| String::from_utf8_lossy(field.bytes).into_owned();
    match shape {
        Text => *place = text(field).into(),
        Number | OptionalNumber => *place = field.integer.cast_signed().into(),
        Flag => *place = (field.integer != 0).into(),
        Time => *place = json!(Timestamp::from_second(find(field.bytes, 1)?.integer.cast_signed()).ok()),
        Strings => place[text(find(field.bytes, 1)?)] = text(find(field.bytes, 2)?).into(),
        Object(message) => *place = read(field.bytes, message)?,
        List(of) => {
            let mut item = Value::Null;
            add(&mut item, *of, field)?;
            match place {
                Value::Array(items) => items.push(item),
                _ => *place = vec![item].into(),
            }
        }
    }
    Some(())
}

/// A field that is absent has its zero value.
fn find(bytes: &[u8], number: u32) -> Option<Field<'_>> {
    let found = fields(bytes).find(|field| field.is_none_or(|field| field.number == number));
    found.unwrap_or(Some(Field::default()))
}

fn fields(mut rest: &[u8]) -> impl Iterator<Item = Option<Field<'_>>> {
    std::iter::from_fn(move || (!rest.is_empty()).then(|| next_field(&mut rest)))
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Option<Field<'a>> {
    let (number, wire_type) = decode_key(rest).ok()?;
    let (integer, length) = match wire_type {
        WireType::Varint => (decode_varint(rest).ok()?, 0),
        WireType::LengthDelimited => (0, decode_varint(rest).ok()?.try_into().ok()?),
        WireType::SixtyFourBit => (0, 8),
        WireType::ThirtyTwoBit => (0, 4),
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    let bytes = rest.split_off(..length)?;
    Some(Field { number, integer, bytes })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const THING: Message = &[(1, "metadata", METADATA)];

    #[test]
    fn text_that_is_not_utf8_is_kept_and_an_empty_value_stays_in_a_map() {
        let metadata = b"\x0a\x02a\xff\x1a\x00\x5a\x05\x0a\x01k\x12\x00";
        let bytes = [b"\x0a\x0d", &metadata[..]].concat();
        assert_eq!(
            read(&bytes, THING),
            Some(json!({"metadata": {"name": "a\u{fffd}", "labels": {"k": ""}}}))
        );
        assert_eq!(read(&bytes[..bytes.len() - 1], THING), None);
    }

    proptest! {
        #![proptest_config(testkit::seeded(2_000))]

        #[test]
        fn any_bytes_give_json_or_an_error(bytes in prop::collection::vec(0..20_u8, 0..40)) {
            if let Ok(json) = Wanted(THING).reply(&[MAGIC, &bytes].concat()) {
                prop_assert!(serde_json::from_slice::<Value>(&json).unwrap().is_object());
            }
        }
    }
}
