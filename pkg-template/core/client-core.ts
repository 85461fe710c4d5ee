import instantiate from "#wasm/client";
import { connect, type Core } from "./bridge.js";

export interface ClientCore extends Core {
  readonly callOptions: ReadonlySet<string>;
  readonly credentialHeaders: ReadonlySet<string>;
}

let loaded: ClientCore | undefined;

/** One instance serves every client. It is compiled at first use, so importing costs nothing and cannot fail. */
export function clientCore(): ClientCore {
  if (!loaded) {
    const core = connect(instantiate);
    const [callOptions, credentialHeaders] = core.call<string[]>("names", []).map((names) => new Set(names.split("|")));
    loaded = { ...core, callOptions: callOptions!, credentialHeaders: credentialHeaders! };
  }
  return loaded;
}
