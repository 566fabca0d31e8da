"""Opens the model that the settings name, for the assembly."""

from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.kernel import Model, ModelError
from harness.providers import AnthropicMessages, ChatCompletions, Codex, OpenRouter, Responses, Tuning
from harness.providers.catalogue import ModelInfo
from harness.providers.codex import read_login
from orca_daemon.host import home
from orca_daemon.host.config import MAX_BYTES, ConfigError, user_file
from orca_daemon.host.extras import packages
from orca_daemon.host.extras.reading import UnusableError
from orca_daemon.host.keys import OWNERS, Keys
from orca_daemon.host.layers import MODEL_KEYS
from orca_daemon.host.providers import PROVIDERS
from orca_daemon.host.settings import Settings

if TYPE_CHECKING:
    from harness.providers.bare import ChatTemplate

_OTHERS = "ANTHROPIC_API_KEY or OPENROUTER_API_KEY works too, and so does a running Ollama, LM Studio or llama.cpp."


class Models:
    """Sessions with the same settings share a model, and with it a connection or a loaded engine.

    Its methods raise `RunError`.
    """

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._open: dict[str, Model] = {}

    async def problems(self, settings: Settings) -> list[str]:
        """What stands between these settings and a first request."""
        if settings.provider not in PROVIDERS:
            return _package_problems(settings)
        if settings.provider == "local":
            from harness.providers.local import LocalModel

            return LocalModel.problems(settings.model)
        problems = (
            _login_problems() if settings.provider == "codex" else _key_problems(settings, await self._key(settings))
        )
        if not settings.model and settings.provider != "raw":
            no_model = (
                f"No model is set for {settings.provider}. Pass --model, or set model in {user_file()}; "
                "`orca-daemon models` lists them. To try a tiny model with no account, pass --provider local."
            )
            return [no_model, *problems, *[_OTHERS] * (bool(problems) and "provider" not in settings.model_fields_set)]
        return problems

    async def get(self, settings: Settings) -> Model:
        if problems := await self.problems(settings):
            raise ConfigError(" ".join(problems))
        key = await self._key(settings)
        identity = repr([key, *(getattr(settings, name) for name in MODEL_KEYS)])
        if identity not in self._open:
            self._open[identity] = self._build(settings, key)
        return self._open[identity]

    async def listing(self, settings: Settings) -> list[ModelInfo]:
        """What the provider offers now."""
        settings = settings.model_copy(update={"model": None if settings.provider == "local" else "any"})
        if settings.provider != "local" and (problems := await self.problems(settings)):
            raise ConfigError(" ".join(problems))
        model = self._build(settings, await self._key(settings))
        try:
            return await model.list_models() if hasattr(model, "list_models") else []
        finally:
            await _close(model)

    def is_installed(self, provider: str) -> bool:
        if provider != "local":
            return True
        from harness.providers.local import LocalModel

        return LocalModel.is_installed()

    async def aclose(self) -> None:
        while self._open:
            await _close(self._open.popitem()[1])

    async def _key(self, settings: Settings) -> str:
        return await self._keys.get(settings.provider, settings.key_variable)

    def _build(self, settings: Settings, key: str) -> Model:
        if settings.provider not in PROVIDERS:
            return _from_package(settings)
        tuning = Tuning(settings.temperature, settings.max_output_tokens, settings.stop, settings.reasoning_effort)
        name, address = settings.model or "", settings.base_url or PROVIDERS[settings.provider].base_url or ""
        asking: dict[str, Any] = {"tuning": tuning, "options": settings.request}
        reaching: dict[str, Any] = {"base_url": address, "api_key": key, "key_name": _key_name(settings)}
        match settings.provider:
            case "local":
                from harness.providers.local import LocalModel

                folder = home.state_folder() / "models"
                return LocalModel(settings.model, folder=folder, context_window=settings.context_window, **asking)
            case "raw":
                from harness.providers.bare import LlamaServer, TemplateModel

                server = LlamaServer(model=settings.model, options=settings.request, **reaching)
                return TemplateModel(server, _template(settings.chat_template), tuning=tuning, name=server.name)
            case "codex":
                return Codex(name, base_url=address, on_secret=self._keys.secrets.add, **asking)
            case "anthropic":
                return AnthropicMessages(name, **reaching, **asking)
            case "responses":
                return Responses(name, **reaching, **asking)
        kind = OpenRouter if settings.provider == "openrouter" else ChatCompletions
        return kind(name, text_tool_calls=settings.text_tool_calls, **reaching, **asking)


def _key_name(settings: Settings) -> str:
    if settings.key_variable or settings.provider not in OWNERS:
        return f"the API key in {settings.key_variable or 'the variable that key_variable names'}"
    variable = PROVIDERS[settings.provider].key_variable
    return f"the API key: {variable}, `orca-daemon login {OWNERS[settings.provider]}` or your editor's setup"


def _key_problems(settings: Settings, key: str) -> list[str]:
    if key:
        return (
            []
            if key.isascii() and key.isprintable()
            else ["The API key holds a character that no key has. Copy it again."]
        )
    if settings.key_variable:
        return [f"No API key is set. key_variable names {settings.key_variable}, which is empty."]
    if settings.base_url or settings.provider not in OWNERS:
        return []
    variable, owner = PROVIDERS[settings.provider].key_variable, OWNERS[settings.provider]
    return [
        f"No API key is set. Set {variable} or run `orca-daemon login {owner}`, or pass --base-url for a server that "
        "needs none."
    ]


def _login_problems() -> list[str]:
    try:
        read_login()
    except ModelError as error:
        return [str(error)]
    return []


def _template(name: str | None) -> "ChatTemplate | None":
    from harness.providers.bare import BUILT_IN, ChatTemplate

    if name is None or name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()] if name else None
    try:
        with (user_file().parent / Path(name).expanduser()).open(encoding="utf-8-sig") as file:
            source = file.read(MAX_BYTES + 1)
        if len(source) > MAX_BYTES:
            raise ValueError(f"it has more than {MAX_BYTES:,} characters")
    except (OSError, ValueError, RuntimeError) as error:
        raise ConfigError(f"chat_template: must be {', '.join(BUILT_IN)} or a UTF-8 file ({error}).") from None
    return ChatTemplate(source)


async def _close(model: Model) -> None:
    if close := getattr(model, "aclose", None):
        await close()


def _package_problems(settings: Settings) -> list[str]:
    name = settings.provider
    if name not in settings.packages:
        return [f'The provider {name} is a package. To let it run, add "{name}" to packages in {user_file()}.']
    try:
        return [] if hasattr(packages.load(name), "model") else [f"The package {name} has no provider."]
    except UnusableError as error:
        return [f"Cannot load the provider {name}: {error}."]


def _from_package(settings: Settings) -> Model:
    options = {name: deepcopy(getattr(settings, name)) for name in MODEL_KEYS if name != "provider"}
    try:
        package = packages.load(settings.provider)
        with packages.foreign_code():
            model: Model = package.model(options)
            if not hasattr(model, "stream"):
                raise TypeError(f"{model!r} is not a model")
    except UnusableError as error:
        raise ConfigError(f"Cannot open the provider {settings.provider}: {error}.") from error
    return model
