"""Compares what users were told, what the store says, and what the jobs themselves recorded."""
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import lab
import limits
from load import RUNS, Submission

LOST = "acknowledged jobs lost"
TWICE = "attempts launched, or jobs made, twice"
STUCK = "jobs stuck"
WRONG = "wrong outcomes, or dependencies broken"
DISTURBED = "jobs or sruns disturbed on sheltered nodes"
PROCESSES = "processes left over"
CGROUPS = "cgroups or spool marks left over"
TRESPASS = "changes by a deposed leader"
EXCEEDED = "limits exceeded, or usage overcharged"
UNDONE = "administrators' changes undone"
UNRECORDED = "administrators' changes missing from the transactions"
MISLED = "stale or broken files applied"
UNSTORED = "changes acknowledged while commits hung"
HEADINGS = [LOST, TWICE, STUCK, WRONG, DISTURBED, PROCESSES, CGROUPS, TRESPASS, EXCEEDED, UNDONE, UNRECORDED, MISLED,
            UNSTORED]
Findings = dict[str, list[str]]

# A witness that does not rely on Drover's own fencing. Its row commits only if the write does.
TRESPASS_TRAP = """
    CREATE SCHEMA chaos;
    CREATE TABLE chaos.trespass (writer inet, holder bytea);
    CREATE FUNCTION chaos.watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO chaos.trespass SELECT inet_client_addr(), holder FROM drover_lease
            WHERE holder = CASE inet_client_addr() WHEN '192.0.2.1' THEN 'spare' ELSE 'head' END::bytea;
        RETURN NULL;
    END $$;
    CREATE TRIGGER watch BEFORE INSERT OR UPDATE ON job EXECUTE FUNCTION chaos.watch()"""


@dataclass
class Row:
    job_id: str
    state: str
    restarts: int


class History:
    """Jobs go by their name and array index, which are known even if their id never was."""

    def __init__(self) -> None:
        self.rows: dict[tuple[str, int], list[Row]] = defaultdict(list)
        table = lab.insist("sacct", "-anXP", "--array", "-S", "now-9days", "-E", "now+9days",
                           "-o", "jobname,jobid,state,restarts")
        for line in table.splitlines():
            name, job, state, restarts = line.split("|")
            job_id, _, task = job.partition("_")
            self.rows[name, int(task or 0)].append(Row(job_id, state.split()[0], int(restarts)))

        lines = Path(RUNS).read_text().splitlines()
        self.repeated = [line for line, count in Counter(lines).items() if count > 1]
        self.places = {line: place for place, line in enumerate(lines)}
        self.attempts: dict[tuple[str, int], set[int]] = defaultdict(set)
        for _, name, task, attempt, _ in map(str.split, lines):
            self.attempts[name, int(task)].add(int(attempt))

    def place(self, event: str, name: str, task: int) -> int | None:
        """Where in the file of runs the job's last attempt began or ended."""
        rows = self.rows.get((name, task))
        return self.places.get(f"{event} {name} {task} {rows[0].restarts} 0") if rows else None

    def began_early(self, submission: Submission) -> bool:
        began, after = self.place("begin", submission.name, 0), submission.after
        return bool(after and began is not None and
                    any((self.place("end", after.name, task) or 0) > began and
                        self.rows[after.name, task][0].state != "NODE_FAIL" for task in range(after.tasks)))

    def judge(self, submission: Submission, task: int) -> str | None:
        rows, attempts = self.rows.get((submission.name, task)), self.attempts.get((submission.name, task))
        is_sheltered = submission.partition == "sheltered"
        if not rows:
            return LOST if submission.job_id or attempts else None
        row = rows[0]
        if len(rows) > 1 or max(attempts or [0]) > row.restarts:
            return TWICE
        if submission.job_id not in (None, row.job_id):
            return LOST
        if row.state in ("PENDING", "RUNNING", "REQUEUED"):
            return STUCK
        if submission.kind == "srun" and not submission.succeeded:
            return DISTURBED if is_sheltered and attempts else None
        if is_sheltered and (row.restarts or row.state == "NODE_FAIL"):
            return DISTURBED
        if row.state == "NODE_FAIL":
            return None
        if submission.kind == "cancelled":
            return None if row.state == "CANCELLED" else WRONG
        if submission.kind == "spendthrift":
            return None if row.state == "TIMEOUT" else EXCEEDED
        if row.state != ("FAILED" if submission.conduct == "fail" else "COMPLETED") or self.began_early(submission):
            return WRONG
        return LOST if self.place("end", submission.name, task) is None else None


def stray_processes() -> list[str]:
    """All but this test, its watchdog, PostgreSQL, the daemons, and one fork server for each node."""
    everyone = lab.processes()
    pid = os.getpid()
    while pid in everyone:
        pid = everyone.pop(pid)[0]
    for host in [*lab.CONTROLLERS, "login", *lab.NODES]:
        daemon = lab.daemon_pid(host)
        del everyone[daemon]
        if host in lab.NODES:
            everyone.pop(next((pid for pid in everyone if everyone[pid] == (daemon, "drover-shepherd")), 0), None)
    return [f"{pid} {name}, child of {parent}" for pid, (parent, name) in everyone.items()
            if name not in ("postgres", "run")]


def stray_directories() -> list[str]:
    found = []
    for node in lab.NODES:
        spool = lab.LAB / node / "spool"
        roots = re.findall(r"/sys/fs/cgroup[ -~]*?drover-[0-9a-f]{16}", (spool / "cgroups").read_text("latin-1"))
        assert roots, "the agents have no cgroups"
        found += [str(path) for root in roots for path in Path(root).iterdir() if path.is_dir()]
        found += map(str, spool.glob("job*"))
    return found


def audit(submissions: list[Submission], history: History) -> Findings:
    found: Findings = {heading: [] for heading in HEADINGS}
    found[TWICE] += history.repeated
    for submission in submissions:
        for task in range(submission.tasks):
            if heading := history.judge(submission, task):
                key = submission.name, task
                found[heading].append(f"{submission.kind} {key} in {submission.partition}: "
                                      f"{history.rows.get(key)}, attempts {history.attempts.get(key)}")
    try:
        lab.eventually("the nodes to tidy up", lambda: found[STUCK] or not (stray_processes() or stray_directories()))
    except TimeoutError:
        pass
    return found | {PROCESSES: stray_processes(), CGROUPS: stray_directories(),
                    EXCEEDED: found[EXCEEDED] + limits.excesses(submissions),
                    TRESPASS: lab.shell("sql", "drover", "TABLE chaos.trespass").splitlines()}
