// Carries out src/policy/server/resumable/producer.rs: runs the handler, serves its own reader, and writes to the store.

import { ignore } from "../../driver/callbacks.js";
import type { StreamProducer } from "../../generated/edge.js";
import { type Bytes, bytesOf } from "../bytes.js";
import { decide } from "../core.js";
import type { Reply } from "../exchange.js";
import { checkThrow, readReply } from "../reply.js";
import { Bell } from "../waiting.js";
import { bodyFrom, type Source } from "./body.js";
import type { StreamExchange, Streaming, StreamRuling } from "./exchange.js";
import type { StreamLink } from "./link.js";
import { noteLocalRun } from "./local-runs.js";
import { Machine } from "./machine.js";
import { Visit } from "./visit.js";

export class Production implements Source {
  /** Resolves when the store has all that it will get. */
  readonly stored: Promise<void>;
  readonly #link: StreamLink;
  readonly #machine: Machine<StreamProducer>;
  readonly #stop = new AbortController();
  readonly #forReader = new Bell();
  readonly #forStore = new Bell();
  readonly #forHandler = new Bell();
  /** Whether the handler has come to an end of its own. It is then not aborted. */
  #hasReturned = false;
  #hasGreeted = false;
  #isCut = false;
  #follower: Visit | undefined;
  /** Who still needs the machine. */
  readonly #users = new Set(["answer", "reader", "store"] as const);

  constructor(link: StreamLink) {
    const { settings, pace, run } = link;
    this.#link = link;
    this.#machine = new Machine((policy) => new policy.StreamProducer(settings, pace, run, performance.now()));
    const forget = noteLocalRun(run, () => this.#tell((producer) => producer.stop()));
    this.stored = this.#store()
      .catch((error: unknown) => {
        link.onError(error);
        this.#stop.abort();
      })
      .finally(() => (forget(), this.#release("store")));
  }

  run<Given extends Reply>(exchange: StreamExchange<unknown, Given>): Promise<StreamRuling<Given>> {
    return this.#rule(exchange).finally(() => this.#release("answer"));
  }

  async #rule<Given extends Reply>(exchange: StreamExchange<unknown, Given>): Promise<StreamRuling<Given>> {
    const { caller } = exchange;
    const leave = (): void => this.leave();
    if (caller?.aborted) leave();
    caller?.addEventListener("abort", leave);
    // A handler need not heed its signal, and its reader does not wait for it.
    const stopped = new Promise<undefined>((resolve) => {
      this.#stop.signal.addEventListener("abort", () => resolve(undefined));
    });
    const ruling = await Promise.race([this.#answer(exchange), stopped]);
    caller?.removeEventListener("abort", leave);
    if (!ruling || ruling.kind === "stream") return ruling ?? this.#streaming({ headers: {}, cookies: [] });
    while (!this.#machine.use((producer) => producer.isSettled())) await this.#forReader.wait();
    leave();
    return ruling;
  }

  get isCut(): boolean {
    return this.#follower?.isCut ?? this.#isCut;
  }

  async next(): Promise<Bytes | undefined> {
    if (!this.#hasGreeted) {
      this.#hasGreeted = true;
      return decide((policy) => policy.greeting(this.#link.run)) as Bytes;
    }
    while (this.#users.has("reader")) {
      const serving = this.#machine.use((producer) => producer.serve());
      if (serving.kind === "bytes") return serving.bytes;
      if (serving.kind === "follow") this.#follower = Visit.following(this.#link, serving.last);
      if (serving.kind === "nothing") await this.#forReader.wait();
      else this.#release("reader");
      this.#isCut = serving.kind === "cut";
      if (serving.kind === "cut") return serving.bytes;
    }
    return this.#follower?.next();
  }

  leave(): void {
    this.#follower?.leave();
    this.#tell((producer) => producer.leave());
    this.#release("reader");
  }

  /** Gives nothing if the run was ended before the handler had answered. */
  async #answer<Given extends Reply>(
    exchange: StreamExchange<unknown, Given>,
  ): Promise<StreamRuling<Given> | undefined> {
    const { signal } = this.#stop;
    try {
      const reply = await exchange.run(signal);
      if (signal.aborted) return void reply.stream().cancel().catch(ignore);
      const head = { status: reply.status, headers: { ...reply.headers } };
      if (reply.thrown) await checkThrow(reply, await readReply(reply), this.#link.settings, "stream");
      const form = decide((policy) => policy.responseForm(head));
      if (form === "events") {
        const reader = reply.stream().getReader();
        const streaming = this.#streaming(reply);
        void this.#pump(reader);
        return streaming;
      }
      if (form === "failure") this.#return((producer) => producer.fail());
      else {
        const { response, body = new Uint8Array() } = await readReply(reply);
        this.#return((producer) => producer.keep(response, body));
      }
      return { kind: "reply", reply, addedHeaders: {} };
    } catch (error) {
      if (signal.aborted) return undefined;
      this.#link.onError(error);
      this.#return((producer) => producer.fail());
      return { kind: "answer", answer: decide((policy) => policy.answerThrow()) };
    }
  }

  #streaming({ headers, cookies }: Pick<Reply, "headers" | "cookies">): Streaming {
    const answer = this.#machine.use((producer) => producer.open(headers));
    this.#forStore.ring();
    return { kind: "stream", answer, cookies, body: bodyFrom(this) };
  }

  async #pump(reader: ReadableStreamDefaultReader<Uint8Array | string>): Promise<void> {
    const { signal } = this.#stop;
    signal.addEventListener("abort", () => void reader.cancel(signal.reason).catch(ignore));
    try {
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        const chunk = bytesOf(read.value);
        this.#tell((producer) => producer.feed(chunk));
        while (this.#users.has("store") && !this.#machine.use((producer) => producer.hasRoom())) {
          await this.#forHandler.wait();
        }
      }
      this.#return((producer) => producer.finish());
    } catch (error) {
      if (!signal.aborted) this.#link.onError(error);
      // The body may be only one part of the handler's work.
      this.#tell((producer) => producer.fail());
    }
  }

  async #store(): Promise<void> {
    for (;;) {
      const chore = this.#machine.use((producer) => producer.chore(performance.now()));
      if (chore.kind === "done") return this.#tell(ignore);
      if (chore.kind === "rest") await this.#forStore.wait(chore.ms);
      else {
        const entry = await this.#link.ask(chore.order, chore.batch);
        this.#tell((producer) => producer.hear(entry?.view, performance.now()));
      }
    }
  }

  #return(update: (producer: StreamProducer) => void): void {
    this.#hasReturned = true;
    this.#tell(update);
  }

  #release(user: "answer" | "reader" | "store"): void {
    this.#users.delete(user);
    if (this.#users.size === 0) this.#machine.free();
  }

  #tell(update: (producer: StreamProducer) => void): void {
    if (this.#users.size === 0) return;
    this.#machine.use(update);
    this.#forReader.ring();
    this.#forStore.ring();
    this.#forHandler.ring();
    if (!this.#hasReturned && this.#machine.use((producer) => producer.hasEnded())) this.#stop.abort();
  }
}
