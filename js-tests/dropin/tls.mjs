import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";

const REQUEST = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hotel -days 1 -keyout -";

/** A server whose certificate nobody trusts. */
export async function serveSelfSigned(t) {
  const pem = execFileSync("openssl", REQUEST.split(" "), { stdio: "pipe" });
  let connections = 0;
  const server = createServer({ key: pem, cert: pem }, (_, response) => response.end());
  server.on("connection", () => connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `https://127.0.0.1:${server.address().port}`, connections: () => connections };
}
