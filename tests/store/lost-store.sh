# A store that is empty, old or damaged ends no job and gives no id again, until it is told to.

STATE=$CLUSTER/state

# runner NAME OPTION...: a job that notes each of its starts, and ends when its gate is opened.
runner() {
    gate "$1.began" "$1.ends"
    submit --no-requeue "${@:2}" --wrap "echo \$\$ >>$1.pid; echo >$1.began; read -r _ <$1.ends"
}

# As after a reboot of the controller's host, only the nodes then know better.
marks_remove() { rm -f "$CLUSTER/run/store.mark" "$STATE/store.mark"; }

await_loss() { eventually refused 1 "$1" scontrol ping; }
await_nodes_calling() { eventually refused 1 'Nodes that have called: 4' drover recover; }

test_a_missing_mount_harms_nothing() {
    local job held srun
    job=$(runner a) held=$(submit --hold --wrap true)
    await_gate a.began
    gate b.began b.ends
    srun sh -c 'echo >b.began; read -r _ <b.ends; echo done' >srun.out &
    srun=$!
    await_gate b.began
    crash controller
    mv "$STATE" elsewhere
    marks_remove
    revive
    refused 1 'node n. knows of job .* from another store, and this one is empty.*drover recover' sbatch --wrap true
    refused 1 'store: .*serves nothing' drover doctor

    crash controller
    rm -r "$STATE"
    mv elsewhere "$STATE"
    revive
    eventually expect PENDING squeue -h -j "$held" -o %T
    open_gate a.ends
    open_gate b.ends
    wait $srun
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    expect 'done' cat srun.out
}

test_idle_nodes_remember_that_ids_were_given() {
    local node
    sbatch --wait -N4 --wrap true
    for node in n1 n2 n3 n4 controller; do crash $node; done
    mv "$STATE" elsewhere
    marks_remove
    refused 1 'from another store.*drover recover' drover up --dir "$CLUSTER"
    crash controller
    rm -r "$STATE"
    mv elsewhere "$STATE"
    drover up --dir "$CLUSTER"
}

# The job is in the database's own file, and so the log is not needed for it.
is_checkpointed() { cp "$STATE/drover.db" bare && expect 1 sqlite3 bare "SELECT count(*) FROM job WHERE id = $1"; }

test_a_lull_moves_jobs_out_of_the_log() {
    eventually is_checkpointed "$(submit --hold --wrap true)"
}

test_a_damaged_log_is_noticed_with_no_node_to_tell() {
    local last i offset
    # A reader keeps what follows in the log.
    coproc sqlite3 "$STATE/drover.db"
    echo 'BEGIN; SELECT count(*) FROM job;' >&"${COPROC[1]}"
    read -r _ <&"${COPROC[0]}"
    for i in {1..20}; do last=$(submit --hold --wrap "true marker-$i-"); done
    crash controller
    kill -KILL "$COPROC_PID"
    offset=$(grep -aob marker-10- "$STATE/drover.db-wal" | head -n 1)
    printf X | dd of="$STATE/drover.db-wal" bs=1 seek="${offset%%:*}" conv=notrunc
    rm "$CLUSTER/run/store.mark"
    revive
    await_loss "state/store.mark knows of job $last"
    crash controller
    marks_remove
    revive
    await_loss "knows of job $last"

    refused 1 "job $last is known to exist" drover recover --last-job-id $((last - 1))
    refused 2 'not both' drover recover --afresh --last-job-id "$last"
    ((EUID != 0)) || refused 1 'only root' as ada drover recover --afresh
    drover recover --last-job-id "$last"
    expect $((last + 1)) submit --hold --wrap true
    expect_match 'lost nothing' drover recover
    refused 1 'lost nothing' drover recover --afresh
    expect_match "Recovered=going on, LastJobId=[0-9]+->$last" sacctmgr -nP show transactions format=info
}

test_a_lost_change_that_gave_no_id_is_noticed() {
    local job
    job=$(submit --hold --wrap true)
    drover backup --state-dir "$STATE" old
    scancel "$job"
    crash controller
    rm "$STATE"/drover.db*
    cp old "$STATE/drover.db"
    revive
    await_loss 'has seen commit [0-9]+, and the store ends at commit'
    drover recover --last-job-id "$job"
    expect PENDING squeue -h -j "$job" -o %T
}

test_jobs_run_on_after_an_old_copy_is_accepted() {
    local known finished started unknown next name
    eventually srun -N4 true
    known=$(runner known -w n1) finished=$(runner finished -w n1) started=$(runner started -w n2 --hold)
    await_gate known.began
    await_gate finished.began
    drover backup --state-dir "$STATE" old
    open_gate finished.ends
    await_end "$finished"
    scontrol release "$started"
    unknown=$(runner unknown -w n3)
    await_gate started.began
    await_gate unknown.began
    crash controller
    rm "$STATE"/drover.db*
    cp old "$STATE/drover.db"
    marks_remove
    revive
    await_nodes_calling
    refused 1 "highest id known to be given is $unknown.*Running jobs finish" drover recover
    drover recover --last-job-id $((unknown + 100))

    await_end "$finished"
    expect_match 'no longer ran it when the store was recovered' drover why "$finished"
    expect JobHeldAdmin squeue -h -j "$started" -o %r
    next=$(submit -w n3 --wrap true)
    expect $((unknown + 101)) echo "$next"
    eventually expect_match "store has lost are over: $unknown" drover why n3
    crash controller
    revive
    eventually expect_match '^comp' sinfo -h -p main -n n3 -o %t
    expect PENDING squeue -h -j "$next" -o %T
    for name in known started unknown; do open_gate $name.ends; done
    await_end "$known" "$next"
    expect 'COMPLETED|0:0' outcome "$known"
    expect 4 eval 'cat ./*.pid | wc -l'
}

test_an_empty_store_can_go_on_from_an_id() {
    local first second
    first=$(runner a -w n1) second=$(runner b -w n2)
    await_gate a.began
    await_gate b.began
    crash controller
    : >"$STATE/drover.db"
    rm -f "$STATE"/drover.db-*
    revive
    await_nodes_calling
    drover recover --last-job-id "$second"
    expect n3 srun -w n3 printenv SLURMD_NODENAME
    eventually expect_match "store has lost are over: $first" drover why n1
    open_gate a.ends
    expect n1 srun -w n1 printenv SLURMD_NODENAME

    eventually expect_match "store has lost are over: $second" drover why n2
    is_alive "$(<b.pid)"
    scontrol update NodeName=n2 State=DOWN Reason=orphans
    eventually is_dead "$(<b.pid)"
    scontrol update NodeName=n2 State=RESUME
    expect n2 srun -w n2 printenv SLURMD_NODENAME
}

test_starting_afresh_kills_the_old_jobs() {
    runner a >/dev/null
    await_gate a.began
    crash controller
    rm -r "$STATE"
    revive
    await_nodes_calling
    is_alive "$(<a.pid)"
    drover recover --afresh
    eventually is_dead "$(<a.pid)"
    expect 1001 submit -N4 --wrap 'exit 5'
    await_end 1001
    expect '1001|FAILED|5:0' sacct -nXP -o jobid,state,exitcode
}

test_a_machine_from_another_cluster_can_replace_a_node() {
    local identity=$CLUSTER/nodes/n4/spool/identity
    sbatch --wait -N4 --wrap true
    await_release
    crash n4
    # Another boot, generation and era, and a commit and a job that this store never had.
    lines 'elsewhere 1 abc' 'abc 7fffffffffffffff fffff fffff' >"$identity"
    revive
    eventually expect n4 srun -w n4 printenv SLURMD_NODENAME
    expect_match 'lost nothing' drover recover
}

# Taken for a node that missed the launch, it would run the job again.
test_a_late_node_is_a_witness_however_much_is_stored_meanwhile() {
    local job node i
    eventually srun -N4 true
    job=$(runner a -w n1)
    await_gate a.began
    drover backup --state-dir "$STATE" old
    open_gate a.ends
    await_end "$job"
    eventually expect "" find "$CLUSTER/nodes/n1/spool" -name "*$job.*"
    crash controller
    for node in n1 n2 n3 n4; do kill -STOP "$(daemon_pid $node)"; done
    rm "$STATE"/drover.db*
    cp old "$STATE/drover.db"
    marks_remove
    # Until the controller listens, a command would turn to a stopped agent, and wait a minute for it.
    rm "$CLUSTER/run/controller.sock"
    revive
    eventually test -S "$CLUSTER/run/controller.sock"
    for i in {1..30}; do eventually scontrol update NodeName=n2 Comment="$i"; done
    for node in n1 n2 n3 n4; do kill -CONT "$(daemon_pid $node)"; done
    await_loss 'node n. has seen commit'
    drover recover --last-job-id "$job"
    await_end "$job"
    expect 1 eval 'wc -l <a.pid'
}
