import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { bundle, testRoot } from "./bundle.mjs";

/** A Miniflare worker's options for a module's source, bundled under the `workerd` condition. */
export async function worker(source, { from = testRoot, ...options } = {}) {
  const contents = await bundle(source, {
    from,
    conditions: ["workerd"],
    external: ["*.wasm", "cloudflare:*", "node:*"],
  });
  const wasmFolder = join(from, "node_modules/resilient-fetch/dist/workerd");
  const wasm = readdirSync(wasmFolder)
    .filter((name) => name.endsWith(".wasm"))
    .map((name) => ({
      type: "CompiledWasm",
      path: join(testRoot, name),
      contents: readFileSync(join(wasmFolder, name)),
    }));
  const modules = [{ type: "ESModule", path: join(testRoot, "worker.js"), contents }, ...wasm];
  return { modules, modulesRoot: testRoot, compatibilityDate: "2026-01-01", ...options };
}

/** Starts workerd on loopback, and stops it when test `t` ends. The first worker is the one that `url` reaches. */
export async function startWorkerd(t, workers, options = {}) {
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      workers,
      cf: false,
      telemetry: { enabled: false },
      host: "127.0.0.1",
      port: 0,
      ...options,
    }),
  );
  t?.after(() => miniflare.dispose());
  return { miniflare, url: (await miniflare.ready).origin };
}
