//! A member's Prometheus metrics.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use super::EtcdError;

/// One line of a Prometheus text exposition.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The name of the series, such as `etcd_server_has_leader`.
    pub name: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its value.
    pub value: f64,
}

/// Scrapes the member whose [metrics port](crate::api::METRICS_PORT) is at `addr`.
pub async fn fetch_metrics(addr: SocketAddr) -> Result<Vec<Sample>, EtcdError> {
    let text = async {
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(5))
            .build()?;
        client
            .get(format!("http://{addr}/metrics"))
            .send()
            .await?
            .error_for_status()?
            .text()
            .await
    };
    Ok(parse_metrics(
        &text.await.map_err(|error| EtcdError::unreachable(&error))?,
    ))
}

/// Reads a text exposition. Comments, and lines that are no samples, are skipped.
pub fn parse_metrics(text: &str) -> Vec<Sample> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#'))
        .filter_map(sample)
        .collect()
}

fn sample(line: &str) -> Option<Sample> {
    let (name, mut rest) = line.split_at(line.find(['{', ' '])?);
    let mut labels = BTreeMap::new();
    while let Some(pair) = rest.strip_prefix(['{', ',']) {
        rest = pair;
        if !pair.starts_with('}') {
            let (label, quoted) = pair.split_once("=\"")?;
            let (value, after) = unquote(quoted)?;
            labels.insert(label.trim().to_owned(), value);
            rest = after;
        }
    }
    let value = rest.trim_start_matches('}').split_whitespace().next()?.parse().ok()?;
    Some(Sample {
        name: name.to_owned(),
        labels,
        value,
    })
}

/// The text up to the closing quote, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => value.push(
                characters
                    .next()
                    .map(|escaped| if escaped == 'n' { '\n' } else { escaped })?,
            ),
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_read_with_their_labels() {
        let samples =
            parse_metrics("# HELP up 1\nup 1\nsize{a=\"x,\\\"}\\n\",le=\"+Inf\",} 2.5e+06 17\n\nbroken{a=\"\n");
        assert_eq!(
            samples
                .iter()
                .map(|sample| (&*sample.name, sample.value))
                .collect::<Vec<_>>(),
            [("up", 1.0), ("size", 2.5e6)]
        );
        assert_eq!(
            samples[1].labels,
            [("a".into(), "x,\"}\n".into()), ("le".into(), "+Inf".into())].into()
        );
    }
}
