import { sha256 as webSha256 } from "../driver/digest.js";
import { builtin } from "./stores/builtin.js";

interface NodeCrypto {
  hash?(algorithm: "sha256", data: string | Uint8Array, encoding: "hex"): string;
}

const nodeCrypto = /* @__PURE__ */ builtin<NodeCrypto>("node:crypto");

/** In hex. Node's Web Crypto hands each digest to another thread, which would be a third of a write's time. */
export async function sha256(data: string | Uint8Array): Promise<string> {
  return nodeCrypto?.hash?.("sha256", data, "hex") ?? webSha256(data);
}
