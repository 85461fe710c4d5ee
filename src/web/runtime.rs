//! What `std` would provide, in far fewer bytes.

use core::cell::UnsafeCell;

#[global_allocator]
static ALLOCATOR: rlsf::SmallGlobalTlsf = rlsf::SmallGlobalTlsf::new();

/// Nothing is meant to panic. A trap reaches the driver as an exception, where a message would cost `core::fmt`.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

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
