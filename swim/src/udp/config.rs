//! Who a real node is, and whom it joins.

use std::net::{IpAddr, SocketAddr};

use stepwell_core::Error;

use crate::{Identity, Settings};

/// What [`run_swim`](super::run_swim) needs to know.
#[derive(Clone, Debug)]
pub struct Config {
    /// Who the node is. Others send to this address, and its packets must come from it.
    pub identity: Identity<SocketAddr>,
    /// The nodes to join through.
    pub seeds: Vec<SocketAddr>,
    /// The cluster's name. Packets of other clusters are dropped.
    pub cluster: String,
    /// The node's settings.
    pub settings: Settings,
    /// The number of this life in its log, which must be above those of earlier lives at this
    /// address. With the address, it also seeds the node's random choices.
    pub life: u64,
}

impl Config {
    /// The first node of a cluster with no name and the default settings.
    pub fn new(address: SocketAddr, life: u64) -> Self {
        let identity = Identity { address, generation: 0 };
        Self {
            identity,
            seeds: vec![],
            cluster: String::new(),
            settings: Settings::default(),
            life,
        }
    }

    /// Refuses what cannot work. It can be asked before the system has picked the node's port.
    pub fn validate(&self) -> Result<(), Error> {
        self.settings.validate::<SocketAddr>().map_err(|bad| Error::Input(bad.message))?;
        let own = self.identity.address;
        // An IPv4 address that is written as IPv6 can reach only others of its kind.
        let version = |of: SocketAddr| (of.is_ipv4(), of.ip().to_canonical().is_ipv4());
        for (index, &address) in [&own].into_iter().chain(&self.seeds).enumerate() {
            let why = match address {
                _ if !is_one_host(address.ip()) => {
                    "is not the address of one host; give one that other nodes can reach".into()
                }
                _ if address.port() == 0 && index > 0 => "has no port".into(),
                SocketAddr::V6(address) if address.scope_id() != 0 => {
                    "has a zone, which means nothing to another host".into()
                }
                _ if version(address) != version(own) => {
                    format!("is of another IP version than {own}")
                }
                _ => continue,
            };
            return Err(Error::Input(format!("{address} {why}")));
        }
        Ok(())
    }
}

/// The broadcast address of any other network than loopback depends on a netmask, so it passes.
fn is_one_host(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            !(ip.is_multicast()
                || ip.is_broadcast()
                || matches!(ip.octets(), [0, ..] | [127, 255, 255, 255]))
        }
        IpAddr::V6(ip) => !(ip.is_multicast() || ip.is_unspecified()),
    }
}
