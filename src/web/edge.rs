//! The exports of the edge module. `pkg-template/workers` is the other side.

mod consumer;
mod fleet;
mod handler;
mod ledger;
mod proxy;

use super::output::{ITEM, list, number, object, text, word};
use crate::policy::edge::{problem::Problem, settings::Terms};

fn write_problem(problem: &Problem) {
    object("problem", || {
        number("status", problem.status.into());
        word("title", problem.title);
        text("detail", &problem.detail);
        write_headers(problem.headers());
    });
}

fn write_headers(headers: impl Iterator<Item = (&'static str, &'static str)>) {
    object("headers", || headers.for_each(|(name, value)| word(name, value)));
}

fn write_names<'a>(key: &'static str, names: impl Iterator<Item = &'a str>) {
    list(key, || names.for_each(|name| text(ITEM, name)));
}

fn write_terms(terms: Terms) {
    object("terms", || {
        number("leaseMs", terms.lease);
        number("ttlMs", terms.ttl);
        number("renewEveryMs", terms.renew_every());
    });
}
