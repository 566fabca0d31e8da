import asyncio
import json
import random
from contextlib import asynccontextmanager

import pytest
import trustme
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from harness.environment import Environment
from orca_daemon.fleet import link as link_module
from orca_daemon.fleet.link import WorkerLink
from orca_daemon.fleet.link_peer import LinkPeer
from orca_daemon.fleet.listener import Listener, ListenOptions
from orca_daemon.fleet.worker import _Dialler
from support.daemon import eventually, is_running
from support.fleet import Relay
from support.model_server import tool


@asynccontextmanager
async def runner(first_patience=30, **listening):
    listener, link = Listener(), WorkerLink(30, first_patience)
    async with listener.open(ListenOptions(**listening)):
        try:
            yield listener.url, listener.admit(link), link
        finally:
            link.end()


def dial(url, token):
    return connect(url, additional_headers={"Authorization": f"Bearer {token}"}, proxy=None)


def relayed(url, allowance):
    relay = Relay(int(url.rpartition(":")[2]), allowance)
    return relay, f"ws://127.0.0.1:{relay.port}"


async def test_links_cut_at_any_byte_lose_and_double_nothing(monkeypatch):
    monkeypatch.setattr("orca_daemon.fleet.worker._FIRST_PAUSE", 0)
    monkeypatch.setattr(link_module, "_ACK_BYTES", 500)
    chance, count = random.Random(1), 2000
    async with runner() as (url, token, near):
        relay, through = relayed(url, lambda: chance.randrange(100, 6000))
        far = WorkerLink(30, 30)
        got = {near: asyncio.Queue(), far: asyncio.Queue()}
        near.on_message, far.on_message = got[near].put_nowait, got[far].put_nowait
        dialling = asyncio.create_task(_Dialler(through, token, False, Environment.of_process()).keep_up(far))
        for number in range(count):
            near.send({"n": number})
            far.send({"n": number})
            await asyncio.sleep(0)
        for queue in got.values():
            assert [(await queue.get())["n"] for _ in range(count)] == list(range(count))
        assert relay.links > 10 and len(near._outbox) < count // 2
        far.end()
        await dialling
        relay.close()
    assert all(queue.empty() for queue in got.values())


async def test_a_wrong_an_expired_and_a_second_use_of_a_token_are_refused():
    async with runner(first_patience=0.01) as (url, token, link):
        assert "no connection" in await link.ended
        for given in (token, "wrong", ""):
            with pytest.raises(InvalidStatus, match="401"):
                await dial(url, given)
    async with runner() as (url, token, link), dial(url, token) as first, dial(url, token) as second:
        await first.send(json.dumps({"version": 1, "id": "first", "ack": 0}))
        await link.joined
        await second.send(json.dumps({"version": 1, "id": "second", "ack": 0}))
        await second.wait_closed()
        link.send({"method": "still"})
        assert second.close_reason == "the token is in use" and "still" in [await first.recv() for _ in "12"][1]


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        ("x" * 1001, "a message had more than"),
        ("[1]", "not a JSON object"),
        ('{"seq": 2}', "message 1 is missing"),
        ('{"ack": 9}', "never sent"),
        ('{"seq": 1}', "wrong shape"),
    ],
    ids=lambda value: value[:12],
)
async def test_an_oversized_or_bad_frame_ends_the_link(monkeypatch, frame, reason):
    monkeypatch.setitem(link_module.SOCKET_OPTIONS, "max_size", 1000)
    async with runner() as (url, token, link), dial(url, token) as socket:
        LinkPeer(link)
        await socket.send(json.dumps({"version": 1, "id": "a", "ack": 0}))
        await socket.recv()
        await socket.send(frame)
        assert reason in await link.ended
        with pytest.raises(ConnectionClosed):
            await socket.recv()


async def test_a_worker_speaks_as_to_an_editor_over_tls_and_hides_its_token(sandbox):
    authority, pem, asked, seen = trustme.CA(), sandbox.folder / "runner.pem", [], []
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)

    async def approve(method, params):
        asked.append((method, params["preview"]["command"]))
        return {"decision": "once"}

    async with runner(certificate=str(pem)) as (url, token, link):
        sandbox.env["ORCA_WORKER_TOKEN"] = token
        refused = await asyncio.to_thread(sandbox.command, "worker", "--connect", url)
        assert refused.returncode == 1 and "certificate verify failed" in refused.stderr
        sandbox.env["ORCA_WORKER_CA"] = authority.cert_pem.bytes().decode()
        worker = sandbox.spawn("worker", "--connect", url, *sandbox.flags)
        peer = LinkPeer(link, answer=approve, take=lambda method, params: seen.append(params.get("event")))
        await peer.request("initialize", answers={"approval": True})
        session = await peer.request("orca/session/new")
        sandbox.write("leak", token)
        sandbox.model.play(tool("shell", command="env; cat leak"))
        end = await peer.request("orca/session/prompt", **session, text="Go.")
        assert end == seen[-1] and end["status"] == "completed" and asked == [("orca/approval", "env; cat leak")]
        assert "ORCA_WORKER_TOKEN" not in sandbox.model.sent() and token not in json.dumps(seen)
        for method, words in [
            ("orca/session/new", "one session"),
            ("nope", "unknown"),
            ("orca/session/open", "sessionId"),
        ]:
            with pytest.raises(Exception, match=words):
                await peer.request(method)
    assert await asyncio.to_thread(worker.wait, 20) == 0


async def test_a_worker_whose_runner_stays_away_stops_its_children_and_exits(sandbox):
    async with runner() as (url, token, link):
        relay, through = relayed(url, lambda: 10**9)
        sandbox.env["ORCA_WORKER_TOKEN"] = token
        worker = sandbox.spawn("worker", "--connect", through, "--patience", "1", "--mode", "auto", *sandbox.flags)
        peer, pid = LinkPeer(link), sandbox.project / "pid"
        await peer.request("initialize")
        sandbox.model.play(tool("shell", command="echo $$ >pid; exec sleep 60"))
        await peer.request("orca/session/steer", **await peer.request("orca/session/new"), text="Go.")
        await asyncio.to_thread(eventually, lambda: pid.exists() and pid.read_text())
        relay.close()
        link._socket.transport.abort()
        assert await asyncio.to_thread(worker.wait, 20) == 1 and not is_running(int(pid.read_text()))


@pytest.mark.parametrize(
    ("url", "words"), [("ws://runner.invalid", "needs TLS"), ("http://localhost", "not an address")]
)
def test_an_address_without_tls_is_refused_before_dialling(sandbox, url, words):
    done = sandbox.command("worker", "--connect", url, "--token-stdin", input="token\n")
    assert done.returncode == 2 and words in done.stderr
