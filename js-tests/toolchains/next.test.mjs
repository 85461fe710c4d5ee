import assert from "node:assert/strict";
import { cpSync, globSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { transform } from "esbuild";
import { recipe } from "../docs/blocks.mjs";
import { check } from "../runtimes/check.mjs";
import { assertBooksOnce } from "../server/books-once.mjs";
import { postgresTools } from "../server/setup.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { closedPort } from "../support/server.mjs";
import { bin, checkPage, fixture, here, outside, PROBED, run, start, startApi } from "./support.mjs";

test("Next.js: client and server components and routes, from standalone output in another folder", async (t) => {
  const folder = fixture("next");
  const { code } = await transform(recipe("docs/server.md", "Next.js"), { loader: "ts" });
  mkdirSync(join(folder, "app/bookings"));
  writeFileSync(join(folder, "app/bookings/route.js"), `${code}\nconst signedInUser = async () => "ann";`);
  cpSync(join(here, "../runtimes/scenarios.mjs"), join(folder, "app/scenarios.mjs"));
  await run(bin("next"), ["build"], folder);

  const moved = outside(t);
  cpSync(join(folder, ".next/standalone"), moved, { recursive: true, verbatimSymlinks: true });
  const [server] = globSync("**/server.js", { cwd: moved, exclude: ["**/node_modules/**"] });
  cpSync(join(folder, ".next/static"), join(moved, dirname(server), ".next/static"), { recursive: true });
  rmSync(folder, { recursive: true });

  const { url: DATABASE_URL } = await startPostgres(t);
  const variables = { DATABASE_URL, HOSTNAME: "127.0.0.1", PORT: new URL(await closedPort()).port };
  const url = await start(t, process.execPath, [server], moved, variables);
  // The first three downloads of the core fail.
  let downloads = 0;
  const failAtFirst = async (route) => {
    const response = await route.fetch();
    const isCore = /["'`][\w+/]{10000}/.test(await response.text());
    await (isCore && ++downloads <= 3 ? route.abort() : route.fulfill({ response }));
  };
  await checkPage(t, url, ["server", "browser"], (page) => page.route("**/_next/static/**/*.js*", failAtFirst));
  assert.equal(downloads, 4);
  const api = await startApi(t);
  assert.equal(await (await fetch(`${url}/route?api=${api.url}`)).text(), PROBED);
  for (const route of ["scenarios", "scenarios-at-edge"]) {
    await check(t, async (...urls) =>
      (await fetch(`${url}/${route}`, { method: "POST", body: JSON.stringify(urls) })).json(),
    );
  }
  await assertBooksOnce(`${url}/bookings`, "/bookings?ref={jobId}", await postgresTools(DATABASE_URL));
});
