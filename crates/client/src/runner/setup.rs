//! Checks a command and its options against the study, before any trial is spent on a mistake.

use std::path::{Path, PathBuf};
use std::time::Duration;

use krige_core::{Launch, Param, Spec, Stopping, Word, near_miss};

use super::output::{Pattern, Wanted};
use super::placeholders::Template;
use super::sweep;
use crate::{Kind, Result, read_text};

const LARGEST_TEMPLATE: usize = 64 << 20;

#[derive(Clone)]
pub struct CommandOptions {
    /// The program and its arguments, with placeholders.
    pub command: Vec<String>,
    /// A sweep's, whose command serves if that is empty.
    pub launch: Option<Launch>,
    /// `NAME` or `NAME=REGEX`.
    pub metrics: Vec<String>,
    /// Files with placeholders, each filled into the trial's directory under its own name, or its path in `case`.
    pub templates: Vec<PathBuf>,
    /// A directory that is copied into each trial's, where the command then runs.
    pub case: Option<PathBuf>,
    pub gpus_per_trial: Option<usize>,
    /// The time between asking a trial to stop and killing it.
    pub grace: Duration,
}

pub struct Setup {
    pub command_line: String,
    pub arguments: Vec<Template>,
    pub files: Vec<(PathBuf, Template)>,
    pub case: Option<PathBuf>,
    /// How many of the wanted patterns are objectives that the command must report.
    objectives: usize,
    pub wanted: Wanted,
    /// `CUDA_VISIBLE_DEVICES` for each slot; empty to leave it alone.
    pub gpus: Vec<String>,
    pub grace: Duration,
}

impl Setup {
    pub fn new(options: &CommandOptions, spec: &Spec, slots: usize) -> Result<Self> {
        let params: Vec<&str> = spec.space.names().collect();
        let arguments: Vec<_> =
            options.command.iter().map(|word| Template::parse(word, &params)).collect::<Result<_>>()?;
        let case = options
            .case
            .as_ref()
            .map(|case| case.read_dir().and(case.canonicalize()).map_err(Kind::Input.at(case)))
            .transpose()?;
        let file = |path: &PathBuf| {
            let template =
                Template::parse(&read_text(path, LARGEST_TEMPLATE)?, &params).map_err(Kind::Input.at(path))?;
            let folder = path.with_file_name(".").canonicalize().map_err(Kind::Input.at(path))?;
            let lies_in = |case: &PathBuf| {
                std::path::absolute(path)
                    .is_ok_and(|path| std::path::absolute(case).is_ok_and(|case| path.starts_with(case)))
            };
            if options.case.as_ref().is_some_and(lies_in) && case.as_ref().is_some_and(|case| !folder.starts_with(case))
            {
                return Err(Kind::Input.at(path)(
                    "its folder is a link out of the case, which all trials share; copy that in",
                ));
            }
            let within = case.as_ref().and_then(|case| folder.strip_prefix(case).ok()).unwrap_or(Path::new(""));
            Ok((within.join(path.file_name().unwrap_or_default()), template))
        };
        let files: Vec<_> = options.templates.iter().map(file).collect::<Result<_>>()?;
        if files.iter().enumerate().any(|(index, (name, _))| files[..index].iter().any(|(earlier, _)| earlier == name))
        {
            return Err(Kind::Input.because("two templates have the same file name; rename one"));
        }
        let words = match options.launch.as_ref().filter(|_| arguments.is_empty()) {
            Some(launch) => sweep::check(launch).map(|()| launch.command.iter().map(Word::to_string).collect())?,
            None => options.command.clone(),
        };
        if words.is_empty() {
            return Err(
                Kind::Input.because("give the program for each trial after `--`, as in: -- python train.py {args}")
            );
        }
        let setup = Self {
            command_line: shlex::try_join(words.iter().map(String::as_str))
                .map_err(|error| Kind::Input.because(error))?,
            wanted: wanted(&options.metrics, spec)?,
            objectives: spec.objectives.iter().filter(|objective| objective.name != Spec::DURATION).count(),
            gpus: options.gpus_per_trial.map(|each| share_gpus(each, slots)).transpose()?.unwrap_or_default(),
            grace: options.grace,
            arguments,
            files,
            case,
        };
        if options.launch.is_none() {
            setup.point_out_pitfalls(&options.command, spec);
        }
        Ok(setup)
    }

    fn point_out_pitfalls(&self, command: &[String], spec: &Spec) {
        let unpassed: Vec<&str> = spec.space.names().filter(|param| !self.passes(param)).collect();
        if !unpassed.is_empty() {
            tracing::info!("no placeholder passes {:.200}, so the command must read KRIGE_PARAMS", unpassed.join(", "));
        }
        for (name, _) in self.files.iter().filter(|_| self.case.is_none()) {
            tracing::info!("each trial's filled template is {{trial_dir}}/{}", name.display());
        }
        let may_be_empty = |param: &&Param| {
            param.domain.coordinate(&"".into()).is_some() && command.contains(&format!("{{{}}}", param.name))
        };
        for Param { name, .. } in spec.space.params.iter().filter(may_be_empty) {
            tracing::warn!(
                "{{{name}}} may be an empty argument; to leave it out then, put the command inside sh -c '...'"
            );
        }
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.arguments.iter().chain(self.files.iter().map(|(_, template)| template))
    }

    pub fn passes(&self, param: &str) -> bool {
        self.templates().any(|template| template.passes(param))
    }

    pub fn objectives(&self) -> Vec<&str> {
        self.wanted.patterns[..self.objectives].iter().map(|pattern| pattern.name.as_str()).collect()
    }

    /// The metrics that must be reported; or `duration`, if there is none.
    pub fn judged(&self) -> Vec<&str> {
        self.wanted.patterns[..self.wanted.required.max(1)].iter().map(|pattern| pattern.name.as_str()).collect()
    }
}

fn wanted(options: &[String], spec: &Spec) -> Result<Wanted> {
    let names = spec.distinct_metrics();
    let mut patterns: Vec<_> =
        names.iter().filter(|&name| name != Spec::DURATION).map(|name| Pattern::named(name)).collect();
    let required = patterns.len();
    patterns.extend(spec.uses_duration().then(|| Pattern::exactly(Spec::DURATION)));
    let cost = spec.cost.as_ref().filter(|&cost| !names.contains(cost));
    patterns.extend(cost.map(|cost| Pattern::exactly(cost)));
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
    let step = spec.step_name();
    let step = (step != Stopping::COUNTED_STEP).then(|| Pattern::counter(step));
    let takes_bare_number = spec.lone_objective().is_some_and(|name| name != Spec::DURATION);
    Ok(Wanted { patterns, required, takes_bare_number, step })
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
