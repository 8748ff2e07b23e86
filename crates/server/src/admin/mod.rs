//! The admin port: a small HTTP server on a thread of its own.

mod gate;
mod page;
mod probes;
mod routes;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, net};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use potsherd_engine::Engine;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tracing::debug;

use self::probes::Probes;
use crate::host::Process;

/// One more ends the oldest, so that idle connections cannot keep a health check out.
const MAX_CONNECTIONS: usize = 64;
/// The most that a request's line and headers may take. No body is read.
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// A connection has one request, and this long for it and its response.
const LIFETIME: Duration = Duration::from_secs(10);
/// How long accepting pauses when descriptors run out.
const BACKOFF: Duration = Duration::from_millis(100);

struct Admin {
    probes: Probes,
    /// Oldest first.
    connections: Mutex<VecDeque<JoinHandle<()>>>,
}

/// The thread lasts until the process ends.
pub(crate) fn start(
    engine: &'static Engine,
    process: Arc<Process>,
    listeners: Vec<net::TcpListener>,
) -> io::Result<()> {
    if listeners.is_empty() {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let admin =
        Arc::new(Admin { probes: Probes::new(engine, process), connections: Mutex::default() });
    for listener in listeners {
        let _inside = runtime.enter();
        runtime.spawn(admin.clone().accept(TcpListener::from_std(listener)?));
    }
    let work = move || runtime.block_on(std::future::pending::<()>());
    crate::spawn("admin", work)
}

impl Admin {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, remote)) => {
                    self.admit(tokio::spawn(self.clone().converse(stream, remote.ip())))
                }
                Err(error) => {
                    debug!(%error, "the admin port cannot accept a connection");
                    sleep(BACKOFF).await;
                }
            }
            // The new connection gets its turn, and one that was ended gives back its descriptor.
            tokio::task::yield_now().await;
        }
    }

    fn admit(&self, connection: JoinHandle<()>) {
        let mut connections = self.connections.lock().expect("a panic ends the process");
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MAX_CONNECTIONS {
            connections.pop_front().inspect(|oldest| oldest.abort());
        }
        connections.push_back(connection);
    }

    async fn converse(self: Arc<Self>, stream: TcpStream, remote: net::IpAddr) {
        let probes = &self.probes;
        let service = service_fn(|request| async move {
            Ok::<_, Infallible>(routes::respond(probes, remote, request).await)
        });
        let mut http = http1::Builder::new();
        http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
        let exchange = http.serve_connection(TokioIo::new(stream), service);
        if let Ok(Err(error)) = timeout(LIFETIME, exchange).await {
            debug!(%error, "a request to the admin port failed");
        }
    }
}
