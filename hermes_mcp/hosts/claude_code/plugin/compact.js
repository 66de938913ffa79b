// Replaces Claude Code's context with what the `hermes` MCP server makes of it.
// The narrative is the agent's notes, the configured model's, or the built-in summary: never an extracted one.

import { asNotes, incoming, needsReattaching, nothingToSummarize, outgoing, withAttachments } from "./messages.js";

const TOOL = "mcp__hermes__compress_context";
const BUDGETS = ["trigger_tokens", "target_tokens", "tail_tokens", "summary_tokens"];
const FORWARDED = ["focus", "pin", "unpin", ...BUDGETS];
const WILL_COMPACT = "Saved. This context will be compacted when your turn ends: go on, or end the turn.";
const TOO_SHORT = "Saved. This context is too short to shrink, so it stays as it is.";
const ONLY_PINS = "Saved. Pins alone do not compact this context.";
const LEAST_SAVING = 2000; // tokens; a plan cannot know the size of a narrative that is yet to be written
const LONG_NOTES = 24000; // characters; the server's own budget keeps shorter notes whole
const LONGEST_WAIT = 10000; // milliseconds

let requested; // the arguments of the agent's own call, until its turn has ended

export function register(on) {
  on("tool.call", { tool: TOOL }, async ($, e, next) => {
    const answer = await next(e);
    if (e.agentId || !savesThisConversation(e) || answer.isError || answer.deny) return answer;
    const receipt = JSON.parse(answer.text);
    if (receipt.status !== "saved") return answer;
    const saying = (next_step) => ({ result: JSON.stringify({ ...receipt, next_step }), context: answer.context });
    if (onlyPins(e)) return saying(ONLY_PINS);
    const asked = Object.fromEntries(FORWARDED.filter((name) => name in e).map((name) => [name, e[name]]));
    if (asked.tail_tokens === 0) asked.tail_tokens = 1; // the newest step carries the host's attachments
    const messages = outgoing(await $.session.messages());
    const { shrinks } = await planned($, { ...asked, session_id: await $.session.id(), messages });
    requested = shrinks ? asked : undefined;
    return saying(shrinks ? WILL_COMPACT : TOO_SHORT);
  });

  on("turn.complete", async ($, e, next) => {
    const answer = await next(e);
    if (e.agentId || !requested) return answer;
    if (e.reason !== "answer") requested = undefined;
    // Not awaited: the command waits for this turn to end.
    else $.command.run({ command: "compact" }).catch(() => {}).finally(() => (requested = undefined));
    return answer;
  });

  // If this throws, the built-in result stands.
  on("session.compact", async ($, e, next) => {
    await silenceHooks($, e, e.trigger === "precompute");
    if (e.trigger === "precompute") return next(e); // it may never be used, so nothing is stored for it
    const asked = e.agentId ? undefined : requested;
    if (asked) requested = undefined;
    await serverStarted($);
    const request = await $.session.messages({ as: "api", agentId: e.agentId });
    const { call, plan, shrinks } = await planned($, {
      focus: e.instructions,
      ...asked,
      session_id: [await $.session.id(), e.agentId].filter(Boolean).join("-"),
      messages: outgoing(e.messages, request),
    });
    if (!shrinks || (e.trigger === "auto" && plan.tokens_after > plan.tokens_before / 2)) return next(e);

    const notes = e.instructions ? undefined : latestNotes(plan.messages);
    const result = (notes || plan.method !== "extractive") && (await compress($, { ...call, notes }));
    await silenceHooks($, e, true);
    if (!isUsable(result)) return aroundBuiltIn($, e, await next({ ...e, instructions: call.focus }), call, plan);
    const messages = incoming(result.messages, e.messages);
    if (!needsReattaching(request)) return { messages };
    // Only the built-in compactor brings back loaded skills and the plan. It need not read the conversation for that.
    const builtIn = await next({ ...e, messages: nothingToSummarize(e.messages) }).catch(() => ({}));
    return { messages: builtIn.messages?.length > 1 ? withAttachments(messages, builtIn.messages) : messages };
  });
}

// The host does not wait for its servers, so a compaction just after it starts can come first.
function serverStarted($) {
  return new Promise((resolve) => {
    const timer = $.clock.after(LONGEST_WAIT, resolve);
    $.mcp.connect("hermes").then(resolve, resolve).finally(() => timer.cancel());
  });
}

// The usual tail would leave too much of a small window filled, so there it is shortened.
async function planned($, call) {
  let plan = await compress($, { ...call, dry_run: true });
  if (leftBy(plan) > plan.tokens_before / 3 && call.tail_tokens === undefined && call.target_tokens === undefined) {
    call = { ...call, tail_tokens: Math.ceil(plan.tokens_before / 5) };
    plan = await compress($, { ...call, dry_run: true });
  }
  return { call, plan, shrinks: plan.tokens_before - leftBy(plan) >= LEAST_SAVING };
}

async function aroundBuiltIn($, e, builtIn, call, plan) {
  if (builtIn.skip) return builtIn;
  const [summary, ...unseen] = outgoing(builtIn.messages);
  const ours = { ...call, notes: asNotes(summary.text) };
  if (ours.notes.length > LONG_NOTES) ours.summary_tokens ??= Math.ceil(ours.notes.length / 2);
  // That summary was written without the messages that it keeps, so our tail must hold them all.
  if (unseen.length > plan.messages.length - 2) {
    ours.tail_tokens = (await compress($, { ...call, messages: unseen, dry_run: true })).tokens_before;
  }
  // It also retells the stored narrative, so it replaces that.
  const { version } = await compress($, { session_id: call.session_id, messages: [], dry_run: true });
  const result = await compress($, { ...ours, base_version: version });
  if (!isUsable(result)) return builtIn;
  return { messages: withAttachments(incoming(result.messages, e.messages), builtIn.messages), usage: builtIn.usage };
}

// Our command hooks fire around every compaction. They have work to do only if the built-in result stands.
async function silenceHooks($, e, silent) {
  if (!e.agentId) await $.env.set("HERMES_MCP_PLUGIN_SESSION", silent ? await $.session.id() : undefined);
}

async function compress($, args) {
  const reply = await $.mcp.call("hermes", "compress_context", { ...args, format: "claude-code" });
  const text = reply.content.at(-1).text;
  if (reply.isError) throw new Error(text);
  return reply.structuredContent ?? JSON.parse(text);
}

// Notes cover what came before them, so they serve only while their call is in the tail.
function latestNotes(messages) {
  const calls = messages.flatMap((message) => message.toolUses).filter((use) => use.tool === TOOL);
  return calls.findLast(({ input }) => input.notes && savesThisConversation(input))?.input.notes;
}

function savesThisConversation(args) {
  return !args.messages && !args.transcript && !args.dry_run;
}

function onlyPins(args) {
  const hasBudget = BUDGETS.some((name) => name in args);
  return (args.pin?.length || args.unpin?.length) && !args.notes && !args.focus && !hasBudget;
}

function leftBy(result) {
  return result.tokens_after ?? result.tokens_before;
}

function isUsable(result) {
  return result.status === "pruned" || (result.status === "compacted" && result.method !== "extractive");
}
