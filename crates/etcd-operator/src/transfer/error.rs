use bytes::Bytes;
use futures::stream::BoxStream;

use crate::etcd::EtcdError;

const LONGEST_MESSAGE: usize = 500;

pub(crate) type Pieces = BoxStream<'static, Result<Bytes, TransferError>>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TransferError {
    /// The spec or the objects that it names do not describe a store.
    #[error("{0}")]
    Settings(String),
    /// An object in another namespace has not allowed the cluster to use it.
    #[error("{0}")]
    NotAllowed(String),
    #[error("the object does not exist")]
    Missing,
    #[error("the snapshot is truncated or corrupt: it does not end in its SHA-256")]
    Corrupt,
    #[error("the snapshot is of a cluster in another namespace")]
    Foreign,
    /// The store has nothing that leads to the revision or the time that is asked for.
    #[error("{0}")]
    OutOfReach(String),
    /// Any other of these, with the snapshot that it is about.
    #[error("{0}")]
    Unreadable(String),
    #[error("object store: {0}")]
    Store(String),
    #[error(transparent)]
    Etcd(#[from] EtcdError),
    #[error("cannot hand over the snapshot: {0}")]
    Delivery(String),
}

impl From<object_store::Error> for TransferError {
    fn from(error: object_store::Error) -> Self {
        let outer = error.to_string();
        let inner = kube_utils::text::root_cause(&error);
        let text = if outer.contains(&inner) {
            outer
        } else {
            format!("{inner}: {outer}")
        };
        Self::Store(steady_line(&text))
    }
}

/// Without a request's duration, which would make each repeat of an error a change of status, and
/// with only the codes of the server's answer, which may quote credentials.
fn steady_line(text: &str) -> String {
    let (request, answer) = text.split_once("Server returned").unwrap_or((text, ""));
    let after = |start: &str, end: char| answer.split_once(start)?.1.split(end).next();
    let code = after("<Code>", '<').filter(|code| code.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let mut words: Vec<&str> = request
        .split_whitespace()
        .chain(after("status code: ", ':'))
        .chain(code)
        .collect();
    let is_duration = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_digit()) && word.trim_end_matches(',').ends_with('s')
    };
    if let Some(at) = words
        .windows(2)
        .position(|pair| pair[0] == "in" && is_duration(pair[1]))
    {
        words.drain(at..at + 2);
    }
    let mut line = words.join(" ");
    line.truncate(line.floor_char_boundary(LONGEST_MESSAGE));
    line
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_reads_the_same_each_time_and_quotes_no_key() {
        let text = "GET http://s3/b in 1.5ms, after 3 retries - Server returned non-2xx status code: 403 Forbidden: \
                    <Error><Code>InvalidAccessKeyId</Code><AWSAccessKeyId>hunter2</AWSAccessKeyId><RequestId>17A";
        assert_eq!(
            super::steady_line(text),
            "GET http://s3/b after 3 retries - 403 Forbidden InvalidAccessKeyId"
        );
    }
}
