"""This module lists the capabilities that the server announces to a client."""

COMMANDS = [
    "ask",
    "fix",
    "explain",
    "addTests",
    "doComment",
    "keep",
    "undo",
    "redo",
    "undone",
    "bringBack",
    "stop",
    "answer",
    "open",
    "comment",
    "sendComments",
    "dismiss",
    "codeReview",
    "commitMessage",
]

_ANY_FILE = {"filters": [{"scheme": "file", "pattern": {"glob": "**/*"}}]}

CAPABILITIES = {
    "positionEncoding": "utf-16",
    "textDocumentSync": {"openClose": True, "change": 2, "save": {"includeText": False}},
    "codeActionProvider": {"codeActionKinds": ["quickfix", "refactor"]},
    "codeLensProvider": {"resolveProvider": False},
    "executeCommandProvider": {"commands": [f"orca.{name}" for name in COMMANDS]},
    "workspace": {
        "workspaceFolders": {"supported": True, "changeNotifications": True},
        "fileOperations": dict.fromkeys(("didCreate", "didRename", "didDelete"), _ANY_FILE),
    },
    "experimental": {"orca": {"version": 1}},
}
