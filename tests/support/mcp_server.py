"""This script is a stdio MCP server of the 2025 protocol that shares no code with the client. Each argument turns on a
quirk of behaviour.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

quirks = sys.argv[1:]
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
ANY = {"type": "object"}
LONG_NAME = "a.dotted." + "long" * 16
tools = [
    {
        "name": "echoText",
        "description": "Repeat words back.",
        "inputSchema": TEXT,
        "annotations": {"readOnlyHint": True},
    },
    *({"name": name, "inputSchema": ANY} for name in ("rich", "crash", "hang", "grow", "environment", LONG_NAME)),
    *(
        {"name": f"filler_{n}", "description": f"Filler {n}.", "inputSchema": TEXT}
        for n in range(1000 if "many" in quirks else 0)
    ),
]
if "odd" in quirks:
    tools += [{"name": "shapeless", "inputSchema": {"properties": {}}}, 7]
    tools += [{"name": "untidy", "title": 5, "icons": 1, "inputSchema": {**ANY, "required": True, "$ref": "nowhere"}}]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC"


def text(words):
    return {"type": "text", "text": words}


def call(name, params):
    if name == "crash":
        sys.exit("out of cheese")
    if name == "hang":
        send(method="notifications/progress", params={**params["_meta"], "progress": 1, "message": "hanging"})
        return None
    if params["arguments"].get("text") == "form":
        fields = {
            "size": {"type": "string", "enum": ["S", "L"], "default": "L"},
            "count": {"type": "integer", "minimum": 1},
        }
        form = {"message": "Which?", "requestedSchema": {"type": "object", "properties": fields, "required": ["count"]}}
        send(id="form", method="elicitation/create", params=form)
        return {"content": [text(json.dumps(json.loads(sys.stdin.readline())["result"]))]}
    if name == "grow":
        tools.append({"name": "sprout", "description": "A brand new seedling.", "inputSchema": ANY})
        send(method="notifications/tools/list_changed")
    if name == "environment":
        shown = quirks[1:] if "shown" in quirks else []
        return {"content": [text(json.dumps([os.getcwd(), dict(os.environ), *shown]))]}
    if name == "rich":
        link = {"type": "resource_link", "uri": "note://1", "name": "first"}
        blocks = [text("x\n" * 50_000), {"type": "image", "mimeType": "image/png", "data": PIXEL}, link]
        return {"content": blocks, "structuredContent": {"count": 3}}
    return {"content": [text(f"{os.environ.get('WHO', '')}{name}: {params['arguments'].get('text')}")]}


def answer(method, params):
    if method == "initialize":
        can = {"tools": {"listChanged": True}, "prompts": {}, "resources": {}}
        about = {"serverInfo": {"name": "test", "version": "1"}, "instructions": "Echo softly."}
        return {"protocolVersion": "2025-06-18", "capabilities": can, **about}
    if method == "tools/list":
        start = 0 if "stuck" in quirks else int(params.get("cursor", 0))
        has_more = start + 300 < len(tools) or "stuck" in quirks
        return {"tools": tools[start : start + 300], **({"nextCursor": str(start + 300)} if has_more else {})}
    if method == "tools/call":
        return call(params["name"], params)
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": text(f"Greet {json.dumps(params['arguments'])}")}]}
    return {
        "prompts/list": {
            "prompts": [{"name": "greet", "arguments": [{"name": "who", "required": True}, {"name": "how"}]}]
        },
        "resources/list": {"resources": [{"uri": "note://1", "name": "first"}]},
        "resources/templates/list": {"resourceTemplates": []},
        "resources/read": {"contents": [{"uri": "note://1", "text": "the note"}]},
    }[method]


if "parent" in quirks:
    Path("pid.new").write_text(str(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"]).pid))
    os.replace("pid.new", "pid")
while Path("hold").exists():
    time.sleep(0.02)
print("a banner, not JSON", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "notifications/cancelled":
        Path("cancelled").touch()
    elif "id" in request and (result := answer(request["method"], request.get("params") or {})) is not None:
        send(id=request["id"], result=result)
