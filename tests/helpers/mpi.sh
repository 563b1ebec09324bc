# Open MPI and MPICH programs on two hosts that reach each other only over the network.
# shellcheck disable=SC2016

# shellcheck source=tests/harness/mpi.bash
. "$TESTS/harness/mpi.bash"

test_each_library_gets_the_kind_that_it_needs() {
    programs_build
    expect "$BLOCK" ada srun "${FOUR[@]}" "$LAB/openmpi"
    expect "$BLOCK" ada srun "${FOUR[@]}" "$LAB/mpich"
}

test_a_wrapped_program_names_its_kind() {
    programs_build
    expect "$CYCLIC" ada srun "${FOUR[@]}" -m cyclic --mpi=pmix env "$LAB/openmpi"
    expect "$CYCLIC" ada srun "${FOUR[@]}" -m cyclic --mpi=pmi2 env "$LAB/mpich"
}

test_ranks_can_fetch_their_peers_data_without_a_fence() {
    programs_build
    expect "$BLOCK" ada env OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0 \
        srun "${FOUR[@]}" "$LAB/openmpi"
}

test_the_libraries_own_launchers_work_in_a_job() {
    programs_build
    expect "$BLOCK" in_job "mpirun.openmpi --bind-to none $LAB/openmpi"
    expect "$BLOCK" in_job "mpiexec.hydra $LAB/mpich"
}

test_an_abort_gives_its_code_and_names_the_rank() {
    programs_build
    local program
    for program in openmpi mpich; do
        refused 7 'rank 3 on n2 aborted with code 7' ada srun "${FOUR[@]}" "$LAB/$program" abort
        await_end "$(last_job)"
        expect "$(lines 7:0 7:0)" sacct -nP -j "$(last_job)" -o exitcode
    done
}

test_a_crash_ends_the_other_ranks() {
    programs_build
    refused 137 'rank 3 on n2 ended before MPI_Finalize' ada srun "${FOUR[@]}" "$LAB/openmpi" crash
    refused 137 'rank 3 on n2 ended before MPI_Finalize' ada srun "${FOUR[@]}" "$LAB/mpich" crash
}

test_a_rank_that_never_joins_ends_the_others() {
    programs_build
    # First beside a rank that does, and then alone on its node.
    local tasks
    for tasks in 4 2; do
        refused 1 "on n2 .*(without joining|before MPI_Finalize)" ada srun -N2 -n$tasks --mpi=pmi2 \
            sh -c "[ \$PMI_RANK = $((tasks - 1)) ] && exit 1; exec $LAB/mpich"
    done
}

test_a_step_that_names_a_kind_is_offered_no_other() {
    local show=(sh -c 'echo "${PMI_RANK-no} ${PMIX_RANK-no} ${PMIX_MCA_gds-no}"')
    local outer=(env PMI_RANK=8 PMIX_RANK=9 PMIX_MCA_gds=hash)
    expect '0 no hash' ada "${outer[@]}" srun --mpi=pmi2 "${show[@]}"
    expect 'no 0 hash' ada "${outer[@]}" srun --mpi=pmix "${show[@]}"
    expect 'no no hash' ada "${outer[@]}" srun "${show[@]}"
    expect 'no no hash no no hash' words ada "${outer[@]}" srun -n2 --mpi=none "${show[@]}"
}

test_the_temporary_directory_is_private_and_is_removed() {
    ada touch kept
    local folder
    folder=$(ada srun --mpi=pmix sh -c 'd=$PMIX_SERVER_TMPDIR; mkdir $d/a; ln -s $PWD $d/a/link; stat -c "%U %a %n" $d')
    expect_match '^ada 700 /dev/shm/' echo "$folder"
    eventually test ! -e "${folder##* }"
    test -e kept
}

test_the_death_of_the_server_fails_the_step() {
    gate up
    ada srun -w n2 --mpi=pmi2 sh -c 'echo $PPID >shepherd; echo >up; sleep 600' 2>errors &
    await_gate up
    kill -KILL "$(pgrep -P "$(cat shepherd)" -u ada -x drover-pmi)"
    wait $! && fail 'srun succeeded'
    expect_match 'n2.*the MPI server drover-pmi died: Killed' cat errors
}

# Last, since it leaves n1 so.
test_a_node_that_lacks_a_kind() {
    cp -a "$DROVER_BIN/." partial
    rm partial/drover-pmix
    local agent
    agent=$(daemon_pid n1)
    kill "$agent"
    eventually is_dead "$agent"
    PATH=$PWD/partial:$PATH agent_start n1
    eventually expect n1 ada srun -w n1 hostname

    expect n1 ada srun --mpi=pmi2 hostname
    expect n2 ada srun --mpi=pmix hostname
    expect_match 'n1.*pmix' in_job '! srun --mpi=pmix hostname'
    programs_build
    expect n2:1 ada srun "$LAB/openmpi"
    refused 137 'n1.*the MPI server drover-pmix did not start' ada srun -w n1 -n2 env "$LAB/openmpi"
    expect 'n1 n1' words ada srun -w n1 -n2 hostname
    echo MpiDefault=pmix >>"$LAB/etc/slurm.conf"
    scontrol reconfigure
    expect n2 ada srun hostname
    expect n1 ada srun --mpi=none hostname
    expect n1 ada salloc -Q printenv SLURM_JOB_NODELIST
}
