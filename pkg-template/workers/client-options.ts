import { callerMistake } from "../core/bridge.js";
import { DEFAULTS } from "../driver/protocol.js";
import type { CallOptions, ClientOptions, ResilientFetch } from "../index.js";

/** The options that `client` was constructed with. */
export function defaultsOf(client: ResilientFetch, what: string): ClientOptions {
  const read = (client as unknown as { [DEFAULTS]?: () => ClientOptions } | undefined)?.[DEFAULTS];
  if (!read) throw callerMistake(`${what} must be a ResilientFetch`);
  return read();
}

export function declaredEffect(effect: CallOptions["effect"], method: string, url: string): string | undefined {
  return typeof effect === "function" ? effect({ method, url }) : effect;
}
