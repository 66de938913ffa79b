// Replaces Claude Code's context with what the `hermes` MCP server makes of it.

import { changesOnlyPins, compact, describeFailure, isWorthwhile } from "./client.js";
import { incoming, needsReattaching, nothingToSummarize, outgoing, withAttachments } from "./messages.js";

const TOOL = "mcp__hermes__compress_context";
const FORWARDED = ["focus", "pin", "unpin", "trigger_tokens", "target_tokens", "tail_tokens", "summary_tokens"];
const WILL_COMPACT = "Saved. This context will be compacted when your turn ends: go on, or end the turn.";
const TOO_SHORT = "Saved. This context is too short to shrink, so it stays as it is.";
const ONLY_PINS = "Saved. Pins alone do not compact this context.";
const SUMMARY = /^<context_summary [^>]*>/;
const FRESH_CHARS = 20000;
const LONGEST_WAIT = 10000; // milliseconds

let requested; // the arguments of the agent's own call, until its turn has ended
const compactedByUs = new Set(); // by agent id, which the main conversation has none of
const lines = new Map(); // by a summary's marker, what the user is told of it

export function register(on) {
  on("tool.call", { tool: TOOL }, async ($, e, next) => {
    const answer = await next(e);
    if (e.agentId || !savesThisConversation(e) || answer.isError || answer.deny) return answer;
    const receipt = JSON.parse(answer.text);
    if (receipt.status !== "saved") return answer;
    const saying = (next_step) => ({ result: JSON.stringify({ ...receipt, next_step }), context: answer.context });
    const asked = Object.fromEntries(FORWARDED.filter((name) => name in e).map((name) => [name, e[name]]));
    if (changesOnlyPins({ ...asked, notes: e.notes })) return saying(ONLY_PINS);
    if (asked.tail_tokens === 0) asked.tail_tokens = 1; // the newest step carries the host's attachments
    const plan = await ask($, { ...asked, messages: outgoing(await $.session.messages()), dry_run: true });
    requested = isWorthwhile(plan) ? asked : undefined;
    return saying(requested ? WILL_COMPACT : TOO_SHORT);
  });

  on("turn.complete", async ($, e, next) => {
    const answer = await next(e);
    if (e.agentId || !requested) return answer;
    if (e.reason !== "answer") requested = undefined;
    // Not awaited: the command waits for this turn to end.
    else $.command.run({ command: "compact" }).catch(() => {}).finally(() => (requested = undefined));
    return answer;
  });

  on("session.compact", async ($, e, next) => {
    if (e.trigger === "precompute") return { skip: "hermes-mcp writes the summary when it is needed." };
    await takeOver($, e, false);
    const asked = e.agentId ? undefined : requested;
    if (asked) requested = undefined;
    await serverStarted($);
    const request = await $.session.messages({ as: "api", agentId: e.agentId });
    const messages = outgoing(e.messages, request);
    const notes = e.instructions ? undefined : freshNotes(messages);
    const result = await ask($, { focus: e.instructions, ...asked, notes, messages }, e.agentId, next.signal).catch((error) => {
      $.ui.log(describeFailure(error));
    });
    if (!result || (e.trigger === "auto" && result.tokens_after > result.tokens_before / 2)) return next(e);

    await takeOver($, e, true);
    const compacted = incoming(result.messages, e.messages);
    lines.set(SUMMARY.exec(compacted[0].text)?.[0], result.line);
    if (!needsReattaching(request)) return { messages: compacted };
    // Only the built-in compactor brings back loaded skills and the plan. It need not read the conversation for that.
    const builtIn = await next({ ...e, messages: nothingToSummarize(e.messages) }).catch(() => ({}));
    return { messages: builtIn.messages?.length > 1 ? withAttachments(compacted, builtIn.messages) : compacted };
  });

  // It says that a file is gone which may be whole in our tail. Our summary lists the others.
  on("prompt.attachment", { type: "compact_file_reference" }, ($, e, next) => {
    return compactedByUs.has(e.agentId) ? { text: null } : next(e);
  });

  // The host would print the summary whole, as if the user had typed it.
  on("ui.render", { component: "UserMessage" }, ($, e, next) => {
    const marker = !e.props.isExpanded && SUMMARY.exec(e.props.text)?.[0];
    if (!marker) return next(e);
    const text = `${lines.get(marker) ?? "Earlier turns were compacted."} ctrl+o shows the summary.`;
    return next({ ...e, props: { ...e.props, text } });
  });
}

// With no narrative from a model, the built-in compactor and our hook do better than extraction.
async function ask($, args, agentId, signal) {
  const call = async (tool, given) => {
    const reply = await $.mcp.call("hermes", tool, given);
    if (reply.isError) throw new Error(reply.content.at(-1).text);
    return reply.content.at(-1).text;
  };
  const complete = async ({ system, prompt, max_tokens }) => {
    const reply = await $.model.complete({ model: await $.session.model(), system, prompt, maxTokens: max_tokens });
    if (!reply.isAnswered) throw new Error(reply.error ?? reply.reason);
    return { text: reply.text, is_cut_off: reply.usage.output_tokens >= max_tokens };
  };
  const session_id = [await $.session.id(), agentId].filter(Boolean).join("-");
  const window_tokens = (await $.session.usage()).context?.window;
  return compact({ call, complete, signal, window_tokens, needs_model: true }, { ...args, session_id, format: "claude-code" });
}

// The host does not wait for its servers, so a compaction just after it starts can come first.
function serverStarted($) {
  return new Promise((resolve) => {
    const timer = $.clock.after(LONGEST_WAIT, resolve);
    $.mcp.connect("hermes").then(resolve, resolve).finally(() => timer.cancel());
  });
}

// What follows any compaction, our command hook included, has work to do only if the built-in result stands.
async function takeOver($, e, isOurs) {
  compactedByUs[isOurs ? "add" : "delete"](e.agentId);
  if (!e.agentId) await $.env.set("HERMES_MCP_PLUGIN_SESSION", isOurs ? await $.session.id() : undefined);
}

// Notes cover what came before them, so they serve only if all that follows them is sure to be in the tail.
function freshNotes(messages) {
  const hasNotes = ({ tool, input }) => tool === TOOL && input.notes && savesThisConversation(input);
  const at = messages.findLastIndex(({ toolUses }) => toolUses.some(hasNotes));
  const room = Math.min(FRESH_CHARS, JSON.stringify(messages).length / 8);
  if (at < 0 || JSON.stringify(messages.slice(at + 1)).length > room) return undefined;
  return messages[at].toolUses.findLast(hasNotes).input.notes;
}

function savesThisConversation(args) {
  return !args.messages && !args.transcript && !args.dry_run;
}
