//! Seeded damage to valid input, for the fuzz tests. `FUZZ_CASES` sets how many cases each runs.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

const ODDITIES: [&str; 30] = [
    "\0",
    "\n",
    "\r",
    "\x1b[",
    "é",
    "İ",
    "𝟗",
    "\u{feff}",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "\\",
    "=",
    ":",
    ",",
    "-",
    ".",
    "0",
    "-1",
    "1e999",
    "1e-320",
    "4294967295",
    "18446744073709551616",
    "nan",
    "null",
    "true",
    "{}",
    " ",
];

pub fn cases(usual: u64) -> u64 {
    std::env::var("FUZZ_CASES").map_or(usual, |count| count.parse().unwrap())
}

pub fn mutate(seeds: &[impl AsRef<[u8]>], rng: &mut impl Rng) -> Vec<u8> {
    let mut bytes = seeds.choose(rng).unwrap().as_ref().to_vec();
    for _ in 0..rng.random_range(0..4) {
        let start = rng.random_range(0..=bytes.len());
        let span = start..bytes.len().min(start + rng.random_range(0..8));
        let replacement = match rng.random_range(0..6) {
            0 => Vec::new(),
            1 => span.clone().map(|_| rng.random()).collect(),
            2 => span.clone().map(|index| bytes[index] ^ 1).collect(),
            3 => bytes[span.clone()].repeat(1 << rng.random_range(1..9)),
            4 => {
                let other = seeds.choose(rng).unwrap().as_ref();
                other[rng.random_range(0..=other.len())..].to_vec()
            }
            _ => ODDITIES.choose(rng).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(span, replacement);
    }
    bytes
}
