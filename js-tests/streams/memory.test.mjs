import assert from "node:assert/strict";
import { test } from "node:test";
import { runModule } from "../support/child.mjs";

const EVENTS = {
  text: '"x".repeat(2_500_000)',
  "chat chunks":
    'JSON.stringify({ choices: [{ index: 0, delta: { content: "ệ".repeat(833_000) }, finish_reason: "stop" }] })',
};

for (const [kind, data] of Object.entries(EVENTS)) {
  test(`twenty events of 2.5 MB at once take under 96 MiB of wasm memory: ${kind}`, async (t) => {
    const printed = await runModule(`import { ResilientFetch } from "resilient-fetch";
      const data = ${data};
      const bytes = new TextEncoder().encode("data: " + data + "\\n\\n");
      // The streams take turns, so all twenty events are unfinished at once.
      const fetch = async () => {
        let sent = 0;
        const pull = async (controller) => {
          await new Promise(setImmediate);
          if (sent < bytes.length) controller.enqueue(bytes.slice(sent, (sent += 65_536)));
          else controller.close();
        };
        return new Response(new ReadableStream({ pull }), { headers: { "content-type": "text/event-stream" } });
      };
      // Node's own fetch may start its wasm parser when it is first touched.
      await fetch();
      await new Promise((resolve) => setTimeout(resolve, 100));
      const memories = [];
      WebAssembly.Instance = new Proxy(WebAssembly.Instance, { construct(Instance, parts) {
        const instance = new Instance(...parts);
        memories.push(...Object.values(instance.exports).filter((value) => value instanceof WebAssembly.Memory));
        return instance;
      } });
      const client = new ResilientFetch({ fetch });
      const read = () => Array.fromAsync(client.stream("https://api.test/", { method: "POST", effect: "generate" }));
      const streams = await Promise.all(Array.from({ length: 20 }, read));
      // Wasm memory never shrinks, so this is its peak.
      const size = memories.reduce((sum, { buffer }) => sum + buffer.byteLength, 0);
      console.log(JSON.stringify({ whole: streams.filter(([event]) => event.data === data).length, size }));`);
    const { whole, size } = JSON.parse(printed);
    t.diagnostic(`${(size / 2 ** 20).toFixed(1)} MiB`);
    assert.equal(whole, 20);
    assert.ok(size > 0 && size < 96 * 2 ** 20, `${size} bytes`);
  });
}
