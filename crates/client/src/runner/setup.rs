//! Checks a command and its options against the study, before any trial is spent on a mistake.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use krige_core::{Spec, near_miss};

use super::patterns::Pattern;
use super::placeholders::Template;
use super::reading::Wanted;
use crate::{Kind, Result, read_text};

const LARGEST_TEMPLATE: usize = 64 << 20;

pub struct CommandOptions {
    /// The program and its arguments, with placeholders.
    pub command: Vec<String>,
    /// `NAME` or `NAME=REGEX`.
    pub metrics: Vec<String>,
    /// Files with placeholders, each filled into the trial's directory under its own name.
    pub templates: Vec<PathBuf>,
    pub gpus_per_trial: Option<usize>,
    /// The time between asking a trial to stop and killing it.
    pub grace: Duration,
}

pub struct Setup {
    pub command_line: String,
    pub arguments: Vec<Template>,
    pub files: Vec<(OsString, Template)>,
    pub wanted: Wanted,
    /// `CUDA_VISIBLE_DEVICES` for each slot; empty to leave it alone.
    pub gpus: Vec<String>,
    pub grace: Duration,
}

impl Setup {
    pub fn new(options: CommandOptions, spec: &Spec, slots: usize) -> Result<Self> {
        let params: Vec<&str> = spec.space.names().collect();
        let arguments: Vec<_> =
            options.command.iter().map(|word| Template::parse(word, &params)).collect::<Result<_>>()?;
        let file = |path: &PathBuf| {
            let template =
                Template::parse(&read_text(path, LARGEST_TEMPLATE)?, &params).map_err(Kind::Input.at(path))?;
            Ok((path.file_name().unwrap_or_default().to_owned(), template))
        };
        let files: Vec<_> = options.templates.iter().map(file).collect::<Result<_>>()?;
        if files.iter().enumerate().any(|(index, (name, _))| files[..index].iter().any(|(earlier, _)| earlier == name))
        {
            return Err(Kind::Input.because("two templates have the same file name; rename one"));
        }
        let templates = || arguments.iter().chain(files.iter().map(|(_, template)| template));
        let unpassed: Vec<&str> =
            params.iter().copied().filter(|param| !templates().any(|t| t.mentions(param))).collect();
        if !unpassed.is_empty() {
            tracing::info!("no placeholder passes {:.200}, so the command must read KRIGE_PARAMS", unpassed.join(", "));
        }
        Ok(Self {
            command_line: shlex::try_join(options.command.iter().map(String::as_str))
                .map_err(|error| Kind::Input.because(error))?,
            wanted: wanted(&options.metrics, spec)?,
            gpus: options.gpus_per_trial.map(|each| share_gpus(each, slots)).transpose()?.unwrap_or_default(),
            grace: options.grace,
            arguments,
            files,
        })
    }

    pub fn objectives(&self) -> Vec<&str> {
        self.wanted.patterns[..self.wanted.objectives].iter().map(|pattern| pattern.name.as_str()).collect()
    }
}

fn wanted(options: &[String], spec: &Spec) -> Result<Wanted> {
    let mut patterns: Vec<Pattern> = spec.objectives.iter().map(|objective| Pattern::named(&objective.name)).collect();
    for option in options {
        if !(1..=Spec::LONGEST_NAME).contains(&option.find('=').unwrap_or(option.len())) {
            return Err(Kind::Input.because("--metric takes NAME or NAME=REGEX"));
        }
        let pattern = Pattern::from_option(option)?;
        match patterns.iter_mut().find(|known| known.name == pattern.name) {
            Some(known) => *known = pattern,
            None => {
                if let Some(meant) =
                    near_miss(&pattern.name, spec.objectives.iter().map(|objective| objective.name.as_str()))
                {
                    tracing::warn!("--metric {} is kept as a further metric; the objective is `{meant}`", pattern.name);
                }
                patterns.push(pattern);
            }
        }
    }
    Ok(Wanted { patterns, objectives: spec.objectives.len(), step: Pattern::counter("step") })
}

fn share_gpus(each: usize, slots: usize) -> Result<Vec<String>> {
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    let devices: Vec<&str> = visible.split(',').map(str::trim).filter(|device| !device.is_empty()).collect();
    if devices.len() < each.saturating_mul(slots) {
        let problem =
            format!("{slots} trials of {each} GPUs need more than the {} in CUDA_VISIBLE_DEVICES", devices.len());
        return Err(Kind::Input.because(format!("{problem}; list more there, or lower -j")));
    }
    Ok((0..slots).map(|slot| devices[slot * each..][..each].join(",")).collect())
}
