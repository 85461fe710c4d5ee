// The files of a form that a Node parser has had. A file's place on disk differs from one copy to the next.

import { sha256 } from "../driver/digest.js";

/** As multer and express-fileupload show it. */
interface Upload {
  fieldname?: string;
  originalname?: string;
  name?: string;
  size?: number;
  md5?: string;
  buffer?: Uint8Array;
  path?: string;
  /** What a storage engine, such as multer-s3, knows of its contents. */
  etag?: string;
}

interface Hash {
  update(bytes: Uint8Array): unknown;
  digest(encoding: "hex"): string;
}

/** Asked for at run time, so that the entry still bundles for hosts that have neither module. */
declare const process: {
  getBuiltinModule(name: "node:fs"): { createReadStream(path: string): AsyncIterable<Uint8Array> };
  getBuiltinModule(name: "node:crypto"): { createHash(algorithm: "sha256"): Hash };
};

export interface Uploads {
  /** As release 0.1.0 hashed them, which knew a file on disk by its name and size. */
  readonly asReleased: unknown[];
  readonly byField: Record<string, unknown[]>;
}

export async function describeUploads(given: unknown[]): Promise<Uploads | undefined> {
  if (given.length === 0) return undefined;
  const asReleased: unknown[] = [];
  const byField: Uploads["byField"] = Object.create(null);
  for (const { fieldname, originalname, name, size, md5, buffer, path, etag } of given as Upload[]) {
    const known = buffer ? await sha256(buffer) : md5;
    asReleased.push([fieldname, originalname ?? name, size, known]);
    (byField[fieldname ?? ""] ??= []).push([originalname ?? name, size, known ?? etag ?? (await hashOfFile(path))]);
  }
  return { asReleased, byField };
}

/** Some storage engines give a URL as the path. */
async function hashOfFile(path: string | undefined): Promise<string | undefined> {
  if (typeof path !== "string" || path.includes("://")) return undefined;
  const hash = process.getBuiltinModule("node:crypto").createHash("sha256");
  for await (const bytes of process.getBuiltinModule("node:fs").createReadStream(path)) hash.update(bytes);
  return hash.digest("hex");
}
