//! Sends a table of results as it is read.

use std::iter::Peekable;
use std::sync::{Arc, OnceLock};

use krige_core::{Metrics, Outcome, Point, Spec};
use krige_proto::{ImportResultsRequest, ImportResultsResponse, ImportedResult, page, space_stamp};

use crate::connection::Stub;
use crate::{Client, Error, Kind, Result};

type Results<T> = Box<dyn Iterator<Item = T> + Send>;

/// What a result means if the study has another for its trial, or has imported another at its point.
/// With neither, the import is refused.
#[derive(Clone, Copy, Default)]
pub struct Conflicts {
    /// It replaces the other.
    pub correct: bool,
    /// Both count.
    pub repeat: bool,
}

struct Messages {
    /// `None` once the last has gone.
    results: Option<Peekable<Results<ImportedResult>>>,
    heading: ImportResultsRequest,
    /// The error at which the results ended. The last message then says that there are more, and so none is taken.
    fault: Arc<OnceLock<Error>>,
}

impl Iterator for Messages {
    type Item = ImportResultsRequest;

    fn next(&mut self) -> Option<Self::Item> {
        let (results, more) = page(self.results.as_mut()?, usize::MAX);
        self.results.take_if(|_| !more);
        Some(ImportResultsRequest { results, more: more || self.fault.get().is_some(), ..self.heading.clone() })
    }
}

impl Client {
    /// Adds earlier results, all or none. Those that the study has already are passed over.
    pub async fn add(&self, spec: &Spec, results: Vec<(Point, Metrics)>) -> Result<ImportResultsResponse> {
        for ((_, metrics), number) in results.iter().zip(1..) {
            spec.check_earlier_result(metrics)
                .map_err(|cause| Kind::Input.because(format!("result {number}: {cause}")))?;
        }
        let results = Arc::new(results);
        let read = || {
            let results = results.clone();
            Box::new((0..results.len()).map(move |index| {
                let (point, metrics) = &results[index];
                let outcome = Some(Outcome::Completed { metrics: metrics.clone() }.into());
                Ok(ImportedResult { coordinates: point.coordinates().to_vec(), outcome, ..Default::default() })
            })) as _
        };
        self.import(spec, &read, Conflicts { correct: false, repeat: true }).await
    }

    /// All or none. A retry has `read` start again.
    pub async fn import(
        &self,
        spec: &Spec,
        read: &(dyn Fn() -> Results<Result<ImportedResult>> + Sync),
        Conflicts { correct, repeat }: Conflicts,
    ) -> Result<ImportResultsResponse> {
        let (study, space_stamp, fault) = (spec.name.clone(), Some(space_stamp(spec)), Arc::new(OnceLock::new()));
        let send = |mut stub: Stub, heading: ImportResultsRequest| {
            let noted = fault.clone();
            let results: Results<_> = Box::new(read().map_while(move |it| it.map_err(|error| noted.set(error)).ok()));
            let messages = Messages { results: Some(results.peekable()), heading, fault: fault.clone() };
            async move { stub.import_results(futures_util::stream::iter(messages)).await }
        };
        let done =
            self.call(&ImportResultsRequest { study, correct, repeat, space_stamp, ..Default::default() }, send).await;
        fault.get().map_or(done, |error| Err(error.kind.because(error)))
    }
}
