"""This module opens the model that the settings name, and shares it between sessions."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any

from harness import providers
from harness.environment import Environment
from harness.kernel import Model, ModelError
from harness.platform import system
from harness.providers import Tuning
from harness.providers.catalogue import Closes, ListsModels, ModelInfo, TakesEffort
from harness.providers.codex import login_folder, read_login
from harness.providers.services import service_at
from harness.providers.tuning import Effort
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.launch import Folders, Launch
from orca_daemon.config import MAX_BYTES, ConfigError, packages
from orca_daemon.config.merge import MODEL_KEYS
from orca_daemon.config.providers import KEY_OWNERS, PROVIDERS, address_of
from orca_daemon.config.schema import Settings
from orca_daemon.models.headers import headers_for, secrets_in
from orca_daemon.models.key_command import KeyCommand
from orca_daemon.models.keys import Key, Keys

if TYPE_CHECKING:
    from harness.providers.bare import ChatTemplate

_OTHERS = (
    "A key for Anthropic, OpenRouter, Gemini, DeepSeek, Groq, Mistral or xAI works too, in its usual variable, and so "
    "does a running Ollama, LM Studio or llama.cpp."
)


class Models:
    """This class holds the open models. Its methods raise `RunError`.

    Sessions with the same settings share one model, and with it a connection or a loaded engine. So do sessions that
    differ only in their effort. If the client `has_setup`, its own way to choose a model and a key, no message sends
    the user to a shell.
    """

    def __init__(self, keys: Keys, launch: Launch, *, has_setup: bool = False) -> None:
        self._launch = launch
        self._has_setup = has_setup
        self._keys = keys
        self._open: dict[str, dict[Effort | None, Model]] = {}
        self.projects: set[str] = set()
        """These are the folders of the projects. A `key_command` never takes a program from them."""
        self._key_commands: dict[str, KeyCommand] = {}

    async def problems(self, settings: Settings, key: Key | None = None) -> list[str]:
        """Returns the reasons why no request can be made with these settings, such as a missing key or model."""
        if _is_package(settings):
            return _package_problems(settings, self._launch.folders)
        if settings.provider == "local":
            from harness.providers.local import LocalModel

            return LocalModel.problems(settings.model, self._launch.environment)
        key = key or await self._keys.for_request(settings)
        problems = (
            _login_problems(self._launch.environment)
            if settings.provider == "codex"
            else _key_problems(settings, key.value, self._has_setup)
        )
        if not settings.model and settings.provider != "raw":
            if self._has_setup:
                return [f"No model is set for {settings.provider}.", *problems]
            file = self._launch.folders.config_file
            no_model = (
                f"No model is set for {settings.provider}. Pass --model, or set model in {file}; "
                "`orca-daemon models` lists them. To run one on this machine, with no account: --provider local."
            )
            if problems and "provider" not in settings.model_fields_set:
                return [no_model, *problems, _OTHERS]
            return [no_model, *problems]
        return problems

    async def get(self, settings: Settings) -> Model:
        if problems := await self.problems(settings):
            raise ConfigError(" ".join(problems))
        key = await self._keys.for_request(settings)
        identity = repr([key.value, *(getattr(settings, name) for name in MODEL_KEYS if name != "reasoning_effort")])
        by_effort, effort = self._open.setdefault(identity, {}), settings.reasoning_effort
        if effort not in by_effort:
            first = next(iter(by_effort.values()), None)
            by_effort[effort] = (
                first.with_effort(effort) if isinstance(first, TakesEffort) else self._build(settings, key)
            )
        return by_effort[effort]

    async def listing(self, settings: Settings, key: Key | None = None) -> list[ModelInfo]:
        """Returns the models that the provider offers now. `key`, if given, is used in place of the configured one."""
        settings = settings.model_copy(update={"model": None if settings.provider == "local" else "any"})
        if settings.provider != "local" and (problems := await self.problems(settings, key)):
            raise ConfigError(" ".join(problems))
        model = self._build(settings, key or await self._keys.for_request(settings))
        try:
            return await model.list_models() if isinstance(model, ListsModels) else []
        finally:
            await _close(model)

    def is_installed(self, provider: str) -> bool:
        if provider != "local":
            return True
        from harness.providers.local import LocalModel

        return LocalModel.is_installed()

    async def aclose(self) -> None:
        while self._open:
            for model in self._open.popitem()[1].values():
                await _close(model)

    def _build(self, settings: Settings, key: Key) -> Model:
        if _is_package(settings):
            return _from_package(settings)
        environment = self._launch.environment
        tuning = Tuning(settings.temperature, settings.max_output_tokens, settings.stop, settings.reasoning_effort)
        about, name = PROVIDERS[settings.provider], settings.model or ""
        address, headers = address_of(settings.provider, settings.base_url), headers_for(settings, key, environment)
        self._keys.secrets.update([key.value, *secrets_in(headers, environment)])
        asking: dict[str, Any] = {"tuning": tuning, "options": settings.request}
        reaching: dict[str, Any] = {
            "base_url": address,
            "api_key": key.value or self._key_command(settings),
            "key_name": _key_name(settings, self._has_setup),
            "headers": headers,
            "environment": environment,
        }
        match "responses" if about.protocol == "chat" and service_at(address).needs_responses(name) else about.protocol:
            case "local":
                from harness.providers.local import LocalModel

                folder, window = self._launch.folders.state / "models", settings.context_window
                return LocalModel(
                    settings.model,
                    folder=folder,
                    context_window=window,
                    memory_bytes=system.memory_bytes(),
                    environment=environment,
                    **asking,
                )
            case "raw":
                from harness.providers.bare import TemplateModel
                from harness.providers.bare.llama_server import LlamaServer

                server = LlamaServer(model=settings.model, options=settings.request, **reaching)
                return TemplateModel(
                    server, _template(settings.chat_template, self._launch), tuning=tuning, name=server.name
                )
            case "codex":
                return providers.Codex(
                    name,
                    base_url=address,
                    on_secret=self._keys.secrets.add,
                    headers=headers,
                    environment=environment,
                    **asking,
                )
            case "anthropic":
                return providers.AnthropicMessages(name, **reaching, **asking)
            case "responses":
                return providers.Responses(name, **reaching, **asking)
        kind = providers.OpenRouter if about.protocol == "openrouter" else providers.ChatCompletions
        return kind(name, text_tool_calls=settings.text_tool_calls, service=about.service, **reaching, **asking)

    def _key_command(self, settings: Settings) -> KeyCommand | None:
        if not (command := settings.key_command) or not settings.send_key:
            return None
        return self._key_commands.setdefault(
            command, KeyCommand(command, self._keys.secrets.add, self._launch.environment, self.projects)
        )


def _is_package(settings: Settings) -> bool:
    """Returns whether the provider comes from a package.

    A package in `packages` wins over a built-in provider of the same name only if the built-in provider has a
    `service`.
    """
    return settings.provider not in PROVIDERS or (
        settings.provider in settings.packages and PROVIDERS[settings.provider].service is not None
    )


def _key_name(settings: Settings, has_setup: bool) -> str:
    if settings.key_command:
        return "the key that key_command prints"
    if not settings.send_key:
        return "the settings: send_key is false"
    if settings.key_variable or settings.provider not in KEY_OWNERS:
        return f"the API key in {settings.key_variable or 'the variable that key_variable names'}"
    variable = PROVIDERS[settings.provider].key_variable
    if has_setup:
        return f"the API key: the one that you set up, or {variable}"
    return f"the API key: {variable}, or the one from `orca-daemon login {KEY_OWNERS[settings.provider]}`"


def _key_problems(settings: Settings, key: str, has_setup: bool) -> list[str]:
    if key:
        return (
            []
            if key.isascii() and key.isprintable()
            else ["The API key holds a character that no key has. Copy it again."]
        )
    if settings.key_command or not settings.send_key:
        return []
    if settings.key_variable:
        return [f"No API key is set. key_variable names {settings.key_variable}, which is empty."]
    if settings.base_url or settings.provider not in KEY_OWNERS:
        return []
    if has_setup:
        return ["No API key is set."]
    variable, owner = PROVIDERS[settings.provider].key_variable, KEY_OWNERS[settings.provider]
    return [
        f"No API key is set. Set {variable} or run `orca-daemon login {owner}`, or pass --base-url for a server that "
        "needs none."
    ]


def _login_problems(environment: Environment) -> list[str]:
    try:
        read_login(login_folder(environment))
    except ModelError as error:
        return [str(error)]
    return []


def _template(name: str | None, launch: Launch) -> "ChatTemplate | None":
    from harness.providers.bare import ChatTemplate
    from harness.providers.bare.template import BUILT_IN

    if name is None or name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()] if name else None
    try:
        with (launch.folders.config / launch.environment.expand_home(name)).open(encoding="utf-8-sig") as file:
            source = file.read(MAX_BYTES + 1)
        if len(source) > MAX_BYTES:
            raise ValueError(f"it has more than {MAX_BYTES:,} characters")
    except (OSError, ValueError, RuntimeError) as error:
        raise ConfigError(f"chat_template: must be {', '.join(BUILT_IN)} or a UTF-8 file ({error}).") from None
    return ChatTemplate(source)


async def _close(model: Model) -> None:
    if isinstance(model, Closes):
        await model.aclose()


def _package_problems(settings: Settings, folders: Folders) -> list[str]:
    name = settings.provider
    if name not in settings.packages:
        return [f'The provider {name} is a package. To let it run, add "{name}" to packages in {folders.config_file}.']
    try:
        return [] if isinstance(packages.load(name), packages.HasModel) else [f"The package {name} has no provider."]
    except UnusableError as error:
        return [f"Cannot load the provider {name}: {error}."]


def _from_package(settings: Settings) -> Model:
    options = {name: deepcopy(getattr(settings, name)) for name in MODEL_KEYS if name != "provider"}
    try:
        package = packages.load(settings.provider)
        if not isinstance(package, packages.HasModel):
            raise UnusableError("it has no function model")
        with packages.foreign_code():
            model: object = package.model(options)
            if not isinstance(model, Model):
                raise TypeError(f"{model!r} is not a model")
    except UnusableError as error:
        raise ConfigError(f"Cannot open the provider {settings.provider}: {error}.") from error
    return model
