"""This module defines the base class that all wire models share."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Wire(BaseModel):
    """A wire model has camelCase fields on the wire, and ignores unknown fields so that a newer client still works."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)


class Empty(Wire):
    pass
