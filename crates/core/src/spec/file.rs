//! Reads the text of a study file, in TOML, YAML or JSON.

use std::marker::PhantomData;
use std::path::Path;

use serde::de::DeserializeSeed;
use serde_json::Value;

use super::locate::FailAt;
use super::{Launch, Spec, sweep};
use crate::{is_invisible, name_invisible};

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {problem}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct SpecFileError {
    pub file: String,
    pub line: Option<usize>,
    pub problem: String,
}

#[derive(Clone, Copy)]
enum Format {
    Toml,
    Yaml,
    Json,
}

/// A parser's complaint, and its line.
type Fault = (String, Option<usize>);

fn yaml_fault(error: &serde_saphyr::Error) -> Fault {
    (error.render_with_formatter(&serde_saphyr::UserMessageFormatter), error.location().map(|at| at.line() as usize))
}

impl Format {
    fn read<S: for<'de> DeserializeSeed<'de, Value = T>, T>(self, text: &str, seed: S) -> Result<T, Fault> {
        match self {
            Self::Toml => {
                toml::Deserializer::parse(text).and_then(|parser| seed.deserialize(parser)).map_err(|error| {
                    let line =
                        error.span().map(|span| text.bytes().take(span.start).filter(|&b| b == b'\n').count() + 1);
                    (error.message().to_owned(), line)
                })
            }
            Self::Yaml => {
                // YAML 1.2: `no` and `on` are words, which choices often are.
                let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
                serde_saphyr::with_deserializer_from_str_with_options(text, options, |parser| seed.deserialize(parser))
                    .map_err(|error| yaml_fault(&error))
            }
            Self::Json => {
                // JSON is YAML too, and only that parser notices a repeated key, which would drop a parameter.
                if let Err(error) = serde_saphyr::from_str::<Value>(text)
                    && let repeated @ serde_saphyr::Error::DuplicateMappingKey { .. } = error.without_snippet()
                {
                    return Err(yaml_fault(repeated));
                }
                let mut parser = serde_json::Deserializer::from_str(text);
                let value = seed.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
                value.map_err(|error| (error.to_string(), Some(error.line())))
            }
        }
    }
}

impl Spec {
    /// The largest study file, in bytes.
    pub const LARGEST_FILE: usize = 1 << 20;
}

#[derive(Debug)]
pub struct StudyFile {
    pub spec: Spec,
    /// If it is a W&B sweep.
    pub launch: Option<Launch>,
}

impl StudyFile {
    /// Validates `text`, which was read from `path`. The extension gives the format, and the stem the default name.
    pub fn read(path: &Path, text: &str) -> Result<Self, SpecFileError> {
        let text = text.trim_start_matches('\u{feff}');
        let error = |(mut problem, line): Fault| {
            if !problem.contains(is_invisible) {
                problem += &invisible_suspect(text, line);
            }
            SpecFileError { file: path.display().to_string(), line, problem }
        };
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Format::Toml,
            Some("yaml" | "yml") => Format::Yaml,
            Some("json") => Format::Json,
            _ => return Err(error(("a study file's name ends in .toml, .yaml or .json".into(), None))),
        };
        let document = format.read(text, PhantomData::<Value>).map_err(error)?;
        let spec = Spec::from_json(&document, &path.file_stem().unwrap_or_default().to_string_lossy());
        let launch = || sweep::is_sweep(&document).then(|| Launch::read(&document)).transpose();
        spec.and_then(|spec| Ok(Self { spec, launch: launch()? })).map_err(|fault| {
            let line = (!fault.path.is_empty()).then(|| format.read(text, FailAt(&fault.path)).err()?.1).flatten();
            error((fault.to_string(), line))
        })
    }
}

/// Names an invisible character outside comments: on the line of the fault, or else on any, since in YAML one changes
/// what its neighbours mean.
fn invisible_suspect(text: &str, faulty: Option<usize>) -> String {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default()).zip(1..);
    match lines.filter(|(line, _)| line.contains(is_invisible)).min_by_key(|&(_, number)| Some(number) != faulty) {
        Some((line, number)) if Some(number) == faulty => name_invisible(line),
        Some((line, number)) => format!("; see also line {number}{}", name_invisible(line)),
        None => String::new(),
    }
}
