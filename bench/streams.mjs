import { createParser } from "eventsource-parser";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { ResilientFetch } from "resilient-fetch";
import { median, table } from "./report.mjs";

const EVENTS = 100_000;
const CHUNK_BYTES = 16_384;

const event = (/** @type {object} */ delta, /** @type {string | null} */ finish_reason) =>
  `data: ${JSON.stringify({ id: "chatcmpl-9f3k2", object: "chat.completion.chunk", created: 1798000000, model: "model-1", choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
const deltas = Array.from({ length: EVENTS - 1 }, (_, index) => event({ content: ` word${index}` }, null));
const bytes = new TextEncoder().encode(deltas.join("") + event({}, "stop"));

function respond() {
  let offset = 0;
  const pull = (/** @type {ReadableStreamDefaultController} */ controller) =>
    offset < bytes.length ? controller.enqueue(bytes.subarray(offset, (offset += CHUNK_BYTES))) : controller.close();
  return new Response(new ReadableStream({ pull }), { headers: { "content-type": "text/event-stream" } });
}

const client = new ResilientFetch({ fetch: async () => respond() });

/** @type {Record<string, (onEvent: (event: unknown) => void) => Promise<void>>} */
const READERS = {
  async "`client.stream`"(onEvent) {
    for await (const each of client.stream("http://127.0.0.1/")) onEvent(each);
  },
  async "eventsource-parser, callbacks"(onEvent) {
    const [parser, decoder] = [createParser({ onEvent }), new TextDecoder()];
    for await (const chunk of respond().body) parser.feed(decoder.decode(chunk, { stream: true }));
  },
  async "eventsource-parser, as a stream"(onEvent) {
    for await (const each of respond()
      .body.pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream()))
      onEvent(each);
  },
};

/** @type {(read: (typeof READERS)[string]) => Promise<number>} */
async function growthInMegabytes(read) {
  /** @type {number[]} */
  const readings = [];
  let seen = 0;
  await read(() => {
    if (++seen % 10_000 > 0) return;
    globalThis.gc();
    globalThis.gc();
    readings.push(process.memoryUsage().heapUsed + process.memoryUsage().external);
  });
  if (seen !== EVENTS) throw new Error(`${seen} events arrived`);
  return (Math.max(...readings) - readings[0]) / 1e6;
}

export default async function streams() {
  const readers = Object.values(READERS);
  /** @type {number[][]} */
  const rates = readers.map(() => []);
  for (let round = 0; round < 11; round++) {
    for (const [index, read] of readers.entries()) {
      const start = performance.now();
      await read(() => {});
      rates[index].push(EVENTS / (performance.now() - start) / 1000);
    }
  }
  const rows = [];
  for (const [index, [name, read]] of Object.entries(READERS).entries()) {
    const rate = median(rates[index]);
    rows.push([
      name,
      rate.toFixed(2),
      (median(rates[0]) / rate).toFixed(2),
      (await growthInMegabytes(read)).toFixed(1),
    ]);
  }
  return table(["Reader", "Million events a second", "`client.stream` ÷ this", "Memory growth, MB"], rows);
}
