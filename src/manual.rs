//! Compiles and runs the code in the README and the manual, as doctests.

macro_rules! pages {
    ($($name:ident $path:literal),* $(,)?) => {
        $(#[doc = include_str!(concat!("../", $path))] mod $name {})*
    };
}

pages! {
    desyncs "docs/desyncs.md",
    determinism "docs/determinism.md",
    home "docs/home.md",
    migration "docs/migration.md",
    prediction "docs/prediction.md",
    recipes "docs/recipes.md",
    replication "docs/replication.md",
    rooms "docs/rooms.md",
    transports "docs/transports.md",
    values "docs/values.md",
}

#[cfg(feature = "gns")]
pages! {
    readme "README.md",
    lockstep "docs/lockstep.md",
    messages "docs/messages.md",
    socket "docs/socket.md",
    tutorial "docs/tutorial.md",
}

#[cfg(all(feature = "gns", feature = "discovery"))]
pages! { discovery "docs/discovery.md" }

#[cfg(all(feature = "gns", feature = "steam"))]
pages! { steam "docs/steam.md" }

#[cfg(all(feature = "gns", feature = "websocket"))]
pages! { websocket "docs/websocket.md" }
