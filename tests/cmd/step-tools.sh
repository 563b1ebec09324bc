# Steps as the other commands see them: squeue, sacct, scontrol, scancel, sstat, sattach and sbcast.

# idle_job: a job on two nodes that does nothing until it is cancelled.
idle_job() {
    local job
    job=$(submit -w 'n[1-2]' -N2 --ntasks-per-node=4 --wrap 'exec sleep 300')
    await_start "$job"
    echo "$job"
}

# idle_step JOB NAME [OPTION...]: returns once the step's first task runs.
idle_step() {
    gate "$2.up"
    srun --jobid="$1" -J "$2" --overlap "${@:3}" \
        sh -c "[ \$SLURM_PROCID != 0 ] || echo >$2.up; exec sleep 300" >/dev/null 2>&1 &
    await_gate "$2.up"
}

drafts() { find . -name '.sbcast-*'; }

test_running_steps_are_listed_and_cancelled() {
    local job
    job=$(idle_job)
    srun --jobid="$job" true
    idle_step "$job" wide -n4 -t5
    idle_step "$job" narrow -N1 -n1 -w n2
    expect "$(lines "$job.1|wide|4|n[1-2]|5:00" "$job.2|narrow|1|n2|UNLIMITED" "$job.batch|batch|1|n1|UNLIMITED")" \
        squeue -hs -o '%i|%j|%A|%N|%l'
    expect 'narrow batch' words squeue -h -s "$job.2,$job.batch" -o %j
    expect_match "^StepId=$job.1 .* TimeLimit=00:05:00 State=RUNNING .* Nodes=2 .* Tasks=4 Name=wide " \
        scontrol -o show step "$job.1"
    refused 1 "Job step $job.0 not found" scontrol show step "$job.0"

    expect '' squeue -hs -j 999
    refused 1 'not running that step' scancel "$job.interactive"
    scancel -Q "$job.0"
    scancel "$job.1"
    eventually expect 'narrow batch' words squeue -hs -o %j
    expect "CANCELLED by $UID" sacct -nP -j "$job.1" -o state
    expect RUNNING squeue -h -j "$job" -o %T
}

test_sacct_gives_each_step_its_own_row() {
    local job
    job=$(submit -w 'n[1-2]' -N2 --ntasks-per-node=2 -J whole \
        --wrap "srun -m cyclic true; srun -J 'a|b' -N1 -n1 -w n2 -c2 sh -c 'exit 4'; true")
    await_end "$job"
    expect "$(lines "$job|2||4|n[1-2]|COMPLETED|0:0|" "$job.batch|1|1|2|n1|COMPLETED|0:0|Unknown" \
        "$job.0|2|4|4|n[1-2]|COMPLETED|0:0|Cyclic")" \
        eval "sacct -nP -j $job -o jobid,nnodes,ntasks,alloccpus,nodelist,state,exitcode,layout | head -3"
    expect_match "^$job.1\|a[^|]+b\|FAILED\|4:0\|[0-9.]+[KM]?\|n2\|0$" \
        sacct -nP -j "$job.1" -o jobid,jobname,state,exitcode,maxrss,maxrssnode,maxrsstask
    expect "$job" sacct -nXP -j "$job" -o jobid
}

test_sstat_asks_the_nodes() {
    needs_root # Only a cgroup counts what running tasks use.
    local job
    job=$(idle_job)
    expect_match 'no steps running' eval "sstat -n -j $job 2>&1"
    idle_step "$job" first -n2
    idle_step "$job" second -N1 -n1 -w n2
    expect "$job.0|2|n[1-2]" sstat -nP -j "$job" -o jobid,ntasks,nodelist
    expect "$job.batch $job.0 $job.1" words sstat -an "$job" -o jobid
    expect_match '^[0-9.]+[KM]?\|n2\|00:00:0.$' sstat -nP -j "$job.1" -o maxrss,maxrssnode,avecpu
    expect n1 sstat -nP -j "$job.batch" -o maxrssnode
    refused 1 'Invalid field' sstat -j "$job" -o workdir

    crash n2
    refused 1 "$job.0 is counted without n2: no answer.*$job.0\|n1" sstat -nP -j "$job" -o jobid,maxrssnode
    revive
    eventually expect n2 sstat -nP -j "$job.1" -o maxrssnode
}

test_sattach_follows_a_step_to_its_end() {
    local job all one status=0
    job=$(idle_job)
    # shellcheck disable=SC2016
    srun --jobid="$job" -n2 sh -c 'until [ -e go ]; do echo tick; sleep 0.05; done
        echo "out $SLURM_PROCID"; echo "err $SLURM_PROCID" >&2; exit $((SLURM_PROCID * 3))' >owner 2>&1 &
    eventually grep tick owner
    expect "$(printf 'Job step layout:\n\t2 tasks, 2 nodes (n[1-2])\n\n\tNode 0 (n1), 1 task(s): 0 \n\tNode 1 (n2), 1 task(s): 1 ')" \
        sattach --layout "$job.0"
    refused 1 'Invalid job id' sattach "$job.7"
    refused 1 'name one step' sattach "$job"
    refused 1 'no task 2' sattach --output-filter=2 "$job.0"
    refused 1 'pty' sattach --pty "$job.0"

    sattach -l "$job.0" >all 2>&1 & all=$!
    sattach --output-filter=1 "$job.0" >one 2>one.err & one=$!
    eventually grep '0: tick' all
    eventually grep '1: tick' all
    eventually grep tick one
    touch go
    wait "$all" || status=$?
    wait "$one" || true
    expect 3 echo "$status"
    expect '0: err 0 0: out 0 1: err 1 1: out 1' eval 'grep -v tick all | sort | xargs'
    expect 'out 1' grep -v tick one
    expect 'err 1' cat one.err
}

test_sattach_begins_with_the_latest_output() {
    local job
    job=$(idle_job)
    srun --jobid="$job" -N1 -n1 sh -c 'seq 100000; exec sleep 300' >owner 2>/dev/null &
    eventually grep -x 100000 owner
    sattach "$job.0" >seen 2>/dev/null &
    eventually grep -x 100000 seen
    expect "$(tail -n "$(wc -l <seen)" owner)" cat seen
    refused 1 '' grep -x 1 seen
}

test_sbcast_copies_whole_files() {
    SLURM_JOB_ID=$(idle_job)
    export SLURM_JOB_ID
    head -c 20M /dev/urandom >big
    chmod 750 big
    touch -d 2020-02-03T04:05:06.5 big
    sbcast big copy
    cmp big copy
    expect 750 stat -c %a copy
    [[ copy -nt big ]]

    : >empty
    refused 1 "n[12]: cannot write $PWD/copy without --force: File exists" sbcast empty copy
    cmp big copy
    SBCAST_FORCE=1 sbcast empty copy
    cmp empty copy

    mkdir folder
    sbcast -p big folder/
    expect "$(stat -c %y big)" stat -c %y folder/big
    expect 'sbcast: n2 has the file' eval 'sbcast -v -w n2 empty folder 2>&1'
    expect '' drafts
    expect "$SLURM_JOB_ID $SLURM_JOB_ID.batch" words sacct -n -j "$SLURM_JOB_ID" -o jobid
}

test_libraries_go_with_a_program() {
    SLURM_JOB_ID=$(idle_job)
    export SLURM_JOB_ID
    sbcast --send-libs /bin/sh usual
    test ! -e usual_libs/libc.so.6
    mkdir folder
    sbcast --send-libs --exclude=none /bin/sh folder
    test -s folder/sh_libs/libc.so.6
    expect_match "$PWD/shell_libs/libc" \
        srun -N1 -n1 --bcast=shell --send-libs --bcast-exclude=none sh -c 'cat /proc/$$/maps; :'
    touch blocked_libs
    refused 1 'not a folder of yours' sbcast --send-libs --exclude=none /bin/sh blocked
    refused 255 'not an absolute path' sbcast --send-libs --exclude=lib /bin/sh other
}

test_sbcast_says_what_went_wrong() {
    local job
    job=$(idle_job)
    echo text >file
    mkfifo pipe
    refused 1 'within a job' sbcast file copy
    refused 255 'Invalid job id' sbcast -j 999 file copy
    refused 255 'cannot open missing: No such file' sbcast -j "$job" missing copy
    refused 255 'not a plain file' sbcast -j "$job" pipe copy
    refused 1 "n2: cannot write $PWD/no/copy: No such file" sbcast -j "$job" file no/copy
    refused 1 'not a plain file' sbcast -f -j "$job" file pipe
}

test_a_broken_transfer_leaves_the_old_file() {
    echo old >kept
    refused 1 '4 of its 9 bytes came' drover-copy "$PWD/kept" kept 9 420 replace <<<new
    expect old cat kept
    expect '' drafts
}

# Nodes and jobs that share a file system may already be using one another's copy.
test_a_copy_that_came_first_is_replaced_without_a_gap() {
    # shellcheck disable=SC2094
    { eventually grep -q ready said && echo first >copy && echo last; } |
        ASAN_OPTIONS=detect_leaks=0 strace -qqe trace=%file -o calls drover-copy copy copy 5 420 keep >said
    expect last cat copy
    expect '' drafts
    refused 1 '^$' grep 'unlink.*"copy"' calls
}

step_limits() { words squeue -h -s "$1.0,$1.1" -o %l; }

test_time_limit_of_a_step_can_change() {
    local job
    job=$(idle_job)
    idle_step "$job" first -n2 -t5
    idle_step "$job" second -n2
    scontrol update StepId="$job.0" TimeLimit=+2
    expect '7:00 UNLIMITED' step_limits "$job"
    scontrol update StepId="$job" TimeLimit=1:00:00
    expect '1:00:00 1:00:00' step_limits "$job"
    scontrol update StepId="$job.1" TimeLimit=UNLIMITED
    refused 1 'no time limit to change' scontrol update StepId="$job.1" TimeLimit-=1
    refused 1 'Name=x' scontrol update StepId="$job.0" Name=x
    refused 1 "job's time limit" scontrol update StepId="$job.batch" TimeLimit=1
    refused 1 "not running that step" scontrol update StepId="$job.9" TimeLimit=1
    expect '1:00:00 UNLIMITED' step_limits "$job"
}
