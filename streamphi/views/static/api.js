// Asking the daemon, and how often.

const ANSWER_MS = 15000; // After this a request counts as an outage.
const SLOW_POLL_MS = 2000; // For the map, the keys and the alerts, which cost more than a prediction.

// The daemon answered, but not with what was asked for.
class Refusal extends Error {}

// Gives null where there is no such stream. Paths are relative, for the sake of reverse proxies.
async function api(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const url = new URL(`page/${path}?${new URLSearchParams(given)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(ANSWER_MS) });
  if (response.status === 404) return null;
  if (response.status === 401) throw new Refusal("The token was refused: reload the page and give the present one");
  // A 502 or 504 is a proxy's word for an outage.
  if ([400, 403, 503].includes(response.status)) throw new Refusal((await response.text()).slice(0, 200));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Gives a function like `api` for one path, which reuses its last answer for a while unless the query or `version` changes.
function slowly(path) {
  let kept = {};
  return async (query = {}, version = null) => {
    const asked = JSON.stringify([query, version]);
    if (kept.asked !== asked || performance.now() - kept.time > SLOW_POLL_MS) {
      kept = { asked, answer: await api(path, query), time: performance.now() };
    }
    return kept.answer;
  };
}
