"""This module adapts a request to the limits and rules of a model service, whatever the protocol."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from harness import images, rewrites
from harness.kernel import Json, Message, NoticeEvent, Request, Text, ToolSpec
from harness.providers.services import Service

_OPEN_OBJECT = {"type": "object", "additionalProperties": True}
_UNREADABLE = Text("[An image is left out here: it is damaged, or is not PNG, JPEG, GIF or WebP.]")


class RequestFitter:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._scaled = rewrites.remembered(self._scale)

    async def fitted(self, request: Request) -> tuple[Request, list[NoticeEvent]]:
        """Returns the request rewritten into a form that the model's API accepts, and a notice the first time that an
        image is left out.
        """
        service, messages, notices = self._service, request.messages, list[NoticeEvent]()
        if any(map(rewrites.images_of, messages)):
            messages, notices = await asyncio.to_thread(self._with_images_fitted, messages)
        if service.needs_plain_ids:
            messages = list(map(rewrites.with_plain_ids, messages))
        if service.needs_alternating_roles:
            messages = rewrites.with_alternating_roles(messages)
        tools = request.tools if service.takes_open_objects else list(map(_with_objects_as_text, request.tools))
        return replace(request, messages=messages, tools=tools), notices

    def _with_images_fitted(self, messages: Sequence[Message]) -> tuple[list[Message], list[NoticeEvent]]:
        """Fits the messages' images to the service's limits. If there are too many, the oldest are left out."""
        limits, fitted = self._service.images, list[Message]()
        count = size = newly_left_out = 0
        for message in reversed(messages):
            if not (given := rewrites.images_of(message)):
                fitted.append(message)
                continue
            kept = rewrites.images_of(new := self._scaled(message))
            count, size = count + len(kept), size + sum(len(image.data) for image in kept)
            if count > limits.count or size > limits.bytes_in_all:
                new, kept = rewrites.without_images(new), ()
            if len(kept) < len(given) and self not in message.memo:
                message.memo[self] = True
                newly_left_out += len(given) - len(kept)
            fitted.append(new)
        text = (
            f"Images left out, as damaged or as more than the server takes: {newly_left_out}. The session keeps them."
        )
        return fitted[::-1], [NoticeEvent("warning", text)] if newly_left_out else []

    def _scale(self, message: Message) -> Message:
        return rewrites.with_images_replaced(
            message, lambda each: images.fitted(each, self._service.images) or _UNREADABLE
        )


def _with_objects_as_text(spec: ToolSpec) -> ToolSpec:
    properties: Json = spec.parameters.get("properties", {})
    if _OPEN_OBJECT not in properties.values():
        return spec
    as_text = {"type": "string", "description": "An object, as JSON"}
    changed = {name: as_text if schema == _OPEN_OBJECT else schema for name, schema in properties.items()}
    return replace(spec, parameters={**spec.parameters, "properties": changed})
