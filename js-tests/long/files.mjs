import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import express from "express";

export const hashOf = (bytes) => createHash("sha256").update(new Uint8Array(bytes)).digest("hex");

/** A folder that is there until test `t` ends. */
export function scratchFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), "resilient-fetch-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** `express.static` with a `/file.bin`. `rewrite(age)` gives it other bytes, as of that many seconds ago. */
export async function serveFile(t, size, headers = {}) {
  const folder = scratchFolder(t);
  const file = { ranges: [], methods: new Set() };
  file.rewrite = (age) => {
    const [path, time] = [join(folder, "file.bin"), Date.now() / 1000 - age];
    file.bytes = randomBytes(size);
    writeFileSync(path, file.bytes);
    utimesSync(path, time, time);
  };
  file.rewrite(60);
  const note = (request, response, next) => {
    file.ranges.push(request.headers.range);
    file.methods.add(request.method);
    response.set(headers);
    next();
  };
  const server = express().use(note, express.static(folder)).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(file, { url: `http://127.0.0.1:${server.address().port}` });
}

/**
 * A link to the loopback server at `url`, which closes each connection once it has carried `allowance()` bytes and
 * `onCut` has settled.
 */
export async function cuttingLink(t, url, allowance, onCut = () => {}) {
  const [link, sockets] = [{ carried: 0, cuts: 0 }, new Set()];
  const server = createServer((near) => {
    const far = connect(Number(new URL(url).port), "127.0.0.1");
    let left = allowance();
    for (const socket of [near, far]) sockets.add(socket.on("error", () => near.destroy()));
    near.on("close", () => far.destroy()).on("drain", () => far.resume());
    near.pipe(far);
    far.on("end", () => near.end());
    far.on("data", async (chunk) => {
      const part = chunk.subarray(0, left);
      link.carried += part.length;
      left -= part.length;
      if (!near.write(part)) far.pause();
      if (left > 0) return;
      link.cuts++;
      near.unpipe(far).resume();
      far.destroy();
      await onCut();
      near.end();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return Object.assign(link, { url: `http://127.0.0.1:${server.address().port}` });
}
