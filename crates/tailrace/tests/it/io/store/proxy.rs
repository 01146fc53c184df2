//! A small HTTP server that answers by a rule, and may pass requests on to another.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone)]
pub struct Request {
    /// Such as `GET /a?b HTTP/1.1`.
    pub line: String,
    headers: Vec<(String, String)>,
    body: Arc<Vec<u8>>,
}

impl Request {
    fn read(from: &TcpStream) -> Option<Self> {
        let mut input = BufReader::new(from);
        let mut lines = input
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|it| !it.is_empty());
        let line = lines.next()?;
        let split = |line: String| {
            line.split_once(": ")
                .map(|(k, v)| (k.to_lowercase(), v.into()))
        };
        let mut request = Self {
            line,
            headers: lines.filter_map(split).collect(),
            body: Arc::default(),
        };
        let mut body = vec![
            0;
            request
                .header("content-length")
                .map_or(0, |it| it.parse().unwrap())
        ];
        input.read_exact(&mut body).ok()?;
        request.body = Arc::new(body);
        Some(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    /// Whether it has this method, and this text in its target.
    pub fn is(&self, method: &str, text: &str) -> bool {
        self.line.starts_with(method) && self.line.contains(text)
    }

    pub fn size(&self) -> u64 {
        self.body.len() as u64
    }

    /// The first and last byte asked for.
    pub fn range(&self) -> Option<(usize, usize)> {
        let (first, last) = self
            .header("range")?
            .strip_prefix("bytes=")?
            .split_once('-')?;
        Some((first.parse().ok()?, last.parse().ok()?))
    }

    /// How many of the last bytes it asks for, if its range is a suffix.
    pub fn suffix(&self) -> Option<usize> {
        self.header("range")?.strip_prefix("bytes=-")?.parse().ok()
    }

    /// The reply of the server at `port`.
    pub fn forward(&self, port: u16) -> Vec<u8> {
        let headers: String = self
            .headers
            .iter()
            .map(|(k, v)| format!("{k}: {v}\r\n"))
            .collect();
        let head = format!("{}\r\n{headers}connection: close\r\n\r\n", self.line);
        let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let mut reply = Vec::new();
        // A server that refuses a request may hang up before it has all of it.
        let _ = server.write_all(&[head.as_bytes(), &self.body[..]].concat());
        // SeaweedFS now and then leaves the connection open after a whole reply.
        let mut chunk = vec![0; 64 << 10];
        while !self.is_answered_by(&reply)
            && let Ok(count @ 1..) = server.read(&mut chunk)
        {
            reply.extend_from_slice(&chunk[..count]);
        }
        reply
    }

    fn is_answered_by(&self, reply: &[u8]) -> bool {
        let Some(end) = reply.windows(4).position(|it| it == b"\r\n\r\n") else {
            return false;
        };
        let head = String::from_utf8_lossy(&reply[..end]).to_lowercase();
        let body = &reply[end + 4..];
        let length = head
            .lines()
            .find_map(|it| it.strip_prefix("content-length: "));
        match length {
            _ if self.is("HEAD", "") || head.starts_with("http/1.1 204") => true,
            Some(length) => body.len() >= length.parse().unwrap(),
            None => body.ends_with(b"\r\n0\r\n\r\n"),
        }
    }
}

/// `headers` each end in a line break.
pub fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body].concat()
}

pub struct Proxy {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Proxy {
    /// `rule` gets each request and those before it, and gives the bytes to send before hanging up.
    pub fn start(rule: impl Fn(&Request, &[Request]) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::new((rule, Arc::clone(&seen)));
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || {
                    crate::support::memory::exempt_this_thread();
                    let request = Request::read(&client)?;
                    let mut seen = shared.1.lock().unwrap();
                    let earlier = seen.clone();
                    seen.push(request.clone());
                    drop(seen);
                    client.write_all(&shared.0(&request, &earlier)).ok()
                });
            }
        });
        Self { url, seen }
    }

    pub fn requests(&self, method: &str, text: &str) -> Vec<Request> {
        self.seen
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.is(method, text))
            .cloned()
            .collect()
    }
}
