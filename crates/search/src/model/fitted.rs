//! Keeps a GP of one output in step with the history, at a cost that stops growing with it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use krige_core::{SearchOptions, TrialId};
use krige_gp::{Hyper, Prediction, Scale, Singular};

use super::members;
use super::posterior::{Posterior, Process};
use super::recipe::Recipe;
use super::stages::{Rows, ends, with_stages};
use super::targets::Data;
use crate::Tuning;
use crate::history::{History, Output};
use crate::space::columns;

/// With fewer results a fit is quick, and each result changes it, so the request waits for it.
const FEWEST_FOR_BACKGROUND: usize = 50;

type Fitted = Result<Hyper, Singular>;
/// Whoever needs it first runs it: a rayon thread if one is free, and otherwise the request.
type Refit = Arc<LazyLock<Fitted, Box<dyn FnOnce() -> Fitted + Send>>>;

/// Runs the fit that it is given. Search has no clock, so this is how a caller times one.
pub type AroundFit = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

pub fn untimed() -> AroundFit {
    Arc::new(|fit| fit())
}

pub struct Model {
    pub output: Output,
    process: Process,
    recipe: Recipe,
    tuning: Tuning,
    /// The results that the GP holds, in its order.
    pub members: Vec<usize>,
    /// How many of them the GP holds so far, and their values: one each, or a few from each one's curve.
    held: (usize, Vec<f64>),
    /// With one, it is a model of learning curves up to that step.
    horizon: Option<f64>,
    /// The revision of the running trials' progress that it holds after the members.
    progress: u64,
    /// The members' denoised targets. For a stopped trial that is a forecast of its end.
    pub estimates: Vec<f64>,
    /// From an objective's targets back to its losses.
    pub scale: Scale,
    /// How many results, and which revision of them, the model reflects.
    seen: (usize, u64),
    refit: Option<Refit>,
    /// The result counts at which the members are chosen anew, and at which the refit is swapped in.
    /// Counts rather than times keep runs repeatable.
    members_due: usize,
    refit_due: usize,
    /// With it, the request waits for each fit, so that it is of all the results then.
    refit_every: Option<usize>,
    learned_at: usize,
}

impl Model {
    pub fn new(options: &SearchOptions, tuning: &Tuning, history: &History, output: Output) -> Self {
        let horizon = history.progress.horizon().filter(|_| matches!(output, Output::Objective(_)));
        let tuning = &if horizon.is_some() { tuning.for_curves() } else { *tuning };
        let mut recipe = Recipe::for_search(options, tuning, history, output);
        if horizon.is_some() {
            recipe.start = with_stages(recipe.start, tuning);
        }
        Self {
            output,
            process: Process::new(recipe.start.clone()),
            recipe,
            tuning: *tuning,
            members: Vec::new(),
            held: (0, Vec::new()),
            horizon,
            progress: 0,
            estimates: Vec::new(),
            scale: Scale::default(),
            seen: (0, 0),
            refit: None,
            members_due: 0,
            refit_due: 0,
            refit_every: options.refit_every.map(|results| results as usize),
            learned_at: 0,
        }
    }

    pub fn posterior(&self) -> &dyn Posterior {
        &self.process
    }

    pub fn posterior_mut(&mut self) -> &mut dyn Posterior {
        &mut self.process
    }

    pub fn hyper(&self) -> &Hyper {
        self.process.gp.hyper()
    }

    /// Takes in the new results, and drops any running trials that were assumed. Of too many results, it holds
    /// mostly those round the `anchors`.
    pub fn update(&mut self, history: &History, anchors: &[usize], around_fit: &AroundFit) -> Result<(), Singular> {
        self.process.forget_assumed();
        let count = history.len();
        let is_revised = history.revision != self.seen.1;
        let is_due = count >= self.members_due || is_revised;
        let has_progress = self.horizon.is_some() && self.progress != history.progress.revision;
        if count == self.seen.0 && !is_due && !has_progress {
            return Ok(());
        }
        self.progress = history.progress.revision;
        if is_due {
            self.rebuild(history, anchors, is_revised, around_fit.clone())?;
        } else {
            self.members.extend((self.seen.0..count).filter(|&result| history.has(self.output, result)));
        }
        self.seen = (count, history.revision);
        if self.members.is_empty() { Ok(()) } else { self.condition(history) }
    }

    /// Gives the process the members that it lacks, the running trials' curves, and all their targets.
    fn condition(&mut self, history: &History) -> Result<(), Singular> {
        let (members, values) = &mut self.held;
        let kept = values.len();
        self.process.truncate(kept);
        let mut new = Rows::new(history, self.output, self.horizon, &self.tuning);
        new.add_results(&self.members[*members..]);
        *members = self.members.len();
        values.extend(&new.values);
        new.add_running();
        let data = self.recipe.data(&[&values[..kept], &new.values].concat());
        self.process.extend(new.points().as_ref(), &data.targets().heights()[kept..])?;
        let targets = data.targets().values(self.hyper().offset);
        let gp = &mut self.process.gp;
        gp.set_targets(&targets);
        self.estimates = match self.horizon {
            None => gp.denoise(&targets),
            Some(_) => {
                let ends = ends(history.gather(&self.members).as_ref(), |j| history.id(self.members[j]).into());
                gp.means(ends.as_ref(), &gp.weights())
            }
        };
        if let Data::Warped(warp) = data {
            self.scale = warp.scale(self.hyper().offset);
        }
        Ok(())
    }

    /// The targets at which running trials will end, given their own curves. Only a model of curves can say.
    pub fn forecasts(&self, history: &History, trials: &[TrialId]) -> Vec<Prediction> {
        let points = columns(history.cube.dim(), trials.iter().map(|id| history.pending[id].as_slice()));
        self.process.gp.predict(ends(points.as_ref(), |j| trials[j].into()).as_ref())
    }

    /// Makes new members and a new fit due.
    pub fn expire(&mut self) {
        (self.members_due, self.refit_due, self.refit) = (0, 0, None);
    }

    /// Whether its members are explained much better with noise than by any smooth function.
    pub fn has_real_noise(&self, history: &History) -> bool {
        let rows = self.rows(history);
        self.recipe.has_real_noise(self.hyper(), rows.points().as_ref(), &rows.values)
    }

    /// How many results it has seen, unless some have since been taken back.
    pub fn seen(&self, history: &History) -> usize {
        if history.revision == self.seen.1 { self.seen.0 } else { 0 }
    }

    fn rows<'a>(&'a self, history: &'a History) -> Rows<'a> {
        let mut rows = Rows::new(history, self.output, self.horizon, &self.tuning);
        rows.add_results(&self.members);
        rows.add_running();
        rows
    }

    /// Chooses the members anew, and fits them if that is due. The process is left empty.
    fn rebuild(
        &mut self,
        history: &History,
        anchors: &[usize],
        is_revised: bool,
        around_fit: AroundFit,
    ) -> Result<(), Singular> {
        let count = history.len();
        // Many workers bring results faster than any fit could follow.
        let stride = history.concurrency().saturating_sub(self.tuning.members) / 3;
        // After a flood of results, a fit that began before it is out of date.
        let is_current = !is_revised && count < self.refit_due + stride.max(self.members.len() / 4);
        let is_due = count >= self.refit_due || is_revised;
        let refitted =
            self.refit.take_if(|_| is_due).filter(|_| is_current).map(|refit| (**refit).clone()).transpose()?;
        let lengthscales = refitted.as_ref().unwrap_or(self.hyper()).lengthscales();
        self.members = members::choose(history, self.output, anchors, &lengthscales, &self.tuning);
        self.members_due = count + 1;
        self.held = (0, Vec::new());
        if self.members.is_empty() {
            self.process = Process::new(self.hyper().clone());
            return Ok(());
        }
        let rows = self.rows(history);
        let (points, values) = (rows.points(), rows.values);
        let is_large = values.len() >= FEWEST_FOR_BACKGROUND;
        let recipe = self.recipe.clone();
        let new_results = count.saturating_sub(self.learned_at);
        let refine = move |start: &Hyper| {
            let mut fitted = None;
            around_fit(&mut || fitted = Some(recipe.learn(start, points.as_ref(), &values, new_results)));
            fitted.expect("the fit was run")
        };
        let hyper = match refitted {
            None if is_due => refine(self.hyper())?,
            refitted => refitted.unwrap_or_else(|| self.hyper().clone()),
        };
        self.process = Process::new(hyper.clone());
        if is_large {
            self.members_due = count + (self.members.len() / self.tuning.refits_per_doubling.max(1)).max(1);
        }
        if is_due {
            self.learned_at = count;
            match self.refit_every {
                Some(results) => self.refit_due = count + results,
                None if is_large => {
                    self.refit_due = self.members_due.max(count + stride.min(count));
                    self.refit = Some(in_background(move || refine(&hyper)));
                }
                None => {}
            }
        }
        self.members_due = self.members_due.min(self.refit_due.max(count + 1));
        Ok(())
    }
}

fn in_background(work: impl FnOnce() -> Fitted + Send + 'static) -> Refit {
    let refit: Refit = Arc::new(LazyLock::new(Box::new(work)));
    let wanted = Arc::downgrade(&refit);
    // A panic resurfaces in the request that needs the fit; here it would abort the process.
    rayon::spawn(move || drop(catch_unwind(AssertUnwindSafe(|| wanted.upgrade().map(|refit| refit.is_ok())))));
    refit
}
