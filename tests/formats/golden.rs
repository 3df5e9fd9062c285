//! The files that pin each format. They never change: a new format gets a new version and a new file.

use std::fs;
use std::path::Path;

pub fn read(name: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/golden");
    fs::read(path.join(name)).unwrap()
}
