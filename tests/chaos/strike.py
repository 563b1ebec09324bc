"""What a fault is, and the means that faults share."""
import contextlib
import os
import signal
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Callable, Iterable, Iterator

import lab
from load import Load, submit


@dataclass
class Observations:
    load: Load
    held_job: str
    takeovers: dict[str, list[float]] = field(default_factory=dict)
    findings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # By the audit's headings.


@dataclass
class Strike:
    """One occurrence of a fault."""
    fault: "Fault"
    host: str
    seconds: float
    lag: int
    seen: Observations


@dataclass
class Fault:
    kind: str  # As --kinds names it.
    name: str
    weight: int
    hosts: list[str]  # Or a role, whose host is found when the time comes.
    inject: Callable[[Strike], None]


def send(pids: Iterable[int], number: int) -> int:
    count = 0
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
            count += 1
    return count


def end(host: str, number: int) -> None:
    pid = lab.daemon_pid(host)
    os.kill(pid, number)
    lab.eventually(f"the end of {host}'s daemon", lambda: not os.path.exists(f"/proc/{pid}"))


@contextlib.contextmanager
def stopped(hosts: list[str], number: int) -> Iterator[None]:
    for host in hosts:
        end(host, number)
    try:
        yield
    finally:
        for host in hosts:
            lab.shell("daemon_start", host)


@contextlib.contextmanager
def frozen(pids: list[int]) -> Iterator[None]:
    send(pids, signal.SIGSTOP)
    try:
        yield
    finally:
        send(pids, signal.SIGCONT)


@contextlib.contextmanager
def witness(strike: Strike, *options: str, account: str | None = None) -> Iterator[None]:
    """A job that runs on a sheltered node throughout. The audit judges it as it does any other."""
    load = strike.seen.load
    gate = lab.LAB / "gates" / str(next(load.serials))
    gate.parent.mkdir(exist_ok=True)

    def is_acknowledged() -> bool:
        job = load.add("witness")
        job.conduct, job.account = str(gate), account
        return submit(job, "--priority=TOP", *options)

    try:
        lab.eventually("a submission", is_acknowledged)
        lab.eventually("a witness to begin", gate.with_suffix(".began").exists)
        yield
    finally:
        gate.touch()


def standby_is_ready() -> bool:
    """Both controllers are up, and the login host has its link to each."""
    if (lab.answer("scontrol", "ping") or "").count(" is UP") != 2:
        return False
    links = lab.shell("on", "login", "ss", "-Htn", "state", "established", "dport", "6817")
    return len(links.splitlines()) == 2


def await_service(strike: Strike) -> float:
    """The seconds until a user on the login host has a new job acknowledged."""
    start = time.monotonic()
    lab.eventually("a submission", lambda: submit(strike.seen.load.add("probe")))
    return time.monotonic() - start
