use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use socket2::{Domain, Socket, Type};
use tempfile::{NamedTempFile, TempDir};

use crate::process::{cpu_time, memory_field, on_cpus};
use crate::{Certificates, Client, Endpoint, Error, Result};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Describes `[WRAPPER...] PROGRAM [CONFIG] --port N --bind 127.0.0.1 --save "" --dir TMP [ARGS...]`.
#[derive(Clone, Debug, Default)]
pub struct ServerBuilder {
    wrapper: Vec<OsString>,
    program: OsString,
    config_file: Option<OsString>,
    args: Vec<OsString>,
    cpus: Option<Vec<usize>>,
    port: Option<Port>,
    transport: Transport,
}

/// The one way in that a server is given.
#[derive(Clone, Debug, Default)]
pub enum Transport {
    #[default]
    Tcp,
    Tls(Certificates),
    Unix,
}

impl Transport {
    /// With the flags that open it, and close the plain port.
    fn endpoint(&self, address: SocketAddr, dir: &Path) -> (Endpoint, Vec<String>) {
        let instead = |flag: &str, value| vec!["--port".into(), "0".into(), flag.into(), value];
        match self {
            Self::Tcp => (address.into(), Vec::new()),
            Self::Tls(certificates) => {
                let flags =
                    [instead("--tls-port", address.port().to_string()), certificates.flags()];
                (Endpoint::Tls(address, certificates.client()), flags.concat())
            }
            Self::Unix => {
                let path = dir.join("socket");
                (Endpoint::Unix(path.clone()), instead("--unixsocket", path.display().to_string()))
            }
        }
    }
}

impl ServerBuilder {
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn config_file(mut self, path: impl Into<OsString>) -> Self {
        self.config_file = Some(path.into());
        self
    }

    /// For a port that must be known beforehand, or stay the same over a restart.
    pub fn port(mut self, port: &Port) -> Self {
        self.port = Some(port.clone());
        self
    }

    pub fn transport(mut self, transport: Transport) -> Self {
        self.transport = transport;
        self
    }

    /// Confines the server to these CPUs from its first instruction.
    pub fn cpus(mut self, cpus: &[usize]) -> Self {
        self.cpus = Some(cpus.to_vec());
        self
    }

    /// Runs the server through a command such as `prlimit --nofile=64`. The wrapper must `exec`
    /// the server, because signals and measurements go to the child's pid.
    pub fn wrapper(mut self, command: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.wrapper = command.into_iter().map(Into::into).collect();
        self
    }

    /// Starts the server and waits until it answers. One that stops first gives [`Error::Exited`].
    pub fn start(&self) -> Result<Server> {
        let mut server = self.spawn()?;
        server.wait_until_ready()?;
        Ok(server)
    }

    /// Starts the server and does not wait for it.
    pub fn spawn(&self) -> Result<Server> {
        let reservation = self.port.clone().map_or_else(Port::reserve, Ok)?;
        let address = reservation.address;
        let dir = TempDir::with_prefix("potsherd-")?;
        let log = tempfile::Builder::new().prefix("potsherd-log-").append(true).tempfile()?;

        let (endpoint, transport_flags) = self.transport.endpoint(address, dir.path());
        let mut words = self.wrapper.iter().chain([&self.program]).chain(&self.config_file);
        let program = words.next().expect("the program is among the words");
        let mut command = Command::new(program);
        command
            .args(words)
            .args(["--port", &address.port().to_string(), "--bind", "127.0.0.1", "--save", ""])
            .arg("--dir")
            .arg(dir.path())
            .args(transport_flags)
            .args(&self.args)
            .stdin(Stdio::null())
            .stdout(log.as_file().try_clone()?)
            .stderr(log.as_file().try_clone()?);
        let spawned = match &self.cpus {
            Some(cpus) => on_cpus(cpus, || command.spawn())?,
            None => command.spawn(),
        };
        let child = spawned.map_err(|cause| Error::Spawn { program: program.into(), cause })?;
        Ok(Server {
            child,
            address,
            endpoint,
            _transport: self.transport.clone(),
            dir,
            log,
            _reservation: reservation,
        })
    }
}

/// A free port that is bound but not listened on. While this lives the kernel gives the port to
/// nobody else, yet a server that sets `SO_REUSEADDR` and asks for it by number can listen there.
#[derive(Clone, Debug)]
pub struct Port {
    pub address: SocketAddr,
    _socket: Arc<Socket>,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        let address = socket.local_addr()?.as_socket().expect("an IPv4 socket has an IP address");
        Ok(Self { address, _socket: socket.into() })
    }
}

impl std::fmt::Display for Port {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.address.port().fmt(f)
    }
}

/// A running server, killed when this is dropped.
#[derive(Debug)]
pub struct Server {
    child: Child,
    address: SocketAddr,
    endpoint: Endpoint,
    /// It keeps the certificates' files.
    _transport: Transport,
    dir: TempDir,
    log: NamedTempFile,
    _reservation: Port,
}

impl Server {
    pub fn builder(program: impl Into<PathBuf>) -> ServerBuilder {
        ServerBuilder { program: program.into().into(), ..ServerBuilder::default() }
    }

    pub fn client(&self) -> Result<Client> {
        Client::connect(self.endpoint())
    }

    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The server's `--dir`, which starts empty.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// All that the server has written to its standard output and error.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log.path())?).into_owned())
    }

    /// CPU time of all the server's threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        cpu_time(self.pid())
    }

    /// Resident memory, counted from the page tables: `VmRSS` is only an estimate.
    pub fn resident_bytes(&self) -> Result<u64> {
        memory_field(self.pid(), "smaps_rollup", "Rss")
    }

    /// The memory of the server and of any children that it has forked, with shared pages once.
    pub fn family_bytes(&self) -> Result<u64> {
        let pid = self.pid();
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
        let share = |pid| memory_field(pid, "smaps_rollup", "Pss");
        // A child may end at any moment. Its pages then count for the server, which is read last.
        let children: u64 = children.split(' ').flat_map(str::parse).flat_map(share).sum();
        Ok(children + share(pid)?)
    }

    pub fn peak_resident_bytes(&self) -> Result<u64> {
        memory_field(self.pid(), "status", "VmHWM")
    }

    /// The exit status, or `None` while the server runs.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        // Once the child is reaped, its pid may be another process's.
        if self.exit_status()?.is_some() {
            return Err(nix::Error::ESRCH.into());
        }
        Ok(kill(Pid::from_raw(self.pid().cast_signed()), signal)?)
    }

    pub fn wait_for_exit(&mut self, timeout: Duration) -> Result<ExitStatus> {
        self.poll("exit", timeout, Self::exit_status)
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        self.poll("answer", START_TIMEOUT, |server| match server.exit_status()? {
            Some(status) => Err(Error::Exited { status, log: server.log()? }),
            None => Ok(server.answers().then_some(())),
        })
    }

    /// A refusal such as NOAUTH counts as an answer. The probe waits until the server has let go of
    /// it, so that no test finds it among the clients.
    fn answers(&self) -> bool {
        let probe = |mut client: Client| {
            client.send_all([["PING"], ["QUIT"]])?;
            client.read_raw().inspect(|_| _ = client.read_until_closed())
        };
        self.client().and_then(probe).is_ok_and(|reply| !reply.starts_with(b"-LOADING"))
    }

    fn poll<T>(
        &mut self,
        expected: &'static str,
        timeout: Duration,
        check: impl Fn(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        let deadline = Instant::now() + timeout;
        loop {
            if let Some(outcome) = check(self)? {
                return Ok(outcome);
            }
            if Instant::now() >= deadline {
                return Err(Error::Stuck { expected, log: self.log()? });
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if the child has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking()
            && let Ok(log) = self.log()
        {
            eprintln!("log of the server on port {}:\n{log}", self.port());
        }
    }
}
