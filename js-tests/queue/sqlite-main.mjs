// Checks the store in this runtime, on files that start with a path. With "work", sends that file's jobs until there are none.

import process from "node:process";
import { ResilientFetch } from "resilient-fetch";
import { RecoveryQueue, sqliteStore } from "resilient-fetch/queue";
import { checkStore } from "./store-conformance.mjs";

const [path, task] = process.argv.slice(2);
if (task === "work") new RecoveryQueue({ client: new ResilientFetch(), store: sqliteStore(path), owner: null }).start();
else console.log(JSON.stringify(await checkStore((name) => sqliteStore(`${path}-${name}`))));
