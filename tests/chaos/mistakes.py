"""Faults that people make: a controller on the wrong store or the wrong file, and a node's name given twice."""
import contextlib
import signal
import time
from typing import Iterator

import audit
import lab
from lab import LAB, shell
from strike import Strike, await_service, end, standby_is_ready, stopped, witness

CONFIG = LAB / "etc" / "slurm.conf"
# Each is a list of replacements. A controller must refuse these, since a witness runs on n2.
BAD_EDITS = {
    "lacks a busy node": [("NodeName=n[1-4]", "NodeName=n[1,3-4]"), ("Nodes=n[1-2]", "Nodes=n1")],
    "lacks a busy partition": [("PartitionName=sheltered", "#")],
    "has a typo": [("CPUs=24", "CPUs=2r")],
}
# This one is sound, so only a takeover must leave it unread.
OLD_EDIT = [("NodeName=absent", "#"), ("PartitionName=managed", "#")]


def databases_swap() -> None:
    """The controllers' StoreURL now leads to the other one."""
    shell("sql", "postgres", "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
                             "WHERE datname IN ('drover', 'other')")
    shell("sql", "postgres", "ALTER DATABASE drover RENAME TO third; ALTER DATABASE other RENAME TO drover; "
                             "ALTER DATABASE third RENAME TO other")


def store_replace(strike: Strike) -> None:
    """For a while, with the database "other", which lacks the witness. Users go on submitting."""
    with witness(strike):
        with stopped(lab.CONTROLLERS, signal.SIGKILL):
            databases_swap()
            # As after a reboot of both hosts. So only the agents can tell that this store is wrong.
            for host in lab.CONTROLLERS:
                (LAB / host / "run" / "store.mark").unlink(missing_ok=True)
        try:
            lab.eventually("a refusal that says what to do", lambda: "drover recover" in lab.complaint("squeue"))
            time.sleep(2 * strike.seconds)
        finally:
            with stopped(lab.CONTROLLERS, signal.SIGKILL):
                databases_swap()
            shell("sql", "postgres", "DROP DATABASE other WITH (FORCE)")
        await_service(strike)


def store_empty(strike: Strike) -> None:
    shell("database_create", "other")
    store_replace(strike)


def store_roll_back(strike: Strike) -> None:
    shell("database_copy", "drover", "other")
    store_replace(strike)


def layout() -> str:
    return lab.insist("sinfo", "-hNa", "-p", ",".join([*lab.PARTITIONS, "managed"]), "-S", "N,R", "-o", "%N %R %c")


@contextlib.contextmanager
def edited(strike: Strike, name: str, edit: list[tuple[str, str]]) -> Iterator[None]:
    """What is in force must stay so."""
    before, original = layout(), CONFIG.read_text()
    text = original
    for old, new in edit:
        assert old in text, old
        text = text.replace(old, new)
    lab.note(f"slurm.conf {name}")
    CONFIG.write_text(text)
    try:
        yield
        lab.eventually("a leader and a standby", standby_is_ready)
        await_service(strike)
        if layout() != before:
            strike.seen.findings[audit.MISLED].append(f"{strike.fault.name}: a file that {name} was applied")
    finally:
        CONFIG.write_text(original)


def stale_restart(strike: Strike) -> None:
    with witness(strike, "-w", "n2"):
        for name, edit in BAD_EDITS.items():
            with edited(strike, name, edit), stopped([shell("standby"), shell("leader")], signal.SIGTERM):
                pass


def stale_takeover(strike: Strike) -> None:
    with witness(strike, "-w", "n2"):
        for name, edit in (BAD_EDITS | {"is old": OLD_EDIT}).items():
            with edited(strike, name, edit):
                if name in BAD_EDITS and lab.answer("scontrol", "reconfigure") is not None:
                    strike.seen.findings[audit.MISLED].append(f"reconfigure took a file that {name}")
                lab.insist("scontrol", "takeover")


def twin_start(strike: Strike) -> None:
    """As on a host that was cloned from the node."""
    with witness(strike, "-w", strike.host):
        log = LAB / "twin.log"
        log.write_text("")
        shell("agent_start", "twin", "--controller", ",".join(lab.CONTROLLERS), "--node", strike.host)
        try:
            lab.eventually("the twin to be refused", lambda: f"is already node {strike.host}" in log.read_text())
            time.sleep(2 * strike.seconds)
        finally:
            end("twin", signal.SIGQUIT)
