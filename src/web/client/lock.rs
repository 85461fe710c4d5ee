//! A `RefCell` that can be used again after JavaScript has thrown through a borrow, which runs no `Drop`.

use crate::policy::base::field::Mistake;
use crate::web::typed::Thrown;
use std::cell::{Cell, UnsafeCell};

pub struct Lock<T> {
    value: UnsafeCell<T>,
    is_held: Cell<bool>,
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Lock<T> {
        Lock { value: UnsafeCell::new(value), is_held: Cell::new(false) }
    }

    /// `work` must call none of the caller's code.
    pub fn with<Output>(&self, work: impl FnOnce(&mut T) -> Output) -> Thrown<Output> {
        if self.is_held.replace(true) {
            return Err(Mistake::from("the client was used from inside URL or JSON.parse").into());
        }
        // SAFETY: there is one thread, and `is_held` was clear, so any earlier borrow has ended or been thrown through.
        let output = work(unsafe { &mut *self.value.get() });
        self.is_held.set(false);
        Ok(output)
    }

    /// Only for when the frames that held the lock are gone.
    pub fn recover(&self) {
        self.is_held.set(false);
    }
}
