//! Output that is visible as it is written: a pipe, socket, device or live file.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::future::{self, BoxFuture, Either, select};
use futures::{AsyncWrite, AsyncWriteExt, FutureExt, Sink, SinkExt};

use super::DestinationBackend;
use super::output::{Output, OutputContext};
use crate::error::{Result, error};
use crate::io::local::file::for_one_call;
use crate::options::WriteOptions;
use crate::runtime::budget::Reservation;
use crate::runtime::{Task, sleep, spawn};

/// How long a failed writer waits for a stalled destination to take its torn ending.
const TORN_ENDING_TIMEOUT: Duration = Duration::from_secs(2);
/// How much longer that destination is kept, in the background, in case it resumes.
const LINGER: Duration = Duration::from_secs(3);
const MAX_SLICES: usize = 256;

pub(super) enum Transport {
    Writer(Pin<Box<dyn AsyncWrite + Send>>),
    Sink(Pin<Box<dyn Sink<Bytes, Error = io::Error> + Send>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum After {
    Nothing,
    Flush,
    Close,
}

struct Connection {
    transport: Transport,
    /// What the transport has not taken. After a failure this tells where the output stands.
    unsent: VecDeque<Bytes>,
}

/// Each write runs as a task of its own, so the transport may block and an abort need not wait for it.
struct InPlace {
    idle: Option<Connection>,
    sending: Option<Task<(Option<Connection>, io::Result<()>)>>,
}

impl Transport {
    pub(super) fn into_output(self) -> Box<dyn Output> {
        Box::new(InPlace {
            idle: Some(Connection {
                transport: self,
                unsent: VecDeque::new(),
            }),
            sending: None,
        })
    }
}

impl DestinationBackend for Transport {
    fn open<'a>(
        self: Box<Self>,
        _: &'a WriteOptions,
        _: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        future::ok(self.into_output()).boxed()
    }
}

impl Output for InPlace {
    fn is_staged(&self) -> bool {
        false
    }

    fn write(&mut self, chunks: Vec<Bytes>, reservation: Reservation) -> BoxFuture<'_, Result<()>> {
        let sending = self.send(chunks, After::Nothing);
        sending.inspect(|_| drop(reservation)).boxed()
    }

    fn flush(&mut self) -> BoxFuture<'_, Result<()>> {
        self.send(Vec::new(), After::Flush).boxed()
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        self.send(Vec::new(), After::Close).boxed()
    }

    fn abort(&mut self, torn_ending: Bytes) -> BoxFuture<'_, Result<()>> {
        self.tear(torn_ending).map(Ok).boxed()
    }
}

impl InPlace {
    async fn send(&mut self, chunks: Vec<Bytes>, after: After) -> Result<()> {
        let mut connection = self
            .idle
            .take()
            .ok_or_else(|| error!(Io, "the destination is closed"))?;
        connection
            .unsent
            .extend(chunks.into_iter().filter(|chunk| !chunk.is_empty()));
        self.sending = Some(spawn(async move {
            let sent = connection.send(after).await;
            // A sink that failed may have lost an item, so nothing can safely follow.
            let is_usable = after != After::Close
                && (sent.is_ok() || matches!(connection.transport, Transport::Writer(_)));
            Ok((is_usable.then_some(connection), sent))
        }));
        self.settle().await
    }

    async fn settle(&mut self) -> Result<()> {
        let Some(sending) = &mut self.sending else {
            return Ok(());
        };
        let outcome = sending.await;
        self.sending = None;
        let (connection, sent) = outcome?;
        self.idle = connection;
        Ok(sent?)
    }

    /// Ends the output with `torn_ending`. It does not close the transport, since that may mean commit.
    async fn tear(&mut self, torn_ending: Bytes) {
        if torn_ending.is_empty() {
            return;
        }
        let mut output = Self {
            idle: self.idle.take(),
            sending: self.sending.take(),
        };
        let mut tearing = spawn(async move {
            // The writer has failed already, and that first error is the one to report.
            let _ = output.settle().await;
            output.send(vec![torn_ending], After::Flush).await
        });
        let is_stalled = matches!(
            select(&mut tearing, sleep(TORN_ENDING_TIMEOUT)).await,
            Either::Right(_)
        );
        if is_stalled {
            spawn(select(tearing, sleep(LINGER)).map(|_| Ok(()))).detach();
        }
    }
}

impl Connection {
    async fn send(&mut self, after: After) -> io::Result<()> {
        match &mut self.transport {
            Transport::Writer(writer) => {
                write_all(writer, &mut self.unsent).await?;
                if after != After::Nothing {
                    writer.flush().await?;
                }
                if after == After::Close {
                    writer.close().await?;
                }
                Ok(())
            }
            Transport::Sink(sink) => {
                while let Some(chunk) = self.unsent.pop_front() {
                    sink.feed(chunk).await?;
                }
                match after {
                    After::Nothing => Ok(()),
                    After::Flush => sink.flush().await,
                    After::Close => sink.close().await,
                }
            }
        }
    }
}

async fn write_all(
    writer: &mut (impl AsyncWrite + Unpin),
    unsent: &mut VecDeque<Bytes>,
) -> io::Result<()> {
    while !unsent.is_empty() {
        let slices: Vec<_> = unsent
            .iter()
            .take(MAX_SLICES)
            .map(|chunk| IoSlice::new(chunk))
            .collect();
        let written = match for_one_call(&slices) {
            [one] => writer.write(one).await,
            several => writer.write_vectored(several).await,
        };
        let mut written = match written {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => count,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => 0,
            Err(cause) => return Err(cause),
        };
        while let Some(chunk) = unsent.front_mut().filter(|_| written > 0) {
            let part = written.min(chunk.len());
            chunk.advance(part);
            written -= part;
            if chunk.is_empty() {
                unsent.pop_front();
            }
        }
    }
    Ok(())
}
