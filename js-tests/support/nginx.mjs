import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram } from "./browser.mjs";
import { until } from "./expect.mjs";
import { closedPort } from "./server.mjs";

/** The URL of an nginx that shares requests among loopback `ports`, or serves the folder `root`, until test `t` ends. */
export async function startNginx(t, ports, { readTimeout = "1s", rateLimit, root } = {}) {
  const [folder, url] = [mkdtempSync(join(tmpdir(), "resilient-fetch-")), await closedPort()];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  const zone = rateLimit ? `limit_req_zone $server_port zone=all:1m rate=${rateLimit.perSecond}r/s;` : "";
  const limit = rateLimit ? `limit_req zone=all ${rateLimit.burst ? `burst=${rateLimit.burst} nodelay` : ""};` : "";
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary.join(" ")} ${zone}
      ${root ? "" : `upstream app { ${ports.map((port) => `server 127.0.0.1:${port} max_fails=0;`).join(" ")} }`}
      server { listen ${new URL(url).host};
        location = /up { return 204; }
        location / { ${limit} ${root ? `root ${root}` : "proxy_pass http://app"}; proxy_read_timeout ${readTimeout}; } } }`;
  writeFileSync(join(folder, "nginx.conf"), config);
  const nginx = spawn(findProgram("nginx"), ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], {
    stdio: "inherit",
  });
  t.after(async () => {
    if (nginx.kill()) await once(nginx, "exit");
    rmSync(folder, { recursive: true });
  });
  await until(() => fetch(`${url}/up`).catch(() => false));
  return url;
}
