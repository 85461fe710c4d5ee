//! Values going out. Each function sets a field of the open object, or appends to the open list, whose key is `ITEM`.

// Each wasm module uses its own subset.
#![allow(dead_code)]

use crate::policy::options::field::Checked;

/// Static, so that the driver can cache its text by address.
type Key = &'static str;

pub const ITEM: Key = "";

// None of these runs a caller's code, so none can throw or call back in.
#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn key(address: *const u8, length: usize);
    safe fn put_number(number: f64);
    safe fn put_flag(flag: bool);
    safe fn put_word(address: *const u8, length: usize);
    safe fn put_text(address: *const u8, length: usize);
    safe fn put_utf8(address: *const u8, length: usize);
    safe fn open(is_list: bool);
    safe fn close();
}

fn set_key(name: Key) {
    if !name.is_empty() {
        key(name.as_ptr(), name.len());
    }
}

pub fn number(name: Key, number: f64) {
    set_key(name);
    put_number(number);
}

pub fn flag(name: Key, flag: bool) {
    set_key(name);
    put_flag(flag);
}

pub fn word(name: Key, word: &'static str) {
    set_key(name);
    put_word(word.as_ptr(), word.len());
}

/// ASCII text.
pub fn text(name: Key, text: &str) {
    set_key(name);
    put_text(text.as_ptr(), text.len());
}

pub fn utf8(name: Key, bytes: &[u8]) {
    set_key(name);
    put_utf8(bytes.as_ptr(), bytes.len());
}

pub fn some_number(name: Key, value: Option<f64>) {
    value.inspect(|value| number(name, *value));
}

pub fn some_word(name: Key, value: Option<&'static str>) {
    value.inspect(|value| word(name, value));
}

pub fn some_text(name: Key, value: Option<&str>) {
    value.inspect(|value| text(name, value));
}

/// A field that is there only when it is true.
pub fn mark(name: Key, holds: bool) {
    if holds {
        flag(name, true);
    }
}

#[inline(always)]
pub fn object(name: Key, fields: impl FnOnce()) {
    set_key(name);
    open(false);
    fields();
    close();
}

#[inline(always)]
pub fn list(name: Key, items: impl FnOnce()) {
    set_key(name);
    open(true);
    items();
    close();
}

/// The driver throws a `TypeError` for an export that wrote this.
pub fn checked<T>(result: Checked<T>) -> Option<T> {
    result.inspect_err(|mistake| object(ITEM, || text("mistake", mistake))).ok()
}
