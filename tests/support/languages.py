"""This module has small projects for real language servers. In each project, `total` is defined in one file and used in
two others.
"""

import os
from dataclasses import dataclass

import editors
from support.model_server import edit, tool


@dataclass(frozen=True)
class Sample:
    shop: str
    cart: str
    report: str
    files: dict
    good: str
    bad: str
    """This text causes a type error when it replaces `good` in the file `shop`."""

    def write(self, sandbox):
        for name, text in self.files.items():
            sandbox.write(name, text)

    def toggles(self, count):
        """Returns a read of `shop`, followed by `count` pairs of edits that make the type error and then mend it."""
        pair = edit(self.shop, self.good, self.bad), edit(self.shop, self.bad, self.good)
        return [tool("read_file", path=self.shop), *pair * count]


PYTHON = Sample(
    "shop.py",
    "cart.py",
    "report.py",
    {
        "shop.py": "def total(price: int) -> int:\n    return price * 2\n\n\nclass Till:\n    def count(self) -> int:\n"
        "        return 1\n\n\nclass Shelf:\n    def count(self) -> int:\n        return 2\n",
        "cart.py": 'from shop import total\r\n\r\nprint("🛒", total(1))  # the total\r\n',
        "report.py": "import shop\n\nold: str = shop.total(2)\nprint(shop.Till().count())\n",
        "pyrightconfig.json": '{"typeCheckingMode": "standard"}',
    },
    "price * 2",
    '"text"',
)
TYPESCRIPT = Sample(
    "shop.ts",
    "cart.ts",
    "report.ts",
    {
        "shop.ts": "export function total(price: number): number {\n  return price * 2;\n}\n\n"
        "export class Till {\n  count(): number {\n    return 1;\n  }\n}\n"
        "export class Shelf {\n  count(): number {\n    return 2;\n  }\n}\n",
        "cart.ts": 'import { total } from "./shop";\r\n\r\nconsole.log("🛒", total(1)); // the total\r\n',
        "report.ts": 'import * as shop from "./shop";\n\nconst old: string = shop.total(2);\n'
        "new shop.Till().count();\n",
        "tsconfig.json": '{"compilerOptions": {"strict": true}}',
    },
    "price * 2",
    '"text"',
)
RENAME = tool("rename_symbol", name="total", new_name="amount")


def with_servers(path):
    return os.pathsep.join([path, *map(str, editors.language_servers())])


def problems_told(request):
    """Returns the rows of the notice of new problems that ends `request`, or an empty list if the request ends with
    something else.
    """
    text = request["messages"][-1]["content"]
    return text.split("\n")[1:] if text.startswith("[New problems") else []
