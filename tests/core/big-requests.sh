# Requests and listings that are large by nature give whole and right answers.

task_count() { squeue -hr "$@" -o %i | wc -l; }

# single_out ARRAY FIRST LAST: gives each of these tasks a record of its own.
single_out() { seq "$2" "$3" | sed "s/.*/update JobId=$1_& Comment=apart/" | scontrol >/dev/null; }

test_crossing_strides() {
    array=$(submit -H -a 1-420000 --wrap true)
    scontrol update job "${array}_[1-420000:2]" nice=5
    scancel "${array}_[3-420000:3]" "${array}_[7-420000:7]"
    for _ in before after; do
        expect 240000 task_count
        expect "$(lines "${array}_419998|0" "${array}_419999|5")" \
            bash -c "squeue -hr -j '${array}_[419997-420000]' -o '%i|%y' | sort"
        expect_match ",\.\.\.]$" env SLURM_BITSTR_LEN=0 squeue -h -o %i
        crash controller && revive
        eventually scontrol ping
    done
    expect 180000 bash -c "sacct -nX --array -j $array -o state | grep -c CANCELLED"
    scontrol release "${array}_419999"
    await_end "${array}_419999"
}

test_every_fault_is_told() {
    job=$(submit -H --wrap true)
    mapfile -t unknown < <(seq 5000001 5025000)
    scancel -v "${unknown[@]}" "$job" 2>said
    expect 25000 grep -c 'Invalid job id' said
    expect 'CANCELLED' squeue -h -t all -j "$job" -o %T
}

test_many_records_are_each_changed_once() {
    array=$(submit -H -t 100 -a 1-9000 --wrap true)
    mapfile -t tasks < <(seq -f "${array}_%g" 6000)
    scontrol hold "${tasks[@]}"
    scontrol update job "$array" TimeLimit=-1
    expect '9000 1:39:00' words bash -c 'squeue -hr -o %l | uniq -c'
}

# listed_once COMMAND...: lists two arrays over and over while tasks leave their ranges, of which
# one comes early in the listing and the other late.
listed_once() {
    local early late
    early=$(submit -H -a 1-9000 --comment="$(printf %0500d 0)" --wrap true)
    mapfile -t tasks < <(seq -f "${early}_%g" 8000)
    scontrol hold "${tasks[@]}"
    late=$(submit -H -a 1-1000 --wrap true)
    { single_out "$early" 8001 8999 && single_out "$late" 1 999 && touch moved; } &
    while :; do
        "$@" "$early,$late" >listing
        expect 10000 wc -l <listing
        expect 10000 bash -c 'sort -u listing | wc -l'
        [[ ! -e moved ]] || break
    done
    wait
    rm moved
}

test_squeue_lists_each_task_once() { listed_once squeue -hr -o '%i %k' -j; }
test_sacct_lists_each_task_once() { listed_once sacct -nXP --array -o jobid,workdir -j; }

test_a_million_host_names() {
    job=$(occupy -w n2)
    scancel -w 'n[3-1000000]'
    expect RUNNING field "$job" JobState
    scancel -w 'n[2-1000000]'
    await_end "$job"
    refused 1 'Invalid node name' sbatch -x 'n[1-1000000]' --wrap true
}

# Their copies are made in the store, which is far quicker than running them.
test_very_many_steps() {
    job=$(submit -o /dev/null --wrap "srun -J $(printf %01000d 0) true")
    next=$(submit -o /dev/null --wrap 'srun true')
    await_end "$job" "$next"
    crash controller
    sqlite3 "$CLUSTER/state/drover.db" "
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 69999)
        INSERT INTO step SELECT job_id, attempt, i, -1000, record FROM n, step WHERE job_id = $job"
    revive
    eventually scontrol ping
    expect "1 $job 1 $job.batch 70000 $job.0 1 $next 1 $next.batch 1 $next.0" \
        words bash -c "sacct -nP -j $job,$next -o jobid | uniq -c"
    expect 70005 bash -c "sacct -nP -j $job,$next -o jobid,totalcpu | wc -l"
}

test_a_large_registry() {
    awk 'BEGIN {
        print "Cluster - test"
        for (a = 0; a < 30; a++) {
            printf "Parent - root\nAccount - a%d:Description=%01000d\nParent - a%d\n", a, a, a
            for (u = 0; u < 200; u++) printf "User - u%d\n", u
        }
    }' >file
    manage load file
    expect 6030 bash -c 'sacctmgr -nP show account withassoc format=account,descr | grep -c ^a'
    expect 6000 bash -c 'sshare -anP -o user | grep -c ^u'
    expect 'a7|u9' sacctmgr -nP show assoc user=u9 account=a7 format=account,user
}
