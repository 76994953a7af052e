//! Every combination of levels, the last parameter changing fastest.

use krige_core::{INACTIVE, Point};

use crate::space::Cube;

/// After this many combinations in a row that cannot be used, the rest are taken to be no better.
const LONGEST_DROUGHT: usize = 3_000_000;

pub struct Grid {
    levels: Vec<u64>,
    /// The next combination; `None` after the last.
    digits: Option<Vec<u64>>,
}

impl Grid {
    /// A range is cut into as many evenly spaced levels as the budget allows, and at least two.
    pub fn new(cube: &Cube, budget: Option<u32>) -> Self {
        let mut levels: Vec<u64> = (0..cube.dim()).map(|axis| cube.domain(axis).levels().unwrap_or(2)).collect();
        let ranges: Vec<usize> = (0..cube.dim()).filter(|&axis| cube.domain(axis).levels().is_none()).collect();
        let size = |levels: &[u64]| levels.iter().fold(1, |size: u64, &levels| size.saturating_mul(levels));
        // In strides, since a lone range may take a billion levels.
        for stride in (0..30).rev().map(|bit| 1 << bit) {
            let mut finer = levels.clone();
            ranges.iter().for_each(|&axis| finer[axis] += stride);
            if size(&finer) <= budget.unwrap_or(0).into() {
                levels = finer;
            }
        }
        for &axis in &ranges {
            levels[axis] += 1;
            if size(&levels) > budget.unwrap_or(0).into() {
                levels[axis] -= 1;
                break;
            }
        }
        Self { levels, digits: Some(vec![0; cube.dim()]) }
    }

    pub fn rewind(&mut self) {
        self.digits = Some(vec![0; self.levels.len()]);
    }

    /// Inactive axes stay at their first level, so that no point comes twice.
    fn advance(&mut self, cube: &Cube) -> Option<Vec<f64>> {
        let digits = self.digits.as_mut()?;
        let coordinates = cube.coordinates(|axis| match cube.domain(axis).levels() {
            Some(_) => digits[axis] as f64,
            None => cube.domain(axis).decode(digits[axis] as f64 / (self.levels[axis] - 1) as f64),
        });
        let active = cube.space.order.iter().rev().filter(|&&param| coordinates[param] != INACTIVE);
        let has_next = active.filter_map(|&param| cube.axis_of[param]).any(|axis| {
            digits[axis] = (digits[axis] + 1) % self.levels[axis];
            digits[axis] > 0
        });
        self.digits.take_if(|_| !has_next);
        Some(coordinates)
    }

    /// The next allowed point that is `wanted`.
    pub fn next(&mut self, cube: &Cube, wanted: impl FnMut(&Point) -> bool) -> Option<Point> {
        let combinations = std::iter::from_fn(|| self.advance(cube)).take(LONGEST_DROUGHT);
        combinations.filter(|coordinates| cube.admits(coordinates)).map(Point::from_iter).find(wanted)
    }
}
