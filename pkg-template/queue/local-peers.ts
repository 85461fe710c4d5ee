import type { Peers, QueueStore } from "./store.js";

const byStore = new WeakMap<QueueStore, Peers>();

/** The store's own peers, or else the queues in this process that were given the same store object. */
export function peersOf(store: QueueStore): Peers {
  const peers = store.peers ?? byStore.get(store) ?? localPeers();
  byStore.set(store, peers);
  return peers;
}

function localPeers(): Peers {
  const locks = new Map<string, Promise<void>>();
  const listeners = new Set<(key: string, sender: string) => void>();
  let announced = 0;
  return {
    async tryLock(key) {
      if (locks.has(key)) return undefined;
      let unlock!: () => void;
      locks.set(key, new Promise((resolve) => (unlock = resolve)));
      return () => {
        locks.delete(key);
        unlock();
      };
    },
    whenUnlocked: async (key) => locks.get(key),
    announce(key, sender) {
      announced++;
      listeners.forEach((listener) => listener(key, sender));
    },
    announced: () => announced,
    listen(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}
