// Keeps back what a Node handler writes until the ledger has recorded it, since an answer must not outrun its commit.

import { concat } from "../driver/body.js";
import type { HeaderMap } from "../driver/headers.js";
import type { Answer } from "../generated/edge.js";
import { bodyOf } from "./answer.js";
import type { Bytes } from "./bytes.js";
import { decide } from "./core.js";
import { exposeMarks } from "./cors.js";
import { CallerLeft, type Reply, type Thrown } from "./exchange.js";
import { watchErrors } from "./express-errors.js";

declare const Buffer: { from(text: string, encoding?: unknown): Uint8Array };

type HeaderValue = string | number | readonly string[];
type NodeHeaders = Record<string, HeaderValue>;
type Method = (...args: unknown[]) => unknown;

/** The parts of `ServerResponse` in use, with Express's `locals` and compression's `flush`. */
export interface NodeResponse {
  statusCode: number;
  statusMessage: string;
  readonly destroyed: boolean;
  readonly errored?: unknown;
  readonly headersSent: boolean;
  readonly writableEnded: boolean;
  readonly socket: { destroy(): unknown } | null;
  locals?: Record<string, unknown>;
  writeHead: Method;
  flushHeaders: Method;
  write: Method;
  end: Method;
  flush?(): void;
  getHeaders(): NodeHeaders;
  hasHeader(name: string): boolean;
  setHeader(name: string, value: HeaderValue): unknown;
  appendHeader(name: string, value: HeaderValue): unknown;
  removeHeader(name: string): unknown;
  destroy(error?: unknown): unknown;
  on(event: string, listener: () => void): unknown;
  once(event: string, listener: () => void): unknown;
  off(event: string, listener: () => void): unknown;
  rawListeners(event: string): (() => void)[];
  emit(event: string, ...args: unknown[]): unknown;
}

/** The way to the caller, past a handler that is still writing. */
export interface Outlet {
  /** Says whether there is room for more. */
  write(bytes: Uint8Array): boolean;
  end(): void;
  destroy(): void;
}

interface Head {
  readonly status: number;
  readonly message: string;
  readonly headers: NodeHeaders;
}

const HELD = ["writeHead", "flushHeaders", "write", "end"] as const;

export class HeldResponse {
  /** Called when the handler ends a body that was taken as a stream. */
  onStreamEnd: (() => void) | undefined;
  readonly #res: NodeResponse;
  readonly #real: Pick<NodeResponse, (typeof HELD)[number]>;
  /** Earlier middleware sets these afresh for each request, so they are not the handler's to store. */
  readonly #earlier: NodeHeaders;
  #phase: "holding" | "released" | "replaced" = "holding";
  #head: Head | undefined;
  #chunks: Uint8Array[] = [];
  #size = 0;
  #hasEnded = false;
  /** A writer is paused only past this. Compression keeps the `drain` listeners, so no pause may end before a real write. */
  readonly #room = decide((policy) => policy.mostStoredBytes());
  #owesDrain = false;
  #onProgress: (() => void) | undefined;
  #orphanTimer: ReturnType<typeof setTimeout> | undefined;
  #hasStarted = false;
  #breakage: Thrown | undefined;

  constructor(res: NodeResponse) {
    this.#res = res;
    this.#real = { writeHead: res.writeHead, flushHeaders: res.flushHeaders, write: res.write, end: res.end };
    this.#earlier = structuredClone({ ...res.getHeaders() });
  }

  /**
   * Runs the handler of `req`, and resolves once it has begun its answer. If it throws in mid-answer, Express could
   * only destroy the socket, so that error is held back and given to `onBreak`.
   */
  async during(req: object, handler: () => void, onBreak?: (passOn: () => void) => void): Promise<Reply> {
    let thrown: Thrown | undefined;
    watchErrors(req, (error, passOn) => {
      if (!this.#head) thrown ??= { error };
      if (!this.#head || this.#hasEnded || this.#breakage || this.#phase !== "holding") return passOn();
      this.break(error);
      onBreak?.(passOn);
    });
    this.#takeOver();
    this.#hasStarted = true;
    this.#watchCaller();
    handler();
    await this.#until(() => this.#head !== undefined);
    const own = Object.entries(this.#head!.headers).filter(([name, value]) => `${value}` !== `${this.#earlier[name]}`);
    return {
      status: this.#head!.status,
      headers: Object.fromEntries(own.map(([name, value]) => [name, [value].flat().join(", ")])),
      cookies: [this.#head!.headers["set-cookie"] ?? []].flat().map(String),
      thrown,
      stream: () => this.#stream(),
      read: async (maxBytes) => {
        await this.#until(() => this.#hasEnded || this.#size > maxBytes);
        if (this.#size <= maxBytes) return concat(this.#chunks);
        return this.#hasEnded ? "too_large" : "unfinished";
      },
    };
  }

  /** Sends what the handler has written, and lets the rest through. */
  release(addedHeaders: HeaderMap): void {
    const [res, head] = [this.#res, this.#head];
    this.#stopHolding();
    if (!head) return;
    this.#sendHead({ ...head, headers: { ...head.headers, ...addedHeaders } });
    const body = concat(this.#chunks.splice(0));
    if (this.#hasEnded) return void this.#real.end.call(res, body);
    if (this.#real.write.call(res, body)) this.#drain();
    // The handler's own call came when compression had nothing yet.
    res.flush?.();
  }

  /** Sends the handler's head, for a body of unknown length. What it writes goes on being held, for `stream` to take. */
  begin(addedHeaders: HeaderMap): Outlet {
    const { "content-length": _length, ...headers } = this.#head!.headers;
    this.#past(() => this.#sendHead({ ...this.#head!, headers: { ...headers, ...addedHeaders } }));
    return this.#outlet();
  }

  /** Sends the ledger's answer. A handler that is still running writes into the void. */
  replace(answer: Answer, stored: Bytes | undefined): void {
    const res = this.#res;
    const isRunning = this.#hasStarted && !this.#hasEnded;
    // Express destroys the socket if that handler goes on to fail, so no other request may be using it.
    const headers = { ...this.#earlier, ...answer.headers, ...(isRunning && { connection: "close" }) };
    this.#stopHolding();
    this.#sendHead({ status: answer.status, message: "", headers });
    this.#real.end.call(res, bodyOf(answer, stored) ?? undefined);
    if (!isRunning) return;
    this.#phase = "replaced";
    res.setHeader = res.appendHeader = res.removeHeader = () => res;
    this.#drain();
  }

  /** Sends a head of the ledger's. What the handler writes goes on being held, for `stream` to take. */
  open({ status, headers }: Answer, cookies: readonly string[]): Outlet {
    const res = this.#res;
    const all = { ...this.#earlier, ...headers, ...(cookies.length > 0 && { "set-cookie": cookies }) };
    const hasBegun = this.#head !== undefined || !this.#hasStarted;
    // Express destroys the socket if the handler goes on to fail, so no other request may be using it.
    this.#past(() =>
      this.#sendHead({ status, message: "", headers: hasBegun ? all : { ...all, connection: "close" } }),
    );
    if (!hasBegun) {
      this.#head = { status, message: "", headers: all };
      this.#phase = "replaced";
      res.setHeader = res.appendHeader = res.removeHeader = () => res;
    }
    return this.#outlet();
  }

  #outlet(): Outlet {
    const res = this.#res;
    return {
      write: (bytes) =>
        this.#past(() => {
          const hasRoom = this.#real.write.call(res, bytes);
          res.flush?.();
          return Boolean(hasRoom);
        }),
      end: () => void this.#past(() => this.#real.end.call(res)),
      destroy: () => void res.socket?.destroy(),
    };
  }

  /** The handler will not finish its answer. */
  break(error: unknown): void {
    this.#breakage ??= { error: error ?? new Error("resilient-fetch: the handler destroyed its response") };
    this.#onProgress?.();
  }

  /** Node and earlier middleware call the response's methods in turn, and must then reach the real ones. */
  #past<Result>(work: () => Result): Result {
    const phase = this.#phase;
    this.#phase = "released";
    try {
      return work();
    } finally {
      this.#phase = phase;
    }
  }

  #stream(): ReadableStream<Uint8Array> {
    return new ReadableStream({
      pull: async (controller) => {
        await this.#until(() => this.#hasEnded || this.#chunks.length > 0);
        for (const chunk of this.#chunks.splice(0)) controller.enqueue(chunk);
        this.#size = 0;
        this.#drain();
        if (!this.#hasEnded || this.#chunks.length > 0) return;
        controller.close();
        this.onStreamEnd?.();
      },
      cancel: () => void (this.#phase = "replaced"),
    });
  }

  /** The stand-ins stay for good, since later middleware may have wrapped them in turn. */
  #takeOver(): void {
    const res = this.#res;
    const hold: Record<(typeof HELD)[number], Method> = {
      writeHead: (...args) => this.#holdHead(args),
      flushHeaders: () => this.#holdBody([]),
      write: (...args) => this.#write(args),
      end: (...args) => this.#end(args),
    };
    for (const name of HELD) {
      res[name] = (...args) => {
        if (this.#phase === "holding") return hold[name](...args);
        return this.#phase === "released" ? this.#real[name].apply(res, args) : res;
      };
    }
    Object.defineProperty(res, "headersSent", { configurable: true, get: () => this.#head !== undefined });
    Object.defineProperty(res, "writableEnded", { configurable: true, get: () => this.#hasEnded });
  }

  #holdHead([status, ...rest]: unknown[]): NodeResponse {
    const res = this.#res;
    if (this.#head) return res;
    const code = Number(status);
    if (!(code >= 200 && code <= 599)) throw new RangeError(`Invalid status code: ${code}`);
    if (typeof rest[0] === "string") res.statusMessage = rest[0];
    const given = rest.find((argument) => argument && typeof argument === "object") ?? {};
    const pairs = Array.isArray(given) ? pairsOf(given) : Object.entries(given);
    for (const [name] of pairs) res.removeHeader(name);
    for (const [name, value] of pairs) res.appendHeader(name, value);
    res.statusCode = code;
    this.#head = { status: code, message: res.statusMessage, headers: { ...res.getHeaders() } };
    this.#onProgress?.();
    return res;
  }

  #write(args: unknown[]): boolean {
    this.#holdBody(args);
    const callback = args.at(-1);
    if (typeof callback === "function") queueMicrotask(callback as () => void);
    this.#owesDrain = this.#size > this.#room;
    return !this.#owesDrain;
  }

  #end(args: unknown[]): NodeResponse {
    this.#holdBody(args);
    this.#hasEnded ||= !this.#breakage;
    const callback = args.at(-1);
    if (typeof callback === "function") this.#res.once("finish", callback as () => void);
    this.#onProgress?.();
    return this.#res;
  }

  #holdBody([chunk, encoding]: unknown[]): void {
    // Through the response, as Node does it: sessions and compression hook this call.
    if (!this.#head) this.#res.writeHead(this.#res.statusCode);
    if (this.#hasEnded || this.#breakage || !chunk || typeof chunk === "function") return;
    // Copied, as the writer may use its buffer again once it is called back.
    const bytes = Buffer.from(chunk as string, typeof encoding === "string" ? encoding : undefined);
    this.#chunks.push(bytes);
    this.#size += bytes.length;
    this.#onProgress?.();
  }

  #drain(): void {
    if (!this.#owesDrain) return;
    this.#owesDrain = false;
    this.#res.emit("drain");
  }

  #until(holds: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#onProgress = () => (holds() ? resolve() : this.#breakage && reject(this.#breakage.error));
      this.#onProgress();
    });
  }

  /** An answer that is half written when its socket closes will not be finished. One that has not begun may yet come. */
  #watchCaller(): void {
    const onClose = (): void => {
      if (this.#phase !== "holding" || this.#hasEnded) return;
      // A pipeline whose source fails destroys the response with that error.
      const cutOff = (): void => this.break(this.#res.errored ?? new CallerLeft());
      if (this.#head) return cutOff();
      this.#orphanTimer = setTimeout(
        cutOff,
        decide((policy) => policy.orphanMs()),
      );
      (this.#orphanTimer as { unref?(): void }).unref?.();
    };
    if (this.#res.destroyed) onClose();
    else this.#res.once("close", onClose);
  }

  #stopHolding(): void {
    this.#phase = "released";
    clearTimeout(this.#orphanTimer);
    for (const name of ["headersSent", "writableEnded"]) Reflect.deleteProperty(this.#res, name);
  }

  #sendHead({ status, message, headers }: Head): void {
    const res = this.#res;
    for (const name of Object.keys(res.getHeaders())) if (!(name in headers)) res.removeHeader(name);
    const present = res.getHeaders();
    // One that is left alone keeps its spelling.
    for (const [name, value] of Object.entries(headers)) if (present[name] !== value) res.setHeader(name, value);
    exposeMarks({ has: (name) => res.hasHeader(name), append: (name, value) => void res.appendHeader(name, value) });
    res.statusMessage = message;
    this.#real.writeHead.call(res, status);
  }
}

/** `writeHead` takes pairs, or names and values in turn. */
function pairsOf(list: unknown[]): [string, HeaderValue][] {
  if (Array.isArray(list[0])) return list as [string, HeaderValue][];
  return list.flatMap((name, index) => (index % 2 === 0 ? [[name as string, list[index + 1] as HeaderValue]] : []));
}
