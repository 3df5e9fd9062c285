//! Writes report files from the format's description alone, with none of the library's encoder.

use serde::Serialize;
use tickwire::checksum::Dump;
use xxhash_rust::xxh3::xxh3_64;

fn varint(value: usize) -> Vec<u8> {
    postcard::to_stdvec(&value).unwrap()
}

fn blob(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(bytes.as_ref().len()), bytes.as_ref()].concat()
}

/// A report in which the last of three players, at tick 120, differs in the part called `part`.
pub fn report_file(
    names: [&str; 3],
    part: &str,
    states: [&impl Serialize; 2],
    replay: Option<&[u8]>,
) -> Vec<u8> {
    let game = [blob("arena"), blob("1.0"), vec![0; 8]].concat();
    let verdict = [vec![120, 1, 60, 0, 1, 2, 1], blob(part)].concat();
    let mut summary = [game, verdict, varint(130), varint(3)].concat();
    let targets = [
        "x86_64-unknown-linux-gnu",
        "x86_64-pc-windows-msvc",
        "aarch64-apple-darwin",
    ];
    for (player, (name, target)) in names.into_iter().zip(targets).enumerate() {
        summary.extend(varint(player + 1));
        summary.extend(
            [name, "1.0", "0.1.0", target, "rustc 1.95.0"]
                .map(blob)
                .concat(),
        );
    }
    let mut body = [vec![3], blob(summary)].concat();
    for (tag, players, state) in [(5, &[0, 1][..], states[0]), (7, &[2], states[1])] {
        let dump = Dump::of(part, state).unwrap();
        let packed = lz4_flex::block::compress(dump.as_bytes());
        let side = [
            blob(players),
            vec![1],
            varint(dump.as_bytes().len()),
            blob(packed),
        ];
        body.extend([vec![tag], blob(side.concat())].concat());
    }
    body.extend(replay.map_or(Vec::new(), |replay| [vec![8], blob(replay)].concat()));
    wrap(1, &body)
}

/// Puts the signature, the length and the hash before a body.
pub fn wrap(version: u32, body: &[u8]) -> Vec<u8> {
    let mut file = [&b"\x89TWD\r\n\x1a\n"[..], &version.to_le_bytes()].concat();
    file.extend((xxh3_64(&file) as u32).to_le_bytes());
    file.extend((body.len() as u64).to_le_bytes());
    file.extend(xxh3_64(body).to_le_bytes());
    [&file, body].concat()
}
