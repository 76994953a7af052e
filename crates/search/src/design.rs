//! Points chosen without a model.

use krige_core::{Point, Spec};
use rand::{RngExt, SeedableRng};

use crate::Random;
use crate::cube::Cube;
use crate::grid::Grid;
use crate::history::History;

/// After so many used points in a row, the space is taken to be nearly full.
const PATIENCE: usize = 64;
/// How many coordinates may be drawn in the hope of an allowed point, before one is repaired instead.
const MOST_DRAWS: usize = 10_000;
const REPAIR_STEPS: usize = 64;
/// How many repairs, times the number of axes, are tried before the constraints count as impossible.
const SEARCH_EFFORT: usize = 10_000;

fn at_units(cube: &Cube, mut unit: impl FnMut(usize) -> f64) -> Point {
    cube.coordinates(|axis| cube.domain(axis).decode(unit(axis))).into_iter().collect()
}

fn first_unused(history: &mut History, mut candidate: impl FnMut(&Cube) -> Point) -> Option<Point> {
    let tries = PATIENCE + if history.cube.rules.is_empty() { 0 } else { MOST_DRAWS / history.cube.dim().max(1) };
    let allowed = (0..tries).map(|_| candidate(&history.cube)).filter(|point| history.cube.admits(point.coordinates()));
    allowed.take(PATIENCE).find(|point| history.used.insert(point.clone()))
}

fn repaired(cube: &Cube, rng: &mut Random) -> Option<Vec<f64>> {
    let mut position: Vec<f64> = (0..cube.dim()).map(|axis| cube.anywhere(axis, rng)).collect();
    cube.snap(&mut position, rng);
    cube.repair(&mut position, REPAIR_STEPS, rng).then_some(position)
}

/// An allowed position. It rests on the cube alone, so a study that was accepted always finds it.
fn witness(cube: &Cube) -> Option<Vec<f64>> {
    let rng = &mut Random::seed_from_u64(0);
    let listed = || cube.encode(&Grid::new(cube, None).next(cube, |_| true)?);
    (0..SEARCH_EFFORT / cube.dim().max(1)).find_map(|_| repaired(cube, rng)).or_else(listed)
}

/// Whether any point can be found that keeps the constraints on parameters. This may take a second or two.
pub fn has_room(spec: &Spec) -> bool {
    spec.rules().next().is_none() || !spec.start.is_empty() || witness(&Cube::new(spec)).is_some()
}

/// Random points, and in the end whatever is left.
pub struct Scatter {
    /// A start point, which is known to be allowed.
    start: Option<Point>,
    witness: Option<Option<Vec<f64>>>,
    leftovers: Option<Grid>,
}

impl Scatter {
    pub fn new(spec: &Spec) -> Self {
        Self { start: spec.start.first().cloned(), witness: None, leftovers: None }
    }

    /// An unused point, drawn uniformly if the allowed region is not tiny; `None` only if there is none left.
    pub fn next(&mut self, history: &mut History, rng: &mut Random) -> Option<Point> {
        let drawn = first_unused(history, |cube| at_units(cube, |_| rng.random()));
        if let Some(point) = drawn.or_else(|| self.in_region(history, rng)) {
            return Some(point);
        }
        let History { cube, used, .. } = history;
        self.leftovers.get_or_insert_with(|| Grid::new(cube, None)).next(cube, |point| used.insert(point.clone()))
    }

    fn in_region(&mut self, history: &mut History, rng: &mut Random) -> Option<Point> {
        let History { cube, used, .. } = history;
        let draw = |_| {
            let known = || {
                self.witness.get_or_insert_with(|| witness(cube).or_else(|| cube.encode(self.start.as_ref()?))).clone()
            };
            let mut position = (0..8).find_map(|_| repaired(cube, rng)).or_else(known)?;
            cube.wander(&mut position, rng);
            Some(cube.decode(&position)).filter(|point| used.insert(point.clone()))
        };
        let tries =
            if cube.rules.is_empty() || self.leftovers.is_some() { 0 } else { SEARCH_EFFORT / cube.dim().max(3) };
        (0..tries).find_map(draw)
    }
}

/// An Owen-scrambled Sobol sequence.
pub struct Sobol {
    seed: u32,
    next: u32,
}

impl Sobol {
    /// Resumes after `taken` points.
    pub fn new(seed: u64, taken: u32) -> Self {
        Self { seed: (seed ^ (seed >> 32)) as u32, next: taken }
    }

    /// The next point's unit on each axis.
    fn advance(&mut self) -> impl Fn(usize) -> f64 + use<> {
        let (index, seed) = (self.next, self.seed);
        self.next = self.next.wrapping_add(1);
        move |axis| {
            // The tables end at 2^16 points and 256 axes; past those, another scramble takes over.
            let scramble = (index >> 16 | (axis as u32 >> 8) << 16).wrapping_mul(0x9e37_79b9);
            sobol_burley::sample(index & 0xffff, axis as u32 & 0xff, seed ^ scramble).into()
        }
    }

    /// Ordered parameters keep to the middle `width` of their range.
    pub fn next(&mut self, history: &mut History, width: f64) -> Option<Point> {
        first_unused(history, |cube| {
            let unit = self.advance();
            at_units(
                cube,
                |axis| if cube.domain(axis).is_ordered() { 0.5 + width * (unit(axis) - 0.5) } else { unit(axis) },
            )
        })
    }
}

/// The middle of the space, which is a better guess than a random point.
pub fn centre(history: &mut History, rng: &mut Random) -> Option<Point> {
    let cube = &history.cube;
    let point = at_units(cube, |axis| if cube.domain(axis).is_ordered() { 0.5 } else { rng.random() });
    (cube.admits(point.coordinates()) && history.used.insert(point.clone())).then_some(point)
}
