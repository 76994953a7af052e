//! Creating, changing and looking at studies.

use krige_core::{Params, Spec, Summary};
use krige_proto::{self as wire, params_to_wire, required};

use crate::provenance::user_name;
use crate::{Client, Kind, Result};

#[derive(Clone, Debug)]
pub struct Study {
    pub spec: Spec,
    pub summary: Summary,
    pub spec_revision: u64,
}

impl Study {
    pub(crate) fn from_wire(study: Option<wire::Study>) -> Result<Self> {
        let study = required(study, "study")?;
        let unreadable =
            |error: String| Kind::Other.because(format!("this krige cannot read the study; upgrade it ({error})"));
        let document = serde_json::from_str(&study.spec_json).map_err(|error| unreadable(error.to_string()))?;
        let spec = Spec::from_json(&document, "").map_err(|error| unreadable(error.to_string()))?;
        let mut summary: Summary = required(study.summary, "summary")?.try_into()?;
        summary.best.iter_mut().for_each(|trial| trial.params = spec.space.in_order(std::mem::take(&mut trial.params)));
        Ok(Self { spec, summary, spec_revision: study.spec_revision })
    }
}

impl Client {
    /// Also returns whether the study is new.
    pub async fn create(&self, spec: &Spec) -> Result<(Study, bool)> {
        let request = wire::CreateStudyRequest { spec_json: spec.to_json().to_string(), owner: user_name() };
        let response = self.call(&request, |mut stub, request| async move { stub.create_study(request).await }).await?;
        Ok((Study::from_wire(response.study)?, response.created))
    }

    /// Also returns the differences.
    pub async fn update(&self, spec: &Spec, was: Params) -> Result<(Study, Vec<String>)> {
        let request = wire::UpdateStudyRequest { spec_json: spec.to_json().to_string(), was: params_to_wire(was) };
        let response = self.call(&request, |mut stub, request| async move { stub.update_study(request).await }).await?;
        Ok((Study::from_wire(response.study)?, response.differences))
    }

    pub(crate) async fn record_command(&self, name: &str, command_digest: String) -> Result<()> {
        let request = wire::RecordCommandRequest { study: name.into(), command_digest };
        self.call(&request, |mut stub, request| async move { stub.record_command(request).await }).await.map(drop)
    }

    /// As [`Self::study`], but `None` if there is none of that name.
    pub async fn existing(&self, name: &str) -> Result<Option<Study>> {
        match self.study(name).await {
            Err(error) if error.kind == Kind::Missing => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        let request = wire::DeleteStudyRequest { study: name.into() };
        self.call(&request, |mut stub, request| async move { stub.delete_study(request).await }).await.map(drop)
    }

    pub async fn pause(&self, name: &str) -> Result<Study> {
        let request = wire::PauseStudyRequest { study: name.into() };
        Study::from_wire(
            self.call(&request, |mut stub, request| async move { stub.pause_study(request).await }).await?.study,
        )
    }

    /// Its `best` goes by the observed values, even under noise.
    pub async fn study(&self, name: &str) -> Result<Study> {
        self.get(wire::GetStudyRequest { study: name.into(), observed_best: true }).await
    }

    /// Its `best` has the model's estimates, and with `repeats` is the model's choice. That takes a moment.
    pub async fn rated_study(&self, name: &str) -> Result<Study> {
        self.get(wire::GetStudyRequest { study: name.into(), observed_best: false }).await
    }

    async fn get(&self, request: wire::GetStudyRequest) -> Result<Study> {
        Study::from_wire(
            self.call(&request, |mut stub, request| async move { stub.get_study(request).await }).await?.study,
        )
    }

    pub async fn resume(&self, name: &str, only_automatic: bool) -> Result<Study> {
        let request = wire::ResumeStudyRequest { study: name.into(), only_automatic };
        Study::from_wire(
            self.call(&request, |mut stub, request| async move { stub.resume_study(request).await }).await?.study,
        )
    }

    pub async fn studies(&self) -> Result<Vec<Summary>> {
        let mut summaries: Vec<Summary> = Vec::new();
        loop {
            let request = wire::ListStudiesRequest {
                after_name: summaries.last().map(|last| last.name.clone()).unwrap_or_default(),
            };
            let page = self.call(&request, |mut stub, request| async move { stub.list_studies(request).await }).await?;
            for summary in page.studies {
                summaries.push(summary.try_into()?);
            }
            if !page.more {
                return Ok(summaries);
            }
        }
    }
}
