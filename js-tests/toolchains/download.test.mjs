import assert from "node:assert/strict";
import { createCipheriv, createHash } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cuttingLink, scratchFolder } from "../long/files.mjs";
import { runModule } from "../support/child.mjs";
import { startNginx } from "../support/nginx.mjs";

const [SIZE, BLOCK] = [1e9, 1e7];

/** No two blocks are alike, so a wrong offset changes the hash that it gives. */
function writeNoise(path) {
  const [noise, hash] = [createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)), createHash("sha256")];
  for (let written = 0; written < SIZE; written += BLOCK) {
    const block = noise.update(Buffer.alloc(BLOCK));
    hash.update(block);
    appendFileSync(path, block);
  }
  return hash.digest("hex");
}

const downloader = (url) => `
  import { createHash } from "node:crypto";
  import { ResilientFetch } from "resilient-fetch";
  const [hash, memory] = [createHash("sha256"), []];
  let loaded = 0;
  for await (const chunk of (await new ResilientFetch().fetch("${url}", { deadlineMs: Infinity })).body) {
    hash.update(chunk);
    if ((loaded += chunk.length) < (memory.length + 1) * 1e8) continue;
    gc();
    gc();
    memory.push(process.memoryUsage().heapUsed + process.memoryUsage().external);
  }
  console.log(JSON.stringify({ hash: hash.digest("hex"), growth: Math.max(...memory) - memory[0] }));`;

test("1 GB from nginx arrives through a cut every 20 MB or so, once and in flat memory", async (t) => {
  const root = scratchFolder(t);
  const expected = writeNoise(join(root, "file.bin"));
  let connections = 0;
  const link = await cuttingLink(
    t,
    await startNginx(t, [], { root }),
    () => 15e6 + ((++connections * 3_700_001) % 1e7),
  );
  const { hash, growth } = JSON.parse(await runModule(downloader(`${link.url}/file.bin`)));
  const twice = link.carried / SIZE - 1;
  t.diagnostic(
    `${link.cuts} cuts, ${(twice * 100).toFixed(3)}% fetched twice, ${(growth / 1e6).toFixed(1)} MB of growth`,
  );
  assert.equal(hash, expected);
  assert.ok(link.cuts >= 40 && twice <= 0.02 && growth < 16e6);
});
