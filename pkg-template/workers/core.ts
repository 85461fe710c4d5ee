import instantiate from "#wasm/edge";
import { connect, type Core } from "../core/bridge.js";

let loaded: Core | undefined;

/** Made at first use, so importing costs nothing and cannot fail. */
export function edgeCore(): Core {
  return (loaded ??= connect(instantiate));
}
