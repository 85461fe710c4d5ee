// Which tests of the packed package each command runs. A new file is a quick one until it is listed here.

import { globSync } from "node:fs";
import { root } from "./shell.mjs";

/** Each takes over ten seconds, with many rounds or a browser, workerd or database of its own. */
export const SLOW = [
  "check/check",
  "check/python",
  "core/hosts",
  "core/settling",
  "docs/tutorial",
  "dropin/browser",
  "dropin/differential",
  "engines/batch-example",
  "engines/recipes",
  "forms/browser",
  "forms/fence",
  "frontend/playground",
  "identity/browser",
  "identity/workerd",
  "long/polling",
  "long/queue",
  "long/verdicts",
  "protection/limiters",
  "protection/limits",
  "queue/browser",
  "queue/kill",
  "queue/sqlite",
  "resumable/chat",
  "resumable/chat-causes",
  "resumable/chat-example",
  "resumable/chat-recipe",
  "resumable/cuts",
  "resumable/handlers",
  "resumable/middleware",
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
  "streams/wholeness",
  "workers/browser",
  "workers/combinations",
  "workers/fleet",
  "workers/recovery",
  "workers/sharing",
  "workers/short-lived-clients",
].map((name) => `js-tests/${name}.test.mjs`);

export const QUICK = globSync(["js-tests/!(toolchains)/*.test.mjs", "examples/*/*.test.mjs"], { cwd: root })
  .filter((file) => !SLOW.includes(file.replaceAll("\\", "/")))
  .toSorted();
