//! Between a transport's identities and what lockstep, which knows no network, keeps of them.

use std::net::{IpAddr, Ipv6Addr};

use super::error::{Error, check_size};
use crate::lockstep::{Account, MAX_ACCOUNT_BYTES, NetworkKey, Place, Proof, Whereabouts};
use crate::transport::Identity;

pub(super) fn game_account(name: &str) -> Result<Account, Error> {
    check_size("the account", name.len(), MAX_ACCOUNT_BYTES)?;
    match name {
        "" => Err(Error::EmptyAccount),
        _ => Ok(Account::Game(name.into())),
    }
}

/// The game's own account outranks Steam's.
pub(super) fn proof(identity: &Identity, account: Option<Account>) -> Proof {
    let (steam_id, address) = match identity {
        Identity::Steam { id, .. } => (Some(*id), None),
        Identity::Address(address) => (None, Some(as_ipv6(address.ip()))),
        Identity::Unknown => (None, None),
    };
    Proof {
        account: account.or(steam_id.map(Account::Steam)),
        steam_id,
        network: address.map(network_key),
        address: address.map(|it| it.octets()),
    }
}

/// Who the host says is at a successor's place.
pub(super) fn at(place: Place) -> Identity {
    match place.whereabouts {
        Whereabouts::Ip(octets) => {
            Identity::Address((Ipv6Addr::from(octets).to_canonical(), place.port).into())
        }
        Whereabouts::Steam(id) => Identity::Steam {
            id,
            persona: String::new(),
        },
    }
}

fn as_ipv6(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

/// A household has a whole /64 of global IPv6 addresses, and its computers move about in it.
fn network_key(address: Ipv6Addr) -> NetworkKey {
    match address.segments()[0] >> 13 {
        1 => (address.to_bits() >> 64 << 64).to_be_bytes(),
        _ => address.octets(),
    }
}
