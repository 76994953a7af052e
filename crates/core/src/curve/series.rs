//! One metric's values along a learning curve.

/// Pairs of a step and a value, in order of step. A value that was not finite is NaN.
#[derive(Clone, Debug, Default)]
pub struct Series(Vec<(f64, f64)>);

/// What a new value did to a series.
#[derive(PartialEq, Eq)]
pub(super) enum Change {
    None,
    Added,
    Replaced,
}

fn is_same(one: f64, other: f64) -> bool {
    one == other || !(one.is_finite() || other.is_finite())
}

impl PartialEq for Series {
    fn eq(&self, other: &Self) -> bool {
        let are_equal = |(one, other): (&(f64, f64), &(f64, f64))| one.0 == other.0 && is_same(one.1, other.1);
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(are_equal)
    }
}

impl FromIterator<(f64, f64)> for Series {
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(points: I) -> Self {
        let mut series = Self::EMPTY;
        for (step, value) in points {
            series.set(step, value);
        }
        series
    }
}

impl Series {
    pub(super) const EMPTY: Self = Self(Vec::new());

    pub fn points(&self) -> &[(f64, f64)] {
        &self.0
    }

    pub fn last(&self) -> Option<(f64, f64)> {
        self.0.last().copied()
    }

    /// The points at `step` and after it.
    pub fn since(&self, step: f64) -> &[(f64, f64)] {
        &self.0[self.count_before(step)..]
    }

    /// The points at `step` and before it.
    pub fn until(&self, step: f64) -> &[(f64, f64)] {
        &self.0[..self.0.partition_point(|point| point.0 <= step)]
    }

    /// The value that was reported for this very step, if it is still held.
    pub fn at(&self, step: f64) -> Option<f64> {
        self.since(step).first().filter(|point| point.0 == step).map(|point| point.1)
    }

    /// The nearest points on either side of `step`, which are one and the same if it has a value.
    /// `None` means unknown: before the first point, after the last, or beside a value that is not finite.
    pub fn around(&self, step: f64) -> Option<[(f64, f64); 2]> {
        let neighbours = [*self.until(step).last()?, *self.since(step).first()?];
        neighbours.iter().all(|point| point.1.is_finite()).then_some(neighbours)
    }

    /// The value on the straight line between the points [around](Self::around) `step`.
    pub fn interpolated(&self, step: f64) -> Option<f64> {
        let [(before, from), (after, to)] = self.around(step)?;
        Some(if before == after { from } else { from + (to - from) * (step - before) / (after - before) })
    }

    /// A copy of at most `most` points, or eight if that is more. See [`Self::thin`].
    pub fn thinned(&self, most: usize) -> Self {
        let mut copy = self.clone();
        copy.thin(most.max(8));
        copy
    }

    fn count_before(&self, step: f64) -> usize {
        self.0.partition_point(|point| point.0 < step)
    }

    /// Whether the series has passed `step`, and had another value there.
    pub(super) fn contradicts(&self, step: f64, value: f64) -> bool {
        self.last().is_some_and(|last| step < last.0) && self.at(step).is_some_and(|known| !is_same(known, value))
    }

    pub(super) fn set(&mut self, step: f64, value: f64) -> Change {
        // Adding zero turns -0.0 into 0.0, whose bits differ.
        let point = (step + 0.0, if value.is_finite() { value } else { f64::NAN });
        let index = self.count_before(step);
        match self.0.get_mut(index).filter(|known| known.0 == step) {
            Some(known) if is_same(known.1, value) => Change::None,
            Some(known) => {
                *known = point;
                Change::Replaced
            }
            None => {
                self.0.insert(index, point);
                Change::Added
            }
        }
    }

    pub(super) fn cut_from(&mut self, step: f64) {
        self.0.truncate(self.count_before(step));
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// Keeps the first point in each cell of a grid, and the last, the lowest and the highest.
    ///
    /// A cell is the steps whose bits agree but for the last few, so cells widen with the step and the start stays
    /// whole. The grid is the same for every trial, and so two thinned curves still have steps in common.
    pub(super) fn thin(&mut self, most: usize) {
        const OFF_THE_GRID: usize = 3;
        if self.0.len() <= most {
            return;
        }
        // How many last bits a point must lose to fall in the cell of the point before it.
        let distance = |[before, after]: &[(f64, f64); 2]| (before.0.to_bits() ^ after.0.to_bits()).ilog2();
        let distances: Vec<u32> = [u32::MAX].into_iter().chain(self.0.array_windows().map(distance)).collect();
        let mut ranked = distances.clone();
        let (_, &mut cell_size, _) = ranked.select_nth_unstable_by(most - OFF_THE_GRID, |a, b| b.cmp(a));

        let finite = || self.0.iter().enumerate().filter(|(_, point)| point.1.is_finite());
        let lowest = finite().min_by(|a, b| a.1.1.total_cmp(&b.1.1)).map(|(index, _)| index);
        let highest = finite().max_by(|a, b| a.1.1.total_cmp(&b.1.1)).map(|(index, _)| index);
        let spared = [lowest, highest, Some(self.0.len() - 1)];
        let mut stays =
            distances.iter().enumerate().map(|(index, &it)| it > cell_size || spared.contains(&Some(index)));
        self.0.retain(|_| stays.next().expect("there is one for each point"));
    }
}
