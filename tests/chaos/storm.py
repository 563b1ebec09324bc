#!/usr/bin/env python3
"""Injects faults during a mixed load, and exits 0 only if Drover kept its promises.

A seed fixes the jobs and the faults, and not how they interleave. chaos.sh makes the cluster.
"""
import argparse
import os
import shutil
import statistics
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import audit
import faults
import lab
import limits
from changes import Administrator
from load import FOR_EVER, LIMITED_ACCOUNTS, Load, Submission, carry_out, limit, submit
from strike import Observations, Strike, standby_is_ready

TAKEOVER_SECONDS = 5
STUCK_SECONDS = 150  # The job of an srun that has given up is kept for 120.
BACKLOG = 1500  # The load waits while the queue is longer.
COMMANDS = 96  # At once. Most are sruns that wait their turn.
CHANGE_SECONDS = 0.5  # Between the administrator's changes.
LEEWAY = 0.04  # How far the load and the faults may run ahead of each other.


@dataclass
class Barred:
    """A job that must still wait when the storm is over, and then run."""
    job_id: str
    heading: str  # The audit's, if it does not wait.
    release: str  # A command.


class Storm:
    def __init__(self, jobs: int, kinds: list[str], count: int, seed: int) -> None:
        self.jobs = jobs
        self.load = Load(seed)
        limits.enforce()
        self.administrator = Administrator(seed)
        self.barred: list[Barred] = []
        self.seen = Observations(self.load, self.bar(audit.TRESPASS, "scontrol release {}", "--hold"))
        self.limits_meet()
        self.strikes = faults.deal(kinds, count, seed, self.seen)
        self.is_over = threading.Event()
        self.lanes: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.injected: Counter[str] = Counter()
        self.acknowledged = self.underway = self.queued = 0
        self.counts = threading.Lock()
        self.failures: list[str] = []

    def bar(self, heading: str, release: str, *options: str) -> str:
        job = self.load.add("barred")
        if not submit(job, *options) or not job.job_id:
            raise RuntimeError(f"sbatch {' '.join(options)} is refused")
        self.barred.append(Barred(job.job_id, heading, release.format(job.job_id)))
        return job.job_id

    def limits_meet(self) -> None:
        """However short the storm, each limit has a job to hold back."""
        for account in LIMITED_ACCOUNTS:
            submit(limit(self.load.add("limited"), account))
        spendthrift = self.load.add("spendthrift")
        spendthrift.conduct = FOR_EVER
        submit(spendthrift, "--account=spent", "--cpus-per-task=12")
        self.bar(audit.EXCEEDED, "sacctmgr -i modify account spent set GrpTRESMins=cpu=-1",
                 "--account=spent", f"--dependency=afterany:{spendthrift.job_id}")
        lab.insist("scontrol", "update", "PartitionName=closed", "State=DOWN")
        self.bar(audit.UNDONE, "scontrol update PartitionName=closed State=UP", "--partition=closed")

    def administer(self) -> None:
        while not self.is_over.wait(CHANGE_SECONDS):
            self.administrator.work()

    def settle(self, future: "Future[None]") -> None:
        if future.exception():
            self.failures.append(repr(future.exception()))

    def strike(self, strike: Strike, locks: list[threading.Lock], place: float) -> None:
        while self.acknowledged < (place - LEEWAY) * self.jobs and not self.failures:
            time.sleep(0.1)
        for lock in locks:
            lock.acquire()
        try:
            if not self.failures:
                faults.inflict(strike)
                with self.counts:
                    self.injected[strike.fault.name] += 1
        finally:
            for lock in locks:
                lock.release()

    def queue_measure(self) -> None:
        listing = lab.answer("squeue", "-hro%i")
        if listing is not None:
            self.queued = len(set(listing.split()) - {job.job_id for job in self.barred})

    def load_offer(self, users: ThreadPoolExecutor) -> None:
        """Goes on until every fault is over, and enough jobs are acknowledged."""
        def offer(submission: Submission) -> None:
            carry_out(submission)
            with self.counts:
                self.underway -= submission.tasks
                self.acknowledged += submission.tasks if submission.job_id or submission.succeeded else 0
            seats.release()

        seats = threading.Semaphore(COMMANDS)
        while not self.failures:
            progress = sum(self.injected.values()) / len(self.strikes) if self.strikes else 1
            if progress == 1 and self.acknowledged >= self.jobs:
                return
            if self.queued > BACKLOG:
                time.sleep(0.2)
                self.queue_measure()
                continue
            if self.acknowledged + self.underway > min(progress + 2 * LEEWAY, 1) * self.jobs:
                time.sleep(0.25)  # A trickle, so that no fault meets an idle cluster.
            if not seats.acquire(timeout=lab.PATIENCE):
                raise TimeoutError("every command hangs")
            submission = self.load.invent()
            with self.counts:
                self.underway += submission.tasks
            self.queued += submission.tasks
            users.submit(offer, submission).add_done_callback(self.settle)

    def drain(self) -> None:
        """Until only the barred jobs are left, or the queue has stopped shrinking."""
        least, since = sys.maxsize, time.monotonic()
        while (least or self.underway) and time.monotonic() - since < STUCK_SECONDS:
            time.sleep(0.2)
            for node in faults.EXPOSED:
                faults.node_is_ready(node)
            self.queue_measure()
            if self.queued != least:
                least, since = self.queued, time.monotonic()
        if least:
            lab.note(f"the queue still holds:\n{lab.answer('squeue', '-o%i %j %T %R')}{lab.answer('sinfo', '-R')}")
        for job in self.barred:
            state = lab.insist("sacct", "-nXP", "-j", job.job_id, "-o", "state").strip()
            if state != "PENDING":
                self.seen.findings[job.heading].append(f"job {job.job_id} is {state} before {job.release}")
            else:
                lab.insist(*job.release.split())
                lab.answer("timeout", str(lab.PATIENCE), "drover", "wait", job.job_id)

    def rage(self) -> None:
        users, strikers = ThreadPoolExecutor(COMMANDS + 1), ThreadPoolExecutor(12)
        administration = users.submit(self.administer)
        for i, strike in enumerate(self.strikes):
            locks = [self.lanes[lane] for lane in faults.lanes(strike)]
            strikers.submit(self.strike, strike, locks, i / len(self.strikes)).add_done_callback(self.settle)
        try:
            self.load_offer(users)
        except TimeoutError as error:
            self.failures.append(repr(error))
        strikers.shutdown()
        self.is_over.set()
        administration.result(lab.PATIENCE)
        self.drain()


def report(storm: Storm, seconds: float, is_timed: bool) -> bool:
    history, submissions = audit.History(), storm.load.submissions
    found = audit.audit(submissions, history)
    found[audit.EXCEEDED] += limits.overcharges(seconds)
    found[audit.UNDONE] += storm.administrator.undone_changes()
    found[audit.UNRECORDED] += storm.administrator.unrecorded_changes()
    for heading, cases in storm.seen.findings.items():
        found[heading] += cases
    found["failures of the test's own steps"] = storm.failures

    kinds: Counter[str] = Counter()
    for submission in submissions:
        kinds[submission.kind] += submission.tasks if submission.job_id or submission.succeeded else 0
    rows = [rows[0] for rows in history.rows.values()]
    print(f"{kinds.total():,} jobs acknowledged and {storm.injected.total()} faults injected in {seconds:.0f} s")
    print("  jobs:", ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()))
    print(f"  {sum(not (each.job_id or each.succeeded) for each in submissions):,} commands failed,",
          f"{sum(row.restarts > 0 for row in rows):,} jobs were requeued,",
          f"and {sum(row.state == 'NODE_FAIL' for row in rows):,} ended NODE_FAIL")
    print(f"  {storm.administrator.acknowledged.total():,} administrators' changes acknowledged")
    print("  most jobs at once:", ", ".join(f"{count} of {limits.MOST_AT_ONCE[account]} in {account}"
                                            for account, count in limits.peaks(submissions).items()), end="\n\n")
    for fault in (fault for fault in faults.FAULTS if storm.injected[fault.name]):
        times = storm.seen.takeovers.get(fault.name)
        served = f"served again after {statistics.median(times):.1f} s, at worst {max(times):.1f} s" if times else ""
        print(f"{storm.injected[fault.name]:6}  {fault.name:36}{served}".rstrip())
    if is_timed:
        found[f"takeovers slower than {TAKEOVER_SECONDS} s"] = [
            f"{name}: {each:.1f} s" for name, times in storm.seen.takeovers.items() for each in times
            if each > TAKEOVER_SECONDS]
    print()
    for heading, cases in found.items():
        print(f"{len(cases):6}  {heading}", *cases[:10], sep="\n          ")
    return not any(found.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--kinds", nargs="+", choices=faults.KINDS, default=faults.KINDS, metavar="KIND",
                        help="inject only these, of: %(choices)s")
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--untimed", action="store_true", help="report takeover times without judging them")
    parser.add_argument("--logs", metavar="DIR", help="keep the logs and the file of runs here")
    options = parser.parse_args()
    print("seed", options.seed, flush=True)

    start = time.monotonic()
    try:
        lab.shell("sql", "drover", audit.TRESPASS_TRAP)
        lab.eventually("a leader and a standby", standby_is_ready)
        storm = Storm(options.jobs, options.kinds, options.faults, options.seed)
        storm.rage()
        has_passed = report(storm, time.monotonic() - start, not options.untimed)
    finally:
        for pattern in ("*.log", "runs", "postgres/*.log") if options.logs else ():
            for path in lab.LAB.glob(pattern):
                shutil.copy(path, options.logs)
    sys.stdout.flush()
    os._exit(0 if has_passed else 1)  # A thread may still wait for a command that hangs.


main()
