export type TextCodecs = Pick<typeof globalThis, "TextDecoder" | "TextEncoder">;

interface Host extends Partial<TextCodecs> {
  process?: { getBuiltinModule(name: "node:util"): TextCodecs };
}

/** jsdom hides Node's codecs. They are asked for without an import, which a browser's bundler would try to resolve. */
export function textCodecs(): TextCodecs {
  const host: Host = globalThis;
  if (host.TextDecoder && host.TextEncoder) return globalThis;
  return host.process?.getBuiltinModule("node:util") ?? globalThis;
}

let decoder: TextDecoder | undefined;

/** A byte order mark is kept. */
export function decodeUtf8(bytes: Uint8Array): string {
  return (decoder ??= new (textCodecs().TextDecoder)("utf-8", { ignoreBOM: true })).decode(bytes);
}

/** As `Response.text` reads it. */
export function textOf(body: Uint8Array): string {
  return decodeUtf8(body).replace(/^\ufeff/, "");
}
