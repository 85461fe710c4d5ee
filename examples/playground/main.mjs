import { startPlayground } from "./server.mjs";

const port = Number(process.env.PORT || 0);
if (!Number.isInteger(port) || port < 0 || port > 65_535) {
  console.error("PORT must be a number from 0 to 65535. Leave it out for any free port.");
  process.exit(1);
}

const { url } = await startPlayground({ port }).catch((error) => {
  if (error.code !== "EADDRINUSE") throw error;
  console.log(`\nPort ${port} is taken, so the playground uses another.`);
  return startPlayground();
});
console.log(`\nThe playground is at ${url}. Press Ctrl+C to stop.`);
