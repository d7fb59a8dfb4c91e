// Requests to the server, and the edits that it has not yet answered.

export class Unreachable extends Error {}

export async function ask(path, body) {
  const json = body && JSON.stringify(body);
  const post = { method: "POST", body: json, headers: { "Content-Type": "application/json" } };
  // With keepalive, a request outlives its tab. Browsers allow that for 64 KiB in all.
  const response = await fetch(path, body ? { ...post, keepalive: json.length < 30000 } : {}).catch(() => null);
  if (!response || response.status === 403) throw new Unreachable();
  if (response.ok) return response.json();
  throw new Error(response.status === 400 ? (await response.json()).error : "That failed. The terminal shows why.");
}

export const imagePath = (key, rest = "") => `images/${encodeURIComponent(key)}${rest}`;

// Edits go one at a time, in order. Until one is answered the browser keeps it, so it outlives the tab and the server.
export class Outbox {
  #prefix;
  #waiting;
  #sending = false;

  constructor(identity, onAnswer, onError) {
    this.#prefix = `wfil ${identity} `;
    Object.assign(this, { onAnswer, onError });
    const left = Object.keys(localStorage).filter((name) => name.startsWith(this.#prefix));
    this.#waiting = left.map((name) => JSON.parse(localStorage[name])).sort((a, b) => a.time - b.time);
  }

  get length() {
    return this.#waiting.length;
  }

  #name(item) {
    return `${this.#prefix}${item.action} ${item.body.edit}`;
  }

  add(key, action, body) {
    const item = { key, action, body, time: Date.now() };
    localStorage[this.#name(item)] = JSON.stringify(item);
    this.#waiting.push(item);
    this.send();
  }

  async send() {
    if (this.#sending) return;
    this.#sending = true;
    while (this.#waiting.length) {
      const [item] = this.#waiting;
      const answer = await ask(imagePath(item.key, `/${item.action}`), item.body).catch((error) => error);
      if (answer instanceof Error) this.onError(answer);
      if (answer instanceof Unreachable) break;
      localStorage.removeItem(this.#name(this.#waiting.shift()));
      await this.onAnswer(item, answer instanceof Error ? null : answer);
    }
    this.#sending = false;
  }
}
