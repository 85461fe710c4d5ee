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
