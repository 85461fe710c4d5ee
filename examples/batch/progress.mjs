/** @type {(seconds: number) => string} */
function asTime(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.ceil(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * Shows how far the batch is until the function that it returns is called: on one line of a terminal, else every 5 s.
 * @type {(count: () => { answered: number, failed: number, left: number }) => () => void}
 */
export function showProgress(count) {
  const [began, leftAtFirst, { isTTY }] = [performance.now(), count().left, process.stderr];
  function show() {
    const { answered, failed, left } = count();
    const rate = (leftAtFirst - left) / ((performance.now() - began) / 1000);
    const pace = rate > 0 ? `, ${Math.round(rate * 60)} a minute, about ${asTime(left / rate)} left` : "";
    const line = `${answered + failed} of ${answered + failed + left} done, ${failed} failed${pace}`;
    process.stderr.write(isTTY ? `\r${line}\x1b[K` : `${line}\n`);
  }
  const timer = setInterval(show, isTTY ? 250 : 5000);
  show();
  return () => {
    clearInterval(timer);
    show();
    if (isTTY) process.stderr.write("\n");
  };
}
