# srun: where tasks run, what they are given, and where their input and output go.
# shellcheck disable=SC2016 # The tasks expand their own variables.

ranks() { srun -l "$@" printenv SLURMD_NODENAME | sort -n | awk '{print $2}' | xargs; }
sorted() { "$@" | sort; }
hold() { salloc --no-shell "$@" 2>&1 | sed -n 's/^salloc: Granted job allocation //p'; }

test_tasks_are_told_the_address_of_srun() {
    expect_match '^([0-9]+\.){3}[0-9]+$' srun --export=NONE "$(type -P printenv)" SLURM_LAUNCH_NODE_IPADDR
}

test_alone_it_makes_a_job_of_its_own() {
    expect n2 ranks -w n2
    expect 'n1 n1 n2 n2' ranks -w 'n[1-2]' --ntasks-per-node=2
    expect 'n1 n2 n1' ranks -w 'n[1-2]' -n3 -m cyclic
    expect 'n3 n1 n3 n3' ranks -m arbitrary -w 'n3,n1,n3*2'
    lines n2 n1 n2 >hosts
    SLURM_HOSTFILE=hosts expect 'n2 n1 n2' ranks
    local job
    job=$(srun printenv SLURM_JOB_ID)
    await_end "$job"
    expect $'printenv|COMPLETED\nprintenv|COMPLETED' sacct -nP -j "$job" -o jobname,state
}

test_step_inherits_the_jobs_counts_until_options_replace_them() {
    export -f ranks
    salloc -Q -w 'n[1-3]' --ntasks-per-node=2 bash -c '
        ranks; ranks -n1; ranks -N1 -w n2; ranks --ntasks-per-node=1; ranks -r1 -N2 -n2; ranks -x n1 -n4
        ranks -m plane=2 -n4 -N2; ranks --external-launcher' >out
    expect "$(lines 'n1 n1 n2 n2 n3 n3' n1 'n2 n2' 'n1 n2 n3' 'n2 n3' 'n2 n2 n3 n3' 'n1 n1 n2 n2' 'n1 n2 n3')" cat out
}

test_step_keeps_to_the_nodes_with_its_features() {
    export -f ranks
    expect "$(lines 'n3 n4' n2)" salloc -Q -N4 bash -c 'ranks -C big; ranks -C "fast&ssd" -x n1'
    refused 1 'none of the job.s nodes has.*big' srun --jobid="$(hold -w n1)" -C big true
    refused 1 'counts or brackets' srun --jobid="$(hold -w n1)" -C 'fast*1' true
}

test_variables_of_one_job_do_not_shape_a_step_of_another() {
    expect n3 salloc -Q -w n1 -n4 srun --jobid="$(hold -w n3)" printenv SLURMD_NODENAME
}

test_variables_stand_for_options() {
    SRUN_CPUS_PER_TASK=2 expect 2 srun printenv SLURM_CPUS_PER_TASK
    SRUN_CPUS_PER_TASK=2 expect 3 srun -c3 printenv SLURM_CPUS_PER_TASK
    SLURM_LABELIO=1 SLURM_PARTITION=short expect '0: short' srun printenv SLURM_JOB_PARTITION
    SLURM_TIMELIMIT=x refused 255 'SLURM_\* variable: --time' srun true
}

test_export_chooses_the_variables() {
    export ONE=1 TWO=2
    local report='echo "${ONE-} ${TWO-} ${THREE-}"'
    expect '1 2 3' srun --export=ALL,THREE=3 sh -c "$report"
    expect ' 2 ' srun --export=TWO /bin/sh -c "$report"
    mkdir bin && printf '#!/bin/sh\necho found\n' >bin/mine && chmod +x bin/mine
    await_end "$(submit -o out --export=NONE --wrap "PATH=$PWD/bin:$PATH; export PATH; srun mine")"
    expect found cat out
}

test_outer_binding_does_not_reach_an_inner_job() {
    await_end "$(srun -c1 --cpu-bind=cores sbatch --parsable -o out -c4 --wrap 'srun printenv SLURM_CPUS_ON_NODE')"
    expect 4 cat out
}

test_step_that_must_wait_says_why_and_starts_when_it_can() {
    local job
    job=$(hold -n2 -w n1)
    gate started go
    srun --jobid="$job" -n1 sh -c 'echo >started; read -r _ <go; echo holder >>order' &
    await_gate started
    srun --jobid="$job" -n1 sh -c 'echo waiter >>order' 2>errors &
    eventually grep "step $job.0 .*holds 2 CPUs" errors
    srun --jobid="$job" -n1 --overlap sh -c 'echo overlapper >>order'
    open_gate go
    wait
    expect 'overlapper holder waiter' words cat order
}

test_exact_steps_run_side_by_side() {
    local job
    job=$(hold -n2 -w n1)
    gate meeting
    srun --jobid="$job" -n1 --exact sh -c 'echo met >meeting' &
    expect met srun --jobid="$job" -n1 --exclusive cat meeting
    wait $!
}

test_queueing_is_announced_or_refused() {
    local job
    job=$(hold -w n1 --exclusive)
    refused 1 'Unable to allocate resources: Requested nodes are busy' srun -w n1 -I true
    SLURM_EXIT_IMMEDIATE=9 refused 9 busy srun -w n1 -I true
    refused 0 'srun: Job [0-9]+ to start at .* on nodes n2 in partition main' srun -w n2 --test-only true
    srun -w n1 echo ran >out 2>errors &
    eventually grep 'queued and waiting for resources' errors
    scancel "$job"
    wait $!
    expect ran cat out
    grep -q 'has been allocated resources' errors
}

test_multi_prog_gives_ranks_their_own_programs() {
    lines '# comment' '0 echo leader' '1-2 echo rank %t offset %o' "* printf '%s|%s\\n' 'a b'" >programs
    expect "$(lines '0: leader x' '1: rank 1 offset 0 x' '2: rank 2 offset 1 x' '3: a b|x')" \
        sorted srun -l -n4 --multi-prog programs x
    echo '0-1 echo two' >short
    expect 'two two' words srun --multi-prog short
    refused 1 'gives rank 2 no program' srun -n3 --multi-prog short
    lines '0 true' 'x true' >bad
    refused 1 'bad, line 2' srun --multi-prog bad
    lines '0-1 true' '1 false' >twice
    refused 1 'twice, line 2: an earlier line' srun --multi-prog twice
}

test_bcast_runs_a_copy_of_the_program() {
    lines '#!/bin/sh' 'echo "$0 $1"' >program && chmod +x program && mkdir folder
    expect "$PWD/copy a $PWD/copy a" words srun -N2 --bcast=copy ./program a
    expect_match "^$PWD/folder/slurm_bcast_[0-9.]+_program b$" srun --bcast="$PWD/folder/" ./program b
    expect_match "^$PWD/folder/slurm_bcast_[0-9.]+_readlink$" salloc -Q srun -D folder --bcast readlink /proc/self/exe
    refused 1 'cannot open missing' srun --bcast missing
    refused 1 "n1: cannot write $PWD/no/copy" srun -w n1 --bcast=no/copy ./program
}

test_labels_are_padded_and_end_every_line() {
    srun -l -n11 echo x | sort -n >out
    expect $' 0: x\n10: x' sed -n '1p;$p' out
    expect $'0: a\n0: \n0: b\n|' eval "srun -l printf 'a\n\nb'; echo '|'"
    expect 'a|' eval "srun printf a; echo '|'"
}

test_input_modes() {
    expect '0: 2 1: 2' words sorted srun -l -N2 wc -l < <(lines a b)
    expect '0: 0 1: 0' words sorted srun -l -N2 -i none wc -l < <(lines a b)
    expect '0: 0 1: 2' words sorted srun -l -N2 -i 1 wc -l < <(lines a b)
    echo zero >in.0 && echo one >in.1
    expect '0: one 1: one' words sorted srun -l -N2 -i in.1 cat
    expect '0: zero 1: one' words sorted srun -l -N2 -i in.%t cat
    expect '' sh -c 'srun cat <&-'
    refused 1 'Could not open stdin file missing' srun -i missing touch ran
    [[ ! -e ran ]]
}

test_output_modes() {
    local say='echo "out$SLURM_PROCID"; echo "err$SLURM_PROCID" >&2'
    srun -N2 -o all-%s sh -c "$say"
    expect 'err0 err1 out0 out1' words sort all-0
    srun -N2 -o task-%t -e errors sh -c "$say"
    expect 'out0 out1' words cat task-0 task-1
    expect 'err0 err1' words sort errors
    expect out1 srun -N2 -o 1 -e none sh -c "$say"
    srun -o log echo first
    srun -o log echo second
    srun -o log --open-mode=append echo third
    expect 'second third' words cat log
    refused 1 'No space left' srun -o /dev/full echo lost
}

test_unbuffered_output_does_not_wait_for_a_newline() {
    gate go
    srun -u sh -c 'printf prompt; read -r _ <go' >out &
    eventually grep prompt out
    open_gate go
    wait $!
}

test_shared_descriptors_stay_blocking() {
    flags() { grep -h flags /proc/self/fdinfo/{0,1}; }
    echo | { flags && srun cat >&2 && srun echo && flags; } | grep . >seen
    expect "$(head -n 2 seen)" tail -n 2 seen
}

test_bad_requests_are_refused_by_name() {
    refused 1 'No command given' srun
    refused 1 nosuch srun --mpi=nosuch true
    expect_match 'none.*pmi2' srun --mpi=list
    refused 1 'cpu-bind.*sideways' srun --cpu-bind=sideways true
    refused 1 '--async is not supported' srun --async true
    refused 1 heterogeneous srun true : true
    refused 1 'only within a job' srun -r1 true
    refused 1 'Unable to confirm allocation for job 7: Invalid job id' srun --jobid=7 true
    refused 1 'Unable to create step for job [0-9]+: More processors' srun --jobid="$(hold)" -n2 true
    refused 1 '^srun: error: the step asks for 2 nodes' srun --jobid="$(hold)" -N2 true
    SLURM_EXIT_ERROR=9 refused 9 'Invalid partition' srun -p none true
}

test_a_job_with_no_account_has_the_normal_qos() {
    expect normal srun printenv SLURM_JOB_QOS
}
