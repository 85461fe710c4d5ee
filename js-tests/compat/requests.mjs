// Queued requests of every kind, for Node and for a page.

const url = "https://api.test/book";
const everyByte = Uint8Array.from({ length: 256 }, (_, index) => index);
const latin1 = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));

export const form = (boundary, type = `multipart/form-data; boundary=${boundary}`) => ({
  headers: { "content-type": type },
  body: new Blob([
    `--${boundary}\r\nContent-Disposition: form-data; name="ảnh"\r\n\r\n`,
    everyByte,
    `\r\n--${boundary}--\r\n`,
  ]),
});

/** Each job's URL and `init`, by its id. */
export const requests = () => ({
  empty: [url, {}],
  text: [url, { body: "phòng 1 🛏" }],
  "lone-surrogate": [url, { body: "a\ud800b" }],
  bytes: [url, { method: "PUT", body: everyByte }],
  blob: [url, { body: new Blob([latin1("\x00\x80\xff")], { type: "image/png" }) }],
  params: [url, { body: new URLSearchParams({ room: "số 1" }) }],
  form: [url, form("first")],
  "form-again": [url, form("second-one")],
  "form-quoted": [url, form("third", 'Multipart/Mixed; Boundary="third"; charset=utf-8')],
  url: ["https://bücher.test:8443/phòng/ห้อง?tên=Hà#đầu", { body: "room 1" }],
  'id "with\\ marks': [url, { body: "room 1", slot: 'ghế "1"\n🛏' }],
});

export async function addAll(queue) {
  for (const [jobId, [to, init]] of Object.entries(requests())) await queue.add(to, { method: "POST", jobId, ...init });
}

export const fingerprintsIn = (rows) =>
  Object.fromEntries(rows.map(({ key, record }) => [key, JSON.parse(record).request.fingerprint]));
