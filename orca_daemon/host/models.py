"""Opens the model that the settings name, for the assembly."""

from copy import deepcopy

from harness.kernel import Model
from harness.providers import ChatCompletions
from harness.providers.catalogue import ModelInfo
from orca_daemon.host import home
from orca_daemon.host.config import ConfigError, user_file
from orca_daemon.host.extras import packages
from orca_daemon.host.extras.reading import UnusableError
from orca_daemon.host.providers import PROVIDERS
from orca_daemon.host.settings import Settings

_MODEL_SETTINGS = "provider", "model", "base_url", "request", "text_tool_calls", "context_window"


class Models:
    """Sessions with the same settings share a model, and with it a connection or a loaded engine."""

    def __init__(self) -> None:
        self._open: dict[str, Model] = {}

    def problems(self, settings: Settings, key: str) -> list[str]:
        """What stands between these settings and a first request."""
        if settings.provider not in PROVIDERS:
            return _package_problems(settings)
        if settings.provider == "local":
            from harness.providers.local import LocalModel

            return LocalModel.problems(settings.model)
        problems = []
        if not settings.model:
            problems.append(
                f"No model is set. Pass --model, or set model in {user_file()}. To try a tiny model with no account, "
                "pass --provider local."
            )
        if not key and not settings.base_url:
            problems.append(
                "No API key is set. Set OPENAI_API_KEY or run `orca-daemon login`, or pass --base-url for a server "
                "that needs none."
            )
        if key and not (key.isascii() and key.isprintable()):
            problems.append("The API key holds a character that no key has. Copy it again.")
        return problems

    def get(self, settings: Settings, key: str) -> Model:
        if problems := self.problems(settings, key):
            raise ConfigError(" ".join(problems))
        identity = repr([key, *(getattr(settings, name) for name in _MODEL_SETTINGS)])
        if identity not in self._open:
            self._open[identity] = self._build(settings, key)
        return self._open[identity]

    async def listing(self, settings: Settings, key: str) -> list[ModelInfo]:
        """What the provider offers now. Raises `RunError`."""
        settings = settings.model_copy(update={"model": None if settings.provider == "local" else "any"})
        if settings.provider != "local" and (problems := self.problems(settings, key)):
            raise ConfigError(" ".join(problems))
        model = self._build(settings, key)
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

    def _build(self, settings: Settings, key: str) -> Model:
        if settings.provider not in PROVIDERS:
            return _from_package(settings)
        if settings.provider == "local":
            from harness.providers.local import LocalModel

            folder = home.state_folder() / "models"
            return LocalModel(
                settings.model, folder=folder, context_window=settings.context_window, options=settings.request
            )
        return ChatCompletions(
            settings.model or "",
            base_url=settings.base_url or PROVIDERS[settings.provider].base_url or "",
            api_key=key,
            options=settings.request,
            text_tool_calls=settings.text_tool_calls,
        )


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
    options = {name: deepcopy(getattr(settings, name)) for name in ("model", "base_url", "request", "context_window")}
    try:
        package = packages.load(settings.provider)
        with packages.foreign_code():
            model: Model = package.model(options)
            if not hasattr(model, "stream"):
                raise TypeError(f"{model!r} is not a model")
    except UnusableError as error:
        raise ConfigError(f"Cannot open the provider {settings.provider}: {error}.") from error
    return model
