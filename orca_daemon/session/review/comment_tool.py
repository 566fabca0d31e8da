"""This module has the tool with which the model leaves a comment on lines."""

from typing import ClassVar

from pydantic import Field

from harness.kernel import RunError, ToolContext, ToolError, ToolResult
from harness.tools.base import Arguments, WorkspaceTool
from harness.workspace import Workspace
from orca_daemon.common.errors import UsageError
from orca_daemon.session.review.comments import Comments


class CommentArguments(Arguments):
    path: str
    line: int = Field(ge=1, description="In the file as it is now")
    text: str = Field(min_length=1, max_length=4000)
    end_line: int = Field(0, ge=0)


class LeaveComment(WorkspaceTool[CommentArguments]):
    name = "comment"
    verb = "Comment"
    description = "Leave a review comment on a line of a file, for the user to fix or dismiss."
    arguments = CommentArguments
    read_only = True
    deferred = True
    other_names: ClassVar = {
        "path": "file file_path filename",
        "line": "start_line line_number",
        "text": "body comment message",
        "": "severity priority side",
    }

    def __init__(self, workspace: Workspace, comments: Comments) -> None:
        super().__init__(workspace)
        self._comments = comments

    def path_read(self, arguments: CommentArguments) -> str:
        return arguments.path

    async def execute(self, arguments: CommentArguments, context: ToolContext) -> ToolResult:
        path, first = self.workspace.resolve(arguments.path), arguments.line - 1
        try:
            added = await self._comments.add("agent", path, first, max(first, arguments.end_line - 1), arguments.text)
        except (UsageError, RunError) as error:
            raise ToolError(str(error)) from None
        line = added.place.lines[0].strip()[:200]
        return ToolResult(f"Commented on {self._comments.label(added)}: {line}", receipts=({"comment": added.id},))
