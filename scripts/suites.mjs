// Which tests of the packed package each command runs. A new file is a quick one until it is listed here.

import { globSync } from "node:fs";
import { root } from "./shell.mjs";

/** Each takes over ten seconds, with many rounds or a browser, workerd or database of its own. */
export const SLOW = [
  "check/check",
  "check/python",
  "core/settling",
  "docs/tutorial",
  "dropin/browser",
  "dropin/differential",
  "engines/batch-example",
  "engines/recipes",
  "forms/browser",
  "frontend/playground",
  "identity/browser",
  "identity/workerd",
  "long/verdicts",
  "protection/limiters",
  "queue/browser",
  "queue/kill",
  "queue/sqlite",
  "resumable/chat",
  "resumable/chat-causes",
  "resumable/chat-example",
  "resumable/chat-recipe",
  "resumable/cuts",
  "resumable/handlers",
  "resumable/stores",
  "runtimes/slim",
  "server/app-database",
  "server/custom",
  "server/d1",
  "server/drain",
  "server/handlers",
  "server/operator-page",
  "server/postgres",
  "server/redis",
  "server/sqlite",
  "server/stores",
  "streams/dialects",
  "workers/browser",
  "workers/combinations",
  "workers/fleet",
  "workers/sharing",
  "workers/short-lived-clients",
].map((name) => `js-tests/${name}.test.mjs`);

export const QUICK = globSync(["js-tests/!(toolchains)/*.test.mjs", "examples/*/*.test.mjs"], { cwd: root })
  .filter((file) => !SLOW.includes(file.replaceAll("\\", "/")))
  .toSorted();
