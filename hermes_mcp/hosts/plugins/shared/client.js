// One compaction, as every JavaScript plugin asks for it. This needs nothing of Node, which Claude Code lacks.

const MOST_ROUNDS = 8;
const AT_ONCE = 4;
const FIRST_ASKED_AT = 0.5;
const LEAST_SAVING = 2000; // tokens; less is not worth a broken prompt cache

// Resolves to the new context, or to nothing if it would be no smaller. Throws if the server fails.
// `call(tool, args)` gets a tool's text. `complete({ system, prompt, max_tokens })` lends the host's model,
// and resolves to `{ text, is_cut_off }`. The server is called once, and again with that model's replies.
export async function compact(host, args) {
  const answer = await exchange(host, args);
  return answer.line ? answer : undefined;
}

// Has one conversation's next summary drafted in the background, as its host comes near to compacting.
export class Drafts {
  #share = FIRST_ASKED_AT; // of the trigger, until the server has said its own
  #isAsked = false;
  #working;

  // Call it on every turn, with the host's own counts. `describe()` gives the two arguments of `compact`.
  note(tokens, trigger_tokens, describe) {
    if (tokens < trigger_tokens * this.#share) this.#isAsked = false;
    else if (tokens < trigger_tokens && !this.#isAsked && !this.#working) {
      this.#isAsked = true;
      const prepare = { tokens: Math.ceil(tokens), trigger_tokens: Math.floor(trigger_tokens) };
      // After a failure, the compaction asks the model itself, and reports what is wrong.
      this.#working = this.#ask(prepare, describe).catch(() => {}).finally(() => (this.#working = undefined));
    }
  }

  // Call it before a compaction. It waits for a late draft, unless notes or a focus make that useless.
  async settle({ notes, focus } = {}, signal) {
    this.#isAsked = false;
    if (!this.#working || notes || focus || signal?.aborted) return;
    await Promise.race([this.#working, new Promise((resolve) => signal?.addEventListener("abort", resolve))]);
  }

  async #ask(prepare, describe) {
    const [host, args] = describe();
    const { prepare_at } = await exchange({ ...host, prepare }, args);
    this.#share = prepare_at || Infinity;
    if (prepare.tokens < prepare.trigger_tokens * this.#share) this.#isAsked = false;
  }
}

async function exchange({ call, complete, signal, ...host }, args) {
  const replies = {};
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const asked = { ...args, host: { ...host, lends_model: Boolean(complete), replies } };
    const answer = JSON.parse(await call("compress_context", asked, { signal }));
    if (!answer.requests.length) return answer;
    const work = async () => {
      for (let request; !signal?.aborted && (request = answer.requests.shift()); ) {
        replies[request.id] = await complete(request).catch((error) => ({ error: String(error?.message ?? error) }));
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    if (signal?.aborted) throw new Error("The compaction was cancelled.");
  }
  throw new Error("The summary needed too many requests.");
}

// Whether a compaction that the agent asked for is carried out.
export function isWorthwhile(result) {
  return Boolean(result) && result.tokens_before - result.tokens_after >= LEAST_SAVING;
}

// Whether the agent's call of `compress_context` only changes pins, which compacts nothing.
export function changesOnlyPins({ pin, unpin, ...rest }) {
  return Boolean(pin?.length || unpin?.length) && !Object.values(rest).some((value) => value || value === 0);
}

export function describeFailure(error) {
  return `The built-in compactor stands in, since hermes-mcp failed: ${error?.message ?? error}`;
}
