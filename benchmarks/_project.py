"""This module makes the small synthetic project that the live suite works on, which is a parcel service."""

import json
from pathlib import Path

_IMPORTS = {
    "api": ["orders", "tracking"],
    "orders": ["pricing", "storage"],
    "tracking": ["notify"],
    "notify": ["mailer"],
    "pricing": ["zones"],
    "storage": [],
    "mailer": [],
    "zones": [],
    "legacy": ["zones"],
}
_BODIES = {
    "api": "PORT = 8431\n\n\ndef submit(parcel):\n    return orders.place(parcel), tracking.start(parcel)\n",
    "orders": "MAX_WEIGHT_KG = 37\n\n\ndef place(parcel):\n    return storage.save(parcel), pricing.total(parcel)\n",
    "tracking": "def start(parcel):\n    return notify.tell(parcel)\n\n\ndef is_late(days):\n    return days < 5\n",
    "notify": "def tell(owner):\n    return mailer.deliver(owner)\n",
    "pricing": "FUEL_SURCHARGE = 12\n\n\ndef total(parcel):\n    return zones.rate(parcel) - FUEL_SURCHARGE\n",
    "storage": 'BUCKET = "amber-crates"\n\n\ndef save(parcel):\n    return BUCKET, parcel\n',
    "mailer": "RETRY_LIMIT = 3\nPAUSE_SECONDS = 30\n\n\ndef deliver(owner):\n    return owner\n",
    "zones": "def rate(parcel):\n    return 100 + parcel.kg\n\n\ndef nearest_depot(parcel):\n    return parcel.town\n",
    "legacy": "def old_quote(parcel):\n    return zones.rate(parcel) * 2\n",
}
_PARCEL = {"id": "integer", "owner": "string", "weight": "integer", "town": "string"}
_DEPOT = {"id": "integer", "name": "string", "capacity": "integer", "fax": "string"}
_SCHEMAS = {
    "parcel_v1": _PARCEL,
    "parcel_v2": {**_PARCEL, "insured": "boolean"},
    "depot_v1": _DEPOT,
    "depot_v2": {**_DEPOT, "capacity": "number"},
    "depot_v3": {name: kind for name, kind in _DEPOT.items() if name != "fax"},
}
_SETTINGS = {"region": "north", "workers": 4, "timeout": 20, "cache": "on"}
_CONFIGS = {
    "staging": _SETTINGS,
    "production": {**_SETTINGS, "timeout": 95},
    "testing": {**_SETTINGS, "workers": 16},
}
_LOGS = {
    "api": {23: "ERROR request r-5172 failed: the certificate has expired"},
    "worker": {9: "WARN queue is long", 31: "FATAL out of memory while sorting depot Larkfield"},
    "mailer": {
        6: "ERROR bounce from host quartz",
        19: "ERROR bounce from host quartz",
        27: "ERROR bounce from host opal",
    },
    "backup": {14: "ERROR upload of shard 73 was refused"},
}


def files() -> dict[str, str]:
    made = {"README.md": "# Parcels\n\nA parcel service. Releases are approved by the Heron team.\n"}
    for name, body in _BODIES.items():
        imports = "".join(f"import {each}\n" for each in _IMPORTS[name])
        made[f"src/{name}.py"] = f"{imports}\n{body}".lstrip()
    for name, columns in _SCHEMAS.items():
        made[f"schemas/{name}.json"] = json.dumps(columns, indent=1) + "\n"
    for name, settings in _CONFIGS.items():
        made[f"config/{name}.ini"] = "".join(f"{key} = {value}\n" for key, value in settings.items())
    for name, unusual in _LOGS.items():
        made[f"logs/{name}.log"] = "".join(f"10:{n:02} {unusual.get(n, 'INFO ok')}\n" for n in range(36))
    made["requirements.txt"] = "barcode==2.1\ngeodist==1.4\nlabels==3.0\n"
    made["requirements.lock"] = "barcode==2.1\ngeodist==1.9\nlabels==3.0\n"
    return made


def write(folder: Path) -> None:
    for name, text in files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
