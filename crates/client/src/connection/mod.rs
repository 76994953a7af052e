//! Reaches a coordinator, over the network or within this process.

mod dial;
mod link;
mod trust;

use std::net::IpAddr;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::uri::Authority;
use serde::{Deserialize, Serialize};

pub(crate) use self::link::Stub;
pub use self::link::{Link, Peers};
pub use self::trust::{Trust, cryptography};
use crate::{Kind, Result};

/// The content of `connection.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Connection {
    /// `host:port`
    pub address: String,
    /// Empty if the coordinator asks for none.
    pub token: String,
    /// The only certificates to trust, as PEM. Without any there is no TLS, which only loopback or `plaintext` allows.
    pub ca: Option<String>,
    /// The coordinator was told to do without TLS.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plaintext: bool,
    /// The addresses of all the coordinators that share a database; any of them may lead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coordinators: Vec<String>,
    /// The machine that wrote this.
    #[serde(default)]
    pub host: String,
}

fn authority(address: &str) -> Result<Authority> {
    let authority = address.parse::<http::Uri>().ok().and_then(|uri| uri.into_parts().authority);
    let malformed = || Kind::Input.because(format!("`{address}` is not an address; write it as HOST:PORT"));
    authority.filter(|authority| authority.port_u16().is_some()).ok_or_else(malformed)
}

fn host(authority: &Authority) -> &str {
    authority.host().trim_matches(['[', ']'])
}

fn is_loopback(authority: &Authority) -> bool {
    host(authority) == "localhost" || host(authority).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Connection {
    pub fn is_loopback(&self) -> bool {
        authority(&self.address).is_ok_and(|authority| is_loopback(&authority))
    }

    /// Tries every known coordinator at once, since a frozen one takes seconds to rule out, and keeps the leader.
    /// Failing that it keeps one that stands by, whose answers will say why nobody leads.
    pub async fn open(&self, peers: &Peers) -> Result<Link> {
        let mut addresses: Vec<String> = [vec![self.address.clone()], self.coordinators.clone(), peers.list()].concat();
        addresses.sort();
        addresses.dedup();
        let dial = |address: String| async move { (dial::dial(self, &address, peers).await, address) };
        let mut tries: FuturesUnordered<_> = addresses.into_iter().map(dial).collect();
        let (mut standby, mut failure) = (None, None);
        while let Some((dialled, address)) = tries.next().await {
            match dialled {
                Ok((link, true)) => return Ok(link),
                Ok((link, false)) => standby = Some(link),
                // A peer that was only heard of may be anyone's by now, so its refusal settles nothing.
                Err(error) if address == self.address => failure = Some(error),
                Err(_) => {}
            }
        }
        standby.ok_or_else(|| failure.expect("the first address was tried"))
    }
}
