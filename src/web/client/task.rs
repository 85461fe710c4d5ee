//! What the driver keeps of each call between its turns.

use super::awaited::Awaited;
use crate::policy::base::clock::Instant;
use crate::policy::client::Client;
use crate::policy::job::{Action, Event};
use crate::policy::limits::line::JobKey;
use gloo_timers::future::TimeoutFuture;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;

/// Tasks that outlive their jobs are cleared away once there are this many.
const MOST_STRAYS: usize = 64;

pub struct State {
    pub client: Client,
    pub tasks: FxHashMap<JobKey, Box<Task>>,
}

#[derive(Default)]
pub struct Task {
    /// Those of the last turn that have not been carried out.
    pub actions: VecDeque<Action>,
    /// Events that came while they were.
    pub inbox: VecDeque<Event>,
    pub futures: Vec<(Awaited, JsFuture)>,
    pub alarm: Option<Alarm>,
}

pub struct Alarm {
    pub at: Instant,
    pub timer: TimeoutFuture,
}

pub enum Ready {
    Future(Awaited, Result<JsValue, JsValue>),
    Alarm,
    Nothing,
}

impl State {
    pub fn new(client: Client) -> State {
        State { client, tasks: FxHashMap::default() }
    }

    pub fn add_task(&mut self, key: JobKey) {
        // On Workers, the client forgets the jobs of calls that have vanished.
        if self.tasks.len() > self.client.live_jobs() + MOST_STRAYS {
            self.tasks.retain(|key, task| self.client.has_job(*key) || !task.actions.is_empty());
        }
        self.tasks.insert(key, Box::default());
    }
}

impl Task {
    /// The call is its own waker: it polls whenever it has settled a future.
    pub fn poll(&mut self) -> Ready {
        let context = &mut Context::from_waker(Waker::noop());
        let ready = self.futures.iter_mut().enumerate().find_map(|(index, (_, future))| {
            match Pin::new(future).poll(context) {
                Poll::Ready(result) => Some((index, result)),
                Poll::Pending => None,
            }
        });
        if let Some((index, result)) = ready {
            return Ready::Future(self.futures.swap_remove(index).0, result);
        }
        match self.alarm.take_if(|alarm| Pin::new(&mut alarm.timer).poll(context).is_ready()) {
            Some(_) => Ready::Alarm,
            None => Ready::Nothing,
        }
    }
}
