//! A stand-in for a model's endpoint, on a loopback port of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

#[derive(Clone)]
pub enum Answer {
    Says(String),
    Http(u16, &'static str),
    HangUp,
}

impl Mock {
    /// `answer` gets the number of earlier requests, and this one's body.
    pub fn start(answer: impl Fn(usize, &Value) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        std::thread::spawn(move || {
            for (earlier, stream) in listener.incoming().enumerate() {
                let stream = stream.unwrap();
                let body = read_body(&stream);
                let answer = answer(earlier, &serde_json::from_str(&body).unwrap());
                seen.lock().push(body);
                respond(stream, answer);
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}

fn read_body(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head = reader.by_ref().lines().map(|line| line.unwrap().to_lowercase());
    let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "post /v1/chat/completions http/1.1");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = String::new();
    reader.take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
    body
}

fn respond(mut stream: TcpStream, answer: Answer) {
    let (status, body) = match answer {
        Answer::Says(text) => {
            (200, json!({"choices": [{"message": {"content": text}}]}).to_string())
        }
        Answer::Http(status, body) => (status, body.to_owned()),
        Answer::HangUp => return,
    };
    let head =
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
}
