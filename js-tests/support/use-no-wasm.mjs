// With `node --import`, runs a test file on the no-wasm entries, where any use of WebAssembly by the package throws.

import { registerHooks } from "node:module";

registerHooks({
  resolve: (specifier, context, next) => next(specifier.replace(/^resilient-fetch\b/, "$&/no-wasm"), context),
});

// Node's own fetch has a wasm parser, which is the only module that imports `env`.
WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(Instance, [module, imports]) {
    if (!imports?.env) throw new Error("the no-wasm entry used WebAssembly");
    return new Instance(module, imports);
  },
});
