# The helpers that other tests rely on can fail.

test_any_outcome_is_an_end() {
    local failed held
    failed=$(submit --wrap 'exit 3') held=$(submit --hold -a 1-2 --wrap true)
    scancel "$held"
    await_start "$failed" "$held" "${held}_2"
    await_end "$failed" "$held" "${held}_2"
}

test_an_unknown_job_has_no_start_and_no_end() {
    local held
    held=$(submit --hold --wrap true)
    PATIENCE=0.2 refused 1 "no end of $held: still waiting" await_end "$held"
    scancel "$held"
    refused 1 'no job 999999' await_end 999999
    refused 1 'no job 999999' await_end "$held" 999999
    refused 1 'no job 999999' await_start "$held" 999999
    refused 1 'no end of' await_end ''
}

test_an_absent_controller_is_no_answer() {
    local job try tries=()
    job=$(submit --wrap true)
    await_end "$job"
    export DROVER_RUN_DIR=$PWD
    # Each retries for a while, so they run together.
    refused 1 "no end of $job" await_end "$job" &
    tries+=($!)
    refused 1 "no start of --started $job" await_start "$job" &
    tries+=($!)
    refused 1 'the queue cannot be listed' queue_empty &
    tries+=($!)
    refused 1 'Unable to contact' await_release
    for try in "${tries[@]}"; do wait "$try"; done
}

test_a_missing_process_id_is_no_death() {
    refused 1 'not the id of a process' is_dead ''
    refused 1 '^$' is_dead $$
    refused 1 'No such file' daemon_lives n9
}
