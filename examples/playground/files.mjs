import { readFile } from "node:fs/promises";

const FOLDERS = { page: new URL("page/", import.meta.url), package: import.meta.resolve("resilient-fetch") };
const TYPES = { html: "text/html", js: "text/javascript", css: "text/css" };
const FILE = /^\/(?:(?<folder>package)\/)?(?<name>(?:\w+\/)?[\w-]+\.(?<type>html|js|css))$/;

/**
 * The page's files, and under /package/ those of the installed package.
 * @type {(request: Request) => Promise<Response>}
 */
export async function serveFile(request) {
  const { pathname } = new URL(request.url);
  const { folder = "page", name, type } = FILE.exec(pathname === "/" ? "/index.html" : pathname)?.groups ?? {};
  const file = name && (await readFile(new URL(name, FOLDERS[folder])).catch(() => undefined));
  if (!file) return new Response("Not found", { status: 404 });
  return new Response(file, { headers: { "content-type": `${TYPES[type]}; charset=utf-8` } });
}
