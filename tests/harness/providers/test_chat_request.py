import json

import pytest

from harness.kernel import (
    AssistantMessage,
    Call,
    Image,
    Reasoning,
    Request,
    Text,
    ToolMessage,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from harness.providers import chat_request

PICTURE = Image("image/png", "AAAA")


def user(text, kind="prompt"):
    return UserMessage((Text(text),), kind)


def turn(*results, name="t"):
    ids = [f"{name}{n}" for n in range(len(results))]
    calls = AssistantMessage(tuple(Call(call_id, "read", {"p": "é"}) for call_id in ids))
    return [calls, *(ToolMessage(call_id, "read", result) for call_id, result in zip(ids, results, strict=True))]


def encode(messages):
    request = Request("Be brief.", messages, [ToolSpec("read", "Reads.", {"type": "object"})])
    return chat_request.encode_request(request, {"model": "m"}, "here")[0]


def wire(*messages):
    return json.loads(encode(messages).decode())["messages"][1:]


def test_the_body():
    call = {"id": "t0", "type": "function", "function": {"name": "read", "arguments": '{"p":"é"}'}}
    spec = {"name": "read", "description": "Reads.", "parameters": {"type": "object"}}
    assert json.loads(encode([user("Go."), *turn(ToolResult("text", display={"for": "the user"}))])) == {
        "model": "m",
        "tools": [{"type": "function", "function": spec}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "t0", "content": "text"},
        ],
    }


def test_no_tools_and_no_system_prompt_are_left_out():
    body, _ = chat_request.encode_request(Request("", [user("Go.")]), {"model": "m"}, "here")
    assert json.loads(body) == {"model": "m", "messages": [{"role": "user", "content": "Go."}]}


def test_each_body_starts_with_the_bytes_of_the_one_before():
    messages = [user("Go.")]
    for added in [
        turn(ToolResult("a", images=(PICTURE,)), ToolResult("b"), name="a"),
        [*turn(ToolResult("c"), name="b"), user("A file changed.", "notice")],
        [AssistantMessage((Text("Done."),)), user("More.")],
    ]:
        before = encode(messages).removesuffix(b"]}")
        messages += added
        assert encode(messages).startswith(before)


def test_a_message_is_encoded_once(monkeypatch):
    messages, dumped, dump = [user("Go."), *turn(ToolResult("a")), user("More.")], [], chat_request.dump
    first = encode(messages)
    monkeypatch.setattr(chat_request, "dump", lambda value: dumped.append(value.get("role")) or dump(value))
    assert encode(messages) == first
    assert dumped == ["system"]


def test_notices_travel_in_one_user_message():
    assert wire(user("Go."), user("A file changed.", "notice"), user("Also.", "steer")) == [
        {"role": "user", "content": "Go.\n\nA file changed.\n\nAlso."}
    ]


@pytest.mark.parametrize("parts", [(), (Text(" \n"),), (Reasoning("Hm."),)])
def test_an_empty_turn_is_left_out_and_roles_still_alternate(parts):
    assert wire(user("Go."), AssistantMessage(parts), user("Well?")) == [{"role": "user", "content": "Go.\n\nWell?"}]


def test_nothing_that_servers_require_is_empty():
    prompt, answer, result = wire(
        user(""), AssistantMessage((Call("c", "", {}),)), ToolMessage("c", "", ToolResult(""))
    )
    assert prompt["content"] and answer["tool_calls"][0]["function"]["name"] and result["content"]


def test_lone_surrogates_become_valid_text():
    call = AssistantMessage((Text("b\ud83d"), Call("c", "read", {"p": "\udcff"})))
    sent = wire(user("a\udc80"), call, ToolMessage("c", "read", ToolResult("caf\udce9")))
    assert [message["content"] for message in sent] == ["a?", "b?", "caf?"]
    assert json.loads(sent[1]["tool_calls"][0]["function"]["arguments"]) == {"p": "?"}


def test_images_from_results_follow_the_whole_batch():
    sent = wire(UserMessage((Text("Look."), PICTURE)), *turn(ToolResult("a", images=(PICTURE,)), ToolResult("b")))
    assert [message["role"] for message in sent] == ["user", "assistant", "tool", "tool", "user"]
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert sent[0]["content"] == [{"type": "text", "text": "Look."}, picture]
    assert sent[-1]["content"] == [{"type": "text", "text": "Images from call t0:"}, picture]
