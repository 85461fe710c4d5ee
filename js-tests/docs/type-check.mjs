import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { testRoot } from "../support/bundle.mjs";
import { root } from "./blocks.mjs";

const HOSTS = {
  web: { lib: ["esnext", "dom"], types: ["node"] },
  serviceWorker: { lib: ["esnext", "webworker"], types: [] },
  workers: { lib: ["esnext"], types: ["@cloudflare/workers-types"] },
};

function hostOf({ code }) {
  if (/resilient-fetch\/workers|cloudflare:|DurableObject|ExportedHandler|ExecutionContext/.test(code))
    return "workers";
  return /ServiceWorkerGlobalScope|ExtendableEvent/.test(code) ? "serviceWorker" : "web";
}

/**
 * Type-checks each `{ page, line, language, code }` as a module of its own against the packed package, and returns the
 * compiler's complaints with their places in the pages.
 */
export function typeCheck(blocks) {
  mkdirSync(join(testRoot, "build"), { recursive: true });
  const folder = mkdtempSync(join(testRoot, "build/types-"));
  const nameOf = (block) => `block${blocks.indexOf(block)}.${block.language}`;
  // Blank lines keep the page's line numbers.
  for (const block of blocks) writeFileSync(join(folder, nameOf(block)), "\n".repeat(block.line) + block.code);
  writeFileSync(join(folder, "bundler.d.ts"), 'declare module "*?url" { const url: string; export default url; }');

  let complaints = "";
  // Plain JS has no way to say that an element exists, so it is checked without `strict`.
  for (const [key, group] of Map.groupBy(blocks, (block) => `${hostOf(block)} ${block.language.startsWith("ts")}`)) {
    const [host, isTyped] = key.split(" ");
    const compilerOptions = {
      ...HOSTS[host],
      strict: isTyped === "true",
      noEmit: true,
      checkJs: true,
      allowJs: true,
      skipLibCheck: true,
      jsx: "react-jsx",
      target: "esnext",
      module: "preserve",
      moduleDetection: "force",
    };
    const files = ["bundler.d.ts", ...group.map(nameOf)];
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
    const tsc = [join(root, "node_modules/typescript/bin/tsc"), "--pretty", "false"];
    const { status, stdout, stderr } = spawnSync(process.execPath, tsc, { cwd: folder, encoding: "utf8" });
    if (status !== 0) complaints += stdout + stderr || `tsc ended with ${status}`;
  }
  rmSync(folder, { recursive: true });
  return complaints.replace(/block(\d+)\.\w+\((\d+),\d+\)/g, (_, index, line) => `${blocks[index].page}:${line}`);
}
