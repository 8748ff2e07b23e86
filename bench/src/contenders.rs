//! Finds or builds the servers, and starts them.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use potsherd_harness::{Certificates, Server, ServerBuilder, Transport, usable_cpus};

use crate::Options;
use crate::options::Via;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Product {
    Potsherd,
    Redis,
    Valkey,
}

impl Product {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Potsherd => "potsherd",
            Self::Redis => "Redis",
            Self::Valkey => "Valkey",
        }
    }
}

/// Where the servers and the client run. It takes two CPUs, however many the machine has.
pub(crate) struct Placement {
    server_cpus: Vec<usize>,
    pub(crate) client_cpus: Vec<usize>,
    potsherd_args: &'static [&'static str],
    has_replica: bool,
}

impl Placement {
    /// One shard on one core, and the client on another.
    pub(crate) fn separate() -> Result<Self> {
        let [server, client] = two_cpus()?;
        let potsherd_args = &["--shards", "1"];
        Ok(Self {
            server_cpus: vec![server],
            client_cpus: vec![client],
            potsherd_args,
            has_replica: false,
        })
    }

    /// Default settings, with the scheduler free to use both cores for either side.
    pub(crate) fn shared() -> Result<Self> {
        let cpus = two_cpus()?;
        Ok(Self {
            server_cpus: cpus.into(),
            client_cpus: cpus.into(),
            potsherd_args: &[],
            has_replica: false,
        })
    }

    /// Each server gets a replica of its own kind, which runs where the client does.
    pub(crate) fn with_replica(self) -> Self {
        Self { has_replica: true, ..self }
    }
}

fn two_cpus() -> Result<[usize; 2]> {
    usable_cpus()?.first_chunk().copied().context("the benchmark needs two CPUs")
}

/// A server's program.
#[derive(Clone)]
pub(crate) struct Contender {
    pub(crate) product: Product,
    program: PathBuf,
    args: Vec<String>,
    transport: Transport,
}

impl Contender {
    /// The chosen servers, potsherd first.
    pub(crate) fn all(options: &Options) -> Result<Vec<Self>> {
        // The peers are looked for first, so that a missing one is reported before a long build.
        let mut contenders = [Product::Valkey, Product::Redis, Product::Potsherd]
            .into_iter()
            .filter(|product| options.servers.contains(product))
            .map(|product| Self::find(product, options))
            .collect::<Result<Vec<_>>>()?;
        contenders.reverse();
        Self::all_via(&contenders, options.transport)
    }

    /// The same servers, reached another way.
    pub(crate) fn all_via(contenders: &[Self], via: Via) -> Result<Vec<Self>> {
        let transport = match via {
            Via::Tcp => Transport::Tcp,
            Via::Tls => Transport::Tls(Certificates::generate()?),
            Via::Unix => Transport::Unix,
        };
        Ok(contenders
            .iter()
            .map(|it| Self { transport: transport.clone(), ..it.clone() })
            .collect())
    }

    fn find(product: Product, options: &Options) -> Result<Self> {
        let (program, args) = match product {
            Product::Potsherd => {
                let program = options.potsherd.clone().map_or_else(build_potsherd, Ok)?;
                (program, options.potsherd_args.clone())
            }
            Product::Redis => (find_peer(options.redis.as_deref(), "redis", "8.8")?, vec![]),
            Product::Valkey => (find_peer(options.valkey.as_deref(), "valkey", "9.1")?, vec![]),
        };
        Ok(Self { product, program, args, transport: Transport::Tcp })
    }

    /// The same, with the memory limit and the policy that the options give.
    pub(crate) fn limited(&self, options: &Options) -> Self {
        let policy = match self.product {
            Product::Potsherd => options.policy.clone(),
            _ => options.policy.replace("adaptive", "lfu"),
        };
        let limit = format!("--maxmemory {} --maxmemory-policy {policy}", options.maxmemory);
        let args = limit.split(' ').map(str::to_owned).chain(self.args.clone()).collect();
        Self { args, ..self.clone() }
    }

    pub(crate) fn with_args(&self, args: impl IntoIterator<Item = &'static str>) -> Self {
        let args = self.args.iter().cloned().chain(args.into_iter().map(String::from)).collect();
        Self { args, ..self.clone() }
    }

    pub(crate) fn with_program(&self, program: &Path) -> Self {
        Self { program: program.to_owned(), ..self.clone() }
    }

    /// What the program says to `--version`, and any arguments that the user gave it.
    pub(crate) fn describe(&self) -> Result<String> {
        let version = output_of(Command::new(&self.program).arg("--version"))?;
        let mut words = vec![version.trim()];
        words.extend(self.args.iter().map(String::as_str));
        Ok(words.join(" "))
    }

    pub(crate) fn start(&self, placement: &Placement) -> Result<Running> {
        self.start_with(placement, &[])
    }

    pub(crate) fn start_with(&self, placement: &Placement, args: &[&OsStr]) -> Result<Running> {
        let name = self.product.name();
        let mut builder = Server::builder(&self.program)
            .cpus(&placement.server_cpus)
            .args(args)
            .transport(self.transport.clone());
        if self.product == Product::Potsherd {
            builder = builder.args(placement.potsherd_args);
        }
        let builder = builder.args(&self.args);
        let server = builder.start().with_context(|| format!("starting {name}"))?;
        eprintln!("{name}: pid {}, port {}", server.pid(), server.port());
        let replica = builder.cpus(&placement.client_cpus);
        let replica = placement.has_replica.then(|| attach(replica, &server)).transpose()?;
        Ok(Running { name, server, _replica: replica })
    }
}

/// However far the replica falls behind, it is not dropped.
fn attach(replica: ServerBuilder, primary: &Server) -> Result<Server> {
    let mut client = primary.client()?;
    client.call(["CONFIG", "SET", "client-output-buffer-limit", "replica 0 0 0"])?;
    client.call(["CONFIG", "SET", "repl-diskless-sync-delay", "0"])?;
    let replica =
        replica.args(["--replicaof", "127.0.0.1", &primary.port().to_string()]).start()?;
    wait_for_replica(primary)?;
    Ok(replica)
}

pub(crate) fn wait_for_replica(primary: &Server) -> Result<()> {
    // Redis waits only for the writes of the connection that asks.
    let replies = primary.client()?.pipeline([["SET", "mark", "1"], ["WAIT", "1", "20000"]])?;
    ensure!(replies[1].as_integer() == Some(1), "the replica has not caught up");
    Ok(())
}

pub(crate) struct Running {
    pub(crate) name: &'static str,
    pub(crate) server: Server,
    _replica: Option<Server>,
}

impl Running {
    /// Does `work` on the server. A failure names the server and shows its log.
    pub(crate) fn with<T>(&self, work: impl FnOnce(&Server) -> Result<T>) -> Result<T> {
        work(&self.server).map_err(|failure| {
            let log = self.server.log().unwrap_or_else(|error| error.to_string());
            anyhow!("{}: {failure:#}\n\nThe server's log:\n{log}", self.name)
        })
    }
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("bench/ is inside the workspace")
}

fn find_peer(given: Option<&Path>, name: &str, version: &str) -> Result<PathBuf> {
    if let Some(program) = given {
        return Ok(program.into());
    }
    let prefix = workspace_root().join("target/peers").join(name);
    let program = prefix.join(format!("bin/{name}-server"));
    ensure!(
        program.exists(),
        "{} is missing. Pass --{name} PATH, or install it there:\n  \
         micromamba create -y -p {} -c conda-forge {name}-server={version}",
        program.display(),
        prefix.display(),
    );
    Ok(program)
}

fn build_potsherd() -> Result<PathBuf> {
    let messages = output_of(
        Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
            .args(["build", "--release", "--package", "potsherd", "--bin", "potsherd"])
            .arg("--message-format=json-render-diagnostics")
            .arg("--manifest-path")
            .arg(workspace_root().join("Cargo.toml")),
    )?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no executable")
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
