//! Fills a trial's values into a command's arguments and into input files.

use std::cell::OnceCell;
use std::net::TcpListener;
use std::path::Path;
use std::sync::LazyLock;

use krige_core::{Listing, Params, TrialId, display_value, near_miss};
use regex::Regex;
use serde_json::Value;

use super::plain_path;
use crate::{Kind, Result};

const LISTS: [&str; 3] = ["args", "flags", "overrides"];
const OTHERS: [&str; 5] = ["json", "trial_id", "trial_dir", "result", "port"];

/// `${name}` belongs to a shell, and `{{name}}` is how to write `{name}` itself.
static BRACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{[^{}]*\}|\{\{([^{}]+)\}\}|\{([^{}]+)\}").expect("valid"));

#[derive(Debug)]
enum Piece {
    Text(String),
    Name(String),
}

#[derive(Debug)]
pub struct Template(Vec<Piece>);

pub struct Values<'a> {
    pub params: &'a Params,
    pub trial_id: TrialId,
    pub trial_dir: &'a Path,
    pub result: &'a Path,
    pub port: OnceCell<u16>,
}

impl Template {
    pub fn parse(text: &str, params: &[&str]) -> Result<Self> {
        let known = || params.iter().copied().chain(LISTS).chain(OTHERS);
        let (mut pieces, mut done) = (Vec::new(), 0);
        for found in BRACES.captures_iter(text) {
            let Some(name) = found.get(1).or(found.get(2)).map(|name| name.as_str()) else { continue };
            let is_known = known().any(|known| known == name);
            let is_word = name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
            let formatted = name
                .split_once(':')
                .and_then(|(start, _)| known().find(|known| *known == start))
                .filter(|_| !name.contains(' '));
            let piece = match near_miss(name, known()).filter(|_| is_word || is_known).or(formatted) {
                None => continue,
                Some(_) if found.get(1).is_some() => Piece::Text(format!("{{{name}}}")),
                Some(_) if is_known => Piece::Name(name.to_owned()),
                Some(meant) => {
                    let fix = format!("did you mean {{{meant}}}? To pass it as it is, write {{{{{name}}}}}");
                    return Err(Kind::Input.because(format!("{{{name}}} is not a placeholder; {fix}")));
                }
            };
            pieces.extend([Piece::Text(text[done..found.get_match().start()].to_owned()), piece]);
            done = found.get_match().end();
        }
        pieces.push(Piece::Text(text[done..].to_owned()));
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        Ok(Self(pieces))
    }

    pub fn names(&self, wanted: &str) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Name(name) if name == wanted))
    }

    /// Whether it passes on the value of `param`.
    pub fn passes(&self, param: &str) -> bool {
        [param, "json"].iter().chain(&LISTS).any(|name| self.names(name))
    }

    /// Whether it is one word that is there only for inactive parameters.
    fn is_idle(&self, values: &Values) -> bool {
        let is_moot = |piece: &Piece| match piece {
            Piece::Text(text) => !text.contains(char::is_whitespace),
            Piece::Name(name) => values.is_inactive(name),
        };
        self.0.iter().all(is_moot) && self.0.iter().any(|piece| matches!(piece, Piece::Name(_)))
    }

    fn as_option(&self) -> Option<&str> {
        match &self.0[..] {
            [Piece::Text(text)] if text.starts_with('-') && !text.contains('=') && text != "--" => Some(text),
            _ => None,
        }
    }

    /// A list that stands alone becomes several arguments. `option` is the one before it, if any.
    fn arguments(&self, values: &Values, option: Option<&str>) -> Result<Vec<String>> {
        let has_shell_syntax = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains(|it: char| it.is_whitespace() || ";&|<>`".contains(it)));
        // As in `sh -c` and `bash -lc`.
        let is_script =
            self.0.iter().any(has_shell_syntax) || option.is_some_and(|it| it.ends_with('c') && !it.starts_with("--"));
        match &self.0[..] {
            [Piece::Name(name)] if let Some(list) = values.list(name) => Ok(list),
            _ => Ok(vec![self.fill_as(is_script, values)?]),
        }
    }

    /// A file may be a script, or other input that is split at spaces.
    pub fn fill(&self, values: &Values) -> Result<String> {
        self.fill_as(true, values)
    }

    fn fill_as(&self, is_script: bool, values: &Values) -> Result<String> {
        let mut filled = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Name(name) if let Some(path) = values.path(name) => {
                    let study_folder = values.trial_dir.parent().expect("a trial's folder is in its study's");
                    let path =
                        if is_script { plain_path::in_script(&filled, path, study_folder)? } else { path.into() };
                    filled += &path.to_string_lossy();
                }
                Piece::Name(name) => filled += &values.text(name)?,
            }
        }
        Ok(filled)
    }
}

/// An argument for an inactive parameter is left out, and so is the option that it is the value of.
pub fn command_line(arguments: &[Template], values: &Values) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let takes = |option: &str, next: &Template| match &next.0[..] {
            [Piece::Name(_)] => true,
            [Piece::Text(text), ..] if text.starts_with('-') => false,
            // As in `-v x={x}` and `--set a={a} --set b={b}`, but not `--verbose x={x}`.
            _ => option.len() == 2 || arguments.iter().filter(|other| other.as_option() == Some(option)).count() > 1,
        };
        let pair = argument.as_option().zip(arguments.get(index + 1));
        if !argument.is_idle(values) && !pair.is_some_and(|(option, next)| next.is_idle(values) && takes(option, next))
        {
            let option = arguments[..index].last().and_then(Template::as_option);
            words.extend(argument.arguments(values, option)?);
        }
    }
    Ok(words)
}

impl Values<'_> {
    fn is_inactive(&self, name: &str) -> bool {
        !self.params.contains_key(name) && !LISTS.contains(&name) && !OTHERS.contains(&name)
    }

    fn list(&self, name: &str) -> Option<Vec<String>> {
        let listing =
            [Listing::Args, Listing::Flags, Listing::Overrides][LISTS.iter().position(|list| *list == name)?];
        (!self.params.contains_key(name)).then(|| listing.words(self.params))
    }

    fn path(&self, name: &str) -> Option<&Path> {
        match name {
            _ if self.params.contains_key(name) => None,
            "trial_dir" => Some(self.trial_dir),
            "result" => Some(self.result),
            _ => None,
        }
    }

    fn text(&self, name: &str) -> Result<String> {
        if let Some(list) = self.list(name) {
            // Within a longer argument only a shell can split it again, so it is quoted for one.
            return shlex::try_join(list.iter().map(String::as_str)).map_err(|error| Kind::Input.because(error));
        }
        Ok(match (self.params.get(name), name) {
            (Some(value), _) => display_value(value),
            (_, "json") => Value::Object(self.params.clone()).to_string(),
            (_, "trial_id") => self.trial_id.to_string(),
            (_, "port") => {
                let free = TcpListener::bind(("127.0.0.1", 0)).and_then(|listener| listener.local_addr());
                let free = free.map_err(|error| Kind::Other.because(format!("no free port for {{port}}: {error}")))?;
                self.port.get_or_init(|| free.port()).to_string()
            }
            _ => String::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn expand(text: &str) -> Result<Vec<String>> {
        let params = json!({ "lr": 0.01, "layers": 6, "bn": true, "amp": false, "note": "a b; {lr}" });
        let params = params.as_object().unwrap();
        let values = Values {
            params,
            trial_id: 7,
            trial_dir: Path::new("/t"),
            result: Path::new("/t/r"),
            port: OnceCell::new(),
        };
        Template::parse(text, &params.keys().map(String::as_str).collect::<Vec<_>>())?.arguments(&values, None)
    }

    #[test]
    fn every_placeholder_is_filled() {
        for (text, expected) in [
            ("--size={layers}x{layers}", &["--size=6x6"][..]),
            ("{note}", &["a b; {lr}"]),
            ("{args}", &["--lr=0.01", "--layers=6", "--bn=true", "--amp=false", "--note=a b; {lr}"]),
            ("{flags}", &["--lr=0.01", "--layers=6", "--bn", "--note=a b; {lr}"]),
            ("{overrides}", &["lr=0.01", "layers=6", "bn=true", "amp=false", "note='a b; {lr}'"]),
            ("{json}", &[r#"{"lr":0.01,"layers":6,"bn":true,"amp":false,"note":"a b; {lr}"}"#]),
            ("{trial_dir}/{trial_id} {result}", &["/t/7 /t/r"]),
            (r#"{"opt":{"lr":{lr}}}"#, &[r#"{"opt":{"lr":0.01}}"#]),
            ("", &[""]),
        ] {
            assert_eq!(expand(text).unwrap(), expected);
        }
        let ports = expand("{port} {port}").unwrap().remove(0);
        let (first, second) = ports.split_once(' ').unwrap();
        assert!(first == second && first.parse::<u16>().unwrap() > 0);
    }

    #[test]
    fn a_list_inside_a_shell_script_splits_back_into_the_same_words() {
        assert_eq!(shlex::split(&expand(" {args}").unwrap()[0]).unwrap(), expand("{args}").unwrap());
    }

    #[test]
    fn other_braces_pass_and_near_misses_are_refused() {
        for text in ["{print $1}", "{}", "${lr}", "{{.Name}}", "{x}", "{0..9}", "{"] {
            assert_eq!(expand(text).unwrap(), [text]);
        }
        assert_eq!(expand("{{lr}} {{layer}}").unwrap(), ["{lr} {layer}"]);
        for (text, meant) in [
            ("{layer}", "{layers}"),
            ("{LR}", "{lr}"),
            ("{lrr}", "{lr}"),
            ("{lr:.3f}", "{lr}"),
            ("{trial-dir}", "{trial_dir}"),
        ] {
            assert!(expand(text).unwrap_err().message.contains(&format!("did you mean {meant}?")));
        }
    }
}
