// Gives Pi our summary in place of its own, and the agent our tools.

import { compact, describeFailure, isWorthwhile } from "./client.js";
import { call } from "./connection.js";
import { runTool, TOOLS } from "./tools.js";

export default function (pi) {
  let requested; // the arguments of the agent's own call, until its step has ended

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

  pi.on("turn_end", async ({ entries }, ctx) => {
    const asked = requested;
    requested = undefined;
    const done = asked && (await compactSession(ctx, asked, ctx.signal));
    if (!isWorthwhile(done?.result)) return undefined;
    ctx.ui.notify(done.result.line, "info");
    return { entries: [...entries, { type: "compaction", ...done.entry }] };
  });
}

async function compactSession(ctx, asked, signal) {
  const { sessionManager, model } = ctx;
  const rows = sessionManager
    .buildSessionProjection()
    .entries.flatMap(({ sourceEntry, messages }) => messages.map((message) => ({ id: sourceEntry.id, message })));
  let usage;
  const complete = async ({ system, prompt, max_tokens }) => {
    const context = { systemPrompt: system, messages: [{ role: "user", content: prompt, timestamp: Date.now() }] };
    const options = { maxTokens: Math.min(max_tokens, model.maxTokens), signal, cacheRetention: "none" };
    const reply = await ctx.modelRegistry.streamSimple(model, context, options).result();
    usage = add(usage, reply.usage);
    if (reply.errorMessage) throw new Error(reply.errorMessage);
    const text = reply.content.map((block) => block.text ?? "").join("");
    return { text, is_cut_off: reply.stopReason === "length" };
  };
  try {
    const messages = rows.map(({ message: { details, ...message } }) => message);
    const result = await compact(
      { call, complete, signal, window_tokens: model?.contextWindow },
      { ...asked, format: "pi", session_id: sessionManager.getSessionId(), messages },
    );
    return result && { result, entry: { summary: result.checkpoint, firstKeptEntryId: rows[result.first_kept]?.id ?? null, usage } };
  } catch (error) {
    if (!signal?.aborted) ctx.ui.notify(describeFailure(error), "warning");
  }
}

// Adds up two of Pi's records of usage, whose costs are nested.
function add(sum, more) {
  if (typeof more === "number") return (sum ?? 0) + more;
  if (typeof more !== "object" || !more) return more;
  return Object.fromEntries(Object.entries(more).map(([key, value]) => [key, add(sum?.[key], value)]));
}
