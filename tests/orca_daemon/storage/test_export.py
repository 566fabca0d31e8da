"""These tests cover the Markdown form of a session."""

from orca_daemon.storage.export import markdown


def test_each_attachment_is_named():
    attachments = [{"uri": "file:///a.py"}, {"label": "The user ran: ls", "text": "a.py"}, {"text": "pasted"}]
    text = markdown("Title", [{"type": "user", "steered": False, "text": "Go.", "attachments": attachments}])
    assert "attached: file:///a.py\nattached: The user ran: ls\nattached: text\n" in text
