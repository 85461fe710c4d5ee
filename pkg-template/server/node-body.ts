// The body of a Node request, whether a parser has had it already or is still to come.

import { callerMistake } from "../core/mistake.js";
import { concat } from "../driver/body.js";
import type { Bytes } from "./bytes.js";
import type { Payload } from "./exchange.js";
import { describeUploads } from "./uploads.js";

/** The parts of `IncomingMessage` in use, and what Express and its parsers add. */
export interface NodeRequest {
  readonly method: string;
  url: string;
  originalUrl?: string;
  readonly query?: Record<string, unknown>;
  readonly headers: Record<string, string | string[] | undefined>;
  readonly complete: boolean;
  readonly destroyed: boolean;
  readonly readableEnded: boolean;
  readonly readableLength: number;
  readonly body?: unknown;
  readonly rawBody?: unknown;
  readonly file?: unknown;
  readonly files?: unknown;
  read(): Uint8Array | null;
  unshift(chunk: Uint8Array): void;
  resume(): unknown;
  on(event: string, listener: () => void): unknown;
  off(event: string, listener: () => void): unknown;
}

export class NodeBody {
  readonly #req: NodeRequest;
  readonly #isFingerprinted: boolean;
  #wasPutBack = false;

  constructor(req: NodeRequest, options: { fingerprint?: unknown }) {
    this.#req = req;
    this.#isFingerprinted = options.fingerprint !== undefined;
  }

  /** Whether the caller has left, and taken along a body that no parser has had. */
  get isLost(): boolean {
    return this.#wasPutBack && this.#req.destroyed;
  }

  async read(maxBytes: number): Promise<Payload | undefined> {
    const req = this.#req;
    const contentType = `${req.headers["content-type"] ?? ""}`;
    const hasBody = req.headers["transfer-encoding"] !== undefined || Number(req.headers["content-length"]) > 0;
    if (!hasBody) return { contentType, body: new Uint8Array() };
    if (!req.readableEnded) {
      const body = await this.#peek(maxBytes);
      return body && { contentType, body };
    }
    // The app's own fingerprint stands for a body that it has read in its own way.
    if (this.#isFingerprinted && (req.rawBody ?? req.body) === undefined)
      return { contentType, body: new Uint8Array() };
    const payload = await parsedBody(req);
    return payload.body.length > maxBytes ? undefined : { contentType, ...payload };
  }

  /** Reads all of the body, and puts it back before the stream can say that it has ended. */
  #peek(maxBytes: number): Promise<Bytes | undefined> {
    const req = this.#req;
    const chunks: Uint8Array[] = [];
    let size = 0;
    return new Promise((resolve, reject) => {
      const stop = (): unknown => (req.off("readable", take), req.off("close", fail));
      const fail = (): void => {
        stop();
        reject(Object.assign(new Error("resilient-fetch: the request's body was cut off"), { status: 400 }));
      };
      const take = (): void => {
        for (let chunk; req.readableLength > 0 && (chunk = req.read()); size += chunk.length) chunks.push(chunk);
        if (size <= maxBytes && !req.complete) return;
        stop();
        // The rest is thrown away as it comes, so that the caller gets to read its answer.
        if (size > maxBytes) return (req.resume(), resolve(undefined));
        const body = concat(chunks);
        req.unshift(body);
        this.#wasPutBack = true;
        resolve(body);
      };
      if (req.destroyed) return fail();
      if (req.complete) return take();
      req.on("readable", take);
      req.on("close", fail);
    });
  }
}

/** JSON that `JSON.stringify` wrote comes out as it was sent, so the client works out the same fingerprint. */
async function parsedBody({ rawBody, body, file, files }: NodeRequest): Promise<Omit<Payload, "contentType">> {
  const given = rawBody ?? body;
  if (given instanceof Uint8Array) return { body: new Uint8Array(given) };
  if (given === undefined) throw callerMistake("the request's body has been read, and req.body does not hold it");
  const uploads = await describeUploads([file ?? [], ...Object.values(files ?? {})].flat());
  if (uploads) return { body: jsonOf([given, uploads.asReleased]), parsed: jsonOf([given, uploads.byField]) };
  if (typeof given === "string") return { body: new TextEncoder().encode(given) };
  const json = jsonOf(given);
  return { body: json, parsed: json };
}

function jsonOf(value: unknown): Bytes {
  return new TextEncoder().encode(JSON.stringify(value, keepContents));
}

/** A validator may have made values that JSON would refuse, or would write all alike. */
function keepContents(_name: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  return typeof value === "bigint" ? `${value}` : value;
}
