// What the shell loads: the whole client, and its wasm.

import { wasm } from "#wasm/page";
import { ResilientFetch } from "../client.js";
import { compileLater } from "../core/packed.js";

export { ResilientFetch, wasm };

export async function start(): Promise<typeof ResilientFetch> {
  if (!wasm.compile) {
    const compiled = await compileLater(wasm.packed);
    wasm.compile = () => compiled;
  }
  return ResilientFetch;
}
