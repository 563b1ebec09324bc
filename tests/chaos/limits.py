"""The limits that are enforced during the storm, and whether the jobs' own notes stay within them."""
from collections import Counter
from pathlib import Path

import lab
from load import LIMITED_ACCOUNTS, RUNS, Submission

# The most jobs that may run at once in each account. Each has one CPU.
MOST_AT_ONCE = dict(zip(LIMITED_ACCOUNTS, [3, 5, 2]))
SETUP = """
    add qos pair MaxJobsPerUser=2
    add account open,few,metered,spent
    add account narrow GrpTRES=cpu=5
    add account paired QOS=pair DefaultQOS=pair
    add user root Account=open,narrow,paired,metered,spent DefaultAccount=open
    add user root Account=few MaxJobs=3
    modify account metered set GrpTRESMins=cpu=50
    modify account spent set GrpTRESMins=cpu=1"""


def enforce() -> None:
    """The jobs of "metered" need a few of its minutes, unless they are charged for a step of the clock."""
    for line in SETUP.strip().splitlines():
        lab.insist("sacctmgr", "-i", *line.split())


def peaks(submissions: list[Submission]) -> Counter[str]:
    """A job notes its beginning after it is given its place, and its end before it gives that up."""
    accounts = {each.name: each.account for each in submissions if each.account and each.account in MOST_AT_ONCE}
    running: Counter[str] = Counter()
    most: Counter[str] = Counter()
    for event, name, *_ in map(str.split, Path(RUNS).read_text().splitlines()):
        if account := accounts.get(name):
            running[account] += 1 if event == "begin" else -1
            most[account] = max(most[account], running[account])
    return most


def excesses(submissions: list[Submission]) -> list[str]:
    return [f"{count} jobs of {account} ran at once, and the limit is {MOST_AT_ONCE[account]}"
            for account, count in peaks(submissions).items() if count > MOST_AT_ONCE[account]]


def overcharges(seconds: float) -> list[str]:
    """The jobs of "metered" run one at a time, so they cannot have used more than the storm's length."""
    used = int(lab.insist("sshare", "-nP", "-A", "metered", "-o", "rawusage").split()[0])
    return [f"metered is charged {used} s in {seconds:.0f} s"] if used > seconds else []
