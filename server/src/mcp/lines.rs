//! MCP over a pair of pipes, one message a line.

use std::io;

use hearsaydb::limits::DOCUMENT_BYTES;
use rmcp::model::{ErrorData, JsonRpcMessage};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};

use super::wire::Unreadable;

/// The other end of the pipes, for an end that plays `R`.
pub trait Party<R: ServiceRole>: Send + 'static {
    fn read(&mut self, line: &str) -> Result<RxJsonRpcMessage<R>, Unreadable>;
    fn write(message: &TxJsonRpcMessage<R>) -> serde_json::Result<String>;
    /// The answer, if any, to a line that belongs to no request.
    fn strayed(&mut self, line: &str, error: ErrorData) -> Option<ErrorData>;
    fn left(&mut self) {}
}

pub struct Lines<P> {
    party: P,
    incoming: mpsc::Receiver<Line>,
    outgoing: Option<mpsc::UnboundedSender<Outgoing>>,
}

type Outgoing = (String, oneshot::Sender<io::Result<()>>);

pub struct Line {
    pub bytes: Vec<u8>,
    /// It was over the limit, and its rest has been dropped.
    pub cut: bool,
}

/// Tasks of their own do the I/O, since `rmcp` drops futures midway, which would tear a line.
pub fn read(input: impl AsyncRead + Send + Unpin + 'static, limit: usize) -> mpsc::Receiver<Line> {
    let (sender, lines) = mpsc::channel(1);
    tokio::spawn(async move {
        let mut input = BufReader::with_capacity(1 << 16, input);
        let mut is_rest = false;
        loop {
            let mut bytes = Vec::new();
            let read = (&mut input).take(limit as u64).read_until(b'\n', &mut bytes).await;
            let Ok(length @ 1..) = read else { break };
            let cut = length == limit && !bytes.ends_with(b"\n");
            if !is_rest && sender.send(Line { bytes, cut }).await.is_err() {
                break;
            }
            is_rest = cut;
        }
    });
    lines
}

impl<P> Lines<P> {
    pub fn new(
        party: P,
        input: impl AsyncRead + Send + Unpin + 'static,
        mut output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Outgoing>();
        tokio::spawn(async move {
            while let Some((line, done)) = queue.recv().await {
                let written = output.write_all(line.as_bytes()).await;
                let _nobody_waits = done.send(written.and(output.flush().await));
            }
        });
        Self { party, incoming: read(input, DOCUMENT_BYTES), outgoing: Some(outgoing) }
    }
}

impl<R: ServiceRole, P: Party<R>> Transport<R> for Lines<P> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<R>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (done, written) = oneshot::channel();
        let queued = P::write(&message).map(|line| {
            if let Some(outgoing) = &self.outgoing {
                let _seen_below = outgoing.send((line + "\n", done));
            }
        });
        async move {
            queued?;
            written.await.unwrap_or_else(|_| Err(io::ErrorKind::BrokenPipe.into()))
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<R>> {
        while let Some(Line { bytes, cut }) = self.incoming.recv().await {
            let stray = |why: String| Err(Unreadable::Stray(ErrorData::parse_error(why, None)));
            let message = match str::from_utf8(&bytes) {
                _ if cut => stray(format!("a line is over the limit of {DOCUMENT_BYTES} bytes")),
                Ok(line) if line.trim().is_empty() => continue,
                Ok(line) => self.party.read(line.trim_start_matches('\u{feff}')),
                Err(cause) => stray(format!("not UTF-8: {cause}")),
            };
            let answer = match message {
                Ok(message) => return Some(message),
                Err(Unreadable::Answer(id, error)) => {
                    return Some(JsonRpcMessage::error(error, Some(id)));
                }
                Err(Unreadable::Request(id, error)) => Some((error, Some(id))),
                Err(Unreadable::Stray(error)) => {
                    let line = String::from_utf8_lossy(&bytes);
                    self.party.strayed(&line, error).map(|error| (error, None))
                }
            };
            if let Some((error, id)) = answer {
                // It is queued at once, and to wait for it here would stop the reading.
                drop(Transport::<R>::send(self, JsonRpcMessage::error(error, id)));
            }
        }
        self.party.left();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outgoing = None;
        Ok(())
    }
}
