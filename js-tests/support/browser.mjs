import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { closedPort } from "./server.mjs";

export function findProgram(...names) {
  const paths = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = paths.find((path) => existsSync(path));
  if (!found) throw new Error(`${names[0]} is not on PATH`);
  return found;
}

export const chromiumOptions = () => ({
  executablePath: process.env.CHROMIUM ?? findProgram("chromium", "chromium-browser", "google-chrome"),
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});

/** Closes when test `t` ends. */
export async function launchChromium(t) {
  const browser = await chromium.launch(chromiumOptions());
  t?.after(() => browser.close());
  return browser;
}

/** Firefox has no remote control here, so the page must post its results. It closes when test `t` ends. */
export async function visitInFirefox(t, url) {
  const profile = mkdtempSync(join(tmpdir(), "firefox-"));
  // Its background services go to a closed loopback port; loopback itself bypasses a proxy.
  const port = Number(new URL(await closedPort()).port);
  const proxy = {
    type: 1,
    http: "127.0.0.1",
    http_port: port,
    ssl: "127.0.0.1",
    ssl_port: port,
    failover_direct: false,
    allow_bypass: false,
  };
  const preferences = Object.entries(proxy).map(
    ([name, value]) => `user_pref("network.proxy.${name}", ${JSON.stringify(value)});`,
  );
  writeFileSync(join(profile, "user.js"), preferences.join("\n"));
  const args = ["--headless", "--no-remote", "--profile", profile, url];
  const firefox = spawn(findProgram("firefox-esr", "firefox"), args, { stdio: "ignore", detached: true });
  t.after(async () => {
    process.kill(-firefox.pid, "SIGKILL");
    await once(firefox, "exit");
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  });
}
