import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { assertHas, until } from "../support/expect.mjs";
import { startNginx } from "../support/nginx.mjs";
import { quick } from "../support/server.mjs";
import { startWorker } from "./harness.mjs";

/** A process that prints its port and then each body that it saves. It never answers; on /die it is killed. */
async function startUpstream(t) {
  const source = `const server = require("node:http").createServer(async (request) => {
      require("node:fs").writeSync(1, Buffer.concat(await Array.fromAsync(request)) + "\\n");
      if (request.url === "/die") process.kill(process.pid, "SIGKILL");
    }).listen(0, "127.0.0.1", () => console.log(String(server.address().port)));`;
  const child = spawn(process.execPath, ["-e", source], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => child.kill());
  const lines = createInterface(child.stdout);
  const [[port], saved] = [await once(lines, "line"), []];
  lines.on("line", (line) => saved.push(line));
  return { port, saved };
}

for (const [path, httpStatus, reason] of [
  ["/die", 502, "server_error"],
  ["/stall", 504, "timeout"],
]) {
  for (const viaWorker of [false, true]) {
    test(`nginx's ${httpStatus} leaves a write unknown${viaWorker ? ", through a Worker too" : ""}`, async (t) => {
      const upstream = await startUpstream(t);
      let url = (await startNginx(t, [upstream.port])) + path;
      const source = `export default { fetch: (request) => proxy(new ResilientFetch(), request, "${url}") };`;
      if (viaWorker) ({ url } = await startWorker(t, source));
      const outcome = await new ResilientFetch(quick).send(url, { method: "POST", body: "room 1" });
      assertHas(outcome, { state: "unknown", httpStatus, reason, attempts: 1, stoppedBy: "unsafe_to_repeat" });
      await until(() => upstream.saved.length > 0);
      assert.deepEqual(upstream.saved, ["room 1"]);
    });
  }
}
