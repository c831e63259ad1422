//! `swim-node`.

mod addresses;
mod output;
mod sends;
mod stop;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use stepwell_core::{Error, Time};
use stepwell_swim::Settings;
use stepwell_swim::udp::{Config, News, run_swim};
use tokio::net::UdpSocket;
use tokio::runtime::Runtime;

use self::addresses::resolve;
use self::output::Output;
use self::sends::Watched;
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
        let left = Arc::new(AtomicBool::new(false));
        let runtime = runtime().map_err(Error::io("the runtime"))?;
        let stop = runtime.block_on(async { stop::signal() });
        let stop = stop.map_err(Error::io("a signal handler"))?;
        if console.owns_process {
            stop::enforce(Arc::clone(&left)).map_err(Error::io("a signal handler"))?;
        }
        let (output, printer) = output::channel();
        let node = thread::Builder::new().spawn(move || {
            runtime.block_on(self.serve(output, stop))?;
            left.store(true, Ordering::Relaxed);
            Ok(Status::Passed)
        });
        let node = node.map_err(Error::io("a thread"))?;
        printer.run(console)?;
        node.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    async fn serve(self, mut output: Output, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let mut config = self.config()?;
        config.validate()?;
        let socket =
            UdpSocket::bind(config.identity.address).await.map_err(Error::io(&self.bind))?;
        config.identity.address = socket.local_addr().map_err(Error::io(&self.bind))?;

        let append = |path| OpenOptions::new().create(true).append(true).open(path);
        let open = |path| Ok::<(File, _), Error>((append(path).map_err(Error::io(path))?, path));
        let mut trace =
            self.trace.as_ref().filter(|path| path.as_os_str() != "-").map(open).transpose()?;
        output.print(&format!("listening on {}", config.identity.address))?;
        let socket = Watched::new(socket, output.clone());
        let report = |News { now, events, records }: News<'_>| {
            match &mut trace {
                Some((file, path)) => file.write_all(records.as_bytes()).map_err(Error::io(*path)),
                None => output.record(records),
            }?;
            let now = Time::millis(now.as_micros() / 1_000);
            events.iter().try_for_each(|event| output.print(&format!("{now:>9} {event:?}")))
        };
        let counters = run_swim(&config, socket, stop, report).await?;
        output.print(&counters.to_string())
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

fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
