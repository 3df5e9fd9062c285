//! Keeps a saved match in a file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use tickwire::{SaveError, SavedMatch, Session};

use crate::net;
use crate::world::World;

/// Where the window saves, unless `--save` says otherwise.
pub const DEFAULT_FILE: &str = "arena.twsave";
/// Far more than a world with every seat taken and a full list of bans.
const MAX_FILE_BYTES: u64 = 16 << 20;

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Hosting would refuse another game's save too, but only the game can tell whether the world loads.
pub fn load(path: &Path) -> Result<SavedMatch, String> {
    let explain = |why: &dyn std::error::Error| format!("can't continue {path:?}: {why}");
    let bytes = read(path).map_err(|error| explain(&error))?;
    let saved = SavedMatch::from_bytes(&bytes).map_err(|error| explain(&error))?;
    let game = saved.game().clone();
    if game.name() != net::game().name() {
        return Err(explain(&SaveError::OtherGame(game)));
    } else if game != net::game() {
        return Err(explain(&SaveError::OtherVersion(game)));
    }
    tickwire::decode::<World>(saved.world()).map_err(|error| explain(&error))?;
    Ok(saved)
}

/// A temporary file beside `path`, unless that holds something other than a save.
fn prepare(path: &Path) -> io::Result<NamedTempFile> {
    match read(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Ok(old) if SavedMatch::from_bytes(&old).err() == Some(SaveError::NotASave) => Err(
            io::Error::other("the file holds something else; name another, or delete it"),
        ),
        _ => NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))),
    }
}

/// Fails before a match is played if it could not be saved afterwards.
pub fn check(path: &Path) -> Result<(), String> {
    let file = prepare(path).map_err(|error| format!("can't save to {path:?}: {error}"));
    file.map(drop)
}

/// Returns a line of news. Whatever happens, the file holds the old save or the new one, whole.
pub fn store(path: &Path, session: &Session<World>, world: &World) -> Result<String, String> {
    let write = || -> Result<(), Box<dyn std::error::Error>> {
        let mut file = prepare(path)?;
        file.write_all(&session.save(world)?.to_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| format!("can't save to {path:?}: {error}"))?;
    Ok(format!("saved tick {} to {path:?}", world.tick))
}
