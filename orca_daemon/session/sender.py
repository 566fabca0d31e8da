"""This module describes the client that a session's work is done for, which can differ from one run to the next."""

from collections import ChainMap
from dataclasses import dataclass, field, replace

from orca_daemon.services.services import Services
from orca_daemon.session.client import Client


@dataclass(slots=True, eq=False)
class Sender:
    """A sender has all of one client that a run needs. It lasts as long as that run, even if the client has gone."""

    client: Client
    services: Services
    folders: list[str] = field(default_factory=list)
    """These are the folders that the client has open."""
    winning_flags: set[str] = field(default_factory=set)
    """These flags of the client's win over what was chosen for a session."""
    is_present: bool = True


class CurrentSender:
    """This class has the sender that a session works for `now`. During a run, that is the sender of its prompt."""

    def __init__(self, first: Sender) -> None:
        self.now = first
        self._variables = ChainMap(first.services.environment.variables)
        self.environment = replace(first.services.environment, variables=self._variables)
        """This environment always has the variables of the current sender."""

    @property
    def services(self) -> Services:
        return self.now.services

    def switch_to(self, sender: Sender) -> None:
        self.now, self._variables.maps = sender, [sender.services.environment.variables]
