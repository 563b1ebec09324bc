"""The cluster that chaos.sh has made."""
import os
import subprocess
import time
from pathlib import Path
from typing import Callable

LAB = Path(os.environ["LAB"])
CONTROLLERS = ["head", "spare"]
# Nothing that happens to a sheltered node may cost a job its attempt.
PARTITIONS = {"sheltered": ["n1", "n2"], "exposed": ["n3", "n4"]}
NODES = PARTITIONS["sheltered"] + PARTITIONS["exposed"]
PATIENCE = 90
SLURMD_TIMEOUT = int(os.environ["SLURMD_TIMEOUT"])


def shell(*words: str) -> str:
    """Calls one of the functions of the cluster tests."""
    return subprocess.check_output(["bash", "-c", f'. {LAB}/functions.bash; "$@"', "shell", *words], text=True).strip()


def command_start(host: str, *words: str) -> "subprocess.Popen[str]":
    environment = {key: os.environ[key] for key in ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS")}
    return subprocess.Popen(words, env=environment | {"DROVER_RUN_DIR": f"{LAB}/{host}/run"}, text=True,
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def answer(*words: str, host: str = "login") -> str | None:
    """What a command prints, or None if it fails."""
    process = command_start(host, *words)
    output = process.communicate()[0]
    return None if process.returncode else output


def complaint(*words: str) -> str:
    """What a command says as it fails, or "" if it does not."""
    process = command_start("login", *words)
    errors = process.communicate()[1]
    return errors if process.returncode else ""


def eventually(what: str, test: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not test():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what}")
        time.sleep(0.1)


def insist(*words: str, host: str = "login") -> str:
    output = None

    def is_answered() -> bool:
        nonlocal output
        output = answer(*words, host=host)
        return output is not None

    eventually(f"{' '.join(words)} on {host}", is_answered)
    return output or ""


def daemon_pid(host: str) -> int:
    return int((LAB / host / "run" / ("controller.pid" if host in CONTROLLERS else "agent.pid")).read_text())


def processes() -> dict[int, tuple[int, str]]:
    """The parent and the name of each living process in the test's own PID namespace."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            head, _, tail = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")
        except OSError:
            continue
        if tail[0] not in "ZX":
            found[int(pid)] = int(tail.split()[1]), head.partition("(")[2]
    return found


def note(text: str) -> None:
    with open(LAB / "storm.log", "a") as log:
        print(time.strftime("%FT%T"), text, file=log)
