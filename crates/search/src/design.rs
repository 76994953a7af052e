//! Points chosen without a model.

use krige_core::Point;
use rand::RngExt;

use crate::Random;
use crate::cube::Cube;
use crate::history::History;

/// After so many used points in a row, the space is taken to be nearly full.
const PATIENCE: usize = 64;

fn at_units(cube: &Cube, mut unit: impl FnMut(usize) -> f64) -> Point {
    cube.point(|axis| cube.domain(axis).decode(unit(axis)))
}

fn first_unused(history: &mut History, mut candidate: impl FnMut(&Cube) -> Point) -> Option<Point> {
    (0..PATIENCE).map(|_| candidate(&history.cube)).find(|point| history.used.insert(point.clone()))
}

/// A uniformly drawn unused point; `None` only if there is none left.
pub fn random(history: &mut History, rng: &mut Random) -> Option<Point> {
    first_unused(history, |cube| at_units(cube, |_| rng.random())).or_else(|| {
        let size = history.cube.space.size()?;
        let start = rng.random_range(0..size);
        let grid = Grid::new(&history.cube, None);
        (start..size)
            .chain(0..start)
            .map(|index| grid.point(&history.cube, index))
            .find(|point| history.used.insert(point.clone()))
    })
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
        self.next += 1;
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
    history.used.insert(point.clone()).then_some(point)
}

/// Every combination of levels, the last parameter changing fastest.
pub struct Grid {
    levels: Vec<u64>,
    next: u64,
}

impl Grid {
    /// A range is cut into as many evenly spaced levels as the budget allows, and at least two.
    pub fn new(cube: &Cube, budget: Option<u32>) -> Self {
        let mut grid =
            Self { levels: (0..cube.dim()).map(|axis| cube.domain(axis).levels().unwrap_or(2)).collect(), next: 0 };
        for axis in
            (0..cube.dim()).filter(|&axis| cube.domain(axis).levels().is_none()).collect::<Vec<_>>().into_iter().cycle()
        {
            grid.levels[axis] += 1;
            if grid.size() > budget.unwrap_or(0).into() {
                grid.levels[axis] -= 1;
                break;
            }
        }
        grid
    }

    fn size(&self) -> u64 {
        self.levels.iter().fold(1, |size: u64, &levels| size.saturating_mul(levels))
    }

    fn point(&self, cube: &Cube, mut index: u64) -> Point {
        let mut digits = vec![0.0; self.levels.len()];
        for (digit, levels) in digits.iter_mut().zip(&self.levels).rev() {
            (*digit, index) = ((index % levels) as f64, index / levels);
        }
        cube.point(|axis| match cube.domain(axis).levels() {
            Some(_) => digits[axis],
            None => cube.domain(axis).decode(digits[axis] / (self.levels[axis] - 1) as f64),
        })
    }

    pub fn next(&mut self, history: &mut History) -> Option<Point> {
        while self.next < self.size() {
            let point = self.point(&history.cube, self.next);
            self.next += 1;
            if history.used.insert(point.clone()) {
                return Some(point);
            }
        }
        None
    }
}
