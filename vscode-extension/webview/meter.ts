// The line under the input: how full the context is, what the chat has used, and the MCP servers.
import type { ContextEvent, Event, McpServer, Usage } from "../src/protocol";
import { button, fill, h, icon, onChange } from "./dom";
import { command } from "./host";
import { count, plural } from "./words";

export class Meter {
  private readonly gauge = h("span", "gauge");
  private readonly spent = h("span", "spent");
  private readonly servers = button("link dim", command("setup.mcp"));
  readonly element = h("footer", "meter", this.gauge, this.spent, h("span", "gap"), this.servers);
  private usage: Usage = { inputTokens: 0, cachedTokens: 0, outputTokens: 0 };

  readonly showServers = onChange((servers: McpServer[]) => {
    const ready = servers.filter(({ state }) => state === "ready").length;
    const isStarting = servers.some(({ state }) => state === "starting");
    const mark = isStarting ? "loading" : ready < servers.length ? "warning" : "plug";
    fill(this.servers, icon(mark), `MCP ${ready}/${servers.length}`).hidden = !servers.length;
    this.servers.title = `${ready} of ${plural(servers.length, "MCP server")} ready`;
  });

  reset(events: Event[], usage: Usage): void {
    fill(this.gauge);
    this.take(events.filter(({ type }) => type === "context").slice(-20));
    this.showUsage(usage);
  }

  take(events: Event[]): void {
    for (const event of events) {
      if (event.type === "context" && !event.parentCallId) this.showContext(event);
      else if (event.type === "usage") this.showUsage(sum(this.usage, event));
    }
  }

  private showContext({ usedTokens: used, windowTokens: max, contentsText }: ContextEvent): void {
    const title = `Context: ${used.toLocaleString("en")} of ${plural(max, "token")}`;
    const bar = h("progress", { max, value: used, ariaLabel: title, className: used > 0.8 * max ? "full" : "" });
    const contents = contentsText?.split(", ") ?? [];
    fill(this.gauge, bar, `${Math.ceil((100 * used) / max)}%`).title = [title, ...contents].join("\n");
  }

  private showUsage(usage: Usage): void {
    const { inputTokens, cachedTokens, outputTokens, cost } = (this.usage = usage);
    const price = cost ? ` · $${cost.toFixed(cost < 0.1 ? 4 : 2)}` : "";
    const cached = cachedTokens ? ` (${Math.round((100 * cachedTokens) / inputTokens)}% cached)` : "";
    this.spent.textContent = inputTokens
      ? `${count(inputTokens)} in${cached} · ${count(outputTokens)} out${price}`
      : "";
    this.spent.title = `Tokens of this chat. Of those sent, ${count(cachedTokens)} were cached.`;
  }
}

function sum(a: Usage, b: Usage): Usage {
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    cachedTokens: a.cachedTokens + b.cachedTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cost: (a.cost ?? 0) + (b.cost ?? 0),
  };
}
