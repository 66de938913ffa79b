// Between Claude Code's messages and the server's `claude-code` format.

const IMAGE = /"type":"image"|"isImage":true/g;
const TYPED_MID_TURN = /<system-reminder>\nThe user sent a new message while you were working:\n([^]*?)\n\n.*\n<\/system-reminder>/g;
const SKILL_OR_PLAN = /"name":"(Skill|ExitPlanMode)"|Base directory for this skill|A plan file exists/;

// The host repeats each result up to three times, shows images only in its record of one,
// and shows what the user typed during a turn only in `request`, the conversation as the model gets it.
export function outgoing(messages, request = []) {
  const shown = resultsIn(request);
  return messages
    .filter(saysSomething)
    .map(({ role, text, toolUses, toolResults, handle }) => ({
      role,
      text: [text, ...(toolResults ?? []).flatMap((result) => typedBeside(result, shown))].filter(Boolean).join("\n\n"),
      toolUses: toolUses.map(({ tool_use_id, tool, input }) => ({ tool_use_id, tool, input })),
      toolResults: toolResults?.map(({ tool_use_id, text, isError, result }) => {
        const media = JSON.stringify(result ?? null).match(IMAGE)?.map(() => ({ type: "image" }));
        return { tool_use_id, text, isError, media };
      }),
      handle,
    }));
}

// The host's own message carries images and reminders that a rebuilt one lacks, so it goes back if it is unedited.
export function incoming(messages, originals) {
  const byHandle = new Map(originals.map((message) => [message.handle, message]));
  const results = (message) => JSON.stringify(message.toolResults?.map(({ text }) => text));
  return messages.map(({ handle, ...message }) => {
    const original = byHandle.get(handle);
    return original && results(original) === results(message) ? original : message;
  });
}

// What the built-in compactor attaches (skills, the plan, other hooks' context) goes wherever its last message goes.
// That is the conversation's newest message, which ends ours too, or else its summary.
export function withAttachments(messages, builtIn) {
  const carrier = builtIn.findLast(saysSomething);
  return carrier === builtIn[0] ? [carrier, ...messages] : [...messages.slice(0, -1), carrier];
}

export function nothingToSummarize(messages) {
  const filler = ["user", "assistant", "user"].map((role) => ({ role, text: "(Nothing.)", toolUses: [] }));
  return [...filler, ...messages.slice(messages.findLastIndex(({ role }) => role === "assistant"))];
}

export function needsReattaching(request) {
  return SKILL_OR_PLAN.test(JSON.stringify(request));
}

// Thinking is a message of its own, which shows nothing.
function saysSomething({ role, text, toolUses }) {
  return role === "user" || text || toolUses.length;
}

function resultsIn(request) {
  const results = new Map();
  for (const { content } of request) {
    let id;
    for (const block of content) {
      id = block.tool_use_id ?? id;
      if (id) results.set(id, `${results.get(id) ?? ""}${textOf(block)}\n`);
    }
  }
  return results;
}

function textOf({ text, content }) {
  return text ?? (Array.isArray(content) ? content.map(textOf).join("\n") : (content ?? ""));
}

// A tool's own output may look the same, and gains no authority by it.
function typedBeside(result, shown) {
  const notices = [...(shown.get(result.tool_use_id) ?? "").matchAll(TYPED_MID_TURN)];
  return notices.filter(([notice]) => !result.text.includes(notice)).map(([, typed]) => typed);
}
