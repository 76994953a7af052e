//! The rule `auto`: a trial goes on while the rest of it is a better use of its worker than a new point.

use krige_core::{Lie, SearchOptions, Strategy, TrialId, dominates};
use krige_gp::{Prediction, Singular};
use rand::SeedableRng;

use crate::Random;
use crate::acquisition::Caution;
use crate::batch::Liar;
use crate::policy::Searcher;
use crate::space::columns;

/// So many of the latest pending trials are assumed while the best new point is looked for.
const MOST_ASSUMED: usize = 64;

/// The best new point, which a running trial must match.
#[derive(Clone, Copy)]
pub struct Rival {
    /// The logarithm of its expected improvement, less what its risks and its cost take off.
    worth: f64,
    seconds: f64,
    /// It stands until there are more results or points than these.
    found_at: (usize, usize),
}

/// How a running trial is expected to end.
struct Prospect {
    id: TrialId,
    /// For each of the surrogate's surfaces.
    predictions: Vec<Prediction>,
    /// The objectives' expected targets; `None` if it is expected to break a constraint.
    targets: Option<Vec<f64>>,
}

impl Searcher {
    /// For each trial, at its step, the evidence against it if it should stop.
    pub(super) fn weigh(&mut self, trials: &[(TrialId, f64)]) -> Result<Vec<Option<String>>, Singular> {
        self.surrogate.update(&self.history, &self.around_fit)?;
        if self.surrogate.objectives().iter().any(|model| model.members.is_empty()) {
            return Ok(vec![None; trials.len()]);
        }
        let prospects = self.prospects();
        let front = self.surrogate.front(&self.history);
        let mut rng = Random::seed_from_u64(self.seed);
        rng.set_stream(!(self.history.used.len() as u64));
        // Whatever the strategy, expected improvement is the measure that can be set against a cost.
        let options = SearchOptions { strategy: Strategy::Ei, ..self.spec.search.clone() };
        let mut liar = Liar::new(&options, Lie::Believer, &self.history, &mut self.surrogate, &mut rng)?;
        let expected = || prospects.iter().filter_map(|prospect| prospect.targets.as_ref());
        expected().for_each(|targets| liar.acquisition.merit.assume(targets));
        let rival = self.rival(&mut liar, &mut rng)?;
        liar.acquisition.set_caution(Caution::Running, &self.surrogate);

        let (tuning, progress) = (&self.surrogate.tuning, &self.history.progress);
        let can_finish = rival.seconds < self.history.allowance;
        let bar = rival.worth + if can_finish { tuning.rival_weight } else { tuning.last_rival_weight }.ln();
        let direction = liar.acquisition.merit.direction(&mut rng);
        let finding = |&(id, step): &(TrialId, f64)| {
            let prospect = prospects.iter().find(|prospect| prospect.id == id)?;
            let others = || front.members().iter().map(|(_, targets)| targets).chain(expected());
            let is_expected_to_win = |own: &Vec<f64>| !others().any(|other| dominates(other, own));
            let predictions = Vec::from_iter(prospect.predictions.iter().map(|&prediction| vec![prediction]));
            let worth = -liar.acquisition.costs(&predictions, &direction)[0];
            let rest = if progress.whole().is_some() { 1.0 - progress.share(step) } else { 1.0 };
            let stops = worth - rest.ln() < bar && !prospect.targets.as_ref().is_some_and(is_expected_to_win);
            stops.then(|| self.evidence(prospect))
        };
        Ok(trials.iter().map(finding).collect())
    }

    /// Of the running trials that the models heed.
    fn prospects(&self) -> Vec<Prospect> {
        let (history, objectives) = (&self.history, self.surrogate.objectives());
        let ids = Vec::from_iter(history.progress.heeded().map(|(id, _)| id));
        let points = columns(history.cube.dim(), ids.iter().map(|id| history.pending[id].as_slice()));
        let mut predictions = Vec::from_iter(objectives.iter().map(|model| model.forecasts(history, &ids)));
        predictions.extend(self.surrogate.surfaces()[objectives.len()..].iter().map(|it| it.predict(points.as_ref())));
        let prospect = |(j, &id): (usize, &TrialId)| {
            let predictions = Vec::from_iter(predictions.iter().map(|all| all[j]));
            let (ends, limits) = predictions[..self.surrogate.models().count()].split_at(objectives.len());
            let is_feasible = limits.iter().all(|gap| gap.mean <= 0.0);
            Prospect { id, targets: is_feasible.then(|| ends.iter().map(|end| end.mean).collect()), predictions }
        };
        ids.iter().enumerate().map(prospect).collect()
    }

    fn rival(&mut self, liar: &mut Liar, rng: &mut Random) -> Result<Rival, Singular> {
        let Self { history, surrogate, judge, .. } = self;
        let found_at = (history.len(), history.used.len());
        if let Some(rival) =
            judge.rival.filter(|rival| rival.found_at == found_at && krige_gp::knob("FRESH", 0.0) == 0.0)
        {
            return Ok(rival);
        }
        let pending = Vec::from_iter(history.pending.values().rev().take(MOST_ASSUMED).cloned());
        liar.assume(history, surrogate, &pending)?;
        // With no point left to try, nothing is a better use of a worker.
        let mut rival = Rival { worth: f64::NEG_INFINITY, seconds: 0.0, found_at };
        if let Some(position) = liar.choose(history, surrogate, rng) {
            let point = columns(history.cube.dim(), [position.as_slice()]);
            let predictions = Vec::from_iter(surrogate.surfaces().iter().map(|it| it.predict(point.as_ref())));
            liar.acquisition.set_caution(Caution::Running, surrogate);
            rival.worth = -liar.acquisition.costs(&predictions, &liar.acquisition.merit.direction(rng))[0];
            rival.seconds = surrogate.cost().map_or(0.0, |cost| cost.predict(point.as_ref())[0].mean.exp());
        }
        Ok(*judge.rival.insert(rival))
    }

    fn evidence(&self, prospect: &Prospect) -> String {
        format!("{:?}", prospect.targets)
    }
}
