"""These tests cover the requests with which a client guides a user through setting up a model."""

import codecs

import pytest

from support.editor import Editor

COMMENTED = '# mine\nMode = "edit"  # all day\nmodel = "old"  # the cheap one\n\n[request]\ntemperature = 0.2\n'


def test_models_come_from_the_server_with_what_it_says_of_them(sandbox, model):
    model.pages["/v1/models"] = {
        "data": [
            {"id": "a", "name": "A", "context_length": 8192, "pricing": {"prompt": "0.000003", "completion": "-1"}},
            {"id": "no tools", "supported_parameters": ["temperature"]},
            {"id": 7},
            "junk",
            {"id": "b"},
        ]
    }
    listed = Editor(sandbox, flags=[]).request("orca/model/list", baseUrl=model.url)
    first, second = listed["models"]
    assert (first["name"], first["windowTokens"], first["inputPrice"], first["outputPrice"]) == ("A", 8192, 3, None)
    assert (second["id"], listed["problem"]) == ("b", None)
    assert {"openai", "local"} <= {provider["id"] for provider in listed["providers"]}


def test_a_server_without_a_list_is_a_problem_and_not_an_error(sandbox):
    listed = Editor(sandbox).request("orca/model/list")
    assert listed["models"] == [] and "404" in listed["problem"]


def test_a_key_shows_as_set_and_is_never_listed(sandbox):
    del sandbox.env["OPENAI_API_KEY"]
    editor = Editor(sandbox, flags=[])

    def openai():
        return next(each for each in editor.request("orca/provider/list")["providers"] if each["id"] == "openai")

    assert not openai()["hasKey"] and "OPENAI_API_KEY" in editor.request("orca/model/list")["problem"]
    editor.request("orca/auth/set", provider="openai", key="sk-given-0123456789")
    assert openai()["hasKey"] and "sk-given" not in str(openai())


def test_a_saved_choice_makes_the_daemon_ready(sandbox, model):
    editor = Editor(sandbox, flags=[])
    assert not editor.request("orca/status")["ready"]
    assert editor.orca("config/set", baseUrl=model.url, model="picked")["overridden"] == []
    editor.prompt()
    assert model.requests[0]["model"] == "picked"
    assert Editor(sandbox, flags=[]).request("orca/status")["model"] == "picked"


@pytest.mark.parametrize(("mark", "ending"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
def test_only_the_value_changes_in_the_file(sandbox, mark, ending):
    sandbox.configure(mark + COMMENTED.replace("\n", ending).encode())
    Editor(sandbox, flags=[]).request("orca/config/set", model='new "one"')
    wanted = COMMENTED.replace('"old"', r'"new \"one\""').replace("\n", ending)
    assert (sandbox.home / "config.toml").read_bytes() == mark + wanted.encode()


def test_another_provider_drops_the_model_and_keeps_its_comment(sandbox):
    kept = sandbox.write("dotfiles/orca.toml", COMMENTED)
    (sandbox.home / "config.toml").symlink_to(kept)
    editor = Editor(sandbox, flags=[], mode=None)
    editor.request("orca/config/set", provider="local")
    status = editor.request("orca/status")
    assert (status["provider"], status["model"], status["mode"]) == ("local", None, "edit")
    assert "the cheap one" in kept.read_text() and (sandbox.home / "config.toml").is_symlink()


@pytest.mark.parametrize(
    ("stored", "params", "named"),
    [("model = ", {"model": "m"}, "config.toml"), (COMMENTED, {"baseUrl": "localhost"}, "base_url")],
)
def test_a_refusal_leaves_the_file_alone(sandbox, stored, params, named):
    sandbox.configure(stored)
    assert named in Editor(sandbox, flags=[]).refusal("orca/config/set", **params)["message"]
    assert (sandbox.home / "config.toml").read_text() == stored


@pytest.mark.parametrize(
    ("choice", "named"), [({"model": ""}, "No model"), ({"provider": "anthropic", "model": "m"}, "ANTHROPIC_API_KEY")]
)
def test_a_choice_that_a_session_cannot_use_is_not_saved(sandbox, choice, named):
    sandbox.configure(COMMENTED)
    editor = Editor(sandbox, flags=[])
    assert named in editor.refusal("orca/config/set", **editor.request("orca/session/new"), **choice)["message"]
    assert (sandbox.home / "config.toml").read_text() == COMMENTED


def test_a_choice_that_loses_to_a_flag_is_named(sandbox):
    assert Editor(sandbox).request("orca/config/set", model="other")["overridden"] == ["model"]


def test_mirrored_trust_does_not_cover_settings_that_changed_since(sandbox):
    editor, folder = Editor(sandbox, mode=None), sandbox.project.as_uri()
    sandbox.write(".orca/config.toml", 'mode = "edit"')
    editor.request("orca/workspace/trust", uri=folder, trusted=True, onlyIfNew=True)
    assert editor.request("orca/status")["mode"] == "edit"
    sandbox.write(".orca/config.toml", 'mode = "auto"')
    editor.request("orca/workspace/trust", uri=folder, trusted=True, onlyIfNew=True)
    assert editor.request("orca/status")["mode"] == "ask"
