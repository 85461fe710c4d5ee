// resilient-fetch/eager, in a production build for browsers.

import { compileNow } from "../core/compile.js";
import { ResilientFetch, wasm } from "./core.js";
import { provide } from "./loading.js";

wasm.compile ??= () => compileNow(wasm.packed);
provide(ResilientFetch);
