"""This module renders a chat template in Jinja's sandbox. It does no I/O."""

import json
import re
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from harness.kernel import ModelError
from harness.kernel.frozen import frozen

MAX_PROMPT_CHARS = 32_000_000


@frozen
class ChatTemplate:
    """This is a Jinja chat template, in the form that Hugging Face models and GGUF files carry."""

    source: str
    bos_token: str = ""
    eos_token: str = ""

    def render(self, **values: Any) -> str:
        """Returns the prompt up to the start of the next answer, without `bos_token`. Raises `ModelError` if the
        template fails.
        """
        values |= {"bos_token": self.bos_token, "eos_token": self.eos_token, "add_generation_prompt": True}
        pieces, size = [], 0
        try:
            for piece in _compiled(self.source).generate(values):
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_PROMPT_CHARS:
                    raise TemplateError(f"it wrote more than {MAX_PROMPT_CHARS:,} characters")
        except Exception as error:  # a template is a program, and can fail in any way
            raise ModelError(f"The chat template failed: {error}. Check chat_template.", code="template") from error
        return "".join(pieces).removeprefix(self.bos_token)


def _turns(each: str, prompt: str, eos_token: str, roles: str = "'system', 'user', 'assistant'") -> ChatTemplate:
    """Builds a template that renders `each` for every message, and then `prompt`. The template has no syntax for
    tools.
    """
    loop = f"{{% for m in messages if m.role in ({roles}) %}}{each}{{% endfor %}}"
    return ChatTemplate(f"{loop}{{{{ {prompt!r} }}}}", eos_token=eos_token)


_WITHOUT_SYSTEM = "'user', 'assistant'"

BUILT_IN = {
    "chatml": _turns("<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n", "<|im_start|>assistant\n", "<|im_end|>"),
    "llama3": _turns(
        "<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}<|eot_id|>",
        "<|start_header_id|>assistant<|end_header_id|>\n\n",
        "<|eot_id|>",
    ),
    "mistral": _turns(
        "{% if m.role == 'user' %}[INST] {{ m.content }}[/INST]{% else %} {{ m.content }}</s>{% endif %}",
        "",
        "</s>",
        _WITHOUT_SYSTEM,
    ),
    "gemma": _turns(
        "<start_of_turn>{{ 'user' if m.role == 'user' else 'model' }}\n{{ m.content }}<end_of_turn>\n",
        "<start_of_turn>model\n",
        "<end_of_turn>",
        _WITHOUT_SYSTEM,
    ),
}


@lru_cache(8)
def _compiled(source: str) -> Template:
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    jinja.filters["tojson"] = _to_json
    jinja.globals |= {"raise_exception": _refuse, "strftime_now": lambda pattern: datetime.now().strftime(pattern)}
    # This tag marks the model's own text for training, and renders as its body.
    source = re.sub(r"(\{%-?\s*)generation\b", r"\1if true", re.sub(r"(\{%-?\s*end)generation\b", r"\1if", source))
    return jinja.from_string(source)


def _to_json(value: object, **options: Any) -> str:
    """Encodes `value` as JSON, in the form that models were trained on. This replaces Jinja's `tojson` filter, which
    sorts keys and escapes HTML.
    """
    return json.dumps(value, **{"ensure_ascii": False, **options})


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
