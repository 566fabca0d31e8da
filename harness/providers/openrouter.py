"""This module talks to OpenRouter over chat completions, with prompt caching and sticky routing for each session."""

from harness.kernel import Json, Request
from harness.providers.catalogue import at
from harness.providers.chat_completions import ChatCompletions
from harness.providers.model_facts import NO_REASONING, ModelFacts
from harness.providers.terms import Terms
from harness.providers.tuning import EFFORTS


class OpenRouter(ChatCompletions):
    """This model runs at OpenRouter, whose usage reports include the real cost. It takes the same arguments as
    `ChatCompletions`.
    """

    _PROTOCOL = "openrouter"
    _SERVICE = "openrouter"

    def _fields(self, request: Request, terms: Terms) -> Json:
        fields = super()._fields(request, terms)
        return {"session_id": request.session_id, **fields} if request.session_id else fields

    def _model_facts(self) -> ModelFacts:
        """Returns what the list of models says of this model's reasoning. No request waits for that list, so the facts
        that go by the model's name apply until it has been fetched for the window.

        The source is the package openrouter, components/modelreasoning.py.
        """
        listed = self._facts.listed
        if not isinstance(about := at(listed, "reasoning"), dict):
            parameters = at(listed, "supported_parameters")
            return (
                NO_REASONING
                if isinstance(parameters, list) and "reasoning" not in parameters
                else super()._model_facts()
            )
        offered = about["supported_efforts"] if isinstance(about.get("supported_efforts"), list) else EFFORTS
        efforts = tuple(each for each in EFFORTS if (not about.get("mandatory") if each == "none" else each in offered))
        default = "medium" if about.get("default_effort") == "none" else super()._model_facts().default_effort
        return ModelFacts(True, efforts, default)
