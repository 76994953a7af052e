//! Lists trials.

use krige_core::{Params, Spec, Trial, TrialId, TrialState};
use krige_proto::{self as wire, space_stamp};

use crate::{Client, Kind, Result};

impl Client {
    /// A page of the trials after `after_id` that are in one of `states` (or any), and whether more follow.
    pub async fn page(
        &self,
        spec: &Spec,
        after_id: TrialId,
        limit: u32,
        states: &[TrialState],
    ) -> Result<(Vec<Trial>, bool)> {
        let states = states.iter().map(|&state| wire::TrialState::from(state).into()).collect();
        self.list(
            spec,
            wire::ListTrialsRequest { study: spec.name.clone(), after_id, limit, states, ..Default::default() },
        )
        .await
    }

    async fn list(&self, spec: &Spec, request: wire::ListTrialsRequest) -> Result<(Vec<Trial>, bool)> {
        let request = wire::ListTrialsRequest { space_stamp: Some(space_stamp(spec)), ..request };
        let page = self.call(&request, |mut stub, request| async move { stub.list_trials(request).await }).await?;
        let from_wire = |mut trial: wire::Trial| {
            let packed = spec.space.at(&std::mem::take(&mut trial.coordinates));
            let mut trial: Trial<Params> = trial.try_into()?;
            let point =
                packed.unwrap_or_else(|| spec.space.place(spec.space.in_order(std::mem::take(&mut trial.params))));
            Ok(trial.into_params(point))
        };
        Ok((page.trials.into_iter().map(from_wire).collect::<Result<_>>()?, page.more))
    }

    /// Visits every trial after `after_id` in one of `states` (or any) in order of id, holding one page at a time.
    pub async fn for_each_trial(
        &self,
        spec: &Spec,
        mut after_id: TrialId,
        states: &[TrialState],
        mut visit: impl FnMut(Trial) -> Result<()>,
    ) -> Result<()> {
        loop {
            let (trials, more) = self.page(spec, after_id, 0, states).await?;
            after_id = trials.last().map_or(after_id, |trial| trial.id);
            trials.into_iter().try_for_each(&mut visit)?;
            if !more {
                return Ok(());
            }
        }
    }

    pub async fn trial(&self, spec: &Spec, id: TrialId) -> Result<Trial> {
        let trial = self.page(spec, id.saturating_sub(1), 1, &[]).await?.0.pop().filter(|trial| trial.id == id);
        trial.ok_or_else(|| Kind::Missing.because(format!("study `{}` has no trial {id}", spec.name)))
    }

    /// The id of a trial's latest attempt, for a caller that knows only the trial's.
    pub async fn latest_attempt(&self, spec: &Spec, id: TrialId) -> Result<String> {
        let attempt = self.trial(spec, id).await?.attempts.pop();
        attempt.map(|attempt| attempt.id).ok_or_else(|| Kind::Input.because(format!("trial {id} was never handed out")))
    }

    /// All the best trials, in order of their objectives.
    pub async fn best(&self, spec: &Spec) -> Result<Vec<Trial>> {
        let mut best: Vec<Trial> = Vec::new();
        loop {
            let (study, after_id) = (spec.name.clone(), best.last().map_or(0, |last| last.id));
            let (trials, more) = self
                .list(spec, wire::ListTrialsRequest { study, after_id, only_best: true, ..Default::default() })
                .await?;
            best.extend(trials);
            if !more {
                best.sort_by(|a, b| {
                    spec.losses(&a.metrics).partial_cmp(&spec.losses(&b.metrics)).expect("results are finite")
                });
                return Ok(best);
            }
        }
    }
}
