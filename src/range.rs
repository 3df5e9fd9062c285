//! Why something could not be set up as asked, and the check of a setting that must lie in a range.

/// Why a socket, an endpoint or a match could not be set up as asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A setting is out of range.
    #[error("{setting} is {value}, but must be {}", allowed(*min, *max))]
    #[non_exhaustive]
    OutOfRange {
        /// Which setting, with its unit.
        setting: &'static str,
        /// What was given.
        value: u64,
        /// The least allowed.
        min: u64,
        /// The most allowed.
        max: u64,
    },
    /// A host was given a transport that has dialled.
    #[error(
        "a host needs a transport that listens, and this one has dialled; join with it instead"
    )]
    HostMustListen,
    /// A client was given a transport that listens.
    #[error(
        "joining needs a transport that has dialled a host, and this one listens; host on it instead"
    )]
    ClientMustDial,
}

fn allowed(min: u64, max: u64) -> String {
    match max >= usize::MAX as u64 {
        true => format!("at least {min}"),
        false => format!("from {min} to {max}"),
    }
}

pub(crate) fn in_range(
    setting: &'static str,
    value: u64,
    min: u64,
    max: u64,
) -> Result<(), ConfigError> {
    if (min..=max).contains(&value) {
        return Ok(());
    }
    Err(ConfigError::OutOfRange {
        setting,
        value,
        min,
        max,
    })
}
