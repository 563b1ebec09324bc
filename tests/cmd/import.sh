# drover import: Slurm's past jobs.
# shellcheck disable=SC2016
# shellcheck source=tests/harness/postgres.bash
. "$TESTS/harness/postgres.bash"

config() {
    lines ClusterName=test PriorityDecayHalfLife=7-0 'NodeName=n1 CPUs=4 RealMemory=1000' \
        'PartitionName=main Nodes=n1 Default=YES'
}

import() { drover import --config "$LAB/slurm.conf" --state-dir "$CLUSTER/state" "$@"; }
try() { lines "$@" >past && drover import --config "$LAB/slurm.conf" --state-dir state past; }
usage() { sshare -anP -A "$1" -o user,rawusage | sed -n "s/^$2|//p"; }

test_past_jobs_reach_sacct_sreport_and_fair_share() {
    needs_root
    sacctmgr -iQ add account physics
    sacctmgr -iQ add user ada Account=physics
    sacctmgr -iQ add user bob Account=physics
    local now=$EPOCHSECONDS week=604800
    local recent="$((now - 4000))|$((now - 3000))" old="$((now - week - 4000))|$((now - week - 3000))"
    lines 'JobIDRaw|JobID|JobName|User|Account|Partition|State|ExitCode|Start|End|AllocTRES|NodeList|MaxRSS' \
        "50|50|a|b|ada|physics|main|FAILED|3:0|$recent|billing=8,cpu=4,energy=9,gres/gpu=1,mem=1.50G,node=2|old[1-2]|" \
        "50.0|50.0|step||physics||FAILED|3:0|$recent|cpu=4|old1|3K" \
        "52|51_7|scan|bob|physics|gone|REQUEUED|0:0|$old|cpu=8,node=1|old1|" \
        "52|51_7|scan|bob|physics|gone|CANCELLED by 0|0:0|None|$((now - 900))||None assigned|" \
        "53|53|x|nobody-here|physics|main|COMPLETED|0:0|$recent|cpu=1|old1|" \
        "60|60|live|ada|physics|main|RUNNING|0:0|$now|Unknown|cpu=1|old1|" >past
    refused 1 'stop the controller first' import past
    crash controller
    expect_match '^Imported 3 jobs. .* after 60.*1 left out: not yet ended.*1 left out: of an unknown user' import past
    expect_match '^Imported 0 jobs.*3 left out: in history already' import - <past
    revive

    eventually expect '50|a\x7cb|ada|FAILED|3:0|00:16:40|old[1-2]|billing=8,cpu=4,gres/gpu=1,mem=1.50G,node=2' \
        sacct -nP -j 50 -o jobid,jobname,user,state,exitcode,elapsed,nodelist,alloctres
    expect "$(lines '51_7|REQUEUED' '51_7|CANCELLED by 0')" sacct -nPD -j 51 -o jobid,state
    sacct -a -S now-30days -o ALL >/dev/null
    expect "$(lines 'bob|8000' 'ada|4000')" sreport user top -nP -t seconds start=now-30days end=now format=login,used
    # Both were billed 8000, and one has since had a half-life.
    (($(usage physics ada) / 100 == 79 && $(usage physics bob) / 100 == 39))
    expect 61 submit -o /dev/null --wrap true
    await_end 61

    crash controller
    lines 'JobID|UID|State|Start|End|NCPUS' "61|0|COMPLETED|$recent|1" >clash
    refused 1 'clash:2: Drover has given the id 61' import clash
    revive
    eventually squeue
}

test_a_bad_file_imports_nothing() {
    local header='JobID|UID|State|Start|End|NCPUS' good='7|0|COMPLETED|2024-03-04T05:00:00|2024-03-04T06:00:00|2'
    mkdir state
    refused 1 'past:1: .*a column JobIDRaw' try "$good"
    refused 1 'past:3: Start: "03/04/24"' try "$header" "$good" '8|0|FAILED|03/04/24|1|2'
    refused 1 'past:3: .*needs JobIDRaw' try "$header" "$good" '8_1|0|FAILED|1|2|2'
    refused 1 'past has no jobs' try "$header" '8.0|0|FAILED|1|2|2'
    refused 1 'past:3: it has 2 columns' try "$header" "$good" '8|0'
    refused 1 'past:2: .*no End after its Start' try "$header" '8|0|FAILED|9|2|2'
    refused 1 'past:1: .*end in CR alone' try "$header"$'\r'"$good"
    refused 1 'past:2: .*no free text but JobName' try "$header|JobName|Constraints" "$good|x|a|b"
    expect_match '^Imported 1 job\.' try $'\xEF\xBB\xBF'"$header"$'|\r' "$good"$'|\r'
}

test_an_import_into_postgres_takes_the_lease() {
    postgres_create ''
    trap 'postgres_stop fast' EXIT
    database_create past
    { config && echo "StoreURL=$(database_url past)"; } >shared.conf
    lines 'JobID|UID|State|Start|End|NCPUS' '7|0|COMPLETED|1000|2000|2' >past
    expect_match '^Imported 1 job\.' drover import --config shared.conf past
    expect '' sql past 'SELECT convert_from(holder, $$UTF8$$) FROM drover_lease'

    # The trigger makes each claim fail, as a leader's beat does. Without it, the leader has died.
    sql past 'UPDATE drover_lease SET holder = $$head$$;
        CREATE FUNCTION refuse() RETURNS trigger AS $$BEGIN RETURN NULL; END$$ LANGUAGE plpgsql;
        CREATE TRIGGER alive BEFORE UPDATE ON drover_lease FOR EACH ROW EXECUTE FUNCTION refuse()'
    refused 1 'stop every controller first: head leads' drover import --config shared.conf past
    sql past 'DROP TRIGGER alive ON drover_lease'
    expect_match '1 left out: in history already' drover import --config shared.conf past
}
