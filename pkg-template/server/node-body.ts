// The body of a Node request, whether a parser has had it already or is still to come.

import { callerMistake } from "../core/mistake.js";
import { concat } from "../driver/body.js";
import { sha256 } from "../driver/digest.js";
import type { Bytes } from "./bytes.js";
import type { Payload } from "./guard.js";

/** The parts of `IncomingMessage` in use, and what Express and its parsers add. */
export interface NodeRequest {
  readonly method: string;
  readonly url: string;
  readonly originalUrl?: string;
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

/** A file, as multer and express-fileupload show it. Its place on disk differs from one copy to the next. */
interface Upload {
  fieldname?: string;
  originalname?: string;
  name?: string;
  size?: number;
  md5?: string;
  buffer?: Uint8Array;
}

export class NodeBody {
  readonly #req: NodeRequest;
  #wasPutBack = false;

  constructor(req: NodeRequest) {
    this.#req = req;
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
    const body = await parsedBody(req);
    return body.length > maxBytes ? undefined : { contentType, body };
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
async function parsedBody({ rawBody, body, file, files }: NodeRequest): Promise<Bytes> {
  const given = rawBody ?? body;
  if (given instanceof Uint8Array) return new Uint8Array(given);
  if (given === undefined) throw callerMistake("the request's body has been read, and req.body does not hold it");
  const uploads = [file ?? [], ...Object.values(files ?? {})].flat() as Upload[];
  const described = await Promise.all(uploads.map(describeUpload));
  const whole = described.length > 0 ? [given, described] : given;
  return new TextEncoder().encode(typeof whole === "string" ? whole : JSON.stringify(whole, keepContents));
}

async function describeUpload({ fieldname, originalname, name, size, md5, buffer }: Upload): Promise<unknown[]> {
  return [fieldname, originalname ?? name, size, buffer ? await sha256(buffer) : md5];
}

/** A validator may have made values that JSON would refuse, or would write all alike. */
function keepContents(_name: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  return typeof value === "bigint" ? `${value}` : value;
}
