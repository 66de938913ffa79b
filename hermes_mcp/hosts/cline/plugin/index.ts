// Compacts what Cline sends to the model, since a plugin cannot replace its compactor. Cline's own history
// stays whole, and nothing is stored here: after a resume, the server says what stands for its older part.
// This is plain JavaScript. Only to a `.ts` file does Cline offer its SDK without loading it at every start.

import { compact, describeFailure, Drafts } from "./client.js";
import { call } from "./connection.js";
import { runTool, TOOLS } from "./tools.js";

const PATIENCE = 50_000; // milliseconds; Cline allows a minute, and switches off a plugin that is often late
// Cline's own compactor starts at 90% of the window, counting a token for every three characters. We go first.
const FULL_SHARE = 0.8;
const CHARS_A_TOKEN = 3;
const UNSEEN_TOKENS = 12_000; // the system prompt and the tools
const USUAL_WINDOW = 128_000;
const SHORT_REQUEST = 25_000; // tokens; below that, the window is not worth the seconds that the SDK takes
const LEAST_GROWTH = 0.05; // of the window, before a context that would not shrink is tried again
const NEVER = 1e9; // as a trigger, it gets the last compaction back and makes no new one
const TYPED = /<user_(input|command)[ >]/;
const NOT_FOR_SUBAGENTS = "Nothing was saved or compacted: Cline compacts a subagent by itself.";

export default {
  name: "hermes-mcp",
  manifest: { capabilities: ["messageBuilders", "tools", "commands"] },

  setup(api, ctx) {
    const session = ctx.session?.sessionId;
    if (!session) return; // the terminal interface also loads plugins before it has one
    let requested; // the arguments of the agent's own call, until the next request
    let standing; // the newest compaction, and the messages that it replaces
    let working; // the calls to the server that are under way, and until when a request waits for them
    let isRestored = false;
    let leftFull = 0; // the size of the request after the newest try
    const drafts = new Drafts();

    for (const { name, description, parameters } of TOOLS) {
      const execute = async (args, { snapshot }) => {
        if (name === "compress_context" && snapshot?.parentAgentId) return NOT_FOR_SUBAGENTS;
        return runTool(name, args, { session, request: (asked) => void (requested = asked) });
      };
      api.registerTool({ name, description, inputSchema: parameters, execute, retryable: false });
    }

    api.registerCommand({
      name: "hermes-compact",
      description: "Compact with hermes-mcp before the next request",
      handler(focus) {
        requested = { focus };
        return "The next request will be compacted, unless there is too little to save.";
      },
    });

    async function ask(whole, host, args) {
      const messages = withoutMetadata(whole);
      const result = await compact({ call, ...host }, { ...args, format: "cline", session_id: session, messages }).catch((error) => {
        ctx.logger?.log?.(describeFailure(error), { severity: "warn" });
      });
      if (!result) return;
      if (isRestored) ctx.logger?.log?.(result.line);
      standing = { ...result, replaced: JSON.stringify(messages.slice(0, result.first_kept)) };
    }

    async function update(whole, model) {
      if (!isRestored && model) await ask(whole, {}, { trigger_tokens: NEVER });
      // The newest reply from before a resume was written with the restored compaction in place.
      const size = Math.max(measure(shorten(whole)), isRestored ? 0 : findReported(whole));
      isRestored = true;
      if (!model || (!requested && size < SHORT_REQUEST)) return;
      const window_tokens = (await findWindow(model).catch(() => {})) || USUAL_WINDOW;
      const host = { window_tokens, complete: (request) => askModel(model, request) };
      const trigger = Math.max(window_tokens * FULL_SHARE, leftFull + window_tokens * LEAST_GROWTH);
      if (!requested && size < trigger) {
        return drafts.note(size, trigger, () => [{ call, ...host }, { format: "cline", session_id: session, messages: withoutMetadata(whole) }]);
      }
      const asked = requested;
      requested = undefined;
      await drafts.settle(asked);
      await ask(whole, host, asked);
      leftFull = measure(shorten(whole));
    }

    function shorten(whole) {
      if (!standing || standing.replaced !== JSON.stringify(withoutMetadata(whole.slice(0, standing.first_kept)))) return whole;
      standing.written_before ??= whole.length;
      const tail = whole.map((message, at) => (at < standing.written_before ? outdated(message) : message)).slice(standing.first_kept);
      return [{ role: "user", content: [{ type: "text", text: standing.checkpoint }] }, ...tail.filter(({ content }) => content.length)];
    }

    async function build(whole) {
      if (!whole.some(isTyped)) return whole; // a subagent's, which comes here under its parent's id
      // Cline builds each request twice, the second time from messages without ids, times or models.
      if (!working && whole.some(({ id }) => id)) {
        const done = update(whole, whole.findLast(({ modelInfo }) => modelInfo)?.modelInfo).finally(() => (working = undefined));
        working = { done, until: Date.now() + PATIENCE };
      }
      if (working) await waitFor(working.done, working.until - Date.now());
      return shorten(whole);
    }
    api.registerMessageBuilder({ name: "hermes-mcp", build });
  },
};

function withoutMetadata(messages) {
  return messages.map(({ role, content }) => ({ role, content }));
}

// The next request's tokens, by Cline's estimate or by what the model last reported.
function measure(messages) {
  return Math.max(findReported(messages), UNSEEN_TOKENS + JSON.stringify(messages).length / CHARS_A_TOKEN);
}

function findReported(messages) {
  return messages.findLast(({ metrics }) => metrics)?.metrics.inputTokens ?? 0;
}

function isTyped({ role, content }) {
  return role === "user" && (Array.isArray(content) ? content : [{ text: content }]).some(({ text }) => TYPED.test(text));
}

// A reply's signed thinking and its count of tokens are bound to all before it, which the summary has replaced.
function outdated({ metrics, ...message }) {
  if (!Array.isArray(message.content)) return message;
  return { ...message, content: message.content.filter(({ type }) => type !== "thinking" && type !== "redacted_thinking") };
}

function waitFor(promise, milliseconds) {
  let timer;
  return Promise.race([promise, new Promise((resolve) => (timer = setTimeout(resolve, milliseconds)))]).finally(() => clearTimeout(timer));
}

async function findWindow({ provider, id }) {
  const { Llms, ProviderSettingsManager } = await import("@cline/core");
  const chosen = new ProviderSettingsManager().getProviderSettings(provider);
  const known = (await Llms.getModelsForProvider(provider))[id];
  return (chosen?.model === id && chosen.contextWindow) || known?.maxInputTokens || known?.contextWindow;
}

async function askModel({ provider, id }, { system, prompt, max_tokens }) {
  const { Llms, ProviderSettingsManager } = await import("@cline/core");
  const config = new ProviderSettingsManager().getProviderConfig(provider);
  const handler = await Llms.createHandlerAsync({ ...config, modelId: id, maxOutputTokens: max_tokens, thinking: false });
  const reply = { text: "" };
  for await (const chunk of handler.createMessage(system, [{ role: "user", content: prompt }])) {
    if (chunk.type === "text") reply.text += chunk.text;
    if (chunk.type === "done" && !chunk.success) throw new Error(chunk.error);
    if (chunk.type === "done") reply.is_cut_off = Boolean(chunk.incompleteReason);
  }
  return reply;
}
