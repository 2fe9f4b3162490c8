// Asking the daemon, and how often.

const ANSWER_MS = 15000; // After this a request counts as an outage.
const SLOW_POLL_MS = 2000; // For the map, the keys and the alerts, which cost more than a prediction.

// The daemon answered, but not with what was asked for.
class Refusal extends Error {}

const causeOf = (error) => (error instanceof Refusal ? error.message.trim() : "No answer from the daemon");
let changes = 0; // How many this page has made. An answer from before the last is not reused.

// Gives null where there is no such stream. Paths are relative, for the sake of reverse proxies.
async function ask(path, options = {}) {
  const response = await fetch(new URL(path, location.origin + location.pathname), { ...options, signal: AbortSignal.timeout(ANSWER_MS) });
  if (response.status === 404) return null;
  if (response.status === 401) throw new Refusal("The token was refused: reload the page and give the present one");
  // A 502 or 504 is a proxy's word for an outage.
  if ([400, 403, 503].includes(response.status)) throw new Refusal((await response.text()).slice(0, 200));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function api(path, query = {}) {
  const given = Object.entries({ ...query, changes: changes || null }).filter(([, value]) => value != null);
  return ask(`page/${path}?${new URLSearchParams(given)}`);
}

async function post(verb, fields) {
  const answer = await ask(`api/${verb}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) });
  if (!answer) throw new Refusal("No such stream");
  changes += 1;
}

// Gives a function like `api` for one path, which reuses its last answer for a while unless the query or `version` changes.
function slowly(path) {
  let kept = {};
  return async (query = {}, version = null) => {
    const asked = JSON.stringify([query, version, changes]);
    if (kept.asked !== asked || performance.now() - kept.time > SLOW_POLL_MS) {
      kept = { asked, answer: await api(path, query), time: performance.now() };
    }
    return kept.answer;
  };
}
