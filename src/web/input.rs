//! Values coming in. The driver pushes leaves onto a stack, then folds them into lists and maps.

use super::global::Global;
use crate::policy::value::Value;
use alloc::{string::String, vec::Vec};

static STACK: Global<Vec<Value>> = Global::new(Vec::new());

/// The value pushed last.
pub fn pop() -> Value {
    STACK.with(Vec::pop).unwrap_or_default()
}

fn push(value: Value) {
    STACK.with(|stack| stack.push(value));
}

#[unsafe(no_mangle)]
extern "C" fn push_atom(kind: u32) {
    push(match kind {
        0 => Value::Bool(false),
        1 => Value::Bool(true),
        2 => Value::Absent,
        3 => Value::Null,
        4 => Value::Function,
        _ => Value::Opaque,
    });
}

#[unsafe(no_mangle)]
extern "C" fn push_number(number: f64) {
    push(Value::Number(number));
}

/// Returns where to write the text.
///
/// # Safety
/// The driver must write only ASCII there.
#[unsafe(no_mangle)]
unsafe extern "C" fn push_text(length: usize) -> *mut u8 {
    let mut bytes = alloc::vec![0; length];
    let address = bytes.as_mut_ptr();
    // SAFETY: zeros are valid UTF-8, and so is what replaces them.
    push(Value::Text(unsafe { String::from_utf8_unchecked(bytes) }));
    address
}

#[unsafe(no_mangle)]
extern "C" fn push_list(length: usize) {
    push(Value::List(STACK.with(|stack| stack.split_off(stack.len().saturating_sub(length)))));
}

/// Folds `length` pairs of a name and a value.
#[unsafe(no_mangle)]
extern "C" fn push_map(length: usize) {
    let mut entries = Vec::with_capacity(length);
    for _ in 0..length {
        if let (value, Value::Text(name)) = (pop(), pop()) {
            entries.push((name, value));
        }
    }
    entries.reverse();
    push(Value::Map(entries));
}
