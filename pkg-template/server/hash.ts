import { sha256 as webSha256 } from "../driver/digest.js";
import { builtin } from "./stores/builtin.js";

interface NodeCrypto {
  createHash(algorithm: "sha256"): { update(data: string | Uint8Array): { digest(encoding: "hex"): string } };
}

const nodeCrypto = /* @__PURE__ */ builtin<NodeCrypto>("node:crypto");

/** In hex. Node's Web Crypto hands each digest to another thread, which would be a third of a write's time. */
export async function sha256(data: string | Uint8Array): Promise<string> {
  return nodeCrypto ? nodeCrypto.createHash("sha256").update(data).digest("hex") : webSha256(data);
}
