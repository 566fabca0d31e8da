import itertools
import random
from dataclasses import replace

import pytest

from harness import Agent, Transcript, Workspace, core_tools
from harness.context import ContextBudget, tokens, view
from harness.context.compaction import Compaction
from harness.context.working_set import WorkingSet
from harness.extensions import EventStream, UsageMeter
from harness.kernel import (
    AssistantDelta,
    AssistantMessage,
    Call,
    ContextEvent,
    ContextOverflowError,
    Image,
    ModelError,
    NoticeEvent,
    Run,
    RunError,
    Text,
    ToolMessage,
    ToolResult,
    ToolSpec,
    Usage,
    UserMessage,
)
from harness.providers import ChatCompletions, ScriptedModel

call = ScriptedModel.call


class Echo:
    spec = ToolSpec("echo", "", {})

    async def run(self, arguments, context):
        return ToolResult(arguments["text"] * arguments.get("times", 1))


def asks_for_summary(request):
    return not request.tools or "Now summarise this conversation" in text_of(request)[-1000:]


class Model(ScriptedModel):
    """This model answers requests for a summary without using a step of its script, and keeps those requests in
    `summaries`.
    """

    def __init__(self, *steps, summary="The notes."):
        super().__init__(*steps)
        self.summary, self.summaries = summary, []

    def stream(self, request):
        if not asks_for_summary(request):
            return super().stream(request)
        self.summaries.append(request)
        return ScriptedModel(self.summary).stream(request)


def agent(model, window, events=None, tools=None):
    budget = ContextBudget(window)
    extensions = [EventStream(([] if events is None else events).append), UsageMeter(), budget]
    return Agent(model, tools=tools or [Echo()], extensions=extensions, system="Be brief.", max_turns=500), budget


def size(request):
    return tokens.overhead(request) + tokens.total(request.messages)


def text_of(request):
    return "\n".join(m.result.text if isinstance(m, ToolMessage) else m.text for m in request.messages)


def check_pairs(request):
    due = []
    for message in request.messages:
        if isinstance(message, ToolMessage):
            assert message.call_id == due.pop(0)
        else:
            assert not due
            due = [each.id for each in message.calls] if isinstance(message, AssistantMessage) else []
    assert not due


def breaks(requests):
    """Counts the requests that do not start with all the messages of the previous request."""
    return sum(b.messages[: len(a.messages)] != a.messages for a, b in itertools.pairwise(requests))


def talking(number):
    return AssistantMessage((Text(f"Step {number}. " * 200), Call(f"talk{number}", "echo", {"text": "x"})))


@pytest.mark.parametrize("seed", range(40))
async def test_every_request_fits_and_keeps_what_must_survive(seed):
    chance = random.Random(seed)
    window = chance.choice([2000, 4000, 12_000])
    model = Model(summary=chance.choice(["Notes.", "", "long " * 9000, ModelError("down")]))
    runner, transcript = agent(model, window)[0], Transcript()

    def echo():
        word = chance.choice(["word\n", "語", "😀", "x"])
        is_input = chance.random() < 0.3
        count = chance.choice([1, 30, 300, 3000, 9000])
        return call("echo", text=word * count) if is_input else call("echo", text=word, times=count)

    for number in range(4):
        prompt, first = f"Request {number}. " + "detail " * chance.choice([0, 20, 400]), len(model.requests)
        model.steps += [[echo() for _ in range(chance.choice([1, 1, 3, 25]))] for _ in range(chance.randint(0, 12))]
        model.steps.append("Answer. " * chance.choice([1, 300]))
        assert (await runner.run(prompt, transcript)).status == "completed"
        for request in model.requests[first:]:
            check_pairs(request)
            assert size(request) <= window * 0.8 and prompt in text_of(request) and request.system == "Be brief."
    assert all(size(request) <= window * 0.8 for request in model.summaries)


async def test_old_output_goes_first_rarely_and_can_be_paged(tmp_path):
    steps = [[call("echo", text=f"line {n}\n", times=150)] for n in range(60)]
    model = Model(*steps, [call("read_tool_result", id="call_0_0", offset=150)], "Done.")
    await agent(model, 16_000, tools=[Echo(), *core_tools(Workspace(tmp_path))])[0].run("Go.")
    assert not model.summaries and 1 <= breaks(model.requests) <= 2
    assert "call_0_0: echo line 0" in text_of(model.requests[-1])
    assert model.requests[-1].messages[-1].result.text == "line 0\n"


async def test_a_read_that_was_dropped_allows_no_overwrite(tmp_path):
    (tmp_path / "a.txt").write_text("some text\n" * 1500)
    filler = [[call("echo", text="x", times=4000)]] * 8
    model = Model([call("read_file", path="a.txt")], *filler, [call("write_file", path="a.txt", content="")], "Done.")
    await agent(model, 8000, tools=[Echo(), *core_tools(Workspace(tmp_path))])[0].run("Go.")
    assert model.requests[-1].messages[-1].result.is_error and (tmp_path / "a.txt").read_text()


@pytest.mark.parametrize(("summary", "expected"), [("The notes.", "The notes."), (ModelError("down"), "User: First.")])
async def test_then_a_summary_and_failing_that_none(summary, expected):
    model = Model("One.", *[talking(number) for number in range(12)], "Two.", summary=summary)
    runner, transcript = agent(model, 4000)[0], Transcript()
    await runner.run("First.", transcript)
    await runner.run("Second.", transcript)
    sent = next(request for request in model.requests if "conversation, in short" in text_of(request))
    assert expected in sent.messages[0].text and sent.messages[1].text == "Second."
    assert "First." in text_of(model.summaries[0]) and transcript.messages[0].text == "First."


async def test_a_result_that_is_too_large_for_the_window_is_cut():
    model = Model([call("echo", text="a line\n", times=5000)], "Done.")
    await agent(model, 4000)[0].run("Go.")
    assert "Cut to fit the context" in text_of(model.requests[1]) and not model.summaries


@pytest.mark.parametrize("told", [None, 3000])
async def test_an_overflow_compacts_and_the_tries_are_bounded(told):
    overflow, events = ContextOverflowError("too long", window_tokens=told), []
    model = Model(*[[call("echo", text="x", times=4000)]] * 4, overflow, "Done.", *[overflow] * 20)
    runner, transcript = agent(model, None, events)[0], Transcript()
    await runner.run("Go.", transcript)
    assert size(model.requests[-1]) < size(model.requests[-2]) * 0.75
    assert [event for event in events if isinstance(event, ContextEvent)][-1].window_tokens == (told or 128_000)
    with pytest.raises(ContextOverflowError, match="too long"):
        await runner.run("Again.", transcript)
    assert model.steps and [message.text for message in model.requests[-1].messages][-1].endswith("Again.")


async def test_a_prompt_that_can_never_fit_is_refused_with_the_numbers():
    model = Model("Fine.")
    runner, transcript = agent(model, 2000)[0], Transcript()
    with pytest.raises(ContextOverflowError, match=r"about 10,0\d\d tokens.* 2,000, of which 1,600"):
        await runner.run("x" * 36_000, transcript)
    assert not model.requests and (await runner.run("Short.", transcript)).text == "Fine."


async def test_reported_usage_corrects_the_estimate():
    def counted(request):
        step = AssistantMessage((Call(f"c{len(request.messages)}", "echo", {"text": "x", "times": 1800}),))
        return replace(step, usage=Usage(2 * size(request)))

    model, events = Model(*[counted] * 12, "Done."), []
    await agent(model, 8000, events)[0].run("Go.")
    assert all(2 * size(request) <= 8000 for request in model.requests) and breaks(model.requests)
    assert len([event for event in events if isinstance(event, ContextEvent)]) == 13


async def test_a_compaction_on_request_is_counted_and_outlasts_the_agent():
    notes = AssistantMessage((Text("The notes."),), Usage(50, 0, 5))
    model, events, transcript = Model([call("echo", text="secret")], "One.", "Two.", summary=notes), [], Transcript()
    runner, budget = agent(model, None, events)
    await runner.run("First.", transcript)
    await budget.compact(Run(runner, transcript))
    assert [event.type for event in events[-3:]] == ["usage", "notice", "context"]
    await agent(model, None)[0].run("Second.", Transcript(transcript.messages))
    summary, *rest = [m.text for m in model.requests[-1].messages]
    assert summary.endswith("The notes.\n[The user's last request, which you have already answered:]\nFirst.")
    assert rest == ["One.", "Second."]


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/props": {"default_generation_settings": {"n_ctx": 4096}}}, 4096),
        ({"/v1/models": {"data": [{"id": "other", "context_length": 999}, {"id": "m", "max_model_len": 9000}]}}, 9000),
        ({"/props": [], "/v1/models": {"data": [7, {"id": "m", "context_length": "big"}]}}, 128_000),
    ],
)
async def test_the_window_comes_from_the_server(model, pages, window):
    model.pages, events, chat = pages, [], ChatCompletions("m", base_url=model.url)
    await agent(chat, None, events)[0].run("Go.")
    await chat.aclose()
    assert next(event for event in events if isinstance(event, ContextEvent)).window_tokens == window


async def test_a_tokenizer_beats_the_estimate():
    class Counting(Model):
        async def count_tokens(self, text):
            return len(text)

    events = []
    await agent(Counting([call("echo", text="x", times=3000)], "Done."), 3000, events)[0].run("Go.")
    assert any("Compacted" in event.message for event in events if isinstance(event, NoticeEvent))
    assert tokens.size(UserMessage((Text("x" * 3000),))) < 1000


async def two_turns_then_busy(failures):
    busy, events, transcript = ModelError("busy", transient=True, retry_after=0), [], Transcript()
    runner, budget = agent(ScriptedModel("One.", "Two.", *[busy] * failures, "The notes."), None, events)
    await runner.run("First.", transcript)
    await runner.run("Second.", transcript)
    return budget, Run(runner, transcript), events


async def test_a_summary_is_tried_again_briefly():
    budget, run, events = await two_turns_then_busy(2)
    await budget.compact(run)
    assert "The notes." in run.transcript.messages[-1].text and [event.type for event in events].count("retry") == 2


async def test_without_a_summary_the_older_turns_go_only_if_they_must():
    budget, run, events = await two_turns_then_busy(12)
    with pytest.raises(RunError, match="stays as it is"):
        await budget.compact(run)
    assert run.transcript.messages[-1].text == "Two." and [event.type for event in events].count("retry") == 4
    plan, action = await Compaction(run, 10_000, WorkingSet(10_000), lambda kept: None).to_fit(thorough=True)
    assert "User: First." in plan.summary and action == "dropped the older turns"


async def test_a_summary_that_runs_on_is_stopped():
    class Rambling:
        async def stream(self, request):
            for _ in range(1000):
                yield AssistantDelta("and so on ")
            raise AssertionError("it was read to the end")

    runner, budget = agent(Rambling(), 4000)
    transcript = Transcript([UserMessage((Text("First."),)), UserMessage((Text("Second."),)), AssistantMessage(())])
    await budget.compact(Run(runner, transcript))
    assert transcript.messages[-1].text.startswith("and so on")


async def test_a_long_prompt_does_not_make_every_turn_a_compaction():
    model = Model(*[[call("echo", text="x", times=1000)]] * 30, "Done.")
    await agent(model, 20_000)[0].run("word " * 8600)
    assert breaks(model.requests) <= 4 and len(model.summaries) <= 1


async def test_a_second_compaction_on_request_changes_nothing():
    model, events, transcript = Model("One.", "Two."), [], Transcript()
    runner, budget = agent(model, None, events)
    await runner.run("First.", transcript)
    await runner.run("Second.", transcript)
    await budget.compact(Run(runner, transcript))
    before = list(transcript.messages)
    await budget.compact(Run(runner, transcript))
    assert transcript.messages == before and events[-2].message == "There is nothing to compact."


async def test_many_images_and_then_a_smaller_window_still_fit():
    model, transcript, image = Model(*["Seen."] * 13), Transcript(), Image("image/png", "AAAA")
    for window in [20_000] * 12 + [5000]:
        await agent(model, window)[0].run(UserMessage((Text("Look."), image, image)), transcript)
        assert size(model.requests[-1]) <= window * 0.8 and model.requests[-1].messages[-1].parts[1:] == (image, image)


@pytest.mark.parametrize("damaged", [{"lasting": "todo"}, {"lasting": [], "text": "x"}, {"lasting": "todo", "text": 5}])
def test_a_damaged_lasting_receipt_leaves_the_one_before_it_in_force(damaged):
    messages = [UserMessage((Text("a"),), "notice", receipts=({"lasting": "todo", "text": "Old list"}, damaged))]
    assert [each.text for each in view.head(Transcript(messages), 1, view.CompactionPlan(0, 0))] == ["Old list"]
