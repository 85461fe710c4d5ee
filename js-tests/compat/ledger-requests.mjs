// Requests whose names are out of order, and the apps that take them. `server` is a release's entry of that name.

import { once } from "node:events";
import express from "express";
import multer from "multer";

const typed = (type, body) => ({ headers: { "content-type": type }, body });
const part = (name, value) => `--edge\r\nContent-Disposition: form-data; name=${name}\r\n\r\n${value}\r\n`;
const json = typed("application/json", '{ "room": 7, "nights": 2.0, "guest": "H\\u00e0" }');
const form = typed("application/x-www-form-urlencoded", "room=7&nights=2&guest=H%C3%A0");
const multipart = typed(
  "multipart/form-data; boundary=edge",
  `${part('"room"', 7)}${part('"passport"; filename="scan.txt"', "pay 100")}${part('"nights"', 2)}--edge--\r\n`,
);

/** Each one's path and `init`, by its key. */
export const REQUESTS = {
  json: ["/raw", json],
  form: ["/raw", form],
  multipart: ["/raw", multipart],
  query: ["/raw?room=7&nights=2", {}],
  "parsed-json": ["/parsed", json],
  "parsed-form": ["/parsed", form],
  "upload-in-memory": ["/memory", multipart],
  "upload-on-disk": ["/disk", multipart],
};

/** Sends each request to an app on `ledger`, and gives what came back. */
export async function sendAll(server, ledger, folder, handler) {
  const chain = [server.idempotent.express(ledger, { scope: "ann" }), handler];
  const listener = express()
    .post("/raw", chain)
    .post("/parsed", express.json(), express.urlencoded(), chain)
    .post("/memory", multer().any(), chain)
    .post("/disk", multer({ dest: folder }).any(), chain)
    .listen(0, "127.0.0.1");
  await once(listener, "listening");
  const answers = {};
  for (const [key, [path, { headers, body }]] of Object.entries(REQUESTS)) {
    const init = { method: "POST", body, headers: { ...headers, "idempotency-key": key } };
    const response = await fetch(`http://127.0.0.1:${listener.address().port}${path}`, init);
    answers[key] = `${response.status} ${await response.text()}`;
  }
  listener.close().closeAllConnections();
  return answers;
}
