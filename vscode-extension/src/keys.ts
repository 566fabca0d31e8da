// The API keys in VS Code's secret storage, each with the one address that it belongs to.
import type * as vscode from "vscode";
import type { Daemon } from "./daemon";

const SECRET = "keys";

interface SavedKey {
  provider: string;
  /** This is the address that the key belongs to. It is empty for the provider's own address. */
  baseUrl: string;
  key: string;
}

export class SavedKeys {
  constructor(
    private readonly daemon: Daemon,
    private readonly secrets: vscode.SecretStorage,
  ) {
    daemon.preparations.push(async () => {
      await this.migrate();
      for (const saved of await this.read()) await daemon.request("orca/auth/set", saved);
    });
  }

  async save(added: SavedKey): Promise<void> {
    const others = (await this.read()).filter(
      (each) => each.provider !== added.provider || each.baseUrl !== added.baseUrl,
    );
    await this.secrets.store(SECRET, JSON.stringify({ version: 1, keys: [...others, added] }));
  }

  private async read(): Promise<SavedKey[]> {
    const stored = await this.secrets.get(SECRET);
    return stored ? (JSON.parse(stored) as { keys: SavedKey[] }).keys : [];
  }

  /**
   * Moves keys that are stored by provider alone, as version 0.1 stored them, to the address that the settings name.
   */
  private async migrate(): Promise<void> {
    for (const { id, savedBaseUrl } of (await this.daemon.request("orca/provider/list", {})).providers) {
      const key = await this.secrets.get(`key:${id}`);
      if (!key) continue;
      await this.save({ provider: id, baseUrl: savedBaseUrl ?? "", key });
      await this.secrets.delete(`key:${id}`);
    }
  }
}
