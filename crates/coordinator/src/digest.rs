//! What `status`, `best` and `list` show of a large study, kept from one coordinator to the next.
//!
//! A passing command can then answer without reading the trials. Digests are only a cache: any other call, or a few
//! seconds, wakes the study.

use krige_core::{StudyState, Summary, TrialState};
use krige_proto as wire;
use krige_search::recommend;
use prost::Message;

use crate::clock::wall_clock;
use crate::live::Live;
use crate::search::{Observations, observations};
use crate::threads::compute;

/// A study with fewer values, counting so many for each trial itself, is read in a few milliseconds.
const FEWEST_VALUES: usize = 20_000;
const VALUES_PER_TRIAL: usize = 20;
const MOST_RUNNING: usize = 100;

#[derive(Clone, Message)]
pub struct Digest {
    /// With the best values that were observed.
    #[prost(message, required, tag = 1)]
    pub observed: wire::Study,
    /// With the model's choice.
    #[prost(message, required, tag = 2)]
    pub summary: wire::Summary,
    #[prost(message, repeated, tag = 3)]
    pub best: Vec<wire::Trial>,
    /// The first so many.
    #[prost(message, repeated, tag = 4)]
    pub running: Vec<wire::Trial>,
    /// When the study's time limit will change its state.
    #[prost(uint64, optional, tag = 5)]
    pub good_until: Option<u64>,
}

#[derive(Message)]
struct Digests {
    #[prost(message, repeated, tag = 1)]
    each: Vec<Digest>,
}

/// How a coordinator left its studies.
#[derive(Default)]
pub struct Farewell {
    pub finished: Vec<String>,
    /// For the next to lead, if nothing else touches the store meanwhile.
    pub digests: Vec<u8>,
}

impl Farewell {
    pub(crate) fn note(&mut self, summary: wire::Summary, digest: Option<Digest>) {
        self.finished.extend((summary.state() == StudyState::Finished.into()).then_some(summary.name));
        // Messages that follow each other read as one.
        self.digests.extend(Digests { each: Vec::from_iter(digest) }.encode_to_vec());
    }
}

impl Digest {
    /// Those of [`Farewell::digests`] that still hold.
    pub fn read(bytes: &[u8]) -> Vec<Self> {
        let mut each = Digests::decode(bytes).unwrap_or_default().each;
        each.retain(|digest| digest.good_until.is_none_or(|end| wall_clock() < end));
        each
    }

    pub async fn of(live: &mut Live) -> Option<Self> {
        let (spec, trials) = (live.study.spec().clone(), live.study.trials());
        if trials.len() * (VALUES_PER_TRIAL + spec.space.params.len()) < FEWEST_VALUES {
            return None;
        }
        // What it shows would run out of date at once.
        if spec.compute_limit.is_some() && live.study.counts().running > 0 {
            return None;
        }
        let results: Observations = observations(&spec, trials).collect();
        let rated = compute(move || recommend(&spec, results)).await.ok()?;
        let lasting = |rated: &[_]| {
            let mut summary = Summary { waiting: 0, ..live.summary(rated) };
            if summary.state == StudyState::Active && summary.counts.running == 0 {
                // It would say how long ago a worker was last heard of.
                summary.reason.clear();
            }
            wire::Summary::from(summary)
        };
        let running = wire::ListTrialsRequest {
            states: vec![wire::TrialState::from(TrialState::Running).into()],
            ..Default::default()
        };
        Some(Self {
            observed: wire::Study { summary: Some(lasting(&[])), ..live.describe(&[]) },
            summary: lasting(&rated),
            best: live.listed(&wire::ListTrialsRequest { only_best: true, ..Default::default() }, &rated).collect(),
            running: live.listed(&running, &[]).take(MOST_RUNNING).collect(),
            good_until: live.study.last_start().filter(|_| !live.study.is_out_of_time()),
        })
    }
}
