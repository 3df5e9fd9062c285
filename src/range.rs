//! The check, and the error, for a setting that must lie in a range.

/// A setting that is out of range.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{setting} is {value}, but must be from {min} to {max}")]
#[non_exhaustive]
pub struct ConfigError {
    /// Which setting, with its unit.
    pub setting: &'static str,
    /// What was given.
    pub value: u64,
    /// The least allowed.
    pub min: u64,
    /// The most allowed.
    pub max: u64,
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
    Err(ConfigError {
        setting,
        value,
        min,
        max,
    })
}
