"""An administrator who changes things throughout the storm, and checks that what was acknowledged stays true."""
import itertools
import re
from collections import Counter
from dataclasses import dataclass, field
from random import Random
from typing import Callable

import lab


def duration(serial: int) -> str:
    return f"{1 + serial // 60 % 23:02}:{serial % 60:02}:00"


@dataclass
class Setting:
    subject: str
    show: str  # A command. The first match of `pattern` in its output is the value, and "" if there is none.
    pattern: str
    update: str  # Commands, with {} for the value.
    create: str = ""
    delete: str = ""
    value: Callable[[int], str] = str  # From a number that is used once.
    possible: set[str] = field(default_factory=set)  # The last acknowledged value, and each tried since.

    def read(self) -> str | None:
        output = lab.answer(*self.show.split())
        if output is None:
            return None
        match = re.search(self.pattern, output)
        return match[1] if match else ""


def settings() -> list[Setting]:
    partitions, states = "scontrol -ao show partition", itertools.cycle(["DOWN", "DRAIN", "INACTIVE", "UP"])
    return [
        Setting("managed", partitions, r"PartitionName=managed .* State=(\w+)",
                "scontrol update PartitionName=managed State={}", value=lambda _: next(states)),
        Setting("managed", partitions, r"PartitionName=managed .* MaxTime=(\S+)",
                "scontrol update PartitionName=managed MaxTime={}", value=duration),
        Setting("made", partitions, r"PartitionName=made .* MaxNodes=(\S+)",
                "scontrol update PartitionName=made MaxNodes={}",
                "scontrol create PartitionName=made Nodes=n[2-3] MaxNodes={}", "scontrol delete PartitionName=made"),
        Setting("n1", "sinfo -hN -n n1 -o %w", r"(\d+)", "scontrol update NodeName=n1 Weight={}"),
        Setting("n3", "sinfo -hN -n n3 -o %f", r"(\S+)", "scontrol update NodeName=n3 AvailableFeatures={}",
                value="rack{}".format),
        Setting("absent", "scontrol -o show node", r"NodeName=absent .*State=\S*DRAIN.* Reason=(\w+)",
                "scontrol update NodeName=absent State=DRAIN Reason={}", value="fan{}".format),
        Setting("later", "scontrol -o show reservation", r"ReservationName=later .* EndTime=(\S+)",
                "scontrol update ReservationName=later EndTime={}",
                "scontrol create reservation ReservationName=later StartTime=2090-01-01 EndTime={} Nodes=n1 Users=root",
                "scontrol delete ReservationName=later", lambda serial: f"2090-01-01T{duration(serial)}"),
        Setting("guests", "sacctmgr -nP show association Account=guests format=share", r"(\d+)",
                "sacctmgr -i modify account guests set Fairshare={}", "sacctmgr -i add account guests Fairshare={}",
                "sacctmgr -i delete account guests"),
        Setting("pair", "sacctmgr -nP show qos pair format=priority", r"(\d+)",
                "sacctmgr -i modify qos pair set Priority={}"),
    ]


class Administrator:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.serials = itertools.count(1000)
        self.settings = settings()
        self.acknowledged: Counter[tuple[str, str]] = Counter()  # By subject and value.
        self.undone: list[str] = []
        for setting in self.settings:
            lab.eventually(setting.update, lambda: self.change(setting))

    def check(self, setting: Setting) -> str | None:
        value = setting.read()
        if value is not None and setting.possible and value not in setting.possible:
            self.undone.append(f"{setting.update.format(sorted(setting.possible))}, but it is {value!r}")
            lab.note(f"undone: {self.undone[-1]}")
            setting.possible = {value}
        return value

    def change(self, setting: Setting) -> bool:
        """Checks the last change before it makes the next, and says whether that was acknowledged."""
        old = self.check(setting)
        if old is None:
            return False
        new = "" if old and setting.delete and self.random.random() < 0.3 else setting.value(next(self.serials))
        command = setting.delete if not new else setting.create if setting.create and not old else setting.update
        if new == old:
            return False
        if lab.answer(*command.format(new).split()) is None:
            setting.possible.add(new)
            return False
        setting.possible = {new}
        self.acknowledged[setting.subject, new] += 1
        return True

    def work(self) -> None:
        self.change(self.random.choice(self.settings))

    def undone_changes(self) -> list[str]:
        for setting in self.settings:
            lab.eventually(setting.show, lambda: self.check(setting) is not None)
        return self.undone

    def unrecorded_changes(self) -> list[str]:
        table = lab.insist("sacctmgr", "-nP", "show", "transactions", "Start=now-9days", "End=now+9days",
                           "format=action,where,info")
        recorded: Counter[tuple[str, str]] = Counter()
        for action, where, info in (line.split("|", 2) for line in table.splitlines()):
            # Each item of the info is KEY=OLD->NEW.
            values = {""} if action.startswith("Remove") else set(re.findall(r"->([^,]+)", info))
            recorded.update(itertools.product(set(re.findall(r"\w+", where)), values))
        return [f"{subject}: {value or 'its removal'}" for subject, value in (self.acknowledged - recorded).elements()]
