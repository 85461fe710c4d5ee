// scripts/build-js.mjs supplies these: inlined bytes for most runtimes, an imported module for workerd.
declare module "#wasm/*" {
  export default function instantiate(imports: WebAssembly.Imports): WebAssembly.Exports;
}
