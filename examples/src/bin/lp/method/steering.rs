//! What the host decides between two windows: whether to restart, and with which step sizes.

use super::layout::Step;
use super::measure::Sums;
use crate::sparse::ROUNDING;

pub(super) struct Steering {
    step_size: f64,
    window: f64,
    iterations: f64,
    since_restart: f64,
    /// The fixed-point error of the first iteration after the latest restart.
    first_error: f64,
    /// The same, at the end of the previous window.
    previous_error: f64,
    weight: PrimalWeight,
}

impl Steering {
    pub(super) fn new(step_size: f64, window: u32) -> Self {
        Self {
            step_size,
            window: window.into(),
            iterations: 0.0,
            since_restart: 0.0,
            first_error: 0.0,
            previous_error: f64::INFINITY,
            weight: PrimalWeight { value: 1.0, gain: 1.0, swing: 0.0 },
        }
    }

    /// For the next window. The first one restarts too, from the zeros that it is at.
    pub(super) fn step(&self) -> Step {
        Step {
            primal: self.step_size / self.weight.value,
            dual: self.step_size * self.weight.value,
            iterations_since_restart: self.since_restart,
            restarts: (self.since_restart == 0.0).into(),
        }
    }

    /// Gives whether the error has hardly fallen since the last restart, as it does not where there is no optimum.
    pub(super) fn after_window(&mut self, sums: &Sums) -> bool {
        let [first_error, error] = self.fixed_point_errors(sums);
        if self.since_restart == 0.0 {
            self.first_error = first_error;
        }
        self.iterations += self.window;
        self.since_restart += self.window;

        let has_turned = error > std::mem::replace(&mut self.previous_error, error);
        let needed_gain = if has_turned { 0.5 } else { 0.2 };
        if error <= needed_gain * self.first_error
            || self.since_restart >= 0.36 * self.iterations
            || self.weight.is_far_off(sums)
        {
            self.weight.update(sums);
            (self.since_restart, self.previous_error) = (0.0, f64::INFINITY);
        }
        error > 0.5 * self.first_error
    }

    /// In the window's first iteration, and in its last.
    fn fixed_point_errors(&self, sums: &Sums) -> [f64; 2] {
        [0, 1].map(|it| {
            let moves = self.weight.value * sums.columns.moves[it]
                + sums.rows.moves[it] / self.weight.value;
            (moves + 2.0 * self.step_size * sums.rows.crosses[it]).max(0.0).sqrt()
        })
    }
}

/// The ratio of the two step sizes is its square. It follows the ratio of the distances that the two sides have moved.
struct PrimalWeight {
    value: f64,
    /// It halves whenever a wide swing turns back, so that the weight cannot go round in circles.
    gain: f64,
    /// The logarithm of its change since it last turned.
    swing: f64,
}

impl PrimalWeight {
    const MOST_STEP: f64 = 1e3;
    const WIDE_SWING: f64 = 1e3;
    const FAR_OFF: f64 = 1e4;
    /// Without an optimum it would grow or shrink for ever.
    const LIMIT: f64 = 1e30;

    fn shortfall(&self, sums: &Sums) -> f64 {
        (sums.rows.drift / sums.columns.drift).sqrt() / self.value
    }

    /// A loose row or a penalty can make it so, and then a restart must not wait.
    fn is_far_off(&self, sums: &Sums) -> bool {
        let shortfall = self.shortfall(sums);
        self.gain > 0.1
            && ((shortfall > Self::FAR_OFF && self.value < Self::LIMIT)
                || (shortfall.recip() > Self::FAR_OFF && self.value > Self::LIMIT.recip()))
    }

    fn update(&mut self, sums: &Sums) {
        // A side that has not moved, or has no error, makes a ratio zero, infinite or undefined.
        let log = |ratio: f64, most: f64| {
            if ratio.is_nan() { 0.0 } else { ratio.clamp(most.recip(), most).ln() }
        };
        // A heavier weight favours the rows, which may be violated, or slack although they have a price.
        let terms = sums.columns.objective_terms + sums.rows.gap.abs() + sums.columns.gap.abs();
        let rows = sums.rows.worst.max(sums.rows.gap.abs() / terms);
        let columns = sums.columns.worst.max(sums.columns.gap.abs() / terms);
        let lag = log(rows / columns, Self::FAR_OFF);
        let mut change = 0.7 * log(self.shortfall(sums), Self::MOST_STEP) + 0.1 * lag;
        // The distance of a side that is already exact may be only noise, and must not hold the other back.
        if rows.min(columns) < 10.0 * ROUNDING && change / lag < 0.3 {
            change = 0.3 * lag;
        }
        if change * self.swing < 0.0
            && std::mem::take(&mut self.swing).abs() > Self::WIDE_SWING.ln()
        {
            self.gain /= 2.0;
        }
        self.swing += self.gain * change;
        self.value =
            (self.value * (self.gain * change).exp()).clamp(Self::LIMIT.recip(), Self::LIMIT);
    }
}
