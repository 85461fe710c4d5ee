//! What one call takes from an allowance.

use crate::policy::http::Unit;
use serde::{Deserialize, Serialize};

/// In tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Demand {
    /// An estimate from the body.
    pub input: f64,
    /// The most that the body asks for.
    pub output: f64,
    /// Both together, as the caller gave them.
    pub cost: Option<f64>,
}

impl Demand {
    /// `scale` corrects an estimate, and never a `cost`.
    pub fn of(self, unit: Unit, scale: f64) -> f64 {
        let Demand { input, output, cost } = self;
        let scale = cost.map_or(scale, |cost| cost / (input + output).max(1.0));
        match unit {
            Unit::Requests => 1.0,
            Unit::Tokens => cost.unwrap_or(scale * (input + output)),
            Unit::InputTokens => cost.map_or(scale * input, |cost| cost - scale * output),
            Unit::OutputTokens => scale * output,
        }
    }
}
