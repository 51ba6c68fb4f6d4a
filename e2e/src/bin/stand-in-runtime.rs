//! Stands in for the server in an agent's sandbox: it runs the commands that the Python SDK posts to port 8888.
#![allow(clippy::unwrap_used)]

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
};

use serde_json::{Value, json};

fn main() {
    for stream in TcpListener::bind("0.0.0.0:8888").unwrap().incoming() {
        if let Err(error) = stream.and_then(|stream| answer(&stream)) {
            eprintln!("{error}");
        }
    }
}

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        match line?.to_lowercase().split_once(": ") {
            Some(("content-length", value)) => length = value.parse().unwrap(),
            None if length > 0 => break,
            _ => {}
        }
    }
    let request: Value = serde_json::from_reader(reader.take(length))?;
    let command = request["command"].as_str().unwrap_or_default();
    let output = Command::new("/bin/sh").args(["-c", command]).output()?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let body = json!({"stdout": stdout, "stderr": stderr, "exit_code": output.status.code()}).to_string();
    let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}
