"""What users submit, and what they were told."""
import itertools
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

import lab

JOB = str(Path(__file__).with_name("job"))
RUNS = str(lab.LAB / "runs")
FOR_EVER = "3600"
KINDS = {"array": 6, "separate": 50, "dependent": 20, "srun": 10, "cancelled": 10, "limited": 4}
LIMITED_ACCOUNTS = ["few", "narrow", "paired"]  # See limits.py.


@dataclass
class Submission:
    name: str
    kind: str
    conduct: str = "quick"
    partition: str = "sheltered"
    host: str = "login"
    account: str | None = None
    tasks: int = 1
    after: "Submission | None" = None
    job_id: str | None = None  # Once sbatch has printed it.
    succeeded: bool = False  # For an srun: it exited 0, with all of its output.


class Load:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.submissions: list[Submission] = []
        self.serials = itertools.count()

    def add(self, kind: str) -> Submission:
        submission = Submission(f"s{next(self.serials)}", kind)
        self.submissions.append(submission)
        return submission

    def invent(self) -> Submission:
        random = self.random
        new = self.add(random.choices(list(KINDS), list(KINDS.values()))[0])
        new.partition = random.choice(list(lab.PARTITIONS))
        new.host = random.choice(["login", "login", *lab.PARTITIONS["sheltered"]])
        new.conduct = random.choice(["quick", "quick", "fail", "litter", "0.5", "4"])
        if new.kind == "array":
            new.tasks, new.conduct = random.randint(2, 300), random.choice(["quick", "quick", "quick", "fail"])
        elif new.kind == "srun":
            new.conduct = "talk"
        elif new.kind == "cancelled":
            new.tasks, new.conduct = random.choice([1, 1, 3]), FOR_EVER
        elif new.kind == "dependent":
            earlier = random.choice(self.submissions[-40:])
            new.after = earlier if earlier.kind in KINDS and earlier.kind != "cancelled" else None
        elif new.kind == "limited":
            limit(new, random.choice(LIMITED_ACCOUNTS))
        return new


def limit(submission: Submission, account: str) -> Submission:
    """More tasks than the account may run at once. On exposed nodes, attempts might rightly overlap."""
    submission.account, submission.partition, submission.tasks, submission.conduct = account, "sheltered", 8, "0.5"
    return submission


def submit(submission: Submission, *options: str) -> bool:
    """Tries once, and says whether it was acknowledged."""
    words = ["-J", submission.name, "-p", submission.partition, *options]
    if submission.account:
        words.append(f"--account={submission.account}")
    if submission.tasks > 1:
        words.append(f"--array=0-{submission.tasks - 1}")
    if submission.after and submission.after.job_id:
        words.append(f"--dependency=afterany:{submission.after.job_id}")
    else:
        submission.after = None
    program = ["srun", "-N2", "--label"] if submission.kind == "srun" else ["sbatch", "--parsable", "-o", "/dev/null"]
    process = lab.command_start(submission.host, *program, *words, JOB, RUNS, submission.conduct)
    output, errors = process.communicate()
    if process.returncode:
        lab.note(f"{submission.name}: {program[0]} on {submission.host} exits {process.returncode}: {errors!r}")
    elif submission.kind == "srun":
        lines = sorted(output.splitlines(), key=lambda line: line[:1])
        submission.succeeded = lines == [f"{rank}: {word}" for rank in "01" for word in ("one", "two", "three", "four")]
    else:
        submission.job_id = output.strip()
    return not process.returncode


def cancel(submission: Submission) -> None:
    lab.insist("scancel", "--name", submission.name, host=submission.host)


def carry_out(submission: Submission) -> None:
    submit(submission)
    if submission.kind == "cancelled":
        time.sleep(int(submission.name[1:]) % 4)
        cancel(submission)
