//! The whole handshake of a victim that has a password, with a liar that may not know it.

use super::craft::{DATAGRAM_LANE, NOTICE_LANE};
use super::messages::{
    APPROVAL, BY_HOST, DEAF, GUESSES, HAS_NONE, MODS, PASSWORD, PASSWORD_TEXT, Pair, TOKEN_TEXT,
    has_no_proof, is_admission, tapped,
};
use super::script::{self, EDIT, MUTE, RAW, RUN, chunk};

/// An input is a byte of options, and a script that starts before the hello.
pub fn password(mut input: &[u8]) {
    let [options] = script::take(&mut input);
    let mut pair = Pair::new(options & !DEAF | PASSWORD);
    pair.hub.wires().forgery.overheard = Some(Vec::new());
    script::play(input, &mut pair);
    pair.run(4);
    let is_admitted = pair.take_events().iter().any(is_admission);
    if options & (GUESSES | HAS_NONE) != 0 {
        assert!(
            !is_admitted || has_no_proof(&pair),
            "a stranger was believed"
        );
    } else if input.is_empty() {
        assert!(is_admitted, "the right password was refused");
    }
    let overheard = pair.hub.wires().forgery.overheard.take().unwrap();
    let holds =
        |bytes: &[u8], text: &str| bytes.windows(text.len()).any(|it| it == text.as_bytes());
    for secret in [PASSWORD_TEXT, TOKEN_TEXT] {
        // A victim may repeat the script's own words, in a message or a reason.
        assert!(holds(input, secret) || !overheard.iter().any(|it| holds(it, secret)));
    }
}

/// Each handshake as it goes, with an edit to each message, and as forged messages.
pub fn password_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (side, lane) in [(0, DATAGRAM_LANE), (BY_HOST, NOTICE_LANE)] {
        for options in
            [0, MODS, APPROVAL, GUESSES, HAS_NONE, HAS_NONE | APPROVAL].map(|it| it | side)
        {
            seeds.push(vec![options]);
            for polls in 0..2 {
                let run = chunk(RUN, &[0]).repeat(polls + usize::from(side));
                seeds.push([vec![options], run, chunk(EDIT, &[lane, 20, 1, 0])].concat());
            }
            let mut forged = [vec![options], chunk(MUTE, &[]), chunk(RUN, &[0])].concat();
            for (lane, bytes) in tapped(&mut Pair::new(options | PASSWORD), |pair| pair.run(4)) {
                forged.extend(chunk(RAW, &[&[lane], &bytes[..]].concat()));
                forged.extend(chunk(RUN, &[0]));
            }
            seeds.push(forged);
        }
    }
    seeds
}
