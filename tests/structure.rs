//! Holds the source to its layers: imports go down only, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// From the bottom up. A module may import from its own files and from earlier rows.
const LAYERS: &[&[&str]] = &[
    &["wire", "binary", "text", "ids", "range", "timing", "wait"],
    &["content"],
    &["reason", "game_id", "room_code"],
    &["transport", "checksum"],
    &["socket", "sim"],
    &["websocket"],
    &["endpoint", "dial"],
    &["lockstep", "replication"],
    &["replay", "steam", "discovery"],
    &["report", "save"],
    &["session"],
    &["testing", "prediction", "rooms"],
];

/// What lockstep and checksums must do without, although it lies below them.
const IMPURE: &[&str] = &[
    "crate::endpoint",
    "crate::transport",
    "crate::socket",
    "crate::sim",
    "crate::wait",
    "Instant",
    "SystemTime",
    "std::net",
    "std::thread",
];

/// Each library file's code without comments and tests, by module path.
fn sources() -> BTreeMap<String, String> {
    fn walk(dir: &Path, prefix: &str, out: &mut BTreeMap<String, String>) {
        for path in fs::read_dir(dir)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let module = format!("{prefix}::{name}");
            if name.ends_with("tests")
                || ["bin", "lib", "golden", "manual", "fuzzing"].contains(&name)
            {
                continue;
            } else if path.is_dir() {
                walk(&path, &module, out);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(&path).unwrap();
                let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
                let lines: Vec<_> = code
                    .lines()
                    .filter(|line| !line.trim_start().starts_with("//"))
                    .collect();
                out.insert(
                    module.trim_end_matches("::mod").to_owned(),
                    lines.join("\n"),
                );
            }
        }
    }
    let mut out = BTreeMap::new();
    walk(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        "crate",
        &mut out,
    );
    out
}

/// The files that `module` names by a `crate::` or `super::` path.
fn imports<'a>(module: &str, sources: &'a BTreeMap<String, String>) -> BTreeSet<&'a str> {
    let ungroup = |line: &str| match line.strip_prefix("use super::{") {
        Some(group) => format!("super::{}\n", group.replace(", ", " super::")),
        // Inside an inline module, `super` is the file itself.
        None if line.starts_with("    impl ") => String::new(),
        None => format!("{line}\n"),
    };
    let code: String = sources[module].lines().map(ungroup).collect();
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let resolve = |word: &str| {
        let (mut base, mut rest) = (module, word);
        while let Some(after) = rest.strip_prefix("super::") {
            (base, rest) = (base.rsplit_once("::")?.0, after);
        }
        let path = if rest == word {
            word.to_owned()
        } else {
            format!("{base}::{rest}")
        };
        let mut prefixes =
            std::iter::successors(Some(&path[..]), |it| Some(it.rsplit_once("::")?.0));
        prefixes.find_map(|file| Some(sources.get_key_value(file)?.0.as_str()))
    };
    words
        .filter(|word| word.starts_with("crate::") || word.starts_with("super::"))
        .filter_map(resolve)
        .filter(|file| *file != module)
        .collect()
}

fn top(module: &str) -> &str {
    module.split("::").nth(1).unwrap()
}

fn layer(module: &str) -> usize {
    let row = LAYERS.iter().position(|row| row.contains(&top(module)));
    row.unwrap_or_else(|| panic!("{module} is in no layer"))
}

#[test]
fn imports_go_down_the_layers() {
    let sources = sources();
    let mut crossings = 0;
    for module in sources.keys() {
        for import in imports(module, &sources)
            .into_iter()
            .filter(|it| top(it) != top(module))
        {
            assert!(layer(import) < layer(module), "{module} imports {import}");
            crossings += 1;
        }
    }
    assert!(crossings > 100, "only {crossings} imports were found");
}

#[test]
fn lockstep_and_checksums_know_no_network_clock_or_thread() {
    for (module, code) in sources()
        .iter()
        .filter(|(it, _)| ["lockstep", "checksum", "timing"].contains(&top(it)))
    {
        let found: Vec<_> = IMPURE.iter().filter(|word| code.contains(**word)).collect();
        assert!(found.is_empty(), "{module} uses {found:?}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = sources();
    let children = |module: &str| -> Vec<&str> {
        let is_child = |file: &&String| {
            file.rsplit_once("::")
                .is_some_and(|(parent, _)| parent == module)
        };
        sources
            .keys()
            .filter(is_child)
            .map(String::as_str)
            .collect()
    };
    // A `mod.rs` re-exports its files, so it counts as importing them.
    let mut left: BTreeMap<&str, Vec<&str>> = sources
        .keys()
        .map(|module| {
            (
                module.as_str(),
                imports(module, &sources)
                    .into_iter()
                    .chain(children(module))
                    .collect(),
            )
        })
        .collect();
    while let Some(&leaf) = left
        .keys()
        .find(|module| left[**module].iter().all(|it| !left.contains_key(it)))
    {
        left.remove(leaf);
    }
    // Every file that is left imports another that is left, so any walk among them comes round.
    let mut walk = Vec::from_iter(left.keys().next().copied());
    while let Some(last) = walk.last() {
        let next = *left[last].iter().find(|it| left.contains_key(*it)).unwrap();
        assert!(!walk.contains(&next), "{walk:?} leads back to {next}");
        walk.push(next);
    }
}

#[test]
fn every_page_with_rust_in_it_is_compiled() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &str| fs::read_to_string(root.join(path));
    // The plugin compiles its own page. A published tickwire comes without the plugin.
    let plugin = read("bevy_tickwire/src/lib.rs").unwrap_or("\"docs/bevy.md\"".into());
    let manual = read("src/manual.rs").unwrap() + &plugin.replace("../", "");
    for path in fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let has_rust = fs::read_to_string(&path).is_ok_and(|page| page.contains("```rust"));
        let name = format!("\"docs/{}\"", path.file_name().unwrap().display());
        assert!(
            !has_rust || manual.contains(&name),
            "{name} is not in src/manual.rs"
        );
    }
}
