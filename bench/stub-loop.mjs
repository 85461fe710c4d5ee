/**
 * Microseconds for each client's call over a stub fetch, body read, in each round. The clients take turns, so that
 * noise falls on all of them. The last figure of a round is the stub alone.
 * @param {import("./clients/index.mjs").MakeClient[]} makers
 * @param {number} calls
 * @returns {Promise<number[][]>}
 */
export async function timeRounds(makers, calls) {
  const fetch = async () => new Response("ok");
  const clients = [...makers.map((make) => make({ fetch })), async () => (await fetch()).text()];
  const rounds = [];
  for (let round = 0; round < 9; round++) {
    const times = [];
    for (const client of clients) {
      const start = performance.now();
      for (let call = 0; call < calls; call++) await client("http://127.0.0.1/rooms");
      times.push(((performance.now() - start) * 1000) / calls);
      await new Promise((resolve) => setTimeout(resolve));
    }
    rounds.push(times);
  }
  return rounds;
}
