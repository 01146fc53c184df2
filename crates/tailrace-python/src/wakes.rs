//! Tells an event loop which calls are worth polling again, without taking the GIL.
//!
//! It does so through a pair of sockets, since Windows's default loop cannot watch a pipe.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Wake, Waker};

use pyo3::prelude::*;
use tailrace::frontend::lock;

use sockets::{Number, Socket};

/// One serves all the calls of a loop.
#[pyclass(frozen, module = "tailrace._native")]
pub(crate) struct Wakes(Arc<Queue>);

struct Queue {
    woken: Mutex<Vec<u64>>,
    /// It gets a byte whenever `woken` stops being empty.
    reader: Socket,
    writer: Socket,
}

struct CallWaker {
    /// Weak, so that a waker left behind in an idle reader or writer holds no sockets.
    queue: Weak<Queue>,
    number: u64,
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        let Some(queue) = self.queue.upgrade() else {
            return;
        };
        let mut woken = lock(&queue.woken);
        woken.push(self.number);
        if woken.len() == 1 {
            drop(woken);
            // Both ends are open, so this fails only if there are many bytes to read already.
            let _ = (&queue.writer).write_all(&[0]);
        }
    }
}

impl Wakes {
    pub(crate) fn waker(&self, number: u64) -> Waker {
        let queue = Arc::downgrade(&self.0);
        Arc::new(CallWaker { queue, number }).into()
    }
}

#[pymethods]
impl Wakes {
    #[new]
    fn new() -> io::Result<Self> {
        let (reader, writer) = sockets::pair()?;
        writer.set_nonblocking(true)?;
        Ok(Self(Arc::new(Queue {
            woken: Mutex::default(),
            reader,
            writer,
        })))
    }

    /// A new descriptor of the socket to read from, for the caller to close.
    fn reader(&self) -> io::Result<Number> {
        self.0.reader.try_clone().map(sockets::into_number)
    }

    /// Gives the numbers of the calls that were woken, and forgets them. Call it before each read.
    fn take(&self) -> Vec<u64> {
        std::mem::take(&mut lock(&self.0.woken))
    }
}

#[cfg(unix)]
mod sockets {
    pub(super) use std::os::fd::RawFd as Number;
    pub(super) use std::os::unix::net::UnixStream as Socket;

    pub(super) fn pair() -> std::io::Result<(Socket, Socket)> {
        Socket::pair()
    }

    pub(super) fn into_number(socket: Socket) -> Number {
        std::os::fd::IntoRawFd::into_raw_fd(socket)
    }
}

#[cfg(windows)]
mod sockets {
    pub(super) use std::net::TcpStream as Socket;
    use std::net::{Ipv4Addr, TcpListener};
    pub(super) use std::os::windows::io::RawSocket as Number;

    pub(super) fn pair() -> std::io::Result<(Socket, Socket)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let writer = Socket::connect(listener.local_addr()?)?;
        writer.set_nodelay(true)?;
        loop {
            // Another process may have connected first.
            let (reader, peer) = listener.accept()?;
            if peer == writer.local_addr()? {
                return Ok((reader, writer));
            }
        }
    }

    pub(super) fn into_number(socket: Socket) -> Number {
        std::os::windows::io::IntoRawSocket::into_raw_socket(socket)
    }
}
