"""These tests show that a session goes on when a server refuses a request by a rule of its own, with an unfamiliar
message.
"""

import json
import random
import re
from contextlib import aclosing, suppress
from itertools import pairwise

import pytest

from harness import Agent, Transcript
from harness.context import ContextBudget
from harness.extensions import EventStream, ModelRetry
from harness.kernel import Image, ModelError, Text, ToolResult, ToolSpec, UserMessage
from harness.providers import ChatCompletions
from support.model_server import END, Http, delta, error, tool
from support.pictures import picture


def images(messages):
    return json.dumps(messages).count('"type": "image_url"')


def ids(messages):
    return [call["id"] for message in messages for call in message.get("tool_calls", ())]


def roles(messages):
    return list(pairwise(message["role"] for message in messages))


RULES = {
    "size": lambda messages, n: len(json.dumps(messages)) > 600 + n * 300,
    "any image": lambda messages, n: images(messages),
    "many images": lambda messages, n: images(messages) > 1 + n % 3,
    "a field": lambda messages, n: any("reasoning_content" in each for each in messages),
    "long ids": lambda messages, n: any(not re.fullmatch(r"\w{9}", each) for each in ids(messages)),
    "ids of its own": lambda messages, n: any(not each.startswith("own") for each in ids(messages)),
    "a user after a result": lambda messages, n: ("tool", "user") in roles(messages),
    "two results": lambda messages, n: ("tool", "tool") in roles(messages),
    "blank content": lambda messages, n: any(not str(each["content"] or "").strip() for each in messages),
    "a word": lambda messages, n: "forbidden" in json.dumps(messages),
    "many messages": lambda messages, n: len(messages) > 3 + n % 9,
}


class Show:
    spec = ToolSpec("show", "", {"type": "object"})

    async def run(self, arguments, context):
        shots = (Image("image/png", picture()),) * arguments.get("images", 0)
        return ToolResult(arguments.get("text", "x") * arguments.get("times", 1), images=shots)


class Session:
    """This session talks to a server that may refuse requests. `objection` gets the messages of each request, and
    returns the server's reply if it refuses them.
    """

    def __init__(self, model, provider, objection):
        self.events, self.transcript, self.answers, self.server = [], Transcript(), [], model
        extensions = [EventStream(self.events.append), ModelRetry(retries=1, first_delay=0), ContextBudget()]
        self.agent = Agent(provider, tools=[Show()], system="Work.", extensions=extensions)
        model.play(*[lambda sent: objection(sent["messages"]) or (self.answers or ["Fine."]).pop(0)] * 2000)

    async def prompt(self, text, *answers, images=0):
        self.answers = list(answers)
        prompt = UserMessage((Text(text), *[Image("image/png", picture())] * images), prompt_id=text)
        return await self.agent.run(prompt, self.transcript)

    def notices(self):
        return [event.message for event in self.events if event.type == "notice"]


@pytest.fixture
async def session(model):
    async with aclosing(ChatCompletions("m", base_url=model.url)) as provider:
        yield lambda objection: Session(model, provider, objection)


def random_answer(chance):
    def call(index):
        text, times = chance.choice(["x", " ", "", "forbidden "]), chance.choice([1, 1, 40, 4000])
        function = tool("show", text=text, times=times, images=chance.choice([0, 0, 1, 2]))
        return {"index": index, "id": f"call_{chance.getrandbits(60)}", "function": function}

    more = chance.choice([{}, {"reasoning_content": "Hm."}, {"content": "Looking."}, {"content": " "}])
    return delta("tool_calls", tool_calls=list(map(call, range(chance.randint(1, 3)))), **more) + END


@pytest.mark.parametrize("seed", range(60))
async def test_the_next_plain_prompt_succeeds_whenever_it_would_in_a_new_session(session, model, seed):
    chance = random.Random(seed)
    rules, number = chance.sample(sorted(RULES), chance.randint(1, 3)), chance.randrange(30)
    words = " ".join("".join(chance.choices("bdfgklmnprstvzaeiou", k=6)) for _ in range(5))
    status = chance.choice([400, 400, 400, 413, 422, 403, 500])
    refusal = chance.choice([error(status, words), Http(words.encode(), status, {})])
    chat = session(lambda messages: any(RULES[rule](messages, number) for rule in rules) and refusal)
    for _ in range(4):
        text = chance.choice(["Go.", "Go.", "Say forbidden.", "Read this. " * 900])
        answers = [random_answer(chance) for _ in range(chance.randrange(4))]
        with suppress(ModelError):
            await chat.prompt(text, *answers, images=chance.choice([0, 0, 1, 3]))
        if chance.random() < 0.5:
            stored, before = list(chat.transcript.messages), len(model.requests)
            assert (await chat.prompt("Hello.")).text == "Fine.", rules
            assert len(model.requests) - before <= 14 and chat.transcript.messages[: len(stored)] == stored
    assert (await chat.prompt("Hello.")).text == "Fine.", rules
    model.check_pairs()


@pytest.mark.parametrize("rule", ["long ids", "a user after a result", "blank content", "ids of its own"])
async def test_a_rule_of_form_is_learned_once_and_costs_no_content(session, model, rule):
    chat = session(lambda messages: RULES[rule](messages, 0) and error(400, "Nope."))
    await chat.prompt("Go.", tool("show", text="first", images=1))
    before = len(model.requests)
    await chat.prompt("Again.", tool("show", text="second", images=1))
    assert len(model.requests) == before + 2 and len(chat.notices()) == 1
    assert all(each in model.sent() for each in ("Go.", "first", "second")) and images(model.requests[-1]) == 2


async def test_shed_images_are_named_and_come_back_for_another_model(session, model):
    chat = session(lambda messages: images(messages) and model.requests[-1]["model"] == "m" and error(400, "Nope."))
    await chat.prompt("Look.", images=1)
    assert chat.notices() == ["The server took the request with no images. The session still holds everything."]
    async with aclosing(ChatCompletions("sighted", base_url=model.url)) as chat.agent.model:
        await chat.prompt("Look now.")
    assert images(model.requests[-1]) == 1


async def test_a_refusal_of_something_else_costs_nothing(session, model):
    is_broken = False
    chat = session(lambda messages: is_broken and error(400, "No such temperature."))
    await chat.prompt("Go.", tool("show", text="kept ", times=400, images=1))
    is_broken = True
    with pytest.raises(ModelError, match="temperature"):
        await chat.prompt("Next.")
    is_broken = False
    await chat.prompt("Again.")
    assert model.sent().count("kept ") > 400 and images(model.requests[-1]) == 1 and not chat.notices()


async def test_a_server_that_recovers_by_itself_costs_nothing(session, model):
    failures = []
    chat = session(lambda messages: failures and failures.pop())
    await chat.prompt("Go.", tool("show", text="kept ", times=400))
    failures += [error(500, "Oops.")] * 5
    await chat.prompt("Next.")
    assert model.sent().count("kept ") < 400
    await chat.prompt("Again.")
    assert model.sent().count("kept ") > 400


async def test_what_a_policy_refused_is_not_sent_again_and_blocks_no_later_prompt(session, model):
    refusal = Http(json.dumps({"error": {"code": "bio_policy", "message": "No."}}).encode(), 400)
    chat = session(lambda messages: RULES["a word"](messages, 0) and refusal)
    await chat.prompt("Remember me.")
    with pytest.raises(ModelError, match="policy"):
        await chat.prompt("Say forbidden.")
    assert len(model.requests) == 2
    await chat.prompt("Never mind.")
    await chat.prompt("And now?")
    assert len(model.requests) == 5 and "Remember me." in model.sent()
