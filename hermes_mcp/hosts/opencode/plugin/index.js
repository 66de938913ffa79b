// Gives OpenCode 2 our summary in place of its own, and the agent our tools.

import { compact, describeFailure } from "./client.js";
import { call } from "./connection.js";
import { runTool, TOOLS } from "./tools.js";

const RECENT_CHARS = 40_000; // of messages as JSON, before the host shortens them

export default {
  id: "hermes-mcp",
  async setup(ctx) {
    const requested = new Map(); // by session, the arguments of the agent's own call

    // The entry is for version 1. Here it would be a second server, whose tools the model is not shown.
    await ctx.mcp.transform((servers) => {
      if (servers.get("hermes")?.command?.includes("hermes_mcp")) servers.remove("hermes");
    });

    await ctx.tool.transform((tools) => {
      for (const { name, description, parameters } of TOOLS) {
        const execute = async (args, { sessionID, signal }) => {
          const request = async (asked) => {
            requested.set(sessionID, asked);
            await ctx.session.compact({ sessionID, delivery: "steer" });
          };
          return { content: await runTool(name, args, { session: sessionID, signal, request }) };
        };
        tools.add({ name, description, input: parameters, options: { codemode: false }, execute });
      }
    });

    // With no `result`, OpenCode compacts by itself.
    await ctx.session.hook("compaction", async (event) => {
      const { sessionID, model } = event;
      const asked = requested.get(sessionID);
      requested.delete(sessionID);
      const complete = async ({ system, prompt }) => {
        const { text } = await (ctx.experimental?.generate ?? ctx.generate).text({ model, prompt: `${system}\n\n${prompt}` });
        return { text };
      };
      try {
        const stored = new Map((await ctx.session.context({ sessionID })).map((row) => [row.id, row]));
        const messages = event.messages.map((message) => describe(message, stored.get(message.id)));
        const result = await compact(
          { call, complete, window_tokens: await findWindow(ctx, model) },
          // The host cuts down whatever it keeps, so the summary has to cover that too.
          { ...asked, format: "opencode", session_id: sessionID, messages, tail_tokens: 0 },
        );
        if (result) event.result = { summary: result.checkpoint, metadata: { keepID: findRecent(messages), isHermes: true } };
      } catch (error) {
        console.error(describeFailure(error));
      }
    });
  },
};

// A request does not say who wrote a user message, or where a checkpoint's summary ends. The stored row does.
function describe({ id, role, content }, row) {
  if (row?.metadata?.isHermes) return { role: "checkpoint", summary: row.summary };
  return { id, role, content, typed: role === "user" && row ? (row.type === "user" ? row.text : "") : undefined };
}

// The id of the first message that the host is to show after the summary. A tool's result has none.
function findRecent(messages) {
  let room = Math.min(RECENT_CHARS, JSON.stringify(messages).length / 5);
  let first = null;
  for (const message of messages.slice(1).reverse()) {
    room -= JSON.stringify(message).length;
    if (room < 0 && first) break;
    first = message.id ?? first;
  }
  return first;
}

async function findWindow(ctx, { id, providerID }) {
  const { data } = await ctx.model.list();
  return data.find((model) => model.id === id && model.providerID === providerID)?.limit.context || undefined;
}
