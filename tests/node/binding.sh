# Tasks are bound to the node's real CPUs and memory, and each step is confined and counted alone.
# shellcheck disable=SC2016

config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
KillWait=1
NodeName=n1
PartitionName=main Nodes=n1 Default=YES
END
}

FILL='dd if=/dev/zero of=/dev/null count=1 iflag=fullblock'
PRINT_CPUS='sed -n "s/^Cpus_allowed_list:\t//p" /proc/self/status'
PRINT_POLICY='head -n 1 /proc/self/numa_maps | cut -d" " -f2'

# by_rank COMMAND OPTION...: what each task of a step with the whole node prints, in order of rank.
by_rank() { srun -Q -l --exclusive "${@:2}" sh -c "$1" | sort -n | cut -d' ' -f2 | xargs; }
cpu_list() { taskset -pc $$ | sed 's/.*: //' | tr , '\n' | while IFS=- read -r first last; do seq "$first" "${last:-$first}"; done; }
peak_mib() { sacct -nP --units=M -j "$1" -o maxrss | sed 's/[.M].*//'; }

test_tasks_that_fill_the_node_get_a_cpu_each() {
    expect "$(cpu_list | sort | xargs)" eval 'by_rank "$PRINT_CPUS" -n "$(nproc)" | xargs -n1 | sort | xargs'
}

test_lists_are_followed() {
    local first last
    first=$(cpu_list | sed -n 1p)
    last=$(cpu_list | tail -n 1)
    expect "$last $first" by_rank "$PRINT_CPUS" -n2 -O --cpu-bind="map_cpu:$last,$first"
    expect_match 'cpu-bind=MASK - n1, task  0  0 \[[0-9]+\]: mask 0x[0-9A-F]+ set' \
        eval "srun -Q --exclusive -n1 --cpu-bind=verbose,map_cpu:$last true 2>&1"
    refused 1 'CPU binding outside of job step allocation' srun -Q --cpu-bind=map_cpu:9000 true
    refused 1 'cannot bind to the chosen memory' srun -Q --mem-bind=map_mem:900 true
}

test_sockets_and_memory() {
    local nodes=/sys/devices/system/node
    if [[ $(cat $nodes/node*/cpulist | xargs) == '0-1 2-3' ]]; then
        expect '0-1 2-3' by_rank "$PRINT_CPUS" -n2 --cpu-bind=sockets
        expect '2-3 0-1' by_rank "$PRINT_CPUS" -n2 --cpu-bind=map_ldom:1,0
        expect '0 2 1 3' by_rank "$PRINT_CPUS" -n4
        expect '0 1 2 3' by_rank "$PRINT_CPUS" -n4 -m block:block
        expect 'bind:0 bind:1' by_rank "$PRINT_POLICY" -n2 --cpu-bind=ldoms --mem-bind=local
    fi
    [[ -e /proc/self/numa_maps ]] || return 0
    expect 'prefer:0' by_rank "$PRINT_POLICY" -n1 --mem-bind=prefer,map_mem:0
    expect 'default' by_rank "$PRINT_POLICY" -n1
}

test_outer_binding_does_not_reach_an_inner_job() {
    local job
    job=$(srun -Q -c1 --cpu-bind=cores sbatch --parsable -c "$(nproc)" -o inner --wrap 'srun nproc; env | grep -c _BIND')
    await_end "$job"
    expect "$(nproc) 0" words cat inner
}

test_steps_have_cgroups_of_their_own() {
    needs_root
    local job
    job=$(as ada sbatch --parsable -n2 --mem=400M -o out --wrap "
        srun -n1 --exact sh -c '$PRINT_CPUS'
        srun -n1 --mem=200M $FILL bs=100M 2>/dev/null
        srun -n1 --mem=50M $FILL bs=100M 2>errors
        srun -n2 -l -o 'file-%n' echo word")
    await_end "$job"
    expect_match '^[0-9]+$' head -n 1 out
    expect '0: word 1: word' words sort file-0
    expect 'COMPLETED OUT_OF_MEMORY COMPLETED' words sacct -nP -j "$job.1,$job.2,$job.3" -o state
    expect_match OUT_OF_MEMORY outcome "$job"
    expect_match "step $job.2 exceeded its memory limit of 50M" cat errors
    (($(peak_mib "$job.1") >= 100 && $(peak_mib "$job.batch") < 50)) || fail "$(sacct -j "$job" -o jobid,maxrss)"
}

test_a_default_binding() {
    config_apply TaskPluginParam=Cores,Verbose
    eventually refused 0 'cpu-bind=MASK' srun true
}
