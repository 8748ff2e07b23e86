//! The threads that do MIGRATE's I/O.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use potsherd_commands::{Asker, Error, Migration, Receipt, Requests, Shipment, Target};
use potsherd_engine::Engine;
use potsherd_settings::Endpoint;

use crate::outbound::{Socket, connect};
use crate::tls::Tls;

/// As in Redis, connections are kept for the next MIGRATE.
const KEPT_FOR: Duration = Duration::from_secs(10);
const MAX_KEPT: usize = 64;
const MAX_LINE: u64 = 4096;
const PAUSED_RETRY: Duration = Duration::from_millis(10);

const CANNOT_CONNECT: Error = Error::Coded("IOERR error or timeout connecting to the client");
const CANNOT_WRITE: Error = Error::Coded("IOERR error or timeout writing to target instance");
const CANNOT_READ: Error = Error::Coded("IOERR error or timeout reading to target instance");

/// The threads last until the process ends.
pub(crate) fn start(engine: &'static Engine, tls: &'static Tls) -> io::Result<()> {
    let migrations = &engine.server.migrations;
    let courier = move || Courier { engine, tls, kept: Vec::new() };
    crate::spawn("migrator", move || {
        courier().serve(&migrations.queue.1, |courier, (it, client)| courier.migrate(it, client));
    })?;
    crate::spawn("courier", move || {
        let deliver = |it: &mut Courier, (shipment, report): (_, crossbeam_channel::Sender<_>)| {
            _ = report.send(it.deliver(&shipment));
        };
        courier().serve(&migrations.shipments.1, deliver);
    })?;
    Ok(())
}

type Connection = BufReader<Box<dyn Socket>>;

/// A connection is used again only with the same greeting, so nobody inherits another's login.
#[derive(PartialEq)]
struct Purpose {
    endpoint: Endpoint,
    greeting: Vec<u8>,
    has_tls: bool,
}

struct Courier {
    engine: &'static Engine,
    tls: &'static Tls,
    /// Each with when it was last used, oldest first.
    kept: Vec<(Purpose, Connection, Instant)>,
}

impl Courier {
    fn serve<T>(mut self, work: &Receiver<T>, handle: impl Fn(&mut Self, T)) {
        loop {
            let next = match self.kept.first() {
                Some((.., used)) => work.recv_deadline(*used + KEPT_FOR).ok(),
                None => work.recv().ok(),
            };
            let before = self.kept.len();
            self.kept.retain(|(.., used)| used.elapsed() < KEPT_FOR);
            next.into_iter().for_each(|job| handle(&mut self, job));
            let growth = self.kept.len().wrapping_sub(before);
            self.engine.server.migrations.connections.fetch_add(growth, Relaxed);
        }
    }

    fn migrate(&mut self, mut migration: Migration, client: Asker) {
        let (engine, server) = (self.engine, &self.engine.server);
        if !client.is_waiting() {
            return;
        }
        server.migrations.hold(Some(&migration));
        // The writes that were planned before the hold must come first.
        engine.catch_up();
        let shards = migration.shards(server);
        loop {
            let next;
            (migration, next) = engine.await_errand(client.core(), shards.clone(), move |cx| {
                let next = (!cx.server.holds_all_writes(cx.now)).then(|| migration.advance(cx));
                (migration, next)
            });
            match next {
                None => thread::sleep(PAUSED_RETRY),
                Some(Some(shipment)) => migration.receipt = self.deliver(&shipment),
                Some(None) => break,
            }
        }
        server.migrations.hold(None);
        engine.act(|cx| cx.outbox.extend(migration.answer(client, server)));
    }

    fn deliver(&mut self, Shipment { target, restores }: &Shipment) -> Receipt {
        let purpose = Purpose {
            endpoint: target.endpoint.clone(),
            greeting: target.greeting.bytes.slices(0).collect::<Vec<_>>().concat(),
            has_tls: self.engine.server.settings().tls_replication,
        };
        let mut connection = match self.open(target, &purpose) {
            Ok(connection) => connection,
            Err(error) => return Receipt { stored: Vec::new(), error: Some(error) },
        };
        let receipt = exchange(&mut connection, restores);
        if receipt.stored.len() == restores.count {
            self.kept.drain(..self.kept.len().saturating_sub(MAX_KEPT - 1));
            self.kept.push((purpose, connection, Instant::now()));
        }
        receipt
    }

    /// The greeting also shows whether a kept connection still works, before any key is at stake.
    fn open(&mut self, target: &Target, purpose: &Purpose) -> Result<Connection, Error> {
        if let Some(index) = self.kept.iter().position(|(kept, ..)| kept == purpose) {
            let (_, mut connection, _) = self.kept.remove(index);
            let start = Instant::now();
            connection.get_ref().set_timeout(target.timeout).or(Err(CANNOT_CONNECT))?;
            match exchange(&mut connection, &target.greeting).error {
                None => return Ok(connection),
                Some(error) if start.elapsed() >= target.timeout => return Err(error),
                Some(_) => {}
            }
        }
        let socket = connect(&target.endpoint, target.timeout, purpose.has_tls.then_some(self.tls));
        let mut connection = BufReader::new(socket.or(Err(CANNOT_CONNECT))?);
        exchange(&mut connection, &target.greeting).error.map_or(Ok(connection), Err)
    }
}

fn exchange(connection: &mut Connection, requests: &Requests) -> Receipt {
    let (mut receipt, socket) = (Receipt::default(), connection.get_mut());
    let written = requests.bytes.slices(0).try_for_each(|bytes| socket.write_all(bytes));
    if written.and_then(|()| socket.flush()).is_err() {
        receipt.error = Some(CANNOT_WRITE);
        return receipt;
    }
    let mut line = Vec::new();
    while receipt.stored.len() < requests.count {
        line.clear();
        _ = connection.by_ref().take(MAX_LINE).read_until(b'\n', &mut line);
        // Only a plain OK may cost a key its place here.
        match &line[..] {
            b"+OK\r\n" => receipt.stored.push(true),
            [b'-', text @ .., b'\r', b'\n'] => {
                let text = String::from_utf8_lossy(text);
                let error = Error::Worded(format!("Target instance replied with error: {text}"));
                receipt.error.get_or_insert(error);
                receipt.stored.push(false);
            }
            _ => {
                receipt.error.get_or_insert(CANNOT_READ);
                break;
            }
        }
    }
    receipt
}
