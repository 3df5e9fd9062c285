//! What can be wrong with a game's rules.

/// Something in the rules that will put peers out of sync.
///
/// The first five are found in every match, and come as a [`SessionError`](crate::SessionError). The others take a
/// [`DeterminismTest`](crate::DeterminismTest).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mistake {
    /// The rules use a component, or change a resource, that no save or rollback holds.
    #[error(
        "{} uses `{name}`, which is not registered, so a joiner or a rollback would lose it. Register it with simulate_component or simulate_resource; or, if it is for drawing, add it to the drawn entity",
        culprit(system)
    )]
    #[non_exhaustive]
    Unregistered {
        /// The type.
        name: String,
        /// The system, if its parameters show it.
        system: Option<String>,
    },
    /// A tick has left an entity with no components. It is no unit, so no save or rollback holds it.
    #[error(
        "a rule left an entity with no components, which a joiner or a rollback would lose. Give it a registered component, or despawn it"
    )]
    EmptyEntity,
    /// Two systems may run in either order, and the order matters.
    #[error(
        "the systems `{first}` and `{second}` have no order, and both use {shared}. Order them with chain, before or after"
    )]
    #[non_exhaustive]
    Unordered {
        /// One of them.
        first: String,
        /// The other.
        second: String,
        /// What they conflict on.
        shared: String,
    },
    /// The rules have systems in a schedule that only the game's own app runs.
    #[error("the rules have systems in `{0}`, which never runs there. Use Setup or Simulate")]
    WrongSchedule(String),
    /// The rules can't be run at all, as the text says. A session with such rules leaves its match.
    #[error("the rules can't be run: {0}")]
    Invalid(String),
    /// A tick comes out differently when the same units are stored in another order.
    #[error(
        "{} depends on the order of a query, or of `Entity` values ({difference}). Use Ordered in place of Query",
        culprit(system)
    )]
    #[non_exhaustive]
    QueryOrder {
        /// The first system after which the worlds differ.
        system: Option<String>,
        /// The first field that differs, with both values.
        difference: String,
    },
    /// A tick comes out differently in a world that has just been loaded.
    #[error(
        "{} depends on state that is not saved ({difference}): a `Local`, a filter such as `Added` or `Changed`, or scratch from an earlier tick. Keep that in a registered component or resource",
        culprit(system)
    )]
    #[non_exhaustive]
    HiddenState {
        /// The first system after which the worlds differ.
        system: Option<String>,
        /// The first field that differs, with both values.
        difference: String,
    },
    /// A field holds an `Entity` that is not translated between worlds.
    #[error("`{0}` holds an Entity, which differs between peers. Mark the field with #[entities]")]
    UnmappedEntity(String),
    /// The same ticks give another world when they are run again.
    #[error(
        "the same ticks gave another world when run again ({0}). Look for hash table order, a clock, an unseeded random number or a static"
    )]
    Unrepeatable(String),
}

fn culprit(system: &Option<String>) -> String {
    match system {
        Some(name) => format!("the system `{name}`"),
        None => "a rule".to_owned(),
    }
}
