import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify, stripVTControlCharacters } from "node:util";
import { launchChromium } from "../support/browser.mjs";
import { reply, serve } from "../support/server.mjs";

export const here = fileURLToPath(new URL(".", import.meta.url));
export const bin = (name) => join(here, "node_modules/.bin", name);

/** What each fixture's probe gives. Vietnamese, so that a wrong charset would show. */
export const PROBED = "succeeded 2 Đã tải dữ liệu.";
/** The queue's probe is a write. */
export const QUEUED = "succeeded 2 Yêu cầu của bạn đã thành công.";

/** A user's shell has none of the variables that `npm run` and `node --test` set. */
export const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_TEST_CONTEXT$|INIT_CWD$)/.test(name)),
);

/** Resolves with all that the command printed, and fails with it. */
export async function run(command, args, cwd) {
  const { stdout, stderr } = await promisify(execFile)(command, args, { cwd, env, maxBuffer: 2 ** 26 }).catch((error) =>
    assert.fail(`${error.message}\n${error.stdout}`),
  );
  return stripVTControlCharacters(stdout + stderr);
}

export const esbuild = (folder, ...args) =>
  run(
    join(here, "../../node_modules/.bin/esbuild"),
    [...args, "--bundle", "--minify", "--format=esm", "--outdir=dist"],
    folder,
  );

/** A fresh copy of a fixture, in a place from which it finds the packed package. */
export function fixture(name, as = name) {
  const folder = join(here, "build", as);
  rmSync(folder, { recursive: true, force: true });
  cpSync(join(here, "fixtures", name), folder, { recursive: true });
  return folder;
}

/** An empty folder outside the checkout. */
export function outside(t) {
  const folder = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Starts a server program, and resolves with the URL that it prints. */
export function start(t, command, args, cwd, variables = {}) {
  const child = spawn(command, args, { cwd, env: { ...env, ...variables }, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  t.after(() => (child.kill(), exited));
  return new Promise((resolve, reject) => {
    let printed = "";
    child.stdout.on("data", (chunk) => {
      const url = /http:\/\/127\.0\.0\.1:\d+(?=\D)/.exec(stripVTControlCharacters((printed += chunk)));
      if (url) resolve(url[0]);
    });
    exited.then(() => reject(new Error(`${command} ended: ${printed}`)), reject);
  });
}

/** Refuses the first request to each path, and takes the rest. */
export async function startApi(t) {
  const seen = new Set();
  return serve(t, (call, response) => {
    reply(seen.has(call.url) ? 200 : 429, {}, { "access-control-allow-origin": "*" })(call, response);
    seen.add(call.url);
  });
}

/** Serves a folder as the plainest host would, with no charset. `isRefused` gets a request and the size of its file. */
export async function serveFolder(t, folder, isRefused = () => false) {
  const types = { ".html": "text/html", ".js": "text/javascript" };
  const server = await serve(t, (call, response) => {
    const path = join(folder, new URL(call.url, "http://127.0.0.1").pathname.replace(/\/$/, "/index.html"));
    if (!existsSync(path) || isRefused(call, statSync(path).size)) return reply(404)(call, response);
    reply(200, readFileSync(path), { "content-type": types[extname(path)] })(call, response);
  });
  return server.url;
}

/** Opens a fixture's page, and checks the outputs with these ids and the status element. */
export async function checkPage(t, url, ids, prepare) {
  const api = await startApi(t);
  const page = await (await launchChromium(t)).newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await prepare?.(page);
  await page.goto(`${url}/?api=${api.url}`, { timeout: 120_000 });
  for (const id of ids) {
    const output = page.locator(`#${id}:not(:empty)`);
    const expected = id === "queue" ? QUEUED : PROBED;
    assert.equal(await output.textContent().catch((error) => `${errors} ${error}`), expected, id);
  }
  assert.ok(PROBED.endsWith(await page.locator("resilient-status [part=message]:not(:empty)").textContent()));
  assert.deepEqual(errors, []);
}
