"""This module defines the params and results of the `orca/comment/*` methods."""

from typing import Annotated, Literal

from pydantic import Field

from orca_daemon.protocol.base import Wire
from orca_daemon.protocol.lsp import Range
from orca_daemon.protocol.orca import MAX_PROMPT_CHARS, SessionRef

CommentId = Annotated[str, Field(pattern=r"^[0-9]{1,18}$")]


class Comment(Wire):
    comment_id: str
    """This is a small number, by which the user and the model name the comment too."""
    uri: str
    range: Range
    """This range covers whole lines, without the last one's ending."""
    text: str
    shown_text: str
    """This is `text`, ready to show."""
    author: Literal["user", "agent"]
    status: Literal["waiting", "sent", "answered"]
    """A comment is `waiting` until it is sent, and `answered` once its run has ended with a reply. Without one, it
    waits again.
    """
    status_label: str
    """These few words say how the comment stands, such as "not sent" or "answered, lines changed"."""
    place: str
    """This names the file and the line, as in `src/a.py:12`."""
    lines_changed: bool
    """This is true if the comment has been sent, and its lines have changed since."""
    reply: str | None
    """This is the model's reply, ready to show."""


class CommentList(Wire):
    comments: list[Comment]
    """They are ordered by file and line."""


class AddCommentParams(SessionRef):
    uri: str
    range: Range
    text: str


class AddedComment(Wire):
    comment_id: str


class EditCommentParams(SessionRef):
    comment_id: CommentId
    text: str


class RemoveCommentsParams(SessionRef):
    comment_ids: list[CommentId] | None = None
    """If this is left out, all comments that are answered are removed."""


class SendCommentsParams(SessionRef):
    comment_ids: list[CommentId] | None = None
    """If this is left out, all of the user's comments that are waiting are sent. To fix a finding, name it."""
    text: str = Field(default="", max_length=MAX_PROMPT_CHARS)
    """This is what the user has to say about all of them."""


class CommitMessage(Wire):
    message: str
    about: str
    """This sentence says which work the message describes."""
    root_uri: str
    """This is the project's folder, by which a client finds the repository."""
