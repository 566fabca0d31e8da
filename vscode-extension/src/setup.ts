// Walks the user to a provider, a key and a model. Nothing is saved before the end.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { askText, pick, pickLive, warn } from "./dialogs";
import { inert, messageOf } from "./errors";
import type { SavedKeys } from "./keys";
import type { ModelEntry, ModelList, ModelListParams, ProviderEntry } from "./protocol";

const TITLE = "Set Up Orca";
const OTHER_PROVIDER = { label: "$(gear) Another provider, address or key…", alwaysShow: true };

type ModelItem = vscode.QuickPickItem & { model?: string };

export class Setup {
  /** These are the addresses that were typed and not saved, by provider, for the next try. */
  private readonly typedAddresses = new Map<string, string>();

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly keys: SavedKeys,
  ) {}

  async chooseProvider(): Promise<void> {
    const items = (await this.providers()).map((provider) => ({
      label: provider.name,
      description: [inert(provider.savedBaseUrl ?? ""), provider.hasKey && "has a key"].filter(Boolean).join(" · "),
      detail: provider.description,
      provider,
    }));
    const options = { title: TITLE, placeHolder: "Where does the model run?", ignoreFocusOut: true };
    const provider = (await pick(items, options))?.provider;
    if (provider) await this.continueWith(provider);
  }

  async chooseModel(place: ModelListParams = {}): Promise<void> {
    await this.chat.session();
    const chosen = await pickModel(this.daemon.request("orca/model/list", place), this.chat.model);
    if (chosen === OTHER_PROVIDER) await this.chooseProvider();
    else if (chosen?.model) await this.save({ ...place, model: chosen.model });
  }

  async useLocalModel(): Promise<void> {
    const provider = (await this.providers()).find(({ id }) => id === "local");
    if (provider) await this.continueWith(provider);
  }

  private async continueWith(provider: ProviderEntry): Promise<void> {
    if (!(await this.installExtra(provider))) return;
    const baseUrl = provider.asksBaseUrl
      ? await askAddress(provider, this.typedAddresses.get(provider.id))
      : (provider.savedBaseUrl ?? "");
    if (baseUrl === undefined) return;
    this.typedAddresses.set(provider.id, baseUrl);
    const key = provider.keyVariable ? await this.chooseKey(provider, baseUrl) : {};
    if (key) await this.chooseModel({ provider: provider.id, baseUrl, ...key });
  }

  private async providers(): Promise<ProviderEntry[]> {
    await this.chat.session();
    return (await this.daemon.request("orca/provider/list", {})).providers;
  }

  private async save(choice: ModelListParams & { model: string }): Promise<void> {
    const { path, overridden } = await this.daemon.request("orca/config/set", {
      ...choice,
      ...(await this.chat.session()),
    });
    const { provider, baseUrl, key } = choice;
    if (provider && key) await this.keys.save({ provider, baseUrl: baseUrl ?? "", key });
    if (overridden.length) {
      const what = `${overridden.join(" and ")} in ${inert(path)}`;
      void vscode.window.showWarningMessage(
        `Orca saved ${what}, but in new chats a flag, a variable or the workspace's config comes first.`,
      );
    }
    await this.chat.reopen();
    await vscode.commands.executeCommand("orca.chat.show");
  }

  private async installExtra({ missingExtra: extra, name }: ProviderEntry): Promise<boolean> {
    if (!extra) return true;
    if (!this.daemon.installation.isOwn()) {
      throw new Error(
        `${name} needs an extra. In your checkout of orca-daemon, and with the Python that runs it, run ` +
          `python -m pip install ".[${extra}]"`,
      );
    }
    await this.daemon.install(extra);
    return this.daemon.isReady && !(await this.providers()).some((each) => each.missingExtra === extra);
  }

  /** Asks which API key the address gets, and resolves to the choice, or to undefined if the user gave up. */
  private async chooseKey(provider: ProviderEntry, baseUrl: string): Promise<ModelListParams | undefined> {
    const { source } = await this.daemon.request("orca/auth/find", { provider: provider.id, baseUrl });
    const server = inert(baseUrl) || provider.name;
    const found = source ? [{ label: `Use ${inert(source)}`, sendKey: true }] : [];
    const others = [
      { label: "Enter a key", sendKey: undefined },
      { label: "Send no key", sendKey: false },
    ];
    // Enter alone must not send a key to an address that it has not gone to before.
    const items = baseUrl === (provider.savedBaseUrl ?? "") ? [...found, ...others] : [...others, ...found];
    const options = { title: TITLE, placeHolder: `Which API key does ${server} get?`, ignoreFocusOut: true };
    const chosen = await pick(items, options);
    if (chosen?.sendKey !== undefined) return { sendKey: chosen.sendKey };
    const key = chosen && (await askKey(server));
    return key ? { key } : undefined;
  }
}

async function askKey(server: string): Promise<string | undefined> {
  const typed = await askText({
    title: TITLE,
    prompt: `The API key for ${server}. It is kept in VS Code's secret storage, for this address alone.`,
    password: true,
    ignoreFocusOut: true,
    validateInput: (text) => (/^[ -~]*$/.test(text.trim()) ? undefined : "That holds a character that no key has."),
  });
  return typed?.trim();
}

/**
 * Asks for the server's address. Resolves to an empty string for the provider's own address, and to undefined if the
 * user gave up.
 */
async function askAddress({ baseUrl, savedBaseUrl }: ProviderEntry, last = ""): Promise<string | undefined> {
  const typed = await askText({
    title: TITLE,
    prompt: "The address of the server.",
    value: last || (savedBaseUrl ?? baseUrl ?? ""),
    ignoreFocusOut: true,
    validateInput: (text) => (/^\s*https?:\/\/\S/.test(text) ? undefined : "Such as http://localhost:11434/v1"),
  });
  return typed?.trim() === baseUrl ? "" : typed?.trim();
}

/** Lets the user pick a model. Any name can be typed, since not every server lists its models. */
function pickModel(listing: Promise<ModelList>, current: string | null): Promise<ModelItem | undefined> {
  return pickLive<ModelItem, ModelItem>((picker, finish) => {
    Object.assign(picker, {
      title: "Choose the Model",
      placeholder: "Asking the provider…",
      busy: true,
      ignoreFocusOut: true,
    });
    let listed: ModelItem[] = [];
    const fill = (): void => {
      const model = picker.value.trim();
      const isNew = model && !listed.some((item) => item.model === model);
      const typed = isNew ? [{ label: `Use “${inert(model)}”`, model, alwaysShow: true }] : [];
      picker.items = [...listed, { label: "", kind: vscode.QuickPickItemKind.Separator }, ...typed, OTHER_PROVIDER];
    };
    const take = ({ models, problem }: Pick<ModelList, "models" | "problem">): void => {
      listed = models
        .map((model) => modelItem(model, current))
        .sort((a, b) => Number(b.model === current) - Number(a.model === current));
      const placeholder = problem
        ? "The models cannot be listed. Type a name, or try again"
        : "Pick a model, or type its name";
      Object.assign(picker, { busy: false, placeholder });
      // Only a notification with a button shows more than its first line.
      if (problem) void warn(`Orca cannot list the models. ${inert(problem)}`, "OK");
      fill();
    };
    picker.onDidChangeValue(fill);
    picker.onDidAccept(() => finish(picker.selectedItems[0]));
    listing.then(take, (error: unknown) => take({ models: [], problem: messageOf(error) }));
  });
}

function modelItem({ id, name, windowTokens, inputPrice, outputPrice }: ModelEntry, current: string | null): ModelItem {
  const facts = [
    id === current && "current",
    windowTokens && `${Math.round(windowTokens / 1000)}k tokens`,
    inputPrice !== null && outputPrice !== null && `$${inputPrice} in, $${outputPrice} out`,
  ];
  return { label: inert(id), description: facts.filter(Boolean).join(" · "), detail: inert(name ?? ""), model: id };
}
