// Durable Objects in this process, so that a test can stop their clock and see all that they store and are sent.

import { DatabaseSync } from "node:sqlite";
import { hex } from "./pinned.mjs";

const mapValues = (row, change) => Object.fromEntries(Object.entries(row).map(([name, v]) => [name, change(v)]));

export function objectState(values = new Map()) {
  const database = new DatabaseSync(":memory:");
  let alarm = null;
  function query(text, bindings) {
    if (/;\s*\S/.test(text)) return (database.exec(text), []);
    const rows = database.prepare(text).all(...bindings.map((v) => (v instanceof ArrayBuffer ? Buffer.from(v) : v)));
    return rows.map((row) => mapValues(row, (v) => (v instanceof Uint8Array ? v.slice().buffer : v)));
  }
  const state = {
    storage: {
      sql: {
        exec(text, ...bindings) {
          const rows = query(text, bindings);
          return { toArray: () => rows };
        },
      },
      get: async (key) => structuredClone(values.get(key)),
      put: async (key, value) => void values.set(key, structuredClone(value)),
      getAlarm: async () => alarm,
      setAlarm: async (at) => void (alarm = at),
      sync: async () => {},
      transactionSync: (work) => work(),
    },
    blockConcurrencyWhile: (work) => (state.ready = work()),
    values,
    /** With blobs in hex. */
    rows: (text) => query(text, []).map((row) => mapValues(row, (v) => (v instanceof ArrayBuffer ? hex(v) : v))),
    schema: () =>
      state
        .rows("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name")
        .map(({ sql }) => sql.replace(/\s+/g, " ").replace(/ ?([(),]) ?/g, "$1")),
  };
  return state;
}

/** A line of JSON, and in hex the bytes after it, if it ends. */
async function readMessage(message) {
  const bytes = Buffer.from(await message.clone().arrayBuffer());
  const end = bytes.indexOf("\n");
  return end < 0 ? JSON.parse(bytes) : [JSON.parse(bytes.subarray(0, end)), hex(bytes.subarray(end + 1))];
}

/** A binding. `.states` has each object's state by its name, and `.messages` all that was said. */
export function namespaceOf(Class, newState = objectState) {
  const [states, objects, messages] = [{}, {}, []];
  const get = (name) => ({
    async fetch(url, init) {
      objects[name] ??= new Class((states[name] = newState()), {});
      await states[name].ready;
      const request = new Request(url, init);
      const asked = await readMessage(request);
      const response = await objects[name].fetch(request);
      messages.push({ asked, answered: await readMessage(response) });
      return response;
    },
  });
  return { idFromName: (name) => name, get, states, messages };
}
