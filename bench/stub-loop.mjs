const ROUNDS = 61;

/**
 * Microseconds for each client's call over a stub fetch, body read, in each round. The clients take turns, and a
 * different one goes first each time, so that noise falls on all of them. The last figure of a round is the stub alone.
 * @param {import("./clients/index.mjs").MakeClient[]} makers
 * @param {number} calls
 * @returns {Promise<number[][]>}
 */
export async function timeRounds(makers, calls) {
  const fetch = async () => new Response("ok");
  const clients = [...makers.map((make) => make({ fetch })), async () => (await fetch()).text()];
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const times = [];
    for (let turn = 0; turn < clients.length; turn++) {
      const index = (round + turn) % clients.length;
      const start = performance.now();
      for (let call = 0; call < calls; call++) await clients[index]("http://127.0.0.1/rooms");
      times[index] = ((performance.now() - start) * 1000) / calls;
      await new Promise((resolve) => setTimeout(resolve));
    }
    rounds.push(times);
  }
  return rounds;
}
