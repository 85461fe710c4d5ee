import { ignore } from "../driver/callbacks.js";
import type { Peers } from "./store.js";

/** The tabs and workers of one origin. The browser ends a Web Lock when its holder dies. */
export function browserPeers(prefix: string): Peers {
  let speaker: BroadcastChannel | undefined;
  return {
    tryLock: (key) =>
      new Promise((resolve, reject) => {
        const hold = (lock: Lock | null): unknown =>
          lock ? new Promise<void>((unlock) => resolve(unlock)) : resolve(undefined);
        navigator.locks.request(prefix + key, { ifAvailable: true }, hold).catch(reject);
      }),
    whenUnlocked: (key) => navigator.locks.request(prefix + key, { mode: "shared" }, ignore),
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel takes no origin
    announce: (key, sender) => (speaker ??= new BroadcastChannel(prefix)).postMessage([key, sender]),
    listen(listener) {
      const channel = new BroadcastChannel(prefix);
      channel.addEventListener("message", ({ data }) => listener(`${data?.[0]}`, `${data?.[1]}`));
      return () => channel.close();
    },
  };
}
