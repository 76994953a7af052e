//! Masks secrets in what a failed trial printed, before that goes to the coordinator and on to its readers.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

const MASK: &str = "***";
/// A shorter value is more likely a setting, and would mask ordinary words.
const SHORTEST_SECRET: usize = 6;
/// Logs and reasons are cut to length and lines are wrapped, so any piece of a secret that is this long is masked.
const PIECE: usize = 10;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY";
    let at_word_end = "KEYS?|TOKEN|PASS|_PWD|_PW|_PAT|AUTH|AUTHORIZATION|COOKIE|DSN|WEBHOOK|CONNECTION_STRING";
    Regex::new(&format!(r"(?i){anywhere}|(?:{at_word_end})(?:$|[_\-0-9])")).expect("valid")
});
/// As in `--api-key=...`, `HF_TOKEN=...` or `'password': '...'`; in a URL; or in a header.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?:(?:api|access|secret|private)[_\-]?key|[_\-]token|secret|password|passwd|passphrase)";
    let assigned = format!(
        r#"(?:{name}["']?\s*[=:]|\b(?:token|sig|signature)=|["']token["']\s*:)\s*["']?([^\s"',;&]{{{SHORTEST_SECRET},}})"#
    );
    let quoted = format!(r#"{name}["']?\s*[=:]\s*(?:"([^"\n]+)"|'([^'\n]+)')"#);
    let option = format!(r#"(?:^|\s)-[\w\-]*{name}["']? ["']?([^\s"'\-][^\s"']+)"#);
    Regex::new(&format!(r"(?i){quoted}|{assigned}|{option}|://[^/\s:@]*:([^/\s]+)@|\bBearer ([\w.~+/=\-]{{8,}})"))
        .expect("valid")
});

pub struct Secrets(Vec<String>);

fn labelled(text: &str) -> impl Iterator<Item = &str> {
    LABELLED.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

fn may_be_secret(value: &str) -> bool {
    let is_file = value.starts_with('/') && Path::new(value).exists();
    value.len() >= SHORTEST_SECRET && !is_file
}

impl Secrets {
    /// Those in the environment, which trials inherit, and in their command.
    pub fn of_this_process(command: &str) -> Self {
        let variables = std::env::vars_os();
        Self::new(variables.map(|(name, value)| (name.display().to_string(), value.display().to_string())), command)
    }

    fn new(variables: impl Iterator<Item = (String, String)>, command: &str) -> Self {
        let mut secrets: Vec<String> = labelled(command).map(String::from).collect();
        // As after `env`. A setting such as `--sort-key=accuracy` is in lower case.
        let assigned = command.split_whitespace().filter_map(|word| word.trim_matches(['\'', '"']).split_once('='));
        let assigned = assigned.filter(|(name, _)| !name.contains(char::is_lowercase));
        let assigned = assigned.map(|(name, value)| (name.to_owned(), value.trim_matches(['\'', '"']).to_owned()));
        for (name, value) in variables.chain(assigned) {
            secrets.extend(labelled(&value).map(String::from));
            secrets.extend(SECRET_NAME.is_match(&name).then(|| value.trim().to_owned()));
        }
        secrets.retain(|secret| may_be_secret(secret));
        // As Python and JSON print them.
        let escaped: Vec<String> = secrets.iter().map(|secret| secret.replace('\\', r"\\")).collect();
        Self([secrets, escaped].concat())
    }

    /// Also masks what the text itself labels as a secret, since a program may have read that from a file.
    pub fn masked(&self, text: &str) -> String {
        let mut is_secret = vec![false; text.len()];
        let secrets: HashSet<&str> =
            self.0.iter().map(String::as_str).chain(labelled(text).filter(|it| may_be_secret(it))).collect();
        for secret in secrets {
            let length = secret.len().min(PIECE);
            let pieces: HashSet<&[u8]> = secret.as_bytes().windows(length).collect();
            for (start, _) in text.as_bytes().windows(length).enumerate().filter(|(_, piece)| pieces.contains(piece)) {
                is_secret[start..start + length].fill(true);
            }
        }
        let characters: Vec<_> = text.char_indices().map(|(at, it)| (!is_secret[at]).then_some(it)).collect();
        let run =
            |run: &[Option<char>]| if run[0].is_some() { run.iter().flatten().collect() } else { MASK.to_owned() };
        characters.chunk_by(|a, b| a.is_some() == b.is_some()).map(run).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_even_in_part_and_settings_are_not() {
        let variables = [
            ("WANDB_API_KEY", "0123456789abcdef0123"),
            ("hf_token", "hf_qwerty"),
            ("PGPASSWORD", "pässwörd"),
            ("DATABASE_URL", "postgres://ann:hunter22@db/runs"),
            ("TOKENIZERS_PARALLELISM", "disabled"),
            ("MAX_TOKEN", "4096"),
            ("SSH_AUTH_SOCK", "/dev/null"),
            ("DB_PASS", r"ab\cd\ef"),
            ("PWD", "project"),
        ];
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        let secrets = Secrets::new(
            variables,
            "env API_KEY=from-the-command GITHUB_PAT=ghp_1234 train --auth-token option-value --sort-key=validation",
        );
        for (text, expected) in [
            ("401 for 0123456789abcdef0123 and hf_qwerty.", "401 for *** and ***."),
            ("6789abcdef0123 was cut, as is 0123456789ab", "*** was cut, as is ***"),
            ("pässwörd hunter22 from-the-command option-value", "*** *** *** ***"),
            (
                r#"ab\\cd\\ef {"token": "a1b2c3", "password": "two words"}"#,
                r#"*** {"token": "***", "password": "***"}"#,
            ),
            ("ghp_1234 /runs?token=a1b2c3&n=1 password=letmein", "*** /runs?token=***&n=1 password=***"),
            ("{'OPENAI_API_KEY': 'sk-from-a-file'} Bearer abc.def.ghi", "{'OPENAI_API_KEY': '***'} Bearer ***"),
        ] {
            assert_eq!(secrets.masked(text), expected);
        }
        let plain = "KeyError: 'validation'; disabled 4096 /dev/null project token: unexpected";
        assert_eq!(secrets.masked(plain), plain);
    }
}
