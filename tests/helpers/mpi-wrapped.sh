# With no --mpi, MPI programs that srun cannot recognize run as one program, and others as before.
# shellcheck disable=SC2016

# shellcheck source=tests/harness/mpi.bash
. "$TESTS/harness/mpi.bash"

test_behind_a_script() {
    programs_build
    expect "$CYCLIC" ada srun "${FOUR[@]}" -m cyclic sh -c "$LAB/openmpi; true"
    expect "$CYCLIC" ada srun "${FOUR[@]}" -m cyclic sh -c "$LAB/mpich; true"
}

test_behind_python() {
    expect '4 6' ada srun "${FOUR[@]}" /usr/bin/python3 -c '
from mpi4py.MPI import COMM_WORLD as world
total = world.reduce(world.rank)
if world.rank == 0: print(world.size, total)'
}

test_behind_a_wrapper_that_closes_descriptors() {
    programs_build
    local program
    for program in mpich openmpi; do
        expect "$BLOCK" ada srun "${FOUR[@]}" /usr/bin/python3 -c \
            "import subprocess; subprocess.run('$LAB/$program', check=True)"
    done
}

test_in_a_rootless_container() {
    programs_build
    as ada unshare --map-root-user true || exit "$SKIPPED"
    export OMPI_MCA_btl=tcp,self
    expect "$BLOCK" ada srun "${FOUR[@]}" unshare --map-root-user "$LAB/openmpi"
    expect "$BLOCK" ada srun "${FOUR[@]}" --mpi=pmix unshare --map-root-user "$LAB/openmpi"
    expect "$BLOCK" ada env PMIX_MCA_psec=^munge srun "${FOUR[@]}" env "$LAB/openmpi"
}

test_a_rank_has_one_connection_at_a_time() {
    cat >task <<'END'
greet() { echo "cmd=initack pmiid=$2" >&"$1" && head -n 4 <&"$1" | xargs; }
port=/dev/tcp/${PMI_PORT/://}
exec 3<>$port 4<>$port 5<>$port 6<>$port
echo "$(greet 3 "$PMI_ID"),$(greet 4 "$PMI_ID"),$(greet 5 2),$(greet 6 x)" >"heard$PMI_ID"
until [[ -s heard0 && -s heard1 ]]; do sleep 0.01; done
END
    ada srun -w n1 -n2 bash task
    expect 'cmd=initack cmd=set size=2 cmd=set rank=1 cmd=set debug=0,,,' cat heard1
}

test_a_script_can_run_one_program_after_another() {
    programs_build
    expect "$(lines "$BLOCK" "$BLOCK" "$BLOCK" "$BLOCK")" \
        ada srun "${FOUR[@]}" sh -c "$LAB/mpich && $LAB/openmpi && $LAB/mpich && $LAB/openmpi"
}

test_ranks_can_ask_for_data_from_a_node_that_has_no_server_yet() {
    programs_build
    expect "$BLOCK" ada env OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0 \
        srun "${FOUR[@]}" env "$LAB/openmpi"
}

test_a_crash_ends_the_other_ranks() {
    programs_build
    refused 137 'rank 3 on n2 ended before MPI_Finalize' ada srun "${FOUR[@]}" env "$LAB/mpich" crash
    refused 7 'rank 3 on n2 aborted with code 7' ada srun "${FOUR[@]}" env "$LAB/openmpi" abort
}

test_a_task_that_stays_out_fails_the_step_whenever_it_ends() {
    gate joined
    local join='exec 3<>/dev/tcp/${PMI_PORT/://}; echo cmd=initack pmiid=0 >&3; read -r _ <&3'
    local cause='rank 1 on n1 .*without joining.*--mpi=none'
    refused 1 "$cause" ada srun -w n1 -n2 bash -c \
        "if ((SLURM_PROCID)); then cat joined; else $join; echo >joined; sleep 600; fi"
    refused 1 "$cause" ada srun -w n1 -n2 bash -c "if ((SLURM_PROCID)); then echo \$\$ >joined
        else pid=\$(<joined); while [[ -e /proc/\$pid ]]; do sleep 0.01; done; $join; sleep 600; fi"
}

test_a_task_that_keeps_the_ranks_waiting_is_named() {
    programs_build
    local task="[ \$SLURM_PROCID = 0 ] || until [ -e over ]; do sleep 0.1; done; $LAB/mpich"
    ada srun -w n1 -n2 sh -c "$task" >/dev/null 2>near &
    local near=$!
    ada srun -w n1,n2 -N2 -n2 sh -c "$task" >/dev/null 2>far &
    eventually grep -q '^n1: MPI ranks are waiting for task 1 .*--mpi=none' near
    eventually grep -q '^srun: MPI ranks are waiting for the tasks on n2 .*--mpi=none' far
    touch over
    wait $!
    wait "$near"
}

test_other_programs_start_no_server_and_outlive_each_other() {
    refused 137 'task 1: Killed' ada srun -w n1 -n2 sh -c 'if [ $SLURM_PROCID = 1 ]; then
        echo $$ >pid.new; mv pid.new pid; kill -KILL $$; fi
        until [ -e pid ] && [ ! -e /proc/$(cat pid) ]; do sleep 0.01; done
        pgrep -c -P $PPID drover-pmi >servers; true'
    expect 0 cat servers
}

test_a_launcher_within_a_step_starts_its_own_ranks() {
    programs_build
    local first=(srun -w n1 -n2 sh -c '[ $SLURM_PROCID = 1 ] || exec "$@"' sh)
    expect 'n1:2 n1:2' ada "${first[@]}" mpirun.openmpi --bind-to none -n 2 "$LAB/openmpi"
    expect 'n1:2 n1:2' ada "${first[@]}" mpiexec.hydra -launcher fork -n 2 "$LAB/mpich"
}

test_a_job_that_a_task_submits_inherits_no_server() {
    ada srun -w n1 -n2 sh -c '[ $SLURM_PROCID = 1 ] ||
        sbatch -Q --wait -N1 -n1 -w n2 -o out --wrap "env | grep -cE ^PMI\|/drover-step || true"' >/dev/null
    expect 0 cat out
}

test_a_site_can_turn_it_off() {
    echo MpiDefault=none >>"$LAB/etc/slurm.conf"
    scontrol reconfigure
    expect 'no no' words ada srun -n2 sh -c 'echo ${PMI_PORT-${PMIX_RANK-no}}'
}
