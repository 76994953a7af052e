//! The command line's grammar and help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use humantime::parse_duration;

use crate::Listen;

/// Finds the best settings of an expensive program, on as many machines as you have.
#[derive(Parser)]
#[command(name = "krige", bin_name = "krige", version)]
#[command(after_help = "Example:\n  krige run study.toml -j 8 -- python train.py --lr {lr} --layers {layers}")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Holds the store, trial logs and connection.json [default: $KRIGE_DIR, or .krige]
    #[arg(long, global = true, display_order = 100)]
    pub dir: Option<PathBuf>,
    /// A coordinator's connection.json; or set KRIGE_ADDRESS, KRIGE_TOKEN and KRIGE_CA
    #[arg(long, global = true, value_name = "FILE", display_order = 101)]
    pub connect: Option<PathBuf>,
    /// How messages on stderr are written
    #[arg(long, global = true, value_enum, value_name = "FORMAT", default_value_t = LogFormat::Text, ignore_case = true)]
    #[arg(env = "KRIGE_LOG_FORMAT", display_order = 102)]
    pub log_format: LogFormat,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create or resume a study, and run its trials on this machine
    Run {
        /// The study file: TOML, YAML or JSON; or a W&B sweep
        file: PathBuf,
        #[command(flatten)]
        work: Work,
        #[command(flatten)]
        listen: Listen,
    },
    /// Be the coordinator, for workers anywhere
    Serve {
        /// Keep the studies in PostgreSQL, where several coordinators stand by for each other [default: SQLite in --dir]
        #[arg(long, value_name = "postgres://...", env = "KRIGE_STORE", hide_env_values = true)]
        store: Option<String>,
        #[command(flatten)]
        listen: Listen,
    },
    /// Create a study from its file, or apply its changed limits
    Create {
        /// The study file: TOML, YAML or JSON; or a W&B sweep
        file: PathBuf,
    },
    /// Apply any change in a study's file, and keep its trials
    Update {
        file: PathBuf,
        /// The value that earlier trials had for a new parameter
        #[arg(long, value_name = "PARAM=VALUE")]
        was: Vec<String>,
    },
    /// Run a study's trials for a coordinator
    Work {
        /// The study's name; or with no command, its W&B sweep file
        name: String,
        #[command(flatten)]
        work: Work,
    },
    /// List the studies
    List {
        /// Print a JSON line for each study
        #[arg(long)]
        json: bool,
    },
    /// Show how a study is going, and why anything waits
    Status(Look),
    /// Show the best trial, or the Pareto front
    Best(Look),
    /// Print a link that logs you in to the live pages; with no coordinator running, serve them
    Dashboard {
        /// The study to open [default: the list of all]
        name: Option<String>,
        /// A link for others, which cannot change anything
        #[arg(long)]
        read_only: bool,
    },
    /// Write the same pages as one HTML file that opens offline
    Report {
        name: String,
        /// - is stdout [default: NAME-report.html]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Include the ends of failed trials' logs, which may hold secrets; only you can then read the file
        #[arg(long)]
        logs: bool,
    },
    /// Show how much each parameter matters
    Importance(Look),
    /// Show what the model expects at any points, with an interval
    Predict(Predict),
    /// Take points to evaluate yourself
    Ask {
        name: String,
        /// How many points
        #[arg(short = 'n', long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_000_000))]
        count: u32,
        /// csv has blank columns for the results; `tell NAME FILE` takes it back
        #[arg(long, value_enum, default_value_t = Format::Jsonl, ignore_case = true)]
        format: Format,
    },
    /// Report the result of a point taken with `ask`, or hand back a filled-in batch
    Tell(Tell),
    /// Give running trials back untried, for someone else to run
    Release {
        name: String,
        /// [default: all that were taken with `ask`]
        ids: Vec<u32>,
    },
    /// Queue failed trials again, as after mending the program; search forgets that they failed
    Retry {
        name: String,
        /// [default: all that failed]
        ids: Vec<u32>,
    },
    /// Have the next free worker try a point of your own; prints its trial's id
    Queue {
        name: String,
        #[arg(value_name = "PARAM=VALUE", required_unless_present = "best")]
        params: Vec<String>,
        /// Parameters that are left out are as in the best trial
        #[arg(long)]
        best: bool,
    },
    /// Stop running trials, or withdraw queued ones
    Stop {
        name: String,
        #[arg(required = true)]
        ids: Vec<u32>,
    },
    /// Write every trial to stdout
    Export {
        name: String,
        #[arg(long, value_enum, default_value_t = Format::Jsonl, ignore_case = true)]
        format: Format,
        /// Only the best trial, or the Pareto front
        #[arg(long)]
        best: bool,
    },
    /// Take in earlier results: an export, Optuna's CSV, or a sheet with a column for each parameter and metric
    Import {
        name: String,
        file: PathBuf,
        /// Let a row replace the result of the trial that it names, or an earlier result at its point
        #[arg(long)]
        correct: bool,
        /// Let a row count beside an earlier result at its point, as a repeat of that experiment
        #[arg(long, conflicts_with = "correct")]
        repeat: bool,
    },
    /// Write a whole study to stdout, as a file that `restore` takes into any store
    Backup { name: String },
    /// Create a study from its backup
    Restore {
        /// The backup; - is stdin
        #[arg(default_value = "-")]
        file: PathBuf,
    },
    /// Print what a trial printed
    Logs {
        name: String,
        id: u32,
        /// Which attempt, from 1 [default: the latest]
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
    },
    /// Start no more trials for now; running ones go on, and workers wait
    Pause { name: String },
    /// Go on after a pause
    Resume { name: String },
    /// Remove a study from the store; its backup is kept in --dir
    Delete {
        name: String,
        /// Keep no backup
        #[arg(long)]
        no_backup: bool,
    },
    /// Print a shell's completions, as for: source <(krige completions bash)
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Look {
    pub name: String,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Predict {
    pub name: String,
    /// One point, such as lr=0.01 layers=6
    #[arg(value_name = "PARAM=VALUE", required_unless_present_any = ["file", "best"])]
    pub params: Vec<String>,
    /// Many points: a sheet with a column for each parameter, or JSON lines with `params`
    #[arg(long, conflicts_with = "params")]
    pub file: Option<PathBuf>,
    /// Parameters that are left out are as in the best trial
    #[arg(long, conflicts_with = "file")]
    pub best: bool,
    /// The chance that the interval holds the truth
    #[arg(long, default_value_t = 0.95)]
    pub level: f64,
    /// Print a JSON line for each point
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Tell {
    pub name: String,
    /// A trial's id; or a file with an `id` column and the results, in which blank rows stay pending
    #[arg(value_name = "ID|FILE")]
    pub subject: PathBuf,
    /// Results, such as loss=0.31; a lone number is the objective's
    #[arg(value_name = "METRIC=VALUE", allow_negative_numbers = true)]
    pub metrics: Vec<String>,
    /// The trial failed; search will avoid its neighbourhood
    #[arg(long, value_name = "REASON", num_args = 0..=1, default_missing_value = "reported as failed", conflicts_with = "metrics")]
    pub fail: Option<String>,
    /// Replace a result that was told before
    #[arg(long)]
    pub correct: bool,
    /// These are the values part of the way, at this step; prints `stop` or `continue`
    #[arg(long, value_name = "N", conflicts_with_all = ["fail", "correct"])]
    pub step: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Work {
    /// How many trials to run at once
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=4096))]
    pub jobs: u16,
    /// Also keep the printed value NAME; with a regex, take NAME from its first group
    #[arg(long, value_name = "NAME[=REGEX]")]
    pub metric: Vec<String>,
    /// Fill this file's placeholders into a copy in each trial's directory
    #[arg(long, value_name = "FILE")]
    pub template: Vec<PathBuf>,
    /// Copy this directory into each trial's, and run the command there; templates inside it keep their place
    #[arg(long, value_name = "DIR")]
    pub case: Option<PathBuf>,
    /// Give each trial this many of the devices in CUDA_VISIBLE_DEVICES
    #[arg(long, value_name = "N")]
    pub gpus_per_trial: Option<usize>,
    /// Take no more than this many trials
    #[arg(long, value_name = "N")]
    pub max_trials: Option<u32>,
    /// Take no new trial after this long, such as 4h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub max_time: Option<Duration>,
    /// Leave after this long with nothing to run
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub max_idle: Option<Duration>,
    /// How long a trial has between a signal to stop and being killed
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "10s")]
    pub grace: Duration,
    /// The program for each trial. Placeholders: {PARAM}, {args}, {flags}, {overrides}, {json}, {trial_id},
    /// {trial_dir}, {result}, {port} [default: a sweep's own]
    #[arg(last = true)]
    pub command: Vec<String>,
}
