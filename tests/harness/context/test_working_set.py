"""These tests show that the context is trimmed when that pays, and that a trim keeps what the model still needs."""

import itertools
import json
import re
from dataclasses import replace

import pytest

from harness import Agent, Transcript, Workspace, core_tools
from harness.context import ContextBudget, tokens, view
from harness.context.working_set import Trim
from harness.extensions import EventStream
from harness.kernel import (
    AssistantMessage,
    Call,
    Image,
    ModelError,
    Reasoning,
    Text,
    ToolMessage,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from harness.pricing import Pricing
from harness.providers import ScriptedModel, anthropic_request, prices
from harness.providers.services import SERVICES

call = ScriptedModel.call
WORKING_SET = 8000


class Print:
    spec = ToolSpec("print", "", {})

    async def run(self, arguments, context):
        text = arguments.get("text", "noise\n") * arguments.get("times", 1)
        return ToolResult(text, arguments.get("fails", False), receipts=tuple(arguments.get("receipts", ())))


class Model(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.prices, self.summary, self.summaries = None, "The notes.", []

    async def pricing(self):
        return self.prices

    def stream(self, request):
        if request.tools and "Now summarise" not in text_of(request)[-1000:]:
            return super().stream(request)
        self.summaries.append(request)
        return ScriptedModel(self.summary if request.tools else "Plain notes.").stream(request)


class Chat:
    def __init__(self, root, window=1_000_000, **workspace):
        self.root, self.model, self.transcript, self.events, self.time = root, Model(), Transcript(), [], 0
        self.budget = ContextBudget(window, working_set_tokens=WORKING_SET, now=lambda: self.time)
        tools = [Print(), *core_tools(Workspace(root, **workspace))]
        self.agent = Agent(
            self.model, tools=tools, extensions=[EventStream(self.events.append), self.budget], max_turns=999
        )

    async def run(self, *steps, prompt="Go on."):
        self.model.steps += [*steps, "Done."]
        await self.agent.run(prompt, self.transcript)
        return text_of(self.model.requests[-1])

    async def trim(self):
        """Goes on with noise until all that came before has been trimmed, and returns the text of the last request."""
        before = len(self.transcript.messages)
        while (found := view.latest(self.transcript.messages))[0] - found[1].whole < before:
            sent = await self.run(*noise(8))
        return sent

    def trims(self):
        return sum(map(view.is_compaction, self.transcript.messages))

    def sizes(self):
        return [tokens.total(request.messages) for request in self.model.requests]


def noise(turns):
    return [[call("print", times=400)]] * turns


def text_of(request):
    parts = ([Text(m.result.text)] if isinstance(m, ToolMessage) else m.parts for m in request.messages)
    return "\n".join(
        json.dumps(part.arguments) if isinstance(part, Call) else getattr(part, "text", "(image)")
        for part in itertools.chain(*parts)
    )


def code(name, count):
    return "".join(f"def {name}_{number}(): return {number}\n" for number in range(count))


@pytest.fixture
def chat(tmp_path):
    return Chat(tmp_path)


async def test_the_window_makes_no_difference_to_what_a_long_run_sends(tmp_path):
    chats = [Chat(tmp_path, window) for window in (100_000, 1_000_000)]
    for each in chats:
        await each.run(*noise(120))
    assert chats[0].sizes() == chats[1].sizes() and max(chats[0].sizes()) < 3 * WORKING_SET
    assert 3 <= chats[0].trims() <= 10 and not [event for event in chats[0].events if event.type == "notice"]


async def test_a_small_context_is_never_trimmed(chat):
    await chat.run(*noise(8), *[[call("print")]] * 60)
    assert not chat.trims()


async def test_nothing_is_dropped_for_cost_that_could_not_be_fetched_again(chat):
    chat.agent = Agent(chat.model, tools=[Print()], extensions=[chat.budget])
    await chat.run(*noise(60))
    assert not chat.trims()


async def test_the_cheaper_the_cache_the_rarer_the_trims(tmp_path):
    trims = []
    for cached in 1, 0.1, 0.01:
        chat = Chat(tmp_path)
        chat.model.prices = Pricing(cached, 1)
        await chat.run(*noise(90))
        trims.append(chat.trims())
    assert trims[0] > trims[1] > trims[2] > 0


async def test_no_request_reaches_a_dearer_tier(chat):
    chat.model.prices, chat.budget.working_set_tokens = Pricing(0, 1, dearer_past=20_000), 500_000
    await chat.run(*noise(70))
    assert chat.trims() and max(chat.sizes()) < 20_000


def test_a_models_own_prices_are_used():
    assert prices.pricing(SERVICES["openai"], "gpt-5.4") == Pricing(0.1, 1, 3600, 272_000)
    assert prices.pricing(SERVICES["anthropic"], "claude-sonnet-4-5") == Pricing(0.1, 1.25, 300, 200_000)
    assert prices.pricing(SERVICES["openai"], "no such model") is None


def test_a_trim_is_made_when_carrying_has_cost_as_much_as_the_trim_will():
    trim = Trim(before=50_000, after=20_000, unchanged=10_000)  # 2,000 + 3,750 to fetch again, 11,500 for the cache
    assert [trim.pays([50_000] * count, Pricing(), is_cached=True) for count in (5, 6)] == [False, True]
    assert trim.pays([], Pricing(), is_cached=False)


@pytest.mark.parametrize("cause", ["none", "a pause", "another model"])
async def test_a_cache_that_is_lost_anyway_is_a_chance_to_trim(chat, cause):
    chat.model.prices = Pricing(cached=0.02)
    await chat.run([call("print", times=9000)], *[[call("print")]] * 4)
    assert not chat.trims()
    chat.time += 301 if cause == "a pause" else 299
    if cause == "another model":
        chat.model = chat.agent.model = Model()
    await chat.run(prompt="Next.")
    assert chat.trims() == (cause != "none") and chat.model.requests[-1].messages[-1].text == "Next."


async def test_a_trim_changes_nothing_of_what_earlier_trims_wrote(chat):
    await chat.trim()
    first = chat.model.requests[-1].messages
    await chat.trim()
    stage = first[: max(n for n, each in enumerate(first) if getattr(each, "extra", None) == {"recap": "last"}) + 1]
    assert chat.model.requests[-1].messages[: len(stage)] == stage
    body = json.loads(anthropic_request.encode_request(replace(chat.model.requests[-1], system="S"), {"a": 1}, "")[0])
    marked = [block["text"] for each in body["messages"] for block in each["content"] if "cache_control" in block]
    assert len(marked) == 2 and marked[0] == stage[-1].text


async def test_signed_reasoning_is_sent_only_while_all_before_it_is_unchanged(chat):
    def signing(request):
        body, prefix = anthropic_request.encode_request(request, {"a": 1}, "claude")
        sent = [(each["role"], block) for each in json.loads(body)["messages"] for block in each["content"]]
        sent = [json.dumps([role, {k: v for k, v in block.items() if k != "cache_control"}]) for role, block in sent]
        for place, block in enumerate(sent):
            if signature := re.search(r'"signature": "(\d+)"', block):
                assert sent[:place] == signed[int(signature[1])]
        counts.append(body.count(b'"signature"'))
        signed.append(sent)
        thought = Reasoning("Hm.", {"type": "thinking", "signature": str(len(signed) - 1)})
        made = Call(f"c{len(signed)}", "print", {"times": 400})
        return AssistantMessage((thought, made), None, "claude", {"prefix": prefix})

    signed, counts = [], []
    await chat.run(*[signing] * 45)
    assert chat.trims() and counts[-1] > 0


async def test_the_files_being_worked_on_are_shown_once_as_they_are_now(chat):
    (chat.root / "a.py").write_text(code("a", 200))
    edits = [[call("edit_file", path="a.py", old_text=f"return {n}\n", new_text=f"return -{n}\n")] for n in (50, 150)]
    await chat.run([call("read_file", path="a.py")], *edits, [call("write_file", path="b.py", content=code("b", 9))])
    sent = await chat.trim()
    assert "old_text" not in sent and "return 50\n" not in sent and "Edited a.py." in sent
    assert [sent.count(each) for each in ("a_0()", "return -50\n", "a_199()", "b_8()")] == [1] * 4
    await chat.run([call("write_file", path="a.py", content="new\n")])
    assert (chat.root / "a.py").read_text() == "new\n"


async def test_of_a_large_file_the_changed_places_stay_before_files_that_were_only_read(chat):
    for name in "abcdef":
        (chat.root / f"{name}.py").write_text(code(name, 1000 if name == "a" else 200))
    edit = call("edit_file", path="a.py", old_text="return 700\n", new_text="return -700\n")
    await chat.run([call("read_file", path="a.py")], [edit], *([call("read_file", path=f"{n}.py")] for n in "bcdef"))
    await chat.run(*[[call("print")]] * 15)
    sent = await chat.trim()
    assert all(each in sent for each in ("a_685()", "return -700", "a_715()", "f_199()"))
    assert "a_100()" not in sent and "b_1()" not in sent


async def test_what_a_command_showed_of_a_file_stays_too(chat):
    (chat.root / "a.py").write_text(code("a", 1000))
    await chat.run([call("shell", command="sed -n 501,540p a.py")])
    sent = await chat.trim()
    assert "510|def a_509()" in sent and "a_100()" not in sent


async def test_a_change_stays_while_a_failure_names_its_file(chat):
    for name in "abcdefg":
        (chat.root / f"{name}.py").write_text(code(name, 120))
        edit = call("edit_file", path=f"{name}.py", old_text="return 70\n", new_text="return -70\n")
        await chat.run([call("read_file", path=f"{name}.py")], [edit])
    await chat.run([call("print", text="detail\n" * 100 + "a.py:71: NameError", fails=True)], *[[call("print")]] * 15)
    sent = await chat.trim()
    assert "a_70(): return -70" in sent and "b_70()" not in sent


async def test_a_recap_names_the_arguments_that_are_not_text(chat):
    (chat.root / "a.py").write_text(code("a", 1000))
    await chat.run([call("read_file", path="a.py", limit=60)])
    assert "read_file a.py limit=60" in await chat.trim()


async def test_a_run_that_has_only_read_so_far_keeps_all_that_it_read(chat):
    for number in range(10):
        (chat.root / f"{number}.py").write_text(code(f"f{number}", 200))
    sent = await chat.run(*([call("read_file", path=f"{number}.py")] for number in range(10)), *noise(60))
    assert chat.trims() and all(f"f{number}_199()" in sent for number in range(10))


async def test_a_trim_shows_no_secret(tmp_path):
    chat = Chat(tmp_path, secrets=["sk-0123456789abcdef"], conceals=lambda path: path.endswith(".env"))
    (tmp_path / "a.py").write_text(code("a", 9)), (tmp_path / ".env").write_text(code("hidden", 9))
    await chat.run([call("read_file", path="a.py"), call("read_file", path=".env")])
    (tmp_path / "a.py").write_text(code("a", 9) + "KEY = 'sk-0123456789abcdef'\n")
    sent = await chat.trim()
    assert "KEY = '[hidden key]'" in sent and "hidden_8" not in sent
    await chat.run([call("write_file", path="a.py", content="")])
    assert "KEY" in (tmp_path / "a.py").read_text()


@pytest.mark.parametrize("how", [{"fails": True}, {"command": "pytest | tail"}])
async def test_the_last_failure_stays_until_its_call_succeeds(chat, how):
    failing = call("print", text="detail\n" * 100 + "AssertionError: 3 != 4\n" + "more\n" * 50 + "1 failed\n", **how)
    await chat.run([failing])
    assert "AssertionError: 3 != 4" in await chat.trim()
    chat.transcript.messages += (
        AssistantMessage((replace(failing, id="c"),)),
        ToolMessage("c", "print", ToolResult("ok")),
    )
    assert "AssertionError: 3 != 4" not in await chat.trim()


async def test_the_users_words_and_lasting_texts_outlast_recaps_and_summaries(chat):
    answer = call("print", text="The user answered: use tabs" + ", really" * 30, receipts=[{"fromUser": True}])
    skill = call(
        "print", text="Ship on Fridays. " * 20, receipts=[{"lasting": "skill", "text": "Ship on Fridays. " * 20}]
    )
    await chat.run([answer, skill], prompt="Never touch the lock file.")
    for number in range(9):
        talk = [AssistantMessage((Text("I decide on a queue. " * 50), *each)) for each in noise(8)]
        sent = await chat.run(*talk, prompt=f"Wish {number}.")
        assert all(sent.count(f"Wish {each}.") == 1 for each in range(number + 1))
        assert "Never touch the lock file." in sent and "use tabs" in sent and "Ship on Fridays. " * 20 in sent
    assert chat.model.summaries and "The notes." in sent


@pytest.mark.parametrize("summary", ["The notes.", [call("print")], ModelError("No.", code="bad_request")])
async def test_a_summary_is_asked_for_after_the_cached_request_or_else_apart(chat, summary):
    chat.model.summary = summary
    sent = await chat.run(*(AssistantMessage((Text("Words. " * 300), *each)) for each in noise(40)))
    asking = chat.model.summaries[0]
    before = next(each for each in chat.model.requests if each.messages == asking.messages[:-3])
    assert (asking.system, list(asking.tools), asking.session_id) == (
        before.system,
        list(before.tools),
        before.session_id,
    )
    assert ("The notes." if summary == "The notes." else "Plain notes.") in sent


async def test_all_that_was_dropped_can_be_fetched_again(chat):
    parts = Text("Look."), Text("[Attached: log]\n" + "a line\n" * 1000 + "the end"), Image("image/png", "AAAA")
    made = Call("call_0123456789abcdefghij", "print", {"text": "x" * 300 + "the argument's end", "times": 2})
    await chat.run([made], prompt=UserMessage(parts, prompt_id="p1"))
    sent = await chat.trim()
    assert "Look." in sent and "cdefghij: print xxx" in sent and 'read_tool_result(id="p1")' in sent
    assert not any(each in sent for each in ("the end", "(image)", "argument's end"))
    await chat.run([call("read_tool_result", id=each) for each in ("cdefghij", "p1", "conversation")])
    of_call, of_prompt, of_all = (each.result for each in chat.model.requests[-1].messages[-3:])
    assert of_call.text.count("the argument's end") == 3
    assert of_prompt.text.endswith("the end") and of_prompt.images == parts[2:]
    assert of_all.text.startswith("User: Look.\ncdefghij: print")


async def test_the_context_event_says_what_fills_the_context(chat):
    (chat.root / "a.py").write_text(code("a", 300))
    await chat.run([call("read_file", path="a.py"), call("print", times=100)])
    event = [each for each in chat.events if each.type == "context"][-1]
    assert list(event.contents) == ["files", "instructions", "output", "answers", "prompts"]
    assert sum(event.contents.values()) == event.used_tokens
