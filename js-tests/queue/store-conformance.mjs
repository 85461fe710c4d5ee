// What every queue store must do. It imports nothing, so it runs in Node, browsers and workerd alike.

const show = (value) => JSON.stringify(value, (_, part) => (part instanceof Uint8Array ? [...part] : part));

function same(actual, expected) {
  if (show(actual) !== show(expected)) throw new Error(`expected ${show(expected)}, got ${show(actual)}`.slice(0, 500));
}

const bytes = (...values) => new Uint8Array(values);
const listed = async (store, slot) => (await store.list(slot)).map(({ key, record }) => `${key}=${record}`).toSorted();

/** Each case takes an empty store, and `reopen`, which gives another handle on the same data. */
export const storeCases = {
  async "an empty store has nothing"(store) {
    same(await store.get("a"), undefined);
    same(await store.body("a"), undefined);
    same(await store.list(), []);
    same(await store.list("slot"), []);
  },

  async "a write is there for the next handle as soon as it resolves"(store, reopen) {
    same(await store.swap("a", undefined, { record: "1", slot: "s", body: bytes(7) }), true);
    const other = await reopen();
    same([await other.get("a"), await other.body("a"), await listed(other, "s")], ["1", [7], ["a=1"]]);
  },

  async "a swap that expects another record changes nothing"(store) {
    await store.swap("a", undefined, { record: "1", slot: "s", body: bytes(1) });
    same(await store.swap("a", undefined, { record: "2", body: bytes(2) }), false);
    same(await store.swap("a", "0", { record: "2", body: null }), false);
    same(await store.swap("a", "0", undefined), false);
    same(await store.swap("b", "1", { record: "2", body: bytes(2) }), false);
    same([await listed(store), await listed(store, "s"), await store.body("a")], [["a=1"], ["a=1"], [1]]);
    same(await store.body("b"), undefined);
  },

  async "of many swaps at once, exactly one wins"(store, reopen) {
    const handles = [store, await reopen()];
    for (const round of ["create", "update"]) {
      const expected = await store.get("a");
      const write = (_, n) => handles[n % 2].swap("a", expected, { record: `${round}${n}`, body: bytes(n) });
      const won = await Promise.all(Array.from({ length: 20 }, write));
      same(won.filter(Boolean).length, 1);
      same([await store.get("a"), await store.body("a")], [`${round}${won.indexOf(true)}`, [won.indexOf(true)]]);
    }
  },

  async "a body stays until it is replaced or deleted"(store) {
    await store.swap("a", undefined, { record: "1", body: bytes(1, 2) });
    await store.swap("a", "1", { record: "2" });
    same(await store.body("a"), [1, 2]);
    await store.swap("a", "2", { record: "3", body: bytes() });
    same(await store.body("a"), []);
    await store.swap("a", "3", { record: "4", body: null });
    same([await store.get("a"), await store.body("a")], ["4", undefined]);
  },

  async "deleting a job deletes its body and its place in a slot"(store) {
    await store.swap("a", undefined, { record: "1", slot: "s", body: bytes(1) });
    same(await store.swap("a", "1", undefined), true);
    same([await store.get("a"), await store.list(), await store.list("s")], [undefined, [], []]);
    await store.swap("a", undefined, { record: "2" });
    same(await store.body("a"), undefined);
  },

  async "a slot lists the jobs that were last written with it"(store) {
    for (const [key, slot] of [["a", "s"], ["b", "s"], ["c", "s2"], ["d"]]) {
      await store.swap(key, undefined, { record: "1", slot });
    }
    same(await listed(store, "s"), ["a=1", "b=1"]);
    await store.swap("a", "1", { record: "2" });
    await store.swap("c", "1", { record: "2", slot: "s" });
    same([await listed(store, "s"), await listed(store, "s2")], [["b=1", "c=2"], []]);
    same((await store.list()).length, 4);
  },

  async "a body of 3 MiB comes back to the byte, and is a copy"(store) {
    const pattern = (_, index) => (index * 31 + (index >> 8) + (index >> 16)) % 256;
    const view = new Uint8Array(3 * 2 ** 20 + 2).subarray(1, -1);
    view.set(view.map(pattern));
    await store.swap("a", undefined, { record: "1", body: view });
    view.fill(0);
    (await store.body("a")).fill(0);
    const body = await store.body("a");
    same([body instanceof Uint8Array, body.length], [true, view.length]);
    same(
      body.findIndex((byte, index) => byte !== pattern(byte, index)),
      -1,
    );
  },

  async "keys, slots and records are exact text"(store) {
    const texts = ["a", "A", "a ", "a%", "1", "01", "__proto__", `["it's","\\"]`, "จอง 🛎", "k".repeat(1000)];
    for (const text of texts) same(await store.swap(text, undefined, { record: text, slot: text }), true);
    for (const text of texts) same([await store.get(text), await listed(store, text)], [text, [`${text}=${text}`]]);
  },

  async "a list of 1,100 jobs is whole"(store) {
    const keys = Array.from({ length: 1100 }, (_, index) => `job-${index}`);
    await Promise.all(keys.map((key) => store.swap(key, undefined, { record: key })));
    same(await listed(store), keys.map((key) => `${key}=${key}`).toSorted());
  },
};

/** For a store that has `peers`. */
export const peerCases = {
  async "a key has one holder at a time"(store, reopen) {
    const { peers } = await reopen();
    const unlock = await store.peers.tryLock("a");
    same([typeof unlock, await peers.tryLock("a")], ["function", undefined]);
    (await peers.tryLock("b"))();
    const steps = [];
    const unlocked = peers.whenUnlocked("a").then(() => steps.push("free"));
    await store.list();
    steps.push("unlocking");
    unlock();
    await unlocked;
    same(steps, ["unlocking", "free"]);
  },

  async "an announcement reaches the listeners of every handle"(store, reopen) {
    const hear = ({ peers }) =>
      new Promise((resolve) => {
        const stop = peers.listen((...message) => (stop(), resolve(message)));
      });
    const heard = [hear(store), hear(await reopen())];
    store.peers.announce("a", "me");
    for (const message of await Promise.all(heard)) same(message, ["a", "me"]);
  },
};

/**
 * Runs every case that applies. `open(name)` gives a handle on the data called `name`, which starts out empty.
 * Resolves with `{ name, error }` for each case, where `error` is text, or `undefined` if it passed.
 */
export async function checkStore(open) {
  const results = [];
  for (const [name, check] of Object.entries({ ...storeCases, ...peerCases })) {
    const reopen = () => open(`conformance-${results.length}`);
    const store = await reopen();
    if (name in peerCases && !store.peers) continue;
    results.push({ name, error: await check(store, reopen).catch((error) => `${error}`) });
  }
  return results;
}
