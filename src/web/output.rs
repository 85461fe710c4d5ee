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
    safe fn put_number(key: *const u8, key_length: usize, number: f64);
    safe fn put(key: *const u8, key_length: usize, kind: Kind, address: *const u8, length: usize);
    safe fn close();
}

#[repr(u32)]
enum Kind {
    False,
    True,
    Word,
    Text,
    Utf8,
    Object,
    List,
}

fn write(name: Key, kind: Kind, bytes: &[u8]) {
    put(name.as_ptr(), name.len(), kind, bytes.as_ptr(), bytes.len());
}

pub fn number(name: Key, number: f64) {
    put_number(name.as_ptr(), name.len(), number);
}

pub fn flag(name: Key, flag: bool) {
    write(name, if flag { Kind::True } else { Kind::False }, &[]);
}

pub fn word(name: Key, word: &'static str) {
    write(name, Kind::Word, word.as_bytes());
}

/// ASCII text.
pub fn text(name: Key, text: &str) {
    write(name, Kind::Text, text.as_bytes());
}

pub fn utf8(name: Key, bytes: &[u8]) {
    write(name, Kind::Utf8, bytes);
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
    write(name, Kind::Object, &[]);
    fields();
    close();
}

#[inline(always)]
pub fn list(name: Key, items: impl FnOnce()) {
    write(name, Kind::List, &[]);
    items();
    close();
}

/// The driver throws a `TypeError` for an export that wrote this.
pub fn checked<T>(result: Checked<T>) -> Option<T> {
    result.inspect_err(|mistake| object(ITEM, || text("mistake", mistake.text()))).ok()
}
