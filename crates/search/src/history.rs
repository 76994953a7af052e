//! What search knows of a study's trials.

use std::collections::{BTreeMap, HashMap, HashSet};

use faer::{Mat, MatRef};
use krige_core::{Point, TrialId};

use crate::cube::Cube;

/// What a trial means to search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// Queued or running.
    Pending,
    /// A finite loss; less is better.
    Scored(f64),
    Failed,
    /// Lost with its worker, which says nothing about the point.
    Abandoned,
}

pub struct History {
    pub cube: Cube,
    /// Every point that has been proposed or observed.
    pub used: HashSet<Point>,
    /// The positions of the results, one after another.
    positions: Vec<f64>,
    /// Infinite for a failure.
    pub losses: Vec<f64>,
    result_of: HashMap<TrialId, usize>,
    pub pending: BTreeMap<TrialId, Vec<f64>>,
    /// The lowest and highest finite loss.
    pub extremes: (f64, f64),
    /// Counts the results taken back; models built before that are void.
    pub revision: u64,
    highest_id: TrialId,
    /// Trials up to this one were set aside by a fresh start.
    last_set_aside: Option<TrialId>,
    /// How many results there were at the last reason for hope: a new best, or a result from outside.
    pub hopeful_at: usize,
}

const NO_EXTREMES: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

fn widen((low, high): (f64, f64), &loss: &f64) -> (f64, f64) {
    if loss.is_finite() { (low.min(loss), high.max(loss)) } else { (low, high) }
}

impl History {
    pub fn new(cube: Cube) -> Self {
        Self {
            cube,
            used: HashSet::new(),
            positions: Vec::new(),
            losses: Vec::new(),
            result_of: HashMap::new(),
            pending: BTreeMap::new(),
            extremes: NO_EXTREMES,
            revision: 0,
            highest_id: 0,
            last_set_aside: None,
            hopeful_at: 0,
        }
    }

    pub fn observe(&mut self, id: TrialId, point: &Point, status: Status) {
        self.used.insert(point.clone());
        self.highest_id = self.highest_id.max(id);
        if Some(id) <= self.last_set_aside {
            return;
        }
        let is_from_outside = self.pending.remove(&id).is_none();
        let loss = match status {
            Status::Scored(loss) => Some(loss),
            Status::Failed => Some(f64::INFINITY),
            Status::Pending | Status::Abandoned => None,
        };
        match self.result_of.get(&id) {
            Some(&index) if Some(self.losses[index]) == loss => return,
            Some(&index) => self.take_back(index),
            None => {}
        }
        if let Some(loss) = loss {
            self.result_of.insert(id, self.losses.len());
            self.positions.extend(self.cube.encode(point));
            self.losses.push(loss);
            if loss < self.extremes.0 || is_from_outside {
                self.hopeful_at = self.len();
            }
            self.extremes = widen(self.extremes, &loss);
        } else if status == Status::Pending {
            self.pending.insert(id, self.cube.encode(point));
        }
    }

    /// Sets every trial so far aside. Their points stay used.
    pub fn start_afresh(&mut self) {
        self.positions.clear();
        self.losses.clear();
        self.result_of.clear();
        self.pending.clear();
        (self.extremes, self.hopeful_at, self.last_set_aside) = (NO_EXTREMES, 0, Some(self.highest_id));
    }

    fn take_back(&mut self, index: usize) {
        self.losses.remove(index);
        self.positions.drain(index * self.cube.dim()..(index + 1) * self.cube.dim());
        self.result_of.retain(|_, other| *other != index);
        self.result_of.values_mut().filter(|other| **other > index).for_each(|other| *other -= 1);
        self.extremes = self.losses.iter().fold(NO_EXTREMES, widen);
        self.revision += 1;
    }

    pub fn len(&self) -> usize {
        self.losses.len()
    }

    pub fn position(&self, result: usize) -> &[f64] {
        &self.positions[result * self.cube.dim()..][..self.cube.dim()]
    }

    /// The positions of some results, as columns.
    pub fn gather(&self, results: &[usize]) -> Mat<f64> {
        columns(self.cube.dim(), results.iter().map(|&result| self.position(result)))
    }

    /// Takes the point at `position` for a new trial, unless it has been used.
    pub fn claim(&mut self, position: &[f64]) -> Option<Point> {
        let point = self.cube.decode(position);
        self.used.insert(point.clone()).then_some(point)
    }
}

pub fn columns<'a>(dim: usize, positions: impl IntoIterator<Item = &'a [f64]>) -> Mat<f64> {
    let flat: Vec<f64> = positions.into_iter().flatten().copied().collect();
    MatRef::from_column_major_slice(&flat, dim, flat.len() / dim).to_owned()
}
