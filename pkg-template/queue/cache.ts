import { ignore, notify } from "../driver/callbacks.js";
import type { Change, Decision, Found, Step } from "../generated/queue.js";
import type { AttemptRecord } from "../types/status.js";
import { Entries, type Entry } from "./entries.js";
import { QueueError, stored, unreadable } from "./error.js";
import { peersOf } from "./local-peers.js";
import { advance, isAnothersKey, keyOf, parseRecord, printRecord, slotKeyOf, type StoredRecord } from "./record.js";
import type { KeptResponse } from "./responses.js";
import { Serial } from "./serial.js";
import type { Session } from "./session.js";
import type { Setup } from "./setup.js";
import { Statuses } from "./statuses.js";
import type { Peers } from "./store.js";

interface Write {
  readonly record: StoredRecord;
  readonly change: Change;
  readonly body?: Uint8Array | null;
}

/** The policy made the rest of `next`, so it is as whole as the record `before` it. */
function differsOnlyInProgress(next: StoredRecord, before: StoredRecord | undefined): boolean {
  return next.request === before?.request && next.response === before.response;
}

/** One owner's part of the store, as this queue last saw it. Every read and write passes through here, and on to the policy. */
export class JobCache {
  readonly entries: Entries = new Entries();
  readonly statuses: Statuses;
  readonly peers: Peers;
  /** Called when the schedule may have new work. */
  onChange: () => void = ignore;
  /** The store has jobs of other owners, any of whom may come back. */
  hasSeenOthers = false;
  /** Keys that other queues have announced, and that have not been read since. */
  readonly changed: Set<string> = new Set();
  /** Other queues may have written while this one was not listening. */
  hasMissedNews = false;

  readonly #setup: Setup;
  readonly #session: Session;
  readonly #perKey = new Serial();
  #name: string | undefined;
  #reads = 0;
  #loading: Promise<void> | undefined;
  #catchingUp: Promise<unknown> | undefined;

  constructor(setup: Setup, session: Session) {
    this.#setup = setup;
    this.#session = session;
    this.statuses = new Statuses(setup);
    this.peers = peersOf(setup.options.store);
  }

  /** Tells this queue's announcements from the others'. It is drawn late, as Workers have no randomness at first. */
  get name(): string {
    return (this.#name ??= crypto.getRandomValues(new Uint32Array(4)).join());
  }

  /** Whether a key that the store has is this owner's. One that is nobody's is too, so that it gets reported. */
  covers(key: string): boolean {
    const isAnothers = isAnothersKey(key, this.#session.owner);
    this.hasSeenOthers ||= isAnothers;
    return !isAnothers;
  }

  /** Reads every record, unless that has been done. */
  load(): Promise<void> {
    return (this.#loading ??= this.reload().catch((error: unknown) => {
      this.#loading = undefined;
      throw error;
    }));
  }

  reload(): Promise<void> {
    const began = ++this.#reads;
    this.hasMissedNews = false;
    // The listing could bring back a job that is deleted meanwhile, unless its entry stays to say so.
    return this.entries.pinAllDuring(async () => {
      const listing = await stored(() => this.#setup.options.store.list());
      this.hasSeenOthers = false;
      const texts = new Map(listing.filter(({ key }) => this.covers(key)).map(({ key, record }) => [key, record]));
      for (const key of texts.keys()) this.entries.getOrAdd(key);
      for (const entry of this.entries.all()) {
        // What was read since the listing began may be newer than it.
        if (entry.readAt <= began) this.#update(entry, texts.get(entry.key), { readAt: began });
      }
      this.#loading ??= Promise.resolve();
    });
  }

  /** Resolves once all that is known to have changed has been read. */
  async catchUp(): Promise<void> {
    const reads = [...Array.from(this.changed, (key) => this.read(key)), this.hasMissedNews && this.reload()];
    this.changed.clear();
    const all = Promise.all([this.#catchingUp, ...reads]);
    this.#catchingUp = all.then(ignore, ignore);
    await all;
  }

  /** Gives `work` the entry as it is now in the store. It is run again while it returns `undefined`, for a lost swap. */
  edit<Result>(key: string, work: (entry: Entry) => Promise<Result | undefined>): Promise<Result> {
    const { options, limits } = this.#setup;
    const entry = this.entries.pin(this.entries.getOrAdd(key).id);
    return this.#perKey.run(key, async () => {
      try {
        for (let lost = 0; lost < limits.maxLostSwaps; lost++) {
          this.#update(entry, await stored(() => options.store.get(key)));
          const result = await work({ ...entry });
          if (result !== undefined) return result;
        }
        throw new QueueError("storage", "the queue's store refuses every swap", { key });
      } finally {
        this.entries.unpin(entry);
      }
    });
  }

  read(key: string): Promise<Entry> {
    return this.edit(key, async (entry) => entry);
  }

  /** Applies `step` to a job, and stores the result along with these records of its `attempts`, and a success with `kept`. */
  apply(key: string, step: Step, attempts: readonly AttemptRecord[] = [], kept?: KeptResponse): Promise<Decision> {
    return this.edit<Decision>(key, async (seen) => {
      if (!seen.record) return { kind: "nothing" };
      const { decision, change } = this.#setup.policy.apply(seen.id, seen.record.job, step);
      if (decision.kind === "refuse") throw new QueueError(decision.code, decision.message, { key });
      let next: Write | undefined = change && { record: advance(seen.record, change, attempts), change };
      if (kept && next?.change.job.stage === "succeeded") {
        next = { ...next, record: { ...next.record, response: kept.head }, body: kept.body };
      }
      if (next || decision.kind === "delete") {
        if (!(await this.write(seen, next))) return undefined;
        this.announce(key);
      }
      if (decision.kind === "pause") this.noteAll();
      return decision;
    });
  }

  /** Inside `edit`: replaces or deletes the record that was `seen`, unless it has changed. */
  async write(seen: Entry, next?: Write): Promise<boolean> {
    const write = next && {
      record: printRecord(next.record),
      slot: next.change.holdsSlot ? slotKeyOf(next.record) : undefined,
      body: next.change.needsBody || next.record.response ? next.body : null,
    };
    if (!(await stored(() => this.#setup.options.store.swap(seen.key, seen.text, write)))) return false;
    const entry = this.entries.getOrAdd(seen.key);
    this.#update(entry, write?.record, { isWhole: !!next && differsOnlyInProgress(next.record, seen.record) });
    if (!next) return true;
    // The caller's callbacks hear only of the steps that this queue took, so that tabs do not repeat each other.
    const status = entry.status ?? this.statuses.of(next.record);
    const { link } = this.#setup;
    if (entry.status !== seen.status) notify(link.options.onStatus, status, link.blame(status.jobId, "onStatus"));
    if (next.change.givesUp) this.statuses.tellGiveUp(status);
    return true;
  }

  announce(key: string): void {
    // The write stands whatever becomes of the news of it.
    notify((sender) => this.peers.announce(key, sender), this.name);
  }

  /** A slot is locked while a job joins it or is retried, so that all tabs agree on which is the newest. */
  async inSlot<Result>(job: Pick<StoredRecord, "owner" | "slot">, work: () => Promise<Result>): Promise<Result> {
    if (job.slot === undefined) return work();
    const name = `slot${slotKeyOf(job)}`;
    let unlock: (() => void) | undefined;
    while (!(unlock = await stored(() => this.peers.tryLock(name)))) await stored(() => this.peers.whenUnlocked(name));
    try {
      await this.reconcileSlot(job);
      const result = await work();
      // The job is safe by now, and its first round does this again.
      await this.reconcileSlot(job).catch(this.#setup.report);
      return result;
    } finally {
      unlock();
    }
  }

  /** Reads a slot afresh, and tells each job in it of the newest. */
  async reconcileSlot(job: Pick<StoredRecord, "owner" | "slot">): Promise<void> {
    const slot = slotKeyOf(job);
    if (slot === undefined) return;
    const members = await stored(() => this.#setup.options.store.list(slot));
    const entries = await Promise.all(members.map(({ key }) => this.read(key)));
    const newest = entries.reduce((order, { record }) => Math.max(order, record?.job.order ?? 0), 0);
    if (entries.length > 1) await Promise.all(entries.map(({ key }) => this.apply(key, { newest })));
  }

  /** Sets aside a job that cannot be sent as it is stored, until its record changes. */
  quarantine(entry: Entry, fault: QueueError): void {
    [entry.record, entry.fault] = [undefined, fault];
    this.#note(entry);
    this.#setup.report(fault);
  }

  /** For a change that touches every job's status: the owner, the network or a pause. */
  noteAll(): void {
    for (const entry of this.entries.all()) this.#note(entry);
    this.onChange();
  }

  #update(entry: Entry, text: string | undefined, { readAt = ++this.#reads, isWhole = false } = {}): void {
    entry.readAt = readAt;
    if (text === entry.text) return;
    const record = text === undefined ? undefined : (parseRecord(text) as StoredRecord);
    const fault = text === undefined || isWhole ? undefined : this.#setup.policy.faultIn(record);
    entry.text = text;
    if (fault || (record && entry.key !== keyOf(record.owner, record.jobId))) {
      return this.quarantine(entry, unreadable(fault ?? "corrupt_record", entry.key));
    }
    [entry.record, entry.fault] = [record, undefined];
    this.#note(entry);
  }

  #note(entry: Entry): void {
    const { status, abortsRound } = this.#setup.policy.note(entry.id, this.#found(entry));
    this.statuses.show(entry, status);
    if (abortsRound) entry.round?.abort();
    this.onChange();
  }

  #found(entry: Entry): Found {
    if (!entry.record) return "nothing";
    const { job, request, group } = entry.record;
    const address = {
      method: request.method,
      url: request.url,
      group: group ?? undefined,
      waitsForNothing: group === null,
    };
    return this.#session.isPresent ? { own: { job, slot: slotKeyOf(entry.record), address } } : "foreign";
  }
}
