//! The constants that were chosen by experiment.

use krige_gp::Prior;
use serde::Deserialize;

/// The constants that were chosen by experiment. A benchmark may vary any of them by name; a study cannot.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// The share of each range that the first wave covers: a random point is good far more often there than by a wall.
    pub first_wave_width: f64,
    /// Search starts afresh after this many results without a better one, or as many as it took to find the best.
    pub patience: usize,
    /// Progress comes by rounds, so it also waits for so many results for each running trial.
    pub patience_per_worker: usize,

    /// The most results that a model starts with. Most are those nearest to the best ones.
    pub members: usize,
    /// This share of them are the latest results.
    pub latest_share: f64,
    /// And this share are from further and further away.
    pub far_share: f64,
    /// The likeliest lengthscale, over the root of the number of axes.
    pub lengthscale: f64,
    /// The standard deviation of its logarithm.
    pub lengthscale_spread: f64,
    /// How far the logarithms of single lengthscales scatter about their mean.
    pub lengthscale_scatter: f64,
    /// The likeliest sharpness of the one-parameter terms.
    pub sharpness: f64,
    /// So many results show finer detail, and the next two then take the place of `lengthscale` and `sharpness`.
    pub many_results: usize,
    /// See `many_results`.
    pub fine_lengthscale: f64,
    /// See `many_results`.
    pub fine_sharpness: f64,
    /// Bad settings are erratic, and good ones steady. The likeliest [`krige_gp::Hyper::noise_growth`].
    pub noise_growth: f64,
    /// The standard deviation of its logarithm.
    pub noise_growth_spread: f64,
    /// Losses above the median count by their order alone, and the worst as so many typical gaps beyond it.
    /// With 0 they keep their values.
    pub rank_reach: f64,
    /// Where it has seen nothing, search expects the walls to be a little worse than the middle. Otherwise their
    /// uncertainty alone draws trial after trial to them.
    pub bowl: f64,
    /// That is the likeliest bowl, and this the standard deviation of its logarithm.
    pub bowl_spread: f64,
    /// Where losses keep their values, none counts as more than so many typical gaps above the best.
    pub widest_gap: f64,
    /// A fit stops at this slope. That early is no loss: hyperparameters that move only on clear evidence search better.
    pub fit_tolerance: f64,

    /// A model whose hyperparameters were fitted to its own few points is too sure of itself, by about this factor.
    pub inflation: f64,
    /// The fewer its results, the more so: this, over their number, is added to the factor.
    pub early_inflation: f64,
    /// Each assumed trial makes the model larger, so `auto` turns to Thompson sampling once this many are out.
    /// Its draws differ by chance, and it assumes only the latest so many.
    pub pending_for_improvement: usize,
    /// A constant lie goes no further than this many standard deviations from the prediction. An incredible one would
    /// bend the model far and wide.
    pub furthest_lie: f64,
    /// Scales a draw's distance from the mean. The minimum of a true draw lies where the model knows least, far too often.
    pub draw_spread: f64,

    /// A point keeps so many standard deviations away from where trials fail. Nearer, search is faster and more fail.
    pub failure_margin: f64,
    /// How steeply its cost rises within that margin.
    pub failure_wall: f64,
    /// That wall doubles with so many failures.
    pub failures_per_doubling: f64,
    /// Failing settings get a second chance after so many successes in a row, for each trial that has failed.
    pub second_chance_wait: usize,
    /// How steeply a draw's cost rises where the draw of a constraint is above zero.
    pub draw_penalty: f64,

    /// Most candidates are variations of so many of the best results.
    pub leaders: usize,
    /// The share of candidates that come from anywhere.
    pub uniform_share: f64,
    /// How many candidates each thread's share of the work scores.
    pub candidates: usize,
    /// So many of them are improved by gradient steps.
    pub starts: usize,
    /// How many steps, on an acquisition.
    pub steps: usize,
    /// How many steps, on a drawn function.
    pub draw_steps: usize,

    /// A large model is fitted about so many times while it takes in as many results as it holds.
    pub refits_per_doubling: usize,
    /// In place of `members`, for a model of learning curves, which holds a few values of each.
    pub curve_members: usize,
    /// In place of `inflation`. Search can be bolder, since a bad point is soon stopped.
    pub curve_inflation: f64,
    /// In place of `bowl`, for the same reason.
    pub curve_bowl: f64,
    /// Beside its last value, a curve gives the model those at marks this many times apart.
    pub mark_spacing: f64,
    /// It gives so many of those at most, the latest.
    pub marks: usize,
    /// No mark comes before a whole trial's length divided by this.
    pub first_mark_divisor: f64,
    /// The likeliest share of a point's effect that changes from stage to stage.
    pub change: f64,
    /// And the likeliest lengthscale of that change, in stages.
    pub change_length: f64,
    /// The standard deviation of the logarithms of those.
    pub stage_spread: f64,
    /// The likeliest variance of the curve that all trials share.
    pub shared: f64,
    /// Its lengthscale.
    pub shared_length: f64,
    /// The likeliest variance of a trial's own wandering.
    pub own: f64,
    /// Its likeliest lengthscale.
    pub own_length: f64,
    /// `auto` looks at a trial again once its step has grown by this factor.
    pub judging_spacing: f64,
    /// Unless `min_step` is given, no trial stops before a whole one's length divided by this.
    pub earliest_divisor: f64,
    /// Nor does `auto` stop one after this share of it. Little would be saved, and curves may change at their ends.
    pub latest_stop: f64,
    /// New points are chosen as if so many of the latest stopped trials had ended as forecast.
    pub settled: usize,
    /// A trial goes on while the rest of it promises this many times as much, for its cost, as a new point.
    pub rival_weight: f64,
    /// With more workers that weight falls in proportion. Many trials would stop at once, and only one of their
    /// successors can have the best new point.
    pub workers_at_full_weight: f64,
    /// The least that it falls to. It is also that once no new trial could finish, or if no model chooses them.
    pub least_rival_weight: f64,
    /// A point's worth is divided by its cost to this power.
    pub cost_weight: f64,
    /// In place of `inflation`, without curves. A cheap point is a cheap way to look somewhere new.
    pub cost_inflation: f64,
    /// Costs change more slowly than losses: their likeliest lengthscale is this many times as long.
    pub cost_smoothness: f64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            first_wave_width: 0.7,
            patience: 300,
            patience_per_worker: 8,
            members: 300,
            latest_share: 0.15,
            far_share: 0.15,
            lengthscale: 0.45,
            lengthscale_spread: 0.6,
            lengthscale_scatter: 0.8,
            sharpness: 4.0,
            many_results: 100,
            fine_lengthscale: 0.3,
            fine_sharpness: 2.0,
            noise_growth: 0.09,
            noise_growth_spread: 2.0,
            rank_reach: 2.0,
            bowl: 0.6,
            bowl_spread: 1.0,
            widest_gap: 10.0,
            fit_tolerance: 0.5,
            inflation: 1.2,
            early_inflation: 20.0,
            pending_for_improvement: 128,
            furthest_lie: 1.0,
            draw_spread: 0.6,
            failure_margin: 1.6,
            failure_wall: 20.0,
            failures_per_doubling: 8.0,
            second_chance_wait: 4,
            draw_penalty: 20.0,
            leaders: 16,
            uniform_share: 0.1,
            candidates: 192,
            starts: 4,
            steps: 20,
            draw_steps: 12,
            refits_per_doubling: 16,
            curve_members: 110,
            curve_inflation: 5.0,
            curve_bowl: 0.2,
            mark_spacing: 2.3,
            marks: 2,
            first_mark_divisor: 32.0,
            change: 0.5,
            change_length: 1.5,
            stage_spread: 0.7,
            shared: 2.5,
            shared_length: 3.0,
            own: 0.1,
            own_length: 0.7,
            judging_spacing: 1.2,
            earliest_divisor: 27.0,
            latest_stop: 0.7,
            settled: 32,
            rival_weight: 0.2,
            workers_at_full_weight: 4.0,
            least_rival_weight: 0.01,
            cost_weight: 1.0,
            cost_inflation: 2.2,
            cost_smoothness: 3.0,
        }
    }
}

impl Tuning {
    /// For a model of learning curves, which holds about three values for each result.
    pub(crate) fn for_curves(&self) -> Self {
        Self {
            members: self.curve_members,
            bowl: self.curve_bowl,
            refits_per_doubling: self.refits_per_doubling / 3,
            many_results: self.many_results.saturating_mul(3),
            ..*self
        }
    }

    /// The beliefs about a model's hyperparameters, in so many dimensions.
    pub(crate) fn prior(&self, dim: usize) -> Prior {
        let mut prior = Prior::new(dim);
        prior.lengthscale.median = self.lengthscale * (dim as f64).sqrt();
        prior.lengthscale.spread = self.lengthscale_spread;
        prior.scatter = self.lengthscale_scatter;
        prior.sharpness.median = self.sharpness;
        prior
    }

    /// Those beliefs, as they suit so many results.
    pub(crate) fn suited(&self, mut prior: Prior, results: usize) -> Prior {
        if results >= self.many_results {
            prior.lengthscale.median *= self.fine_lengthscale / self.lengthscale;
            prior.sharpness.median = self.fine_sharpness;
        }
        prior
    }
}
