//! The part of wasm-bindgen's command line that the build needs, which compiles in a fraction of the time.

use std::{env, error::Error, fs};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [wasm, out_dir, flags @ ..] = arguments.as_slice() else {
        return Err("usage: bindgen-tool <module.wasm> <output folder> [--number-imports]".into());
    };
    let mut module = walrus::Module::from_file(wasm)?;
    // The precompiled std lists reference types and multi-value here. wasm-bindgen would then use both, and wasm2js
    // can translate neither.
    module.customs.remove_raw("target_features");
    let mut output = Bindgen::new()
        .input_module("module", module)
        .no_modules(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate_output()?;
    trap_at_once(output.wasm_mut());
    if flags == ["--number-imports"] {
        fs::write(format!("{out_dir}/imports.txt"), number_imports(output.wasm_mut()).join("\n"))?;
    }
    Ok(output.emit(out_dir)?)
}

/// Names them `_0`, `_1` and on, and gives their old names. Those end in hashes, which do not compress.
fn number_imports(module: &mut walrus::Module) -> Vec<String> {
    let imports = module.imports.iter_mut().enumerate();
    imports.map(|(index, import)| std::mem::replace(&mut import.name, format!("_{index}"))).collect()
}

/// Each of these functions of `core` ends in a trap, after wording a message that this target has nowhere to print.
const PANICS: &[&str] = &[
    "panicking::panic",
    "panicking::assert_failed",
    "option::unwrap_failed",
    "option::expect_failed",
    "result::unwrap_failed",
    "slice::index::slice_index_fail",
    "str::slice_error_fail",
];

/// wasm-opt then drops the wording, and each caller's arguments for it.
fn trap_at_once(module: &mut walrus::Module) {
    for function in module.funcs.iter_mut() {
        // std's names have a hash after the crate's, as in `core[1a2b]::str`.
        let name = function.name.as_deref().and_then(|name| name.strip_prefix("core")?.split_once("::"));
        let is_panic = name.is_some_and(|(_, path)| PANICS.iter().any(|start| path.starts_with(start)));
        if is_panic && let walrus::FunctionKind::Local(local) = &mut function.kind {
            local.builder_mut().func_body().unreachable_at(0);
        }
    }
}
