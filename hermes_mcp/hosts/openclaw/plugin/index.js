// A context engine that gives OpenClaw our summary in place of its own, and the agent our tools.

import { compact, describeFailure, isWorthwhile } from "./client.js";
import { call } from "./connection.js";
import { RECEIPTS, runTool, TOOLS } from "./tools.js";

const ID = "hermes-mcp";
// By session, the arguments of the agent's own call. The host loads this module more than once.
const requested = (globalThis[Symbol.for("hermes-mcp.requested")] ??= new Map());

export default function register(api) {
  for (const tool of TOOLS) {
    const make = ({ sessionId }) => ({
      ...tool,
      label: tool.name,
      catalogMode: "direct-only", // or it hides behind `tool_search`
      async execute(_id, args, signal) {
        const request = (asked) => {
          requested.set(sessionId, asked);
          return RECEIPTS.will_compact_later;
        };
        const text = await runTool(tool.name, args, { session: sessionId, signal, request });
        return { content: [{ type: "text", text }], details: {} };
      },
    });
    api.registerTool(make, { name: tool.name });
  }

  api.registerContextEngine(ID, () => ({
    info: {
      id: ID,
      name: ID,
      ownsCompaction: true,
      transcriptSemantics: { currentTurnFence: "before-current-turn-entry-v1", turnAdvancementIdempotency: "atomic-idempotent-v1" },
    },
    // The host's transcript is the only state, so there is nothing to take in, and the host measures it.
    ingest: async () => ({ ingested: false }),
    commitTurn: async () => ({ status: "committed" }),
    assemble: async ({ messages }) => ({ messages, estimatedTokens: 0, promptAuthority: "preassembly_may_overflow" }),

    async compact(params) {
      const result = await compactSession(api, params, { focus: params.customInstructions }, Boolean);
      if (result) return { ok: true, compacted: true, result };
      params.abortSignal?.throwIfAborted();
      const { delegateCompactionToRuntime } = await import("openclaw/plugin-sdk/core");
      return delegateCompactionToRuntime(params);
    },

    async maintain(params) {
      const asked = requested.get(params.sessionId);
      requested.delete(params.sessionId);
      const result = asked && (await compactSession(api, params, asked, isWorthwhile));
      return { changed: Boolean(result), bytesFreed: 0, rewrittenEntries: 0 };
    },
  }));
}

// Adds a compaction to the transcript, as the built-in compactor would. It never throws, or the host would
// set the engine aside until it restarts.
async function compactSession(api, params, asked, isWanted) {
  const { sessionId, runtimeContext = {}, abortSignal: signal } = params;
  const complete = async ({ system, prompt, max_tokens }) => {
    const request = { systemPrompt: system, messages: [{ role: "user", content: prompt }], maxTokens: max_tokens, signal };
    const { text, stopReason } = await (runtimeContext.llm ?? api.runtime.llm).complete({ ...request, purpose: `${ID}.summary` });
    return { text, is_cut_off: stopReason === "length" };
  };
  try {
    const { SessionManager } = await import("openclaw/plugin-sdk/agent-sessions");
    const session = await SessionManager.openAsync(params.sessionTarget ?? runtimeContext.sessionTarget);
    const { messages } = session.buildSessionContext();
    const result = await compact(
      { call, complete, signal, window_tokens: params.tokenBudget ?? runtimeContext.tokenBudget },
      { ...asked, format: "openclaw", session_id: sessionId, messages: messages.map(({ details, ...message }) => message) },
    );
    if (!isWanted(result)) return undefined;
    const firstKeptEntryId = findEntry(session, messages.slice(result.first_kept));
    const tokensBefore = params.currentTokenCount ?? result.tokens_before;
    signal?.throwIfAborted();
    session.appendCompaction(result.checkpoint, firstKeptEntryId, tokensBefore, undefined, true, undefined, result.tokens_after);
    api.logger.info(result.line);
    return { summary: result.checkpoint, firstKeptEntryId, tokensBefore, tokensAfter: result.tokens_after };
  } catch (error) {
    if (!signal?.aborted) api.logger.warn(describeFailure(error));
  }
}

// The id of the entry that holds the tail's first message. A context has only copies of the messages.
function findEntry(session, tail) {
  const stamp = (message) => JSON.stringify([message.role, message.timestamp, message.content]);
  const first = tail.find(({ role }) => role !== "custom" && role !== "branchSummary");
  const wanted = first && stamp(first);
  const entry = session.getBranch().findLast(({ message }) => message && stamp(message) === wanted);
  if (!entry) throw new Error("The tail was not found in the transcript.");
  return entry.id;
}
