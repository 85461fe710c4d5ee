//! What the first 2xx of a polled call means: the result, a job to follow, or a job that is already over.

use super::conventions::Exchange;
use super::report::{Report, Stand, has_status, is_torn};
use super::{Operation, Subject};
use crate::policy::base::Instant;
use crate::policy::call::Location;
use crate::policy::http::Url;

pub enum Acceptance {
    /// It says nothing of a job.
    Result,
    /// It is the job's last report.
    Ended(Report),
    /// The server has the job. `None` if there is no place to ask about it.
    Accepted(Option<Box<Operation>>),
    /// Its JSON is not whole, so it may have been any of these.
    Unread,
}

/// Who says where to poll.
pub enum Source {
    Convention,
    /// `poll.url`, which may have given nothing of use.
    Caller(Option<Url>),
}

impl Acceptance {
    /// `is_cut` says that the body did not come to its end.
    pub fn of(exchange: Exchange, source: Source, is_cut: bool, now: Instant) -> Acceptance {
        let (Exchange { head, json, .. }, lead) = (exchange, exchange.lead());
        let subject = lead.as_ref().map_or(Subject::Monitor, |lead| lead.subject);
        let report = Report::read(head.status, json, subject);
        let ignores_location = lead.as_ref().is_some_and(|lead| lead.is_by_monitor_header);
        let result = exchange
            .result_in_report()
            .or_else(|| exchange.result_beside_monitor().filter(|_| ignores_location));
        let is_over = matches!(report.stand, Stand::Done | Stand::Limited) && !report.may_be_envelope;
        if is_over && result.is_none() && lead.as_ref().is_some_and(|lead| lead.is_in_report) {
            return Acceptance::Ended(report);
        }
        let is_expected = lead.is_some() || head.status == 202 || matches!(source, Source::Caller(_));
        let location = match source {
            Source::Convention => lead.and_then(|lead| lead.location),
            Source::Caller(url) => url.as_ref().map(Location::at),
        };
        match (location, report.stand) {
            (Some(location), _) => {
                let result = result.filter(|url| *url != location.url);
                let (progress, operation) = (report.progress, Operation::at(location, subject, now));
                let operation = Operation { result, ignores_location, progress, ..operation };
                Acceptance::Accepted(Some(Box::new(operation)))
            }
            (None, Stand::Failed | Stand::Rejected) => Acceptance::Ended(report),
            _ if is_expected => Acceptance::Accepted(None),
            _ if is_cut && head.has_type("json") || is_torn(head, json) => Acceptance::Unread,
            _ if !has_status(json) => Acceptance::Result,
            (None, Stand::Done | Stand::Limited) => Acceptance::Ended(report),
            (None, Stand::Running | Stand::Unclear) => Acceptance::Accepted(None),
        }
    }
}
