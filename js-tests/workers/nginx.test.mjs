import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { findProgram } from "../support/browser.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { closedPort, quick } from "../support/server.mjs";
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

async function startNginx(t, upstreamPort) {
  const [folder, url] = [mkdtempSync(join(tmpdir(), "resilient-fetch-")), await closedPort()];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary.join(" ")}
      server { listen ${new URL(url).host};
        location = /up { return 204; }
        location / { proxy_pass http://127.0.0.1:${upstreamPort}; proxy_read_timeout 1s; } } }`;
  writeFileSync(join(folder, "nginx.conf"), config);
  const nginx = spawn(findProgram("nginx"), ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], {
    stdio: "inherit",
  });
  t.after(async () => {
    if (nginx.kill()) await once(nginx, "exit");
    rmSync(folder, { recursive: true });
  });
  await until(() => fetch(`${url}/up`).catch(() => false));
  return url;
}

for (const [path, httpStatus, reason] of [
  ["/die", 502, "server_error"],
  ["/stall", 504, "timeout"],
]) {
  for (const viaWorker of [false, true]) {
    test(`nginx's ${httpStatus} leaves a write unknown${viaWorker ? ", through a Worker too" : ""}`, async (t) => {
      const upstream = await startUpstream(t);
      let url = (await startNginx(t, upstream.port)) + path;
      const source = `export default { fetch: (request) => proxy(new ResilientFetch(), request, "${url}") };`;
      if (viaWorker) ({ url } = await startWorker(t, source));
      const outcome = await new ResilientFetch(quick).send(url, { method: "POST", body: "room 1" });
      assertHas(outcome, { state: "unknown", httpStatus, reason, attempts: 1, stoppedBy: "unsafe_to_repeat" });
      await until(() => upstream.saved.length > 0);
      assert.deepEqual(upstream.saved, ["room 1"]);
    });
  }
}
