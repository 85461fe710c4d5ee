import { notify } from "../driver/callbacks.js";
import type { ClientLink } from "../driver/client-link.js";
import { randomWords } from "../driver/host.js";
import type { Change, Decision, Limits, Step } from "../generated/queue.js";
import type { AttemptRecord } from "../types/status.js";
import type { Entry } from "./entry.js";
import { QueueError, stored, unreadable } from "./error.js";
import { peersOf } from "./local-peers.js";
import { askOwner, type Login } from "./login.js";
import type { Policy } from "./policy.js";
import { advance, keyOf, parseRecord, printRecord, type StoredRecord } from "./record.js";
import { Serial } from "./serial.js";
import { asOutcome, Statuses } from "./statuses.js";
import type { Peers } from "./store.js";
import type { QueueOptions } from "./types.js";

/** A queue's checked options, and its policy. */
export interface Setup {
  readonly options: QueueOptions;
  readonly link: ClientLink;
  readonly login: Login;
  readonly policy: Policy;
  readonly limits: Limits;
}

/** The store as this queue last saw it. Every read and write passes through here, and on to the schedule. */
export class Mirror {
  readonly entries: Map<string, Entry> = new Map();
  readonly statuses: Statuses;
  readonly peers: Peers;
  /** `undefined` until it has been asked. */
  owner: string | null | undefined;
  /** How many stored jobs are another owner's. */
  foreign = 0;
  /** Called when the schedule may have new work. */
  onChange!: () => void;

  readonly #options: QueueOptions;
  readonly #policy: Policy;
  readonly #link: ClientLink;
  readonly #login: Login;
  readonly #limits: Limits;
  readonly #byId: (Entry | undefined)[] = [];
  readonly #freeIds: number[] = [];
  readonly #perKey = new Serial();
  #online = true;
  #name: string | undefined;
  #reads = 0;
  #listings = 0;
  #ownerAsked = 0;
  #ownerAnswered = 0;
  #loading: Promise<void> | undefined;

  constructor({ options, link, login, policy, limits }: Setup) {
    this.#options = options;
    this.#policy = policy;
    this.#link = link;
    this.#login = login;
    this.#limits = limits;
    this.statuses = new Statuses(policy, link);
    this.peers = peersOf(options.store);
  }

  /** Tells this queue's announcements from the others'. It is drawn late, as Workers have no randomness at first. */
  get name(): string {
    return (this.#name ??= randomWords().join());
  }

  /** Reads the network's state and the owner afresh, and returns the owner. */
  async sense(): Promise<string | null> {
    const online = globalThis.navigator?.onLine !== false;
    if (online !== this.#online) {
      this.#policy.setOnline((this.#online = online));
      this.showAll();
    }
    const asked = ++this.#ownerAsked;
    const owner = await askOwner(this.#login.owner);
    // A slow answer must not bring back an owner who has since left.
    if (asked < this.#ownerAnswered) return owner;
    this.#ownerAnswered = asked;
    if (owner !== this.owner) {
      this.owner = owner;
      this.#policy.resume();
      this.foreign = 0;
      for (const entry of this.entries.values()) this.foreign += +this.#isForeign(entry);
      this.showAll();
    }
    return owner;
  }

  showAll(): void {
    // Those that leave the list go first, since two owners may use one id.
    for (const entry of this.entries.values()) if (this.#isForeign(entry)) this.#pass(entry);
    for (const entry of this.entries.values()) if (!this.#isForeign(entry)) this.#pass(entry);
    this.onChange();
  }

  /** Reads every record, unless that has been done. */
  load(): Promise<void> {
    return (this.#loading ??= this.reload().catch((error: unknown) => {
      this.#loading = undefined;
      throw error;
    }));
  }

  async reload(): Promise<void> {
    const began = ++this.#reads;
    this.#listings++;
    try {
      const texts = new Map((await stored(() => this.#options.store.list())).map((job) => [job.key, job.record]));
      for (const key of new Set([...this.entries.keys(), ...texts.keys()])) {
        const entry = this.#entry(key);
        // What was read since the listing began may be newer than it.
        if (entry.readAt > began) continue;
        entry.readAt = began;
        this.#see(entry, texts.get(key));
      }
      this.#loading ??= Promise.resolve();
    } finally {
      this.#listings--;
      for (const entry of this.entries.values()) this.#forgetIfGone(entry);
    }
  }

  pin(id: number): Entry {
    const entry = this.#byId[id]!;
    entry.pins++;
    return entry;
  }

  unpin(entry: Entry): void {
    entry.pins--;
    this.#forgetIfGone(entry);
  }

  /** Gives `work` the entry as it is now in the store. It is run again while it returns `undefined`, for a lost swap. */
  edit<Result>(key: string, work: (entry: Entry) => Promise<Result | undefined>): Promise<Result> {
    const entry = this.pin(this.#entry(key).id);
    return this.#perKey.run(key, async () => {
      try {
        for (let lost = 0; lost < this.#limits.maxLostSwaps; lost++) {
          const text = await stored(() => this.#options.store.get(key));
          entry.readAt = ++this.#reads;
          this.#see(entry, text);
          const result = await work({ ...entry });
          if (result !== undefined) return result;
        }
        throw new QueueError("storage", "the queue's store refuses every swap", { key });
      } finally {
        this.unpin(entry);
      }
    });
  }

  read(key: string): Promise<Entry> {
    return this.edit(key, async (entry) => entry);
  }

  /** Applies `step` to a job, and stores the result along with these records of its `attempts`. */
  apply(key: string, step: Step, attempts: readonly AttemptRecord[] = []): Promise<Decision> {
    return this.edit<Decision>(key, async (seen) => {
      if (!seen.record) return { kind: "nothing" };
      const { decision, change } = this.#policy.apply(seen.id, seen.record.job, step);
      if (decision.kind === "refuse") throw new QueueError(decision.code, decision.message, { key });
      const next = change && { record: advance(seen.record, change, attempts), change };
      if (next || decision.kind === "delete") {
        if (!(await this.write(seen, next))) return undefined;
        this.announce(key);
      }
      if (decision.kind === "pause") this.showAll();
      return decision;
    });
  }

  /** Inside `edit`: replaces or deletes the record that was `seen`, unless it has changed. */
  async write(
    seen: Entry,
    next?: { record: StoredRecord; change: Change; body?: Uint8Array | null },
  ): Promise<boolean> {
    const write = next && {
      record: printRecord(next.record),
      slot: next.change.holdsSlot && next.record.slot ? keyOf(next.record.owner, next.record.slot) : undefined,
      body: next.change.needsBody ? next.body : null,
    };
    if (!(await stored(() => this.#options.store.swap(seen.key, seen.text, write)))) return false;
    const entry = this.#entry(seen.key);
    entry.readAt = ++this.#reads;
    this.#see(entry, write?.record);
    if (next) this.#tell(seen, entry, next.record, next.change);
    return true;
  }

  announce(key: string): void {
    // The write stands whatever becomes of the news of it.
    notify((sender) => this.peers.announce(key, sender), this.name);
  }

  /** Reads a slot afresh, and tells each job in it of the newest. */
  async tidySlot({ owner, slot }: Pick<StoredRecord, "owner" | "slot">): Promise<void> {
    if (slot === undefined) return;
    const members = await stored(() => this.#options.store.list(keyOf(owner, slot)));
    const entries = await Promise.all(members.map(({ key }) => this.read(key)));
    const order = entries.reduce((newest, { record }) => Math.max(newest, record?.job.order ?? 0), 0);
    if (entries.length > 1) await Promise.all(entries.map(({ key }) => this.apply(key, { newest: order })));
  }

  /** Sets aside a job that cannot be sent as it is stored, until its record changes. */
  condemn(entry: Entry, fault: QueueError): void {
    this.foreign -= +this.#isForeign(entry);
    [entry.record, entry.fault] = [undefined, fault];
    this.#pass(entry);
    this.report(fault);
  }

  readonly report = (error: unknown): void => {
    const known = error instanceof QueueError;
    const fault = known ? error : new QueueError("callback", "the queue's owner or headers failed", { cause: error });
    notify(this.#options.onError ?? console.error, fault);
  };

  /** The caller's callbacks hear only of the steps that this queue took, so that tabs do not repeat each other. */
  #tell(before: Entry, entry: Entry, record: StoredRecord, change: Change): void {
    const status = entry.status ?? this.statuses.of(record);
    const { onStatus, onGiveUp } = this.#link.options;
    if (entry.status !== before.status) notify(onStatus, status);
    if (change.givesUp) notify(this.#options.onGiveUp ?? onGiveUp, asOutcome(status));
  }

  #see(entry: Entry, text: string | undefined): void {
    if (text === entry.text) return;
    const record = text === undefined ? undefined : (parseRecord(text) as StoredRecord);
    const fault = text === undefined ? undefined : this.#policy.faultIn(record);
    entry.text = text;
    if (fault || (record && entry.key !== keyOf(record.owner, record.jobId))) {
      return this.condemn(entry, unreadable(fault ?? "corrupt_record", entry.key));
    }
    this.foreign -= +this.#isForeign(entry);
    [entry.record, entry.fault] = [record, undefined];
    this.foreign += +this.#isForeign(entry);
    this.#pass(entry);
  }

  #pass(entry: Entry): void {
    const listed = this.#isForeign(entry) ? undefined : entry.record;
    const slot = listed?.slot && keyOf(listed.owner, listed.slot);
    const { status, abortsRound } = this.#policy.note(entry.id, listed?.job, slot);
    this.statuses.show(entry, status);
    if (abortsRound) entry.round?.abort();
    this.onChange();
  }

  #isForeign({ record }: Entry): boolean {
    return record !== undefined && record.owner !== this.owner;
  }

  #entry(key: string): Entry {
    let entry = this.entries.get(key);
    if (!entry) {
      entry = { id: this.#freeIds.pop() ?? this.#byId.length, key, pins: 0, readAt: 0 };
      this.entries.set(key, (this.#byId[entry.id] = entry));
    }
    return entry;
  }

  /** A listing under way could bring a deleted job back, so its entry stays until that is over. */
  #forgetIfGone(entry: Entry): void {
    if (entry.text !== undefined || entry.pins || this.#listings || !this.entries.delete(entry.key)) return;
    this.#byId[entry.id] = undefined;
    this.#freeIds.push(entry.id);
  }
}
