//! Deflates a wasm module with Zopfli, whose output is smaller than zlib's and inflates in the same way.

use std::{env, error::Error, fs::File};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [wasm, output] = arguments.as_slice() else {
        return Err("usage: deflate <module.wasm> <output file>".into());
    };
    Ok(zopfli::compress(
        // With no limit on blocks, each part of the module gets codes of its own.
        zopfli::Options { maximum_block_splits: 0, ..Default::default() },
        zopfli::Format::Deflate,
        File::open(wasm)?,
        File::create(output)?,
    )?)
}
