"""This module splits a bash command line into all the commands and redirections that it holds. It does no I/O.

Only syntax on a short list is understood. tree-sitter accepts more than bash does and reads a few things differently,
so the text of each word, and the text between words, is checked here again.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from harness.kernel.frozen import frozen

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_CHARS = 20_000
_MAX_DEPTH = 100

_ODD_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff]|[^\S \t\n]")
_WITHIN_COMMAND = re.compile(r"(?:[ \t]++(?:\\\n)?)*+")
_BETWEEN_COMMANDS = re.compile(r"(?:[ \t]++(?:\\\n)?|\n)*+")
_BARE = re.compile(r"""(?:[^\s\\$`'"|&;<>()]|\\[^\n])++""")
_QUOTED = re.compile(r"""(?:[^\\$`"]|\\[^\n]|\$(?![\w{(\[@*#?$!\\=~^+-]))*+""")  # zsh expands `$=NAME` too
_PLAIN_EXPANSION = re.compile(r"\$(?:[A-Za-z_]\w*|[0-9?#@*$!])|\$\{[A-Za-z_]\w*(?:\[[0-9@]\])?\}", re.ASCII)
_OTHERWISE_IN_ZSH = re.compile(rb"\d?(?:[&>]+!|<\d*-\d*>)")
"""To zsh, which runs commands on macOS, `>!name` writes to `name`, and `<1-9>` is a pattern."""
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SIMPLE_TEST = re.compile(r"""\[(\[)? (?:! )?-[defnrswxzL] (?:[\w./-]+|"\$?[\w./-]+"|'[\w./-]+') \](?(1)\])""")
_KEYWORDS = {
    "coproc",
    "function",
    "select",
    "case",
    "esac",
    "if",
    "then",
    "elif",
    "else",
    "fi",
    "for",
    "while",
    "until",
}
_KEYWORDS |= {"do", "done", "in", "!", "{", "}", "[[", "]]"}
_STRUCTURE = {"program", "list", "pipeline", "subshell", "compound_statement", "redirected_statement", "do_group"}
_STRUCTURE |= {
    "negated_command",
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "variable_assignments",
}
_PUNCTUATION = {"&&", "||", "|", "|&", ";", "&", "(", ")", "\n", "$(", "<(", ">(", "`"} | _KEYWORDS - {"[[", "]]"}


@frozen
class Word:
    text: str
    """This is the word without its quotes if the word is literal, and otherwise the word as it was written."""
    is_literal: bool = True
    is_computed: bool = False
    """This is true if the word holds a variable or a command's output.

    A word that is neither computed nor literal is a pattern.
    """


@frozen
class Command:
    words: tuple[Word, ...]
    variables: tuple[str, ...] = ()
    """These are the names of the variables that are set for this command alone."""
    loops: tuple[tuple[str, tuple[Word, ...]], ...] = ()
    """This holds the variable and the values of each `for` loop around the command, outermost first."""


@dataclass(slots=True)
class Script:
    commands: list[Command] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    """These are the names of the variables that are set for the rest of the script."""
    assigned: list[str] = field(default_factory=list)
    """These variables are set by an assignment, or by a `for` loop inside another loop over the same variable."""
    has_loop: bool = False
    has_input: bool = False
    """This is true if a pipe or a redirection feeds some command in the script."""
    is_clear: bool = True
    """This is true if the whole line was understood. Otherwise the lists hold only the parts that could be parsed."""


def parse(line: str) -> Script:
    if len(line) > MAX_CHARS or _ODD_CHARACTER.search(line):
        return Script(is_clear=False)
    source = line.encode()
    root = _parser().parse(source).root_node
    reader = _Reader(source)
    reader.require(not root.has_error and not (source[: root.start_byte] + source[root.end_byte :]).strip())
    reader.statement(root, 0)
    return reader.script


@cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


class _Reader:
    def __init__(self, source: bytes) -> None:
        self.script = Script()
        self._source = source
        self._loops: list[tuple[str, tuple[Word, ...]]] = []

    def require(self, condition: object) -> bool:
        self.script.is_clear &= bool(condition)
        return bool(condition)

    def statement(self, node: "Node", depth: int) -> None:
        if not self.require(depth < _MAX_DEPTH):
            return
        kind = node.type
        self.script.has_loop |= kind in ("for_statement", "while_statement")
        self.script.has_input |= kind in ("pipeline", ">(")
        if kind == "command":
            self._command(node, depth)
        elif kind.endswith("_redirect"):
            self._redirect(node, depth)
        elif kind == "variable_assignment":
            self.script.variables.append(self._assignment(node, depth))
        elif kind == "declaration_command" and node.children[0].type == "export":
            self._export(node, depth)
        elif kind == "for_statement":
            self._loop(node, depth)
        elif kind == "comment":
            self.require(self._source[max(node.start_byte - 1, 0) : node.start_byte].strip() in (b"", b";"))
        elif not (kind == "test_command" and _SIMPLE_TEST.fullmatch(self._text(node))):
            self.require(kind in _STRUCTURE if node.is_named else kind in _PUNCTUATION)
            self._statements(node, depth)

    def _statements(self, node: "Node", depth: int) -> None:
        dash = self._lost_dash(node)
        self._check_gaps(node, _WITHIN_COMMAND if node.type == "redirected_statement" else _BETWEEN_COMMANDS, dash)
        for child in node.children:
            self.statement(child, depth + 1)
            if child.end_byte == dash and self.script.is_clear:
                last = self.script.commands.pop()
                self.script.commands.append(replace(last, words=(*last.words, Word("-"))))

    def _lost_dash(self, node: "Node") -> int | None:
        """Returns the end offset of a command whose final `-` tree-sitter dropped, as it does in `python - <<EOF`.

        Returns None if `node` has no such command.
        """
        if node.type != "redirected_statement":
            return None
        last = node.children[0]
        while last.type in ("list", "pipeline"):
            last = last.children[-1]
        return last.end_byte if last.type == "command" and self._source.startswith(b" - <<", last.end_byte) else None

    def _command(self, node: "Node", depth: int) -> None:
        self._check_gaps(node, _WITHIN_COMMAND)
        words, variables, end = list[Word](), list[str](), -1
        for child in node.children:
            if child.type == "variable_assignment":
                variables.append(self._assignment(child, depth))
            elif child.type.endswith("_redirect"):
                self._redirect(child, depth)
            else:
                self.require(child.start_byte > end)  # to bash, words that touch are one word
                words.append(self._word(child, depth + 1))
            end = child.end_byte
        if self.require(words and words[0].text not in _KEYWORDS and not re.match(r"\w+(\[|\+?=)", words[0].text)):
            self.script.commands.append(Command(tuple(words), tuple(variables), tuple(self._loops)))

    def _assignment(self, node: "Node", depth: int) -> str:
        self._check_gaps(node, re.compile(""))
        name, *rest = node.children
        self.require(_NAME.fullmatch(self._text(name)))
        self.script.assigned.append(self._text(name))
        for value in rest[1:]:
            self._word(value, depth + 1)
        return self._text(name)

    def _export(self, node: "Node", depth: int) -> None:
        self._check_gaps(node, _WITHIN_COMMAND)
        self.require(node.named_children and all(a.end_byte < b.start_byte for a, b in pairwise(node.children)))
        for child in node.children[1:]:
            if self.require(child.type == "variable_assignment"):
                # The name is stored in capitals, so that it is not taken for a variable that only the script reads.
                self.script.variables.append(self._assignment(child, depth).upper())
            else:
                self._word(child, depth + 1)

    def _loop(self, node: "Node", depth: int) -> None:
        self._check_gaps(node, _BETWEEN_COMMANDS)
        name, values = "", []
        for index, child in enumerate(node.children):
            if child.type == "variable_name":
                self.script.variables.append(name := self._text(child))
                if name in dict(self._loops):
                    self.script.assigned.append(name)
            elif node.field_name_for_child(index) == "value":
                values.append(self._word(child, depth + 1))
            else:
                self.require(child.type != "select")
                self._loops.append((name, tuple(values)))
                self.statement(child, depth + 1)
                self._loops.pop()

    def _redirect(self, node: "Node", depth: int) -> None:
        self.script.has_input |= any(child.type.startswith("<") for child in node.children)
        for child in node.children:
            self.require(child.type != "file_descriptor" or re.fullmatch("[0-9]", self._text(child)))
        if node.type == "heredoc_redirect":
            return self._heredoc(node, depth)
        self._check_gaps(node, _WITHIN_COMMAND)
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = [self._word(child, depth + 1) for child in node.named_children if child.type != "file_descriptor"]
        expected_count = 0 if operator.endswith("-") else 1
        # Words after the target belong to the command, but tree-sitter puts them here.
        if not self.require(len(targets) == expected_count) or not targets or operator == "<<<":
            return None
        if not (operator.endswith("&") and re.fullmatch("[0-9]", targets[0].text)):
            # Bash expands the word after `>&` a second time, and so runs what was quoted in it.
            self.require(operator != ">&" or re.fullmatch(r"[\w./]+", targets[0].text))
            self.require(not _OTHERWISE_IN_ZSH.match(self._source, node.children[0].start_byte))
            self.require(operator in ("<", ">", ">>", ">|", "&>", "&>>", ">&"))
            (self.script.reads if operator == "<" else self.script.writes).append(targets[0])
        return None

    def _heredoc(self, node: "Node", depth: int) -> None:
        """Reads a here-document, and the commands and redirections that follow on its opening line.

        The document is understood only if it is plain text, and bash would find its end where tree-sitter did.
        """
        parts = {child.type: child for child in node.children}
        if not self.require(parts.keys() >= {"<<", "heredoc_start", "heredoc_end"}):
            return
        start, end = parts["heredoc_start"], parts["heredoc_end"]
        opening = re.fullmatch(r"""(['"]?)(\w+)\1""", self._text(start))
        _, _, body = self._source[start.end_byte : end.start_byte].decode(errors="replace").partition("\n")
        if self.require(opening) and opening:
            is_whole_line = body[-1:] in ("", "\n") and self._source[end.end_byte : end.end_byte + 1] in (b"", b"\n")
            self.require(is_whole_line and self._text(end) == opening[2])
            # Within `$(...)`, a line that only starts with the delimiter can end the text too.
            self.require(not re.search(rf"^{opening[2]}(?:$|.*\))", body, re.MULTILINE))
            self.require(opening[1] or not re.search(r"[`\\]|\$[({\[]", body))
        position, line_end = start.end_byte, self._source.find(b"\n", start.end_byte)
        for child in node.children:
            if child.start_byte >= start.end_byte and not child.type.startswith("heredoc_"):
                self.require(not self._source[position : child.start_byte].strip() and child.end_byte <= line_end)
                self.statement(child, depth + 1)
                position = child.end_byte
        self.require(not self._source[position:line_end].strip())

    def _word(self, node: "Node", depth: int) -> Word:
        kind, text = node.type, self._text(node)
        computed = Word(text, is_literal=False, is_computed=True)
        if not self.require(depth < _MAX_DEPTH):
            return computed
        if kind in ("word", "number") and not node.children:
            self.require(_BARE.fullmatch(text))
            is_pattern = re.search(r"[*?\[{]|^~|[=:]~", re.sub(r"\\.", "_", text))
            return Word(text, is_literal=False) if is_pattern else Word(re.sub(r"\\(.)", r"\1", text))
        if kind == "raw_string":
            return Word(text[1:-1])
        if kind == "string":
            return self._string(node, depth)
        if kind in ("concatenation", "command_name"):
            self._check_gaps(node, re.compile(""))
            parts = [self._word(child, depth + 1) for child in node.children]
            if all(part.is_literal for part in parts):
                return Word("".join(part.text for part in parts))
            return Word(text, is_literal=False, is_computed=any(part.is_computed for part in parts))
        if kind in ("command_substitution", "process_substitution"):
            is_backquoted = text.lstrip().startswith("`")
            self.require(not re.search(r"[\\#'\"`]", text.strip()[1:-1]) if is_backquoted else "((" not in text[:4])
            self._statements(node, depth)
        else:
            self.require(_PLAIN_EXPANSION.fullmatch(text.lstrip(" ")))
            for child in node.named_children:  # so that a deny rule sees into what is not understood
                if child.children and not _PLAIN_EXPANSION.fullmatch(text.lstrip(" ")):
                    self._word(child, depth + 1)
        return computed

    def _string(self, node: "Node", depth: int) -> Word:
        inner = [child for child in node.named_children if child.type != "string_content"]
        position = node.start_byte + 1
        for child in inner:
            self.require(_QUOTED.fullmatch(self._source[position : child.start_byte].decode(errors="replace")))
            self.require(self._source[child.start_byte - 1 : child.start_byte] != b"$")
            self._word(child, depth + 1)
            position = child.end_byte
        rest = self._source[position : node.end_byte - 1].decode(errors="replace")
        self.require(_QUOTED.fullmatch(rest))
        if inner:
            return Word(self._text(node), is_literal=False, is_computed=True)
        return Word(re.sub(r'\\([\\$`"])', r"\1", rest))

    def _check_gaps(self, node: "Node", allowed: re.Pattern[str], dash: int | None = None) -> None:
        position = node.start_byte
        for child in node.children:
            gap = self._source[position : child.start_byte].decode(errors="replace")
            self.require(gap == " - " if position == dash else allowed.fullmatch(gap))
            position = child.end_byte
        if node.children:
            self.require(allowed.fullmatch(self._source[position : node.end_byte].decode(errors="replace")))

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")
