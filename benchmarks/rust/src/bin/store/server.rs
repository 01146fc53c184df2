//! Just enough of S3 on loopback, with latency and a speed limit for each connection.
//!
//! It serves the files of a directory, and counts uploads without keeping them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const LATENCY: Duration = Duration::from_millis(50);
const BUFFER_BYTES: usize = 256 << 10;
const OK: &str = "200 OK\r\n";
/// It answers both the start and the completion of an upload.
const UPLOAD: &str = "<Result><UploadId>1</UploadId><ETag>1</ETag></Result>";

pub(crate) struct Server {
    pub(crate) endpoint: String,
    directory: PathBuf,
    bytes_per_second: f64,
    moved: AtomicU64,
}

impl Server {
    pub(crate) fn start(directory: PathBuf, bytes_per_second: f64) -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let server = Arc::new(Self {
            endpoint,
            directory,
            bytes_per_second,
            moved: AtomicU64::new(0),
        });
        let shared = Arc::clone(&server);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = Arc::clone(&shared);
                thread::spawn(move || server.serve(&client));
            }
        });
        Ok(server)
    }

    /// The options that lead a client here. Payloads are unsigned, as they are over HTTPS.
    pub(crate) fn options(&self) -> [(&'static str, &str); 5] {
        [
            ("endpoint", &self.endpoint),
            ("access_key_id", "benchmark"),
            ("secret_access_key", "benchmark"),
            ("allow_http", "true"),
            ("unsigned_payload", "true"),
        ]
    }

    /// The bytes of objects sent and received since the last call.
    pub(crate) fn take_moved(&self) -> u64 {
        self.moved.swap(0, Ordering::Relaxed)
    }

    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let (mut input, mut buffer) = (BufReader::new(client), vec![0; BUFFER_BYTES]);
        loop {
            let lines = input.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some([method, target, _]) = head
                .first()
                .and_then(|line| <[&str; 3]>::try_from(line.split(' ').collect::<Vec<_>>()).ok())
            else {
                return Ok(());
            };
            let start = Instant::now();
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
            let received: usize = header("content-length: ")
                .and_then(|text| text.parse().ok())
                .unwrap_or(0);
            for offset in (0..received).step_by(BUFFER_BYTES) {
                input.read_exact(&mut buffer[..BUFFER_BYTES.min(received - offset)])?;
            }
            let mut answer = |status: &str, length: usize, moved: usize| {
                self.moved.fetch_add(moved as u64, Ordering::Relaxed);
                let due = LATENCY + Duration::from_secs_f64(moved as f64 / self.bytes_per_second);
                thread::sleep(due.saturating_sub(start.elapsed()));
                let head = format!(
                    "HTTP/1.1 {status}content-length: {length}\r\netag: \"1\"\r\n\
                     last-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n"
                );
                client.write_all(head.as_bytes())
            };
            match method {
                "POST" => {
                    answer(OK, UPLOAD.len(), 0)?;
                    client.write_all(UPLOAD.as_bytes())?;
                }
                "HEAD" | "GET" => {
                    let name = target.rsplit('/').next().unwrap_or("");
                    // A writer asks whether its output exists.
                    let Ok(file) = File::open(self.directory.join(name)) else {
                        answer("404 Not Found\r\n", 0, 0)?;
                        continue;
                    };
                    let size = file.metadata()?.len() as usize;
                    let range = header("range: bytes=").and_then(|text| parse_range(text, size));
                    let Some((first, last)) = range else {
                        answer(OK, size, 0)?;
                        continue;
                    };
                    let status =
                        format!("206 Partial\r\ncontent-range: bytes {first}-{last}/{size}\r\n");
                    answer(&status, last + 1 - first, last + 1 - first)?;
                    send(client, &file, first as u64, last as u64 + 1)?;
                }
                _ => answer(OK, 0, received)?,
            }
        }
    }
}

/// Without copying, since this server shares its cores with the client that is being timed.
fn send(client: &TcpStream, file: &File, mut offset: u64, end: u64) -> io::Result<()> {
    while offset < end {
        let left = (end - offset) as usize;
        if rustix::fs::sendfile(client, file, Some(&mut offset), left)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(())
}

/// The first and the last byte, in an object of `size` bytes.
fn parse_range(text: &str, size: usize) -> Option<(usize, usize)> {
    Some(match text.split_once('-')? {
        ("", suffix) => (
            size.saturating_sub(suffix.parse().ok()?),
            size.checked_sub(1)?,
        ),
        (first, last) => (first.parse().ok()?, last.parse().ok()?),
    })
}
