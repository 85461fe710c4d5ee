//! What HTTP itself says that a repeat of each method would cost.

use crate::policy::base::Effect;

pub fn effect_of_method(method: &str) -> Effect {
    match method {
        "GET" | "HEAD" | "OPTIONS" => Effect::Read,
        "PUT" | "DELETE" => Effect::Idempotent,
        _ => Effect::Write,
    }
}
