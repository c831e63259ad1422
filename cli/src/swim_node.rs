//! `swim-node`.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use stepwell_core::{Error, Time};
use stepwell_swim::Settings;
use stepwell_swim::udp::{Config, News, run_swim};
use tokio::net::UdpSocket;

use crate::console::{Console, Status};

const EXAMPLES: &str = "Packets are not authenticated, so run it only on a network that you trust.
SIGTERM or Ctrl-C makes it leave the cluster gracefully.

Examples:
  stepwell swim-node --bind 127.0.0.1:7001 > a.log
  stepwell swim-node --bind 127.0.0.1:7002 --join 127.0.0.1:7001 --trace b.log";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The one address to listen on, as HOST:PORT; with port 0, the system picks one
    #[arg(long, value_name = "ADDR")]
    bind: String,
    /// A node to join through; may be repeated
    #[arg(long, value_name = "ADDR")]
    join: Vec<String>,
    /// Append the SWIM_TRACE records to this file, in place of standard output
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Drop the packets of nodes that were not given the same name
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Be another member than those of other generations at this address
    #[arg(long, value_name = "N", default_value_t = 0)]
    generation: u32,
    /// Change a setting, as in period=2s; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, Value)>,
}

fn setting(text: &str) -> Result<(String, Value), String> {
    let (key, value) = text.split_once('=').ok_or("a setting is KEY=VALUE")?;
    if key == "seeds" {
        return Err("that setting is for simulations; use --join".into());
    }
    let value = value.parse().unwrap_or_else(|_| Value::from(value));
    // Alone, so that the error names the setting at fault.
    serde_json::from_value::<Settings>(json!({ key: value })).map_err(|error| error.to_string())?;
    Ok((key.to_owned(), value))
}

impl Arguments {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<Status, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(Error::io("the runtime"))?.block_on(self.serve(console))
    }

    async fn serve(self, console: &mut Console<'_>) -> Result<Status, Error> {
        let stop = signal().map_err(Error::io("a signal handler"))?;
        let mut config = self.config()?;
        config.validate()?;
        let socket =
            UdpSocket::bind(config.identity.address).await.map_err(Error::io(&self.bind))?;
        config.identity.address = socket.local_addr().map_err(Error::io(&self.bind))?;

        let append = |path| OpenOptions::new().create(true).append(true).open(path);
        let open = |path| Ok::<(File, _), Error>((append(path).map_err(Error::io(path))?, path));
        let mut trace =
            self.trace.as_ref().filter(|path| path.as_os_str() != "-").map(open).transpose()?;
        console.print(&format!("listening on {}\n", config.identity.address))?;
        let report = |News { now, events, records }: News<'_>| {
            match &mut trace {
                Some((file, path)) => file.write_all(records.as_bytes()).map_err(Error::io(*path)),
                None => console.print(records),
            }?;
            let now = Time::millis(now.as_micros() / 1_000);
            events.iter().try_for_each(|event| console.print(&format!("{now:>9} {event:?}\n")))
        };
        let counters = run_swim(&config, socket, stop, report).await?;
        console.print(&format!("{counters}\n")).map(|()| Status::Passed)
    }

    #[expect(clippy::disallowed_methods, reason = "only the wall clock outlasts a process")]
    fn config(&self) -> Result<Config, Error> {
        let life = Time::from(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        let address = resolve(&self.bind, None)?;
        let mut config = Config::new(address, life.as_micros());
        let seeds = self.join.iter().map(|seed| resolve(seed, Some(address)));
        config.seeds = seeds.collect::<Result<_, _>>()?;
        config.identity.generation = self.generation;
        config.cluster = self.cluster.clone().unwrap_or_default();
        let settings = serde_json::from_value(self.set.iter().cloned().collect());
        config.settings = settings.map_err(|error| Error::Input(error.to_string()))?;
        Ok(config)
    }
}

/// The address of HOST:PORT: of the same IP version as `like` if it has one, or else IPv4.
fn resolve(name: &str, like: Option<SocketAddr>) -> Result<SocketAddr, Error> {
    let unfit = |why: &str| Error::Input(format!("{name:?} is not a usable HOST:PORT: {why}"));
    let found = name.to_socket_addrs().map_err(|error| unfit(&error.to_string()))?;
    let best = found.min_by_key(|found| found.is_ipv4() != like.is_none_or(|like| like.is_ipv4()));
    best.ok_or_else(|| unfit("it has no address"))
}

/// Waits for SIGTERM or Ctrl-C. Unlike a sweep, a node outlives a hangup under `nohup`.
#[cfg(unix)]
fn signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = int.recv() => {}
        }
    })
}

#[cfg(windows)]
fn signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
