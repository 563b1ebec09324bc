"""Each fault does its harm, mends it, and returns once its target is ready for another."""
import contextlib
import os
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Callable, Iterator

import audit
import lab
import mistakes
from lab import LAB, shell
from load import submit
from strike import Fault, Observations, Strike, await_service, frozen, send, standby_is_ready, stopped, witness


def postgres_pids() -> list[int]:
    return [pid for pid, (_, name) in lab.processes().items() if name == "postgres"]


def postgres_revive() -> bool:
    with contextlib.suppress(subprocess.CalledProcessError):
        if not postgres_pids():
            shell("postgres_start")
    return lab.answer("scontrol", "ping") is not None


def killed(host: str) -> contextlib.AbstractContextManager[None]:
    return stopped([host], signal.SIGKILL)


def paused(host: str) -> contextlib.AbstractContextManager[None]:
    return frozen([lab.daemon_pid(host)])


def cut_from(*others: str) -> Callable[[str], contextlib.AbstractContextManager[None]]:
    @contextlib.contextmanager
    def cut(host: str) -> Iterator[None]:
        shell("partition", host, *others)
        try:
            yield
        finally:
            shell("partition_mend", host)
    return cut


@contextlib.contextmanager
def disk_full(host: str) -> Iterator[None]:
    """The tmpfs shrinks first, so that there is little to write."""
    disk = LAB / "postgres" if host == "database" else LAB / host / "spool"
    before = os.statvfs(disk)
    shell("mount", "-o", f"remount,nr_blocks={before.f_blocks - before.f_bfree + 8192}", str(disk))
    try:
        with contextlib.suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
            while filler.write(bytes(1 << 20)):
                pass
        assert os.statvfs(disk).f_bfree < 256
        yield
    finally:
        shell("mount", "-o", f"remount,nr_blocks={before.f_blocks}", str(disk))
        (disk / "filler").unlink()


Harm = Callable[[str], contextlib.AbstractContextManager[None]]


def briefly(harm: Harm) -> Callable[[Strike], None]:
    def inject(strike: Strike) -> None:
        with harm(strike.host):
            time.sleep(strike.seconds)
    return inject


def takeover_time(strike: Strike) -> None:
    seconds = await_service(strike)
    lab.note(f"served again after {seconds:.1f} s")
    strike.seen.takeovers.setdefault(strike.fault.name, []).append(seconds)
    lab.eventually("another leader", lambda: shell("leader") not in ("", strike.host))


def until_takeover(harm: Harm) -> Callable[[Strike], None]:
    def inject(strike: Strike) -> None:
        with harm(strike.host):
            takeover_time(strike)
    return inject


def takeover_order(strike: Strike) -> None:
    lab.insist("scontrol", "takeover")


def leader_pause(strike: Strike) -> None:
    """It wakes to find a cancellation in its socket."""
    with paused(strike.host):
        temptation = lab.command_start(strike.host, "scancel", strike.seen.held_job)
        takeover_time(strike)
    temptation.communicate()
    if temptation.returncode == 0:
        strike.seen.findings[audit.TRESPASS].append(f"{strike.host} woke and acknowledged a cancellation")


def controllers_pause(strike: Strike) -> None:
    """Both, so that nobody takes over."""
    with witness(strike):
        with frozen([lab.daemon_pid(host) for host in lab.CONTROLLERS]):
            time.sleep(lab.SLURMD_TIMEOUT + 1 + strike.seconds)
        await_service(strike)


def database_kill(strike: Strike) -> None:
    lab.eventually("PostgreSQL's death", lambda: not send(postgres_pids(), signal.SIGKILL))
    time.sleep(strike.seconds)


def database_pause(strike: Strike) -> None:
    with frozen(postgres_pids()):
        time.sleep(2 * strike.seconds)


def replica_require(name: str) -> None:
    shell("sql", "postgres", f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
    shell("sql", "postgres", "SELECT pg_reload_conf()")


def commits_hang(strike: Strike) -> None:
    """PostgreSQL waits for a synchronous replica that is not there. Queries go on, and changes are refused."""
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with witness(strike), ThreadPoolExecutor() as user:
        replica_require("lost")
        try:
            lab.eventually("a commit to hang", lambda: shell("sql", "postgres", waiting))
            probe = user.submit(submit, strike.seen.load.add("probe"))
            lab.eventually("a refusal with the cause", lambda: "replica" in lab.complaint(
                "timeout", "10", "scontrol", "update", f"job={strike.seen.held_job}", "Comment=refused"))
            time.sleep(strike.seconds)
            lab.insist("timeout", "10", "squeue", "-j", strike.seen.held_job)
            if probe.done() and probe.result():
                strike.seen.findings[audit.UNSTORED].append("a submission")
        finally:
            replica_require("")
        await_service(strike)


def node_lose(strike: Strike) -> None:
    """Its jobs are requeued while they still run."""
    with cut_from(*lab.CONTROLLERS)(strike.host):
        lab.eventually("a node to be down", lambda: "down" in (lab.answer("sinfo", "-hNo%T", "-n", strike.host) or ""))


def shepherds(strike: Strike) -> list[int]:
    """With the fork server, which has the same name."""
    def find() -> list[int]:
        everyone = lab.processes()
        here = map(int, shell("ip", "netns", "pids", strike.host).split())
        return [pid for pid in here if pid in everyone and everyone[pid][1] == "drover-shepherd"]

    if len(find()) < 2:
        victim = strike.seen.load.add("probe")
        victim.conduct = "4"
        victim.partition = next(name for name, nodes in lab.PARTITIONS.items() if strike.host in nodes)
        submit(victim, "-w", strike.host)
        time.sleep(0.5)
    return find()


def shepherds_kill(strike: Strike) -> None:
    send(shepherds(strike), signal.SIGKILL)


def shepherds_pause(strike: Strike) -> None:
    with frozen(shepherds(strike)):
        time.sleep(strike.seconds)


def clock_jump(strike: Strike) -> None:
    lab.note(f"the clock of {strike.host} moves by {-strike.lag} s")
    with open(LAB / strike.host / "lag", "r+b", buffering=0) as file:
        os.pwrite(file.fileno(), struct.pack("q", strike.lag), 0)
        time.sleep(3 * strike.seconds)
        os.pwrite(file.fileno(), struct.pack("q", 0), 0)


def metered_clock_jump(strike: Strike) -> None:
    """Ahead by more than the witness's account has minutes."""
    with witness(strike, account="metered"):
        strike.host, strike.lag = shell("leader"), -max(abs(strike.lag), 3600)
        clock_jump(strike)


EXPOSED = lab.PARTITIONS["exposed"]
AGENTS = ["login", *lab.NODES]
FAULTS = [
    Fault("leader", "SIGKILL of the leader", 7, ["leader"], until_takeover(killed)),
    Fault("leader", "SIGSTOP of the leader", 6, ["leader"], leader_pause),
    Fault("leader", "leader cut off from all", 4, ["leader"], until_takeover(cut_from("database", *AGENTS))),
    Fault("leader", "leader cut off from PostgreSQL", 3, ["leader"], until_takeover(cut_from("database"))),
    Fault("leader", "leader cut off from the nodes", 4, ["leader"], until_takeover(cut_from(*AGENTS))),
    Fault("leader", "short SIGSTOP of the leader", 4, ["leader"], briefly(paused)),
    Fault("leader", "scontrol takeover", 3, ["leader"], takeover_order),
    Fault("standby", "SIGKILL of the standby", 3, ["standby"], briefly(killed)),
    Fault("standby", "SIGSTOP of the standby", 2, ["standby"], briefly(paused)),
    Fault("pause", "both paused past SlurmdTimeout", 3, ["controllers"], controllers_pause),
    Fault("empty-store", "both started on an empty store", 2, ["controllers"], mistakes.store_empty),
    Fault("old-store", "both started on an older store", 3, ["controllers"], mistakes.store_roll_back),
    Fault("stale-restart", "restarts on stale or broken files", 3, ["controllers"], mistakes.stale_restart),
    Fault("stale-takeover", "takeovers on stale or broken files", 3, ["controllers"], mistakes.stale_takeover),
    Fault("database", "SIGKILL of PostgreSQL", 4, ["database"], database_kill),
    Fault("database", "SIGSTOP of PostgreSQL", 4, ["database"], database_pause),
    Fault("database", "PostgreSQL's disk full", 4, ["database"], briefly(disk_full)),
    Fault("commit", "PostgreSQL's commits hang", 3, ["database"], commits_hang),
    Fault("agent", "SIGKILL of an agent", 26, lab.NODES, briefly(killed)),
    Fault("agent", "SIGSTOP of an agent", 16, lab.NODES, briefly(paused)),
    Fault("twin", "second agent with a node's name", 4, lab.PARTITIONS["sheltered"], mistakes.twin_start),
    Fault("network", "node cut off from the controllers", 14, lab.NODES, briefly(cut_from(*lab.CONTROLLERS))),
    Fault("network", "node cut off from the other agents", 12, lab.NODES, briefly(cut_from(*AGENTS))),
    Fault("network", "node cut off until it is down", 2, EXPOSED, node_lose),
    Fault("shepherd", "SIGKILL of a node's shepherds", 14, EXPOSED, shepherds_kill),
    Fault("shepherd", "SIGSTOP of a node's shepherds", 10, lab.NODES, shepherds_pause),
    Fault("spool", "node's spool full", 10, EXPOSED, briefly(disk_full)),
    Fault("clock", "clock jump", 24, 2 * lab.CONTROLLERS + lab.NODES, clock_jump),
    Fault("metered-clock", "clock jump under GrpTRESMins", 3, ["controllers"], metered_clock_jump),
]
KINDS = list(dict.fromkeys(fault.kind for fault in FAULTS))


def deal(kinds: list[str], count: int, seed: int, seen: Observations) -> list[Strike]:
    """From a shuffled deck, one of each kind first. 200 faults hold each as often as its weight says."""
    random = Random(seed)
    deck = [fault for fault in FAULTS if fault.kind in kinds for _ in range(fault.weight)]
    deck *= -(-count // len(deck))
    random.shuffle(deck)
    firsts = set({fault.kind: place for place, fault in enumerate(deck)}.values())
    hand = [deck[place] for place in sorted(range(len(deck)), key=lambda place: place not in firsts)[:count]]
    random.shuffle(hand)
    return [Strike(fault, random.choice(fault.hosts), random.uniform(0.2, 2),
                   random.choice([-1, 1]) * random.choice([40, 3600, 2 * 86400]), seen) for fault in hand]


def lanes(strike: Strike) -> list[str]:
    """Faults overlap, unless they share one of these. A new leader gives a silent node more time."""
    if strike.fault.inject is clock_jump:
        return [f"{strike.host}'s clock"]
    if strike.fault.inject is metered_clock_jump:
        return ["control", *(f"{host}'s clock" for host in lab.CONTROLLERS)]
    if strike.fault.inject is node_lose:
        return ["control", strike.host]
    return [strike.host if strike.host in lab.NODES else "control"]


def node_is_ready(node: str) -> bool:
    """As its administrator would, this resumes a node that Drover has taken out of service."""
    state = lab.answer("sinfo", "-hNo%T", "-n", node, host=node)
    if state and state.startswith(("drain", "down")) and node in EXPOSED:
        lab.answer("scontrol", "update", f"nodename={node}", "state=resume")
    return bool(state and state.startswith(("idle", "mixed", "allocated", "completing")))


def inflict(strike: Strike) -> None:
    if strike.host in ("leader", "standby"):
        strike.host = shell(strike.host)
    lab.note(f"{strike.fault.name}: {strike.host}")
    strike.fault.inject(strike)
    lab.note(f"mended {strike.fault.name}: {strike.host}")
    if strike.host == "database":
        lab.eventually("PostgreSQL", postgres_revive)
    if "control" in lanes(strike):
        lab.eventually("a leader and a standby", standby_is_ready)
    if strike.host in lab.NODES and strike.host in lanes(strike):
        lab.eventually(strike.host, lambda: node_is_ready(strike.host))
