//! The metadata by which a client checks a coordinator and learns of the others. docs/protocol.md describes it.

use ring::hmac;

/// On every reply: the addresses of the coordinators that share the store, the leader's first, with commas between.
pub const COORDINATORS: &str = "krige-coordinators";
/// On `NOT_FOUND`: the study may yet be created or restored, since this coordinator has not seen it deleted.
pub const MAY_COME: &str = "krige-may-come";
/// Random text from a caller, before it sends its token in clear.
pub const CHALLENGE: &str = "krige-challenge";
/// The answer to a challenge: its [`signature`] under each token, with commas between.
pub const PROOF: &str = "krige-proof";

/// Shows that one has `token`, without showing the token. `purpose` keeps one use from standing in for another.
pub fn signature(token: &str, purpose: &str, message: &[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
    hex::encode(hmac::sign(&key, &[purpose.as_bytes(), b":", message].concat()))
}
