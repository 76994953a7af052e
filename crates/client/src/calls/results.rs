//! Results in bulk, in and out.

use std::sync::Arc;

use krige_core::{Metrics, Params, Spec, Trial, TrialId, TrialState};
use krige_proto::{self as wire, params_to_wire};

use crate::connection::Stub;
use crate::{Client, Kind, Result, request_id};

impl Client {
    /// Adds earlier results. All are checked before any is sent, since they may take several messages.
    pub async fn add(&self, spec: &Spec, results: Vec<(Params, Metrics)>) -> Result<()> {
        for ((params, metrics), number) in results.iter().zip(1..) {
            spec.check_earlier_result(number, params, metrics).map_err(|cause| Kind::Input.because(cause))?;
        }
        let to_wire = |(params, metrics)| wire::EarlierResult { params: params_to_wire(params), metrics };
        let mut results = results.into_iter().map(to_wire).peekable();
        while results.peek().is_some() {
            let (results, _) = wire::page(&mut results, usize::MAX);
            let request = wire::AddTrialsRequest { study: spec.name.clone(), request_id: request_id(), results };
            self.call(&request, |mut stub, request| async move { stub.add_trials(request).await }).await?;
        }
        Ok(())
    }

    /// A page of the trials after `after_id` that are in one of `states` (or any), and whether more follow.
    pub async fn page(
        &self,
        spec: &Spec,
        after_id: TrialId,
        limit: u32,
        states: &[TrialState],
    ) -> Result<(Vec<Trial<Params>>, bool)> {
        let states = states.iter().map(|&state| wire::TrialState::from(state).into()).collect();
        self.list(spec, wire::ListTrialsRequest { study: spec.name.clone(), after_id, limit, states, only_best: false })
            .await
    }

    async fn list(&self, spec: &Spec, request: wire::ListTrialsRequest) -> Result<(Vec<Trial<Params>>, bool)> {
        let page = self.call(&request, |mut stub, request| async move { stub.list_trials(request).await }).await?;
        let from_wire = |trial: wire::Trial| {
            let trial: Trial<Params> = trial.try_into()?;
            Ok(Trial { params: spec.space.in_order(trial.params), ..trial })
        };
        Ok((page.trials.into_iter().map(from_wire).collect::<Result<_>>()?, page.more))
    }

    /// Visits every trial in one of `states` (or any) in order of id, holding one page at a time.
    pub async fn for_each_trial(
        &self,
        spec: &Spec,
        states: &[TrialState],
        mut visit: impl FnMut(Trial<Params>) -> Result<()>,
    ) -> Result<()> {
        let mut after_id = 0;
        loop {
            let (trials, more) = self.page(spec, after_id, 0, states).await?;
            after_id = trials.last().map_or(after_id, |trial| trial.id);
            trials.into_iter().try_for_each(&mut visit)?;
            if !more {
                return Ok(());
            }
        }
    }

    pub async fn trial(&self, spec: &Spec, id: TrialId) -> Result<Trial<Params>> {
        let trial = self.page(spec, id.saturating_sub(1), 1, &[]).await?.0.pop().filter(|trial| trial.id == id);
        trial.ok_or_else(|| Kind::Missing.because(format!("study `{}` has no trial {id}", spec.name)))
    }

    /// The id of a trial's latest attempt, for a caller that knows only the trial's.
    pub async fn latest_attempt(&self, spec: &Spec, id: TrialId) -> Result<String> {
        let attempt = self.trial(spec, id).await?.attempts.pop();
        attempt.map(|attempt| attempt.id).ok_or_else(|| Kind::Input.because(format!("trial {id} was never handed out")))
    }

    /// All the best trials, in order of their objectives.
    pub async fn best(&self, spec: &Spec) -> Result<Vec<Trial<Params>>> {
        let mut best: Vec<Trial<Params>> = Vec::new();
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

    pub async fn import(
        &self,
        study: &str,
        results: Vec<wire::ImportedResult>,
        correct: bool,
    ) -> Result<wire::ImportResultsResponse> {
        let (mut results, mut pages) = (results.into_iter().peekable(), Vec::new());
        while pages.is_empty() || results.peek().is_some() {
            pages.push(wire::ImportResultsRequest {
                study: study.into(),
                correct,
                results: wire::page(&mut results, usize::MAX).0,
            });
        }
        let send = |mut stub: Stub, pages: Arc<Vec<wire::ImportResultsRequest>>| async move {
            stub.import_results(futures_util::stream::iter((0..pages.len()).map(move |index| pages[index].clone())))
                .await
        };
        self.call(&Arc::new(pages), send).await
    }
}
