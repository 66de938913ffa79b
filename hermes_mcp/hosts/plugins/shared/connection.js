// The server as a child of the host: started when it is first needed, and kept until the host ends.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";

const START_SECONDS = 30;
const CALL_SECONDS = 300;
const HOSTS_PYTHON = ["PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"];
// Some hosts load a plugin several times in one process.
const running = (globalThis[Symbol.for("hermes-mcp.servers")] ??= new Map());

export function readJson(name) {
  return JSON.parse(readFileSync(new URL(name, import.meta.url), "utf8"));
}

// Resolves to a tool's text. `session` is the conversation that is calling.
export async function call(name, args, { session, signal } = {}) {
  const launch = readJson("launch.json");
  const key = JSON.stringify(launch);
  if (!running.get(key)?.isAlive) running.set(key, new Server(launch));
  const server = running.get(key);
  await server.started;
  const params = { name, arguments: args, _meta: { "hermes-mcp/sessionId": session } };
  const result = await server.ask("tools/call", params, CALL_SECONDS, signal);
  if (result.isError) throw new Error(result.content[0].text);
  return result.content[0].text;
}

class Server {
  isAlive = true;
  #asked = 0;
  #waiting = new Map();
  #child;

  constructor({ command, args, env }) {
    const inherited = Object.entries(process.env).filter(([name]) => !HOSTS_PYTHON.includes(name));
    const options = { env: { ...Object.fromEntries(inherited), ...env }, stdio: ["pipe", "pipe", "ignore"], windowsHide: true };
    const child = (this.#child = spawn(command, args, options));
    const stopped = () => this.end("The server stopped. `hermes-mcp doctor` says why.");
    child.on("error", stopped).on("close", stopped);
    child.stdin.on("error", stopped);
    let unfinished = "";
    // Not `readline`, which also breaks at the Unicode separators that a JSON string may hold.
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      for (const line of lines) this.#receive(line);
    });
    // An idle server must not keep the host from ending. The timer of a call does that while it runs.
    for (const handle of [child, child.stdin, child.stdout]) handle.unref?.();
    const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "hermes-mcp-plugin", version: "1" } };
    this.started = this.ask("initialize", hello, START_SECONDS).then(() => this.#send({ method: "notifications/initialized" }));
  }

  async ask(method, params, seconds, signal) {
    signal?.throwIfAborted();
    const id = ++this.#asked;
    const timer = setTimeout(() => this.end(`The server did not answer within ${seconds} seconds.`), seconds * 1000);
    const cancel = () => {
      this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      this.#waiting.get(id).reject(signal.reason);
    };
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { resolve, reject });
        this.#send({ id, method, params });
      });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      this.#waiting.delete(id);
    }
  }

  end(cause) {
    this.isAlive = false;
    this.#child.kill();
    for (const { reject } of this.#waiting.values()) reject(new Error(cause));
  }

  #send(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #receive(line) {
    try {
      const { id, result, error } = JSON.parse(line);
      if (error) this.#waiting.get(id)?.reject(new Error(error.message));
      else this.#waiting.get(id)?.resolve(result);
    } catch {
      this.end("The server wrote something that is not JSON. `hermes-mcp doctor` checks it.");
    }
  }
}
