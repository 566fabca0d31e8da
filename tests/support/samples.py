"""This module packs a folder of stored state into one JSON file, which can hold git repositories and empty folders."""

import base64
import json

_PLACE = b"/FOLDER"


def pack(folder, names, file):
    """Packs the subfolders `names` of `folder` into the new JSON file `file`. Text stays readable, and the path of
    `folder` in the text is replaced with a placeholder.
    """
    packed = {}
    for path in sorted(each for name in names for each in (folder / name).rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_dir():
            packed[name] = None
        elif (data := path.read_bytes()).isascii() and b"\0" not in data:
            packed[name] = data.replace(bytes(folder), _PLACE).decode()
        else:
            assert bytes(folder) not in data, name
            packed[name] = {"base64": base64.b64encode(data).decode()}
    file.parent.mkdir(exist_ok=True)
    with file.open("x") as new:
        json.dump(packed, new, indent=0)


def unpack(file, folder):
    for name, held in json.loads(file.read_bytes()).items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if held is None:
            path.mkdir(exist_ok=True)
        elif isinstance(held, str):
            path.write_bytes(held.encode().replace(_PLACE, bytes(folder)))
        else:
            path.write_bytes(base64.b64decode(held["base64"]))
