//! Hands trials out, within the budget and once for each request.

use krige_core::{Attempt, Origin, Point, Trial, TrialId, TrialState};
use rand::RngExt;

use crate::Study;

#[derive(Clone, Debug, Default)]
pub struct Ask {
    /// Empty if the caller will not repeat the request.
    pub request_id: String,
    pub worker: String,
    pub count: usize,
    /// Whether the caller will send heartbeats.
    pub leased: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handout {
    pub trial: TrialId,
    /// The attempt's place among the trial's.
    pub attempt: usize,
}

impl Study {
    /// The slots of the budget that are free when `taken` are not.
    pub(crate) fn slots_beside(&self, taken: u32) -> usize {
        self.spec().budget.map_or(usize::MAX, |budget| budget.saturating_sub(taken) as usize)
    }

    /// How many more points search may add.
    fn room(&self) -> usize {
        if self.record.exhausted || self.has_met_a_limit() { 0 } else { self.slots_beside(self.counts.spent()) }
    }

    /// How many queued trials may start.
    fn ready(&self) -> usize {
        if self.has_met_a_limit() {
            return 0;
        }
        let suspects = if self.room() == 0 { self.suspects.len() } else { 0 };
        (self.queue.len() + suspects)
            .min(self.slots_beside(self.counts.done() + self.counts.running))
            .min(self.affordable())
    }

    /// Whether nothing more can start, unless a running trial comes back.
    pub fn is_spent(&self) -> bool {
        self.room() == 0 && self.ready() == 0
    }

    /// How many new points it takes to meet `demand`, as far as the budget allows.
    pub fn shortfall(&self, demand: usize) -> usize {
        if self.pause().is_some() {
            0
        } else {
            demand.min(self.affordable()).saturating_sub(self.ready()).min(self.room())
        }
    }

    /// Queues what search found when `wanted` points were asked of it. Fewer means that the space is used up.
    pub fn enqueue(&mut self, proposals: Vec<(Point, Origin)>, wanted: usize) {
        let is_exhausted = proposals.len() < wanted && proposals.len() <= self.room();
        let (given, repeats) = (std::mem::take(&mut self.given), self.spec().search.repeats);
        for (point, origin) in
            proposals.into_iter().filter(|(point, _)| repeats || !given.contains(point)).take(self.room())
        {
            self.push(Trial::queued(self.next_id(), point, origin));
        }
        if is_exhausted {
            (self.record.exhausted, self.record_changed) = (true, true);
        }
    }

    /// Starts up to `ask.count` queued trials. A request that was answered before gets the same answer.
    pub fn hand_out(&mut self, ask: &Ask) -> Vec<Handout> {
        if let Some(handouts) = self.answered_asks.get(&ask.request_id) {
            return handouts.clone();
        }
        let count = if self.pause().is_some() { 0 } else { ask.count.min(self.ready()) };
        let mut ids: Vec<TrialId> = self.queue.iter().chain(&self.suspects).take(count).copied().collect();
        // The order in which a restart finds them.
        ids.sort_unstable();
        ids.into_iter().map(|id| self.start(id, ask)).collect()
    }

    fn start(&mut self, id: TrialId, ask: &Ask) -> Handout {
        let attempt = Attempt {
            id: format!("{:016x}", self.attempt_ids.random::<u64>()),
            worker: ask.worker.clone(),
            request_id: ask.request_id.clone(),
            leased: ask.leased,
            started_at: self.now,
            ..Attempt::default()
        };
        let handout = Handout { trial: id, attempt: self.trial(id).attempts.len() };
        self.change(id, TrialState::Running, |trial| trial.attempts.push(attempt));
        self.remember(&ask.request_id, handout);
        handout
    }

    pub(crate) fn remember(&mut self, request_id: &str, handout: Handout) {
        if !request_id.is_empty() {
            self.answered_asks.entry(request_id.to_owned()).or_default().push(handout);
        }
    }
}
