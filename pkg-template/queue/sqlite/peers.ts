// How the processes that share a file keep out of each other's way. SQLite tells nobody of a write, so they ask.

import { ignore } from "../../driver/callbacks.js";
import { sleep } from "../../server/waiting.js";
import { Alarm } from "../alarm.js";
import type { Peers } from "../store.js";
import { Connection, whenFree } from "./connection.js";
import { Locks, LOCKS_SCHEMA } from "./locks.js";

const SCHEMA = `${LOCKS_SCHEMA}
  CREATE TABLE IF NOT EXISTS resilient_fetch_job_news (serial INTEGER PRIMARY KEY, key TEXT, sender TEXT)`;
const ASKS_EVERY_MS = 100;
/** A process that falls further behind catches up at its next reload. */
const NEWS_KEPT = 10_000;

interface Listener {
  readonly hear: (key: string, sender: string) => void;
  /** The serial of the last news that it has had. `undefined` until the file could be opened. */
  heard: number | undefined;
}

/** Each store in this process that has listeners. They need not wait for their timers. */
const listening = new Set<() => void>();

export function sqlitePeers(path: string | URL): Peers {
  const listeners = new Set<Listener>();
  const alarm = new Alarm(tellListeners);
  let opened: { sql: Connection; locks: Locks } | undefined;

  function open(): NonNullable<typeof opened> {
    if (opened) return opened;
    const sql = Connection.toQueue(path, "fleeting", SCHEMA);
    return (opened = { sql, locks: new Locks(sql) });
  }

  function lastSerial(): number {
    return (
      open().sql.query<{ last: number | null }>("SELECT max(serial) AS last FROM resilient_fetch_job_news")[0]!.last ??
      0
    );
  }

  function tellListeners(): void {
    if (!listeners.size) return;
    alarm.set(performance.now() + ASKS_EVERY_MS);
    alarm.keepProcessAlive(false);
    try {
      for (const listener of listeners) {
        const since = "SELECT serial, key, sender FROM resilient_fetch_job_news WHERE serial > ? ORDER BY serial";
        for (const { serial, key, sender } of open().sql.query<Announcement>(
          since,
          (listener.heard ??= lastSerial()),
        )) {
          listener.heard = serial;
          listener.hear(key, sender);
        }
      }
    } catch {
      // The queue's own reads report a store that fails, and the news will keep.
    }
  }

  /** A lock that stayed would hold its job for as long as this process lives. */
  async function unlock(key: string): Promise<void> {
    await whenFree(() => open().locks.unlock(key)).catch(() => {
      const again = new Alarm(() => void unlock(key));
      again.set(performance.now() + 10 * ASKS_EVERY_MS);
      again.keepProcessAlive(false);
    });
  }

  return {
    async tryLock(key) {
      if (!(await whenFree(() => open().locks.tryLock(key)))) return undefined;
      // The holder is about to choose what to send, by what it knows of the other jobs.
      tellListeners();
      return () => void unlock(key);
    },
    async whenUnlocked(key) {
      while (await whenFree(() => open().locks.isLocked(key))) await sleep(ASKS_EVERY_MS);
    },
    announce(key, sender) {
      function write(): void {
        const { sql } = open();
        const insert = "INSERT INTO resilient_fetch_job_news (key, sender) VALUES (?, ?) RETURNING serial";
        const { serial } = sql.query<Announcement>(insert, key, sender)[0]!;
        if (serial % 1000 === 0)
          sql.query("DELETE FROM resilient_fetch_job_news WHERE serial <= ?", serial - NEWS_KEPT);
        for (const tell of listening) tell();
      }
      whenFree(write).catch(ignore);
    },
    listen(hear) {
      const listener = { hear, heard: undefined };
      listeners.add(listener);
      listening.add(tellListeners);
      tellListeners();
      return () => {
        listeners.delete(listener);
        if (listeners.size) return;
        listening.delete(tellListeners);
        alarm.clear();
      };
    },
    announced: lastSerial,
  };
}

interface Announcement {
  serial: number;
  key: string;
  sender: string;
}
