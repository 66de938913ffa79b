// The tools that a plugin declares to the agent. They know the conversation that calls them.

import { changesOnlyPins } from "./client.js";
import { call, readJson } from "./connection.js";

export const { tools: TOOLS, receipts: RECEIPTS } = readJson("tools.json");

// Resolves to the tool's text. If the agent wants this conversation compacted, `request({ notes, focus })`
// arranges that, and may return a receipt of its own.
export async function runTool(name, { session_id, ...args }, { session, signal, request }) {
  const known = TOOLS.find((tool) => tool.name === name).parameters.properties;
  const unknown = Object.keys(args).find((key) => !(key in known));
  if (unknown) throw new Error(`Unknown argument \`${unknown}\`. The arguments are: ${Object.keys(known).join(", ")}.`);
  const ask = () => call(name, { ...args, session_id: session_id || undefined }, { session, signal });
  if (name !== "compress_context") return ask();
  if (session_id && session_id !== session) return JSON.parse(await ask()).next_step;
  // Stored now, in case there is too little to compact.
  if (args.notes?.trim() || args.pin?.length || args.unpin?.length) await ask();
  if (changesOnlyPins(args)) return RECEIPTS.only_pins;
  return (await request({ notes: args.notes || undefined, focus: args.focus })) ?? RECEIPTS.will_compact;
}
