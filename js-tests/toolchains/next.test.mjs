import assert from "node:assert/strict";
import { cpSync, globSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { closedPort } from "../support/server.mjs";
import { bin, checkPage, fixture, outside, PROBED, run, start, startApi } from "./support.mjs";

test("Next.js: client and server components and a route, from standalone output in another folder", async (t) => {
  const folder = fixture("next");
  await run(bin("next"), ["build"], folder);

  const moved = outside(t);
  cpSync(join(folder, ".next/standalone"), moved, { recursive: true, verbatimSymlinks: true });
  const [server] = globSync("**/server.js", { cwd: moved, exclude: ["**/node_modules/**"] });
  cpSync(join(folder, ".next/static"), join(moved, dirname(server), ".next/static"), { recursive: true });
  rmSync(folder, { recursive: true });

  const variables = { HOSTNAME: "127.0.0.1", PORT: new URL(await closedPort()).port };
  const url = await start(t, process.execPath, [server], moved, variables);
  await checkPage(t, url, ["server", "browser"]);
  const api = await startApi(t);
  assert.equal(await (await fetch(`${url}/route?api=${api.url}`)).text(), PROBED);
});
