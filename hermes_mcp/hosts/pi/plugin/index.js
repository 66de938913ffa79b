// Gives Pi our summary in place of its own, and the agent our tools.

import { compact, describeFailure, Drafts, isWorthwhile } from "./client.js";
import { call } from "./connection.js";
import { runTool, TOOLS } from "./tools.js";

const USUAL_RESERVE = 16_384; // Pi compacts so many tokens before its window is full

export default function (pi) {
  let requested; // the arguments of the agent's own call, until its step has ended
  let usage; // of the model since the last compaction, drafts included
  const drafts = new Drafts();
  let ending = new AbortController();

  for (const tool of TOOLS) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      async execute(_id, args, signal, _onUpdate, ctx) {
        const session = ctx.sessionManager.getSessionId();
        const text = await runTool(tool.name, args, { session, signal, request: (asked) => void (requested = asked) });
        return { content: [{ type: "text", text }], details: {} };
      },
    });
  }

  // With no answer from here, Pi compacts by itself.
  pi.on("session_before_compact", async ({ preparation, customInstructions, signal }, ctx) => {
    const done = await compactSession(ctx, { focus: customInstructions }, signal);
    if (!done) return signal.aborted ? { cancel: true } : undefined;
    ctx.ui.notify(done.result.line, "info");
    return { compaction: { ...done.entry, tokensBefore: preparation.tokensBefore } };
  });

  pi.on("turn_end", async ({ entries, toolResults }, ctx) => {
    const asked = requested;
    requested = undefined;
    // A headless run ends with its last reply, and would take a draft with it.
    if (!asked && (ctx.hasUI || toolResults?.length)) draftIfNear(ctx);
    const done = asked && (await compactSession(ctx, asked, ctx.signal));
    if (!isWorthwhile(done?.result)) return undefined;
    ctx.ui.notify(done.result.line, "info");
    return { entries: [...entries, { type: "compaction", ...done.entry }] };
  });

  pi.on("session_shutdown", () => {
    ending.abort();
    ending = new AbortController();
  });

  function draftIfNear(ctx) {
    const { tokens, contextWindow } = ctx.getContextUsage?.() ?? {};
    const { enabled = true, reserveTokens = USUAL_RESERVE } = pi.getSettings?.().compaction ?? {};
    if (tokens && enabled) drafts.note(tokens, contextWindow - reserveTokens, () => describe(ctx, listRows(ctx), ending.signal));
  }

  async function compactSession(ctx, asked, signal) {
    await drafts.settle(asked, signal);
    try {
      const rows = listRows(ctx);
      const [host, args] = describe(ctx, rows, signal);
      const result = await compact(host, { ...asked, ...args });
      if (!result) return undefined;
      const entry = { summary: result.checkpoint, firstKeptEntryId: rows[result.first_kept]?.id ?? null, usage };
      usage = undefined;
      return { result, entry };
    } catch (error) {
      if (!signal?.aborted) ctx.ui.notify(describeFailure(error), "warning");
    }
  }

  function describe({ sessionManager, model, modelRegistry }, rows, signal) {
    const complete = async ({ system, prompt, max_tokens }) => {
      const context = { systemPrompt: system, messages: [{ role: "user", content: prompt, timestamp: Date.now() }] };
      const options = { maxTokens: Math.min(max_tokens, model.maxTokens), signal, cacheRetention: "none" };
      const reply = await modelRegistry.streamSimple(model, context, options).result();
      usage = add(usage, reply.usage);
      if (reply.errorMessage) throw new Error(reply.errorMessage);
      const text = reply.content.map((block) => block.text ?? "").join("");
      return { text, is_cut_off: reply.stopReason === "length" };
    };
    const messages = rows.map(({ message: { details, ...message } }) => message);
    return [
      { call, complete, signal, window_tokens: model?.contextWindow },
      { format: "pi", session_id: sessionManager.getSessionId(), messages },
    ];
  }
}

function listRows({ sessionManager }) {
  return sessionManager
    .buildSessionProjection()
    .entries.flatMap(({ sourceEntry, messages }) => messages.map((message) => ({ id: sourceEntry.id, message })));
}

// Adds up two of Pi's records of usage, whose costs are nested.
function add(sum, more) {
  if (typeof more === "number") return (sum ?? 0) + more;
  if (typeof more !== "object" || !more) return more;
  return Object.fromEntries(Object.entries(more).map(([key, value]) => [key, add(sum?.[key], value)]));
}
