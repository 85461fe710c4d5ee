//! The part of wasm-bindgen's command line that the build needs, which compiles in a fraction of the time.

use std::{env, error::Error};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [wasm, out_dir] = arguments.as_slice() else {
        return Err("usage: bindgen-tool <module.wasm> <output folder>".into());
    };
    let mut module = walrus::Module::from_file(wasm)?;
    // The precompiled std lists reference types and multi-value here. wasm-bindgen would then use both, and wasm2js
    // can translate neither.
    module.customs.remove_raw("target_features");
    Bindgen::new()
        .input_module("module", module)
        .no_modules(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate(out_dir)?;
    Ok(())
}
