//! Host migration, before the host is lost: who would follow it, and what they are told.
//!
//! The host names a few successors. Each listens, and gets the [`Estate`]. Every member gets the
//! [`Succession`], with a ticket for each successor, and keeps a line to each.

mod electorate;
mod estate;
mod lineage;
mod list;
mod ticket;

pub(crate) use electorate::{Electorate, is_majority};
pub(crate) use estate::{Absence, Departure, Entry, Estate, Heirloom, MAX_DEPARTURES, Trust};
pub(crate) use lineage::{Lineage, Tail};
pub(crate) use list::{Heir, HostStatus, MAX_SUCCESSORS, Place, Readiness, Succession};
pub(crate) use ticket::{Ticket, TicketKey, Voucher};
