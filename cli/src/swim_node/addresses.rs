//! Turns `--bind` and `--join` into addresses of single hosts.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};

use if_addrs::IfAddr;
use stepwell_core::Error;

/// The address of HOST:PORT: of the same IP version as `like` if it has one, or else IPv4.
pub(super) fn resolve(name: &str, like: Option<SocketAddr>) -> Result<SocketAddr, Error> {
    let unfit = |why: &str| Error::Input(format!("{name:?} is not a usable HOST:PORT: {why}"));
    let found = name.to_socket_addrs().map_err(|error| unfit(&error.to_string()))?;
    let best = found.min_by_key(|found| found.is_ipv4() != like.is_none_or(|like| like.is_ipv4()));
    let best = best.ok_or_else(|| unfit("it has no address"))?;
    if is_broadcast(best.ip(), networks()) {
        return Err(unfit("it is a network's broadcast address, and not the address of one host"));
    }
    Ok(best)
}

/// This machine's IPv4 addresses, each with its netmask. A sandbox may keep them from us.
fn networks() -> impl Iterator<Item = (Ipv4Addr, Ipv4Addr)> {
    if_addrs::get_if_addrs().into_iter().flatten().filter_map(|interface| match interface.addr {
        IfAddr::V4(own) => Some((own.ip, own.netmask)),
        IfAddr::V6(_) => None,
    })
}

/// A network of one or two addresses has no broadcast address.
fn is_broadcast(ip: IpAddr, mut networks: impl Iterator<Item = (Ipv4Addr, Ipv4Addr)>) -> bool {
    networks.any(|(own, mask)| mask.to_bits().count_zeros() > 1 && ip.to_canonical() == own | !mask)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_address_of_a_local_network_is_its_broadcast_address() {
        for (ip, mask, expected) in [
            ("192.0.2.255", "255.255.255.0", true),
            ("::ffff:192.0.2.255", "255.255.255.0", true),
            ("192.0.2.3", "255.255.255.252", true),
            ("192.0.2.255", "255.255.0.0", false),
            ("192.0.2.1", "255.255.255.254", false),
            ("192.0.2.1", "255.255.255.255", false),
        ] {
            let networks = [(Ipv4Addr::new(192, 0, 2, 1), mask.parse().unwrap())].into_iter();
            assert_eq!(is_broadcast(ip.parse().unwrap(), networks), expected, "{ip}, {mask}");
        }
    }
}
