# MaxRSS and its kin, and the memory that seff counts.
# shellcheck disable=SC2016

config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=250
JobAcctGatherFrequency=0
NodeName=n[1-2] CPUs=8 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
END
}

# Writes ./hold MIB NAME, which holds that much in one process until the file `over` exists.
hold_write() {
    cat >hold <<'END'
#!/bin/sh
dd if=/dev/zero bs="$1"M count=1 2>/dev/null |
    { head -c 1 >/dev/null; touch "held.$2"; until [ -e over ]; do sleep 0.1; done; }
END
    chmod +x hold
}
await_held() { for name; do eventually test -e "held.$name"; done; }

# about MIB COMMAND...: it prints a size that is at least that, and not much more.
about() {
    local mib
    mib=$(("$("${@:2}" | numfmt --from=iec)" >> 20))
    ((mib >= $1 - 1 && mib < $1 + 30)) || fail "${*:2}: $mib MiB, and not about $1"
}
figure() { sacct -nP -j "$1" -o "$2"; }
tres_memory() { figure "$@" | sed 's/.*mem=//'; }
utilized() { seff "$1" | awk '/^Memory Utilized:/ { print $3 substr($4, 1, 1) }'; }

test_the_largest_task_is_named() {
    hold_write
    local job
    job=$(submit -N2 --ntasks-per-node=2 --wrap \
        'srun sh -c "exec ./hold \$((SLURM_PROCID == 3 ? 140 : 20)) \$SLURM_PROCID"')
    await_held 0 1 2 3
    about 140 sstat -nP -j "$job.0" -o maxrss
    expect 'n2|3' sstat -nP -j "$job.0" -o maxrssnode,maxrsstask
    touch over
    await_end "$job"
    about 140 figure "$job.0" maxrss
    expect 'n2|3' figure "$job.0" maxrssnode,maxrsstask
    about 50 figure "$job.0" averss
    about 140 tres_memory "$job.0" tresusageinmax
    about 200 tres_memory "$job.0" tresusageintot
    expect 3 tres_memory "$job.0" tresusageinmaxtask
    about 0 figure "$job.batch" maxrss
}

test_page_cache_is_left_out() {
    local job
    job=$(submit --wrap 'dd if=/dev/zero of=big bs=1M count=120; dd if=/dev/zero of=/dev/null bs=40M count=1')
    await_end "$job"
    about 40 figure "$job.batch" maxrss
    about 40 utilized "$job"
}

test_a_tasks_processes_count_together_for_one_second() {
    hold_write
    local job
    job=$(submit --wrap './hold 40 child & setsid ./hold 40 session & (setsid ./hold 40 daemon &); wait')
    await_held child session daemon
    sleep 1 # The peak lasts this long, and nobody asks for a sample meanwhile.
    touch over
    await_end "$job"
    about 120 figure "$job.batch" maxrss
}

test_pages_that_forks_share_count_once() {
    needs_root # Only a cgroup can tell.
    cat >forks <<'END'
printf -v big '%*s' $((30 << 20)) ''
for child in 1 2 3 4 5 6; do (touch "held.$child"; until [ -e over ]; do sleep 0.1; done) & done
grep VmHWM /proc/$$/status >own
wait
END
    local job
    job=$(submit --wrap 'exec bash forks')
    await_held 1 2 3 4 5 6
    eventually test -s own
    about $(($(tr -dc 0-9 <own) >> 10)) sstat -nP -j "$job.batch" -o maxrss
    touch over
}

test_seff_adds_steps_that_ran_at_once() {
    hold_write
    local job
    job=$(submit -N1 -n3 --wrap 'for step in 1 2 3; do srun -n1 --exact ./hold 60 $step & done; wait')
    await_held 1 2 3
    sleep 1 # Steps are timed in seconds.
    touch over
    await_end "$job"
    about 180 utilized "$job"
}

test_seff_does_not_add_steps_that_ran_in_turn() {
    local job fill='dd if=/dev/zero of=/dev/null bs=60M count=1'
    job=$(submit -N2 --wrap "srun -N1 -w n1 $fill; srun -N1 -w n1 $fill; sleep 1; srun -N1 -w n2 $fill")
    await_end "$job"
    about 60 utilized "$job"
}

test_what_a_step_forks_during_a_sample_is_not_the_scripts() {
    # The idle processes make each sample long enough for a fork to fall within it.
    cat >forks <<'END'
for _ in {1..200}; do sleep 600 & done
printf -v big '%*s' $((40 << 20)) ''
touch held.forks
until [ -e over ]; do (sleep 0.05; :) & (:); done
END
    local job
    job=$(submit --mem=1000 --wrap 'srun bash forks')
    await_held forks
    for _ in {1..60}; do sstat -nP -j "$job.batch" -o maxrss >/dev/null; sleep 0.05; done
    touch over
    await_end "$job"
    about 0 figure "$job.batch" maxrss
}
