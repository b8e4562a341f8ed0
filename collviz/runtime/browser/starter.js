// Starts each World's Web Workers, hands them their jobs, and ends them when a message has no jobs.
const crews = new Map();

function newRank() {
  return new Worker(new URL("rank.js", import.meta.url), { type: "module", name: "collviz rank" });
}

self.onmessage = ({ data: { crew, jobs } }) => {
  if (!crews.has(crew)) crews.set(crew, jobs?.map(newRank) ?? []);
  for (const [rank, worker] of crews.get(crew).entries()) {
    if (jobs) worker.postMessage(jobs[rank]);
    else worker.terminate();
  }
  if (!jobs) crews.delete(crew);
};
self.postMessage("ready");
