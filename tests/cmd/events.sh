# drover events and drover wait.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
PrivateData=jobs,nodes
NodeName=n[1-2] CPUs=4 RealMemory=1000
PartitionName=main Nodes=n[1-2] Default=YES
END
}

# listen COMMAND...: starts it with its output in the file "events", until the test ends.
listen() {
    rm -f events
    "$@" >events &
    listener=$!
    trap 'kill -KILL $listener' EXIT
    eventually grep -q ready events
}

states() { jq -r --arg job "$1" 'select(.job == $job and .state != "COMPLETING") | .state' events | xargs; }

test_each_change_of_state_is_told_once() {
    listen drover events --json
    local job
    job=$(submit -H -J $'a"b\e[2J' --wrap 'srun true; exit 3')
    scontrol release "$job"
    eventually expect 'PENDING RUNNING FAILED' states "$job"
    expect '["a\"b\u001b[2J",3]' jq -c 'select(.state == "FAILED") | [.name, .exit_code]' events
    scontrol update NodeName=n2 State=DRAIN Reason=fan
    scontrol update NodeName=n2 State=RESUME
    eventually expect 'DRAIN:fan UP:' words jq -r 'select(.node == "n2") | .state + ":" + .cause' events
}

test_plain_lines_can_be_of_chosen_jobs() {
    local other job
    other=$(submit -H --wrap true)
    job=$(submit -H -J mine --wrap true)
    listen drover events -j "$job"
    scancel "$other" "$job"
    eventually grep -q "job $job CANCELLED .* mine" events
    expect 2 grep -c . events
    refused 1 'error' drover events -j seven
}

test_private_data_is_honoured() {
    needs_root
    listen exec_as_ada drover events --json
    as bob sbatch -H --wrap true
    scontrol update NodeName=n2 State=DRAIN Reason=fan
    scontrol update NodeName=n2 State=RESUME
    local hers
    hers=$(as ada sbatch --parsable -H --wrap true)
    eventually expect PENDING states "$hers"
    expect 2 grep -c . events
}
exec_as_ada() { exec setpriv --reuid ada --regid ada --init-groups "$@"; }

test_what_is_missed_across_a_restart_is_made_up() {
    listen drover events --json
    local job later
    job=$(submit -H --wrap true)
    eventually expect PENDING states "$job"
    kill -STOP $listener
    crash controller
    revive
    eventually scancel "$job"
    kill -CONT $listener
    eventually expect 'PENDING CANCELLED' states "$job"
    expect 'the controller was away' jq -r 'select(.event == "gap") | .cause' events
    later=$(submit -H --wrap true)
    eventually expect PENDING states "$later"
}

test_a_reader_that_stalls_is_left_behind_and_catches_up() {
    listen drover events --json
    local name jobs=() i
    name=$(printf '%01000d' 0)
    kill -STOP $listener
    for i in {1..100}; do jobs+=("$(submit -H -J "$name" --wrap true)"); done
    # Each of these stores over 100 kB of records.
    for i in {1..180}; do scontrol update JobName="$name" Nice="$i"; done
    scancel "${jobs[@]}"
    kill -CONT $listener
    # A job of the last test is told of too, if it ended in the second of "ready".
    eventually expect 100 grep -c "CANCELLED.*$name" events
    expect 'events were not read in time' jq -r 'select(.event == "gap") | .cause' events
}

test_wait_draws_a_bar_only_on_a_terminal() {
    local job waiter status=0
    gate last
    # shellcheck disable=SC2016
    job=$(submit -a 1-4 --wrap 'case $SLURM_ARRAY_TASK_ID in 2) exit 1 ;; 4) read -r _ <last ;; esac')
    script -qfec "drover wait $job" screen >/dev/null &
    waiter=$!
    eventually grep -qE "$job \[#{22}\.{8}\] 3/4, 1 failed" screen
    open_gate last
    wait $waiter || status=$?
    ((status == 1))
    refused 1 "^drover wait: error: job $job ended FAILED$" drover wait "$job"
}

test_wait_takes_tasks_of_an_array() {
    local job
    gate last
    # shellcheck disable=SC2016
    job=$(submit -a 1-4%1 --wrap 'case $SLURM_ARRAY_TASK_ID in 2) exit 1 ;; 4) read -r _ <last ;; esac')
    expect '' timeout "$PATIENCE" drover wait "${job}_3,${job}_1"
    refused 1 "^drover wait: error: job ${job}_2 ended FAILED$" drover wait "${job}_[1-3]"
    await_start "${job}_4"
    refused 1 "no such task in job $job" drover wait "${job}_5"
    refused 2 banana timeout "$PATIENCE" drover wait "$job" banana
    refused 2 steps drover wait "$job.0"
    open_gate last
}

test_wait_for_a_start_fails_if_there_was_none() {
    local held array ran
    held=$(stay -H)
    array=$(stay -a 1-2%1)
    ran=$(occupy)
    await_start "${array}_1"
    scancel "$held" "${array}_2" "$array" "$ran"
    await_end "$held" "$array" "$ran"
    refused 1 "^drover wait: error: job $held ended CANCELLED before it started$" drover wait --started "$held"
    refused 1 "job ${array}_2 ended CANCELLED before" drover wait --started "${array}_2"
    refused 0 '^$' drover wait --started "$ran" "$array" "${array}_1"
}

# Both while the controller holds the jobs, and once only history does.
test_wait_tells_nothing_of_a_hidden_job() {
    needs_root
    local job array held each child
    job=$(as ada sbatch --parsable --wrap 'exit 42')
    array=$(as ada sbatch --parsable -a 1-2 --wrap 'exit 42')
    held=$(as ada sbatch --parsable -H --wrap true)
    await_end "$job" "$array"
    for each in "$job" "$array" "${array}_1" "$held"; do
        refused 1 'there is no .*that PrivateData lets you see' as bob timeout "$PATIENCE" drover wait "$each"
    done
    refused 0 '^$' as bob scancel -u ada
    child=$(as bob sbatch --parsable -d "afterok:$job" --wrap true)
    eventually expect_match "job $job is another user's, and ended otherwise" as bob drover why "$child"

    echo MinJobAge=1 >>"$LAB/slurm.conf"
    scontrol reconfigure
    eventually expect '' squeue -h -t FAILED -u ada
    for each in "$job" "$array" "${array}_1"; do
        refused 1 'there is no ' as bob drover wait "$each"
        refused 1 'ended FAILED' as ada drover wait "$each"
    done
}
