# What drover why says of the waits that a site's policy causes.

config() {
    cat <<END
ClusterName=test
KillWait=1
AccountingStorageEnforce=limits,qos,safe
Licenses=matlab:2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
Prolog=$LAB/prolog
NodeName=n1 CPUs=2 RealMemory=1000
GresTypes=gpu
NodeName=g1 CPUs=8 RealMemory=1000 Gres=gpu:4
PartitionName=gpu Nodes=g1
PartitionName=main Nodes=n1 Default=YES GraceTime=600
PartitionName=urgent Nodes=n1 PriorityTier=2
END
    printf '#!/bin/sh\n[ ! -p "%s/gate" ] || read -r _ <"%s/gate"\n' "$LAB" "$LAB" >"$LAB/prolog"
    chmod +x "$LAB/prolog"
}

# shellcheck source=tests/harness/staging.bash
source "$TESTS/harness/staging.bash"

cluster_start() {
    config >"$LAB/slurm.conf"
    drover up --dir "$CLUSTER" --config "$LAB/slurm.conf" && eval "$(drover env --dir "$CLUSTER")" &&
        sacctmgr -i add account lab && sacctmgr -i add user "$(id -un)" account=lab
}

stay() { submit -t 10 "$@" --wrap 'exec sleep 300'; }

test_a_limit_that_others_fill_is_told_from_one_that_never_suffices() {
    sacctmgr -i modify account lab set GrpTRES=cpu=1 >/dev/null
    await_start "$(stay -A lab --mem=100)"
    expect_match 'Cause: account lab has GrpTRES=cpu=1 Starts: later' why "$(stay -A lab --mem=100)"
    expect_match 'GrpTRES=cpu=1, which the job cannot meet even alone Starts: never' why "$(stay -A lab -c2)"
    sacctmgr -i modify account lab set GrpTRES=cpu=-1 >/dev/null
}

test_a_budget_says_which_time_limit_it_has_room_for() {
    local first second
    sacctmgr -i modify account lab set GrpTRESMins=cpu=100 >/dev/null
    first=$(stay -A lab --mem=100 -t 70)
    await_start "$first"
    second=$(stay -A lab --mem=100 -t 50)
    expect_match "Starts: later, if those jobs end before.*JobId=$second TimeLimit=(29|30)" why "$second"
    eventually expect_match '^[1-9]' sacct -nXP -j "$first" -o elapsedraw
    scancel "$first" "$second"
    await_end "$first" "$second"
    second=$(stay -A lab --mem=100 -t 100)
    expect_match "Starts: with a shorter time limit.*TimeLimit=99" why "$second"
    expect_match "Starts: with a shorter time limit.*TimeLimit=49" why "$(stay -A lab --mem=100 -c2 -t 200)"
    scontrol update JobId="$second" TimeLimit=99
    await_start "$second"
    sacctmgr -i modify account lab set GrpTRESMins=cpu=-1 >/dev/null
}

test_a_limit_is_seen_behind_a_dependency() {
    sacctmgr -i modify account lab set MaxTRES=cpu=1 >/dev/null
    expect_match 'Blocker: .*cpu=1.*Starts: never' why "$(stay -A lab -c2 -d "afterok:$(stay -A lab)")"
    sacctmgr -i modify account lab set MaxTRES=cpu=-1 >/dev/null
}

test_a_lack_of_gpus_is_not_blamed_on_cpus() {
    local holder
    await_start "$(stay -p gpu --mem=100)"
    holder=$(stay -p gpu --mem=100 --gpus=3)
    await_start "$holder"
    expect_match "gpu:2 .*Lacks: GPUs: it needs 2, and can have 1 now Blocker: job $holder [^;]*gpu:3 on g1, and may run until [^ ]* Starts" \
        why "$(stay -p gpu --mem=100 --gpus=2)"
    expect_match '3 of 4 gpu' why g1
}

test_a_licence_is_traced_to_its_holder() {
    local holder
    holder=$(stay -L matlab:2)
    await_start "$holder"
    expect_match "needs 1 of matlab; of 2, 2 are in use.*Blocker: job $holder .*Starts: later" why "$(stay -L matlab)"
}

test_a_reservation_is_named_with_its_times() {
    scontrol create reservation ReservationName=upgrade StartTime=now+5minutes Duration=30 Nodes=n1 Users="$(id -un)" Flags=MAINT >/dev/null
    local outsider guest
    outsider=$(stay) guest=$(stay --reservation=upgrade)
    expect_match 'run into maintenance.*reservation upgrade has n1 from .* until .*Starts: later' why "$outsider"
    expect_match 'waits for its reservation.*Awaits: reservation upgrade has n1 from .*Starts: later' why "$guest"
    scancel "$outsider" "$guest"
    scontrol delete ReservationName=upgrade
}

test_both_sides_of_a_preemption_are_told() {
    gate started
    local victim heir
    victim=$(submit -c2 --wrap 'echo >started; exec sleep 300')
    await_gate started
    heir=$(stay -p urgent)
    eventually expect_match "has preempted other jobs.*job $victim .*must make way by.*Starts: later" why "$heir"
    expect_match "must make way by .*Cause: preempted by job $heir" why "$victim"
}

test_a_prolog_under_way_is_said() {
    gate "$LAB/gate"
    local job
    job=$(stay)
    await_start "$job"
    expect_match 'Awaits: the end of its Prolog' why "$job"
    open_gate "$LAB/gate"
    rm "$LAB/gate"
}
