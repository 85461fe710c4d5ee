//! One free list for each power of two. Jobs allocate the same few sizes over and over, so nothing is gained by merging
//! blocks, and a general allocator would add a kilobyte.

use core::alloc::{GlobalAlloc, Layout};
use core::arch::wasm32::memory_grow;
use core::cell::Cell;
use core::ptr::null_mut;

const PAGE: usize = 65_536;

struct FreeLists([Cell<*mut u8>; 32]);

// SAFETY: the module is built without threads.
unsafe impl Sync for FreeLists {}

#[global_allocator]
static ALLOCATOR: FreeLists = FreeLists([const { Cell::new(null_mut()) }; 32]);

impl FreeLists {
    /// The list for `layout`, and the size of its blocks, which is also their alignment up to a page.
    #[allow(clippy::indexing_slicing)] // A size is below 2^31.
    fn class(&self, layout: Layout) -> (&Cell<*mut u8>, usize) {
        let size = layout.size().max(layout.align()).max(16).next_power_of_two();
        (&self.0[size.trailing_zeros() as usize % 32], size)
    }
}

// SAFETY: a block is on one list or in use, never both. A free block holds the address of the next.
unsafe impl GlobalAlloc for FreeLists {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (list, size) = self.class(layout);
        if list.get().is_null() {
            let pages = size.div_ceil(PAGE);
            let first = memory_grow(0, pages);
            if first == usize::MAX {
                return null_mut();
            }
            let mut offset = 0;
            while offset < pages * PAGE {
                unsafe { self.dealloc((first * PAGE + offset) as *mut u8, layout) };
                offset += size;
            }
        }
        let block = list.get();
        list.set(unsafe { block.cast::<*mut u8>().read() });
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { block.cast::<*mut u8>().write(self.class(layout).0.replace(block)) };
    }
}
