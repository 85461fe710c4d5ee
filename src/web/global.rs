//! A mutable static for a module with one thread.

use core::cell::UnsafeCell;

/// State that outlives a call. It is only ever swapped, so no reference to it can be alive during a call to the host.
pub struct Global<T>(UnsafeCell<T>);

// SAFETY: the module is built without threads.
unsafe impl<T> Sync for Global<T> {}

impl<T: Default> Global<T> {
    pub const fn new(value: T) -> Self {
        Global(UnsafeCell::new(value))
    }

    pub fn replace(&self, value: T) -> T {
        // SAFETY: there is one thread, and the reference ends here.
        core::mem::replace(unsafe { &mut *self.0.get() }, value)
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let mut value = self.replace(T::default());
        let result = work(&mut value);
        self.replace(value);
        result
    }
}
