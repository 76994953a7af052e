//! Points chosen without a model.

use std::collections::HashSet;

use krige_core::{Origin, Point, Spec, Strategy};
use rand::{RngExt, SeedableRng};

use crate::Random;
use crate::space::Cube;
use crate::space::Grid;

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

/// Every point that has been proposed or observed.
type Used = HashSet<Point>;

fn first_unused(cube: &Cube, used: &mut Used, mut candidate: impl FnMut() -> Point) -> Option<Point> {
    let tries = PATIENCE + if cube.rules.is_empty() { 0 } else { MOST_DRAWS / cube.dim().max(1) };
    let allowed = (0..tries).map(|_| candidate()).filter(|point| cube.admits(point.coordinates()));
    allowed.take(PATIENCE).find(|point| used.insert(point.clone()))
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

/// The points of a study that no model chooses.
pub struct Design {
    strategy: Strategy,
    seed: u64,
    scatter: Scatter,
    sobol: Option<Sobol>,
    grid: Grid,
    /// With `repeats`, a used-up space is gone through again and again.
    rerun: Option<Grid>,
}

impl Design {
    pub fn new(spec: &Spec, cube: &Cube, seed: u64) -> Self {
        Self {
            strategy: spec.search.strategy,
            seed,
            scatter: Scatter::new(spec),
            sobol: None,
            grid: Grid::new(cube, spec.budget),
            rerun: spec.search.repeats.then(|| Grid::new(cube, spec.budget)),
        }
    }

    /// `None` once the space is used up. Sobol points keep to the middle `width` of each range.
    pub fn next(&mut self, cube: &Cube, used: &mut Used, width: f64, rng: &mut Random) -> Option<(Point, Origin)> {
        self.unused(cube, used, width, rng).or_else(|| Some((self.repeated(cube)?, Origin::Grid)))
    }

    fn unused(&mut self, cube: &Cube, used: &mut Used, width: f64, rng: &mut Random) -> Option<(Point, Origin)> {
        let planned = match self.strategy {
            Strategy::Grid => return Some((self.grid.next(cube, |point| used.insert(point.clone()))?, Origin::Grid)),
            Strategy::Random => None,
            strategy if strategy.uses_model() && used.is_empty() => centre(cube, used, rng),
            _ => self.sobol.get_or_insert_with(|| Sobol::new(self.seed, used.len() as u32)).next(cube, used, width),
        };
        match planned {
            Some(point) => Some((point, Origin::Sobol)),
            None => Some((self.scatter.next(cube, used, rng)?, Origin::Random)),
        }
    }

    fn repeated(&mut self, cube: &Cube) -> Option<Point> {
        let rerun = self.rerun.as_mut()?;
        rerun.next(cube, |_| true).or_else(|| {
            rerun.rewind();
            rerun.next(cube, |_| true)
        })
    }
}

/// Random points, and in the end whatever is left.
struct Scatter {
    /// A start point, which is known to be allowed.
    start: Option<Point>,
    witness: Option<Option<Vec<f64>>>,
    leftovers: Option<Grid>,
}

impl Scatter {
    fn new(spec: &Spec) -> Self {
        Self { start: spec.start.first().cloned(), witness: None, leftovers: None }
    }

    /// An unused point, drawn uniformly if the allowed region is not tiny; `None` only if there is none left.
    fn next(&mut self, cube: &Cube, used: &mut Used, rng: &mut Random) -> Option<Point> {
        let drawn = first_unused(cube, used, || at_units(cube, |_| rng.random()));
        if let Some(point) = drawn.or_else(|| self.in_region(cube, used, rng)) {
            return Some(point);
        }
        self.leftovers.get_or_insert_with(|| Grid::new(cube, None)).next(cube, |point| used.insert(point.clone()))
    }

    fn in_region(&mut self, cube: &Cube, used: &mut Used, rng: &mut Random) -> Option<Point> {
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
struct Sobol {
    seed: u32,
    next: u32,
}

impl Sobol {
    /// Resumes after `taken` points.
    fn new(seed: u64, taken: u32) -> Self {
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
    fn next(&mut self, cube: &Cube, used: &mut Used, width: f64) -> Option<Point> {
        first_unused(cube, used, || {
            let unit = self.advance();
            at_units(
                cube,
                |axis| if cube.domain(axis).is_ordered() { 0.5 + width * (unit(axis) - 0.5) } else { unit(axis) },
            )
        })
    }
}

/// The middle of the space, which is a better guess than a random point.
fn centre(cube: &Cube, used: &mut Used, rng: &mut Random) -> Option<Point> {
    let point = at_units(cube, |axis| if cube.domain(axis).is_ordered() { 0.5 } else { rng.random() });
    (cube.admits(point.coordinates()) && used.insert(point.clone())).then_some(point)
}
