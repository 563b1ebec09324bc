# sacct.

ids() { words sacct -nP -o jobid "$@"; }
now() { words sacct -nXP -A filters -o jobname "$@"; }
lately() { now -S now-1hour -E now+1hour "$@"; }
ada_sees() { words as ada sacct -nXP -A users -S now-1hour -o jobname "$@"; }

test_layouts() {
    local job
    job=$(submit -J a-rather-long-name -w 'n[3-4]' --ntasks-per-node=2 -N2 -p short -t 25 --mem=2G --wrap 'exit 2')
    await_end "$job"
    expect "$(lines 'JobID           JobName  Partition    Account  AllocCPUS      State ExitCode ' \
        '------------ ---------- ---------- ---------- ---------- ---------- -------- ' \
        "$job         a-rather-+      short                     4     FAILED      2:0 " \
        "$job.batch        batch                                2     FAILED      2:0 ")" sacct -j "$job"
    expect "$(lines 'n[3-4]|4G|00:25:00|25||billing=4,cpu=4,mem=4G,node=2' 'n3||||1|cpu=2,mem=2G,node=1')" \
        sacct -nP -j "$job" -o nodelist,reqmem,timelimit,timelimitraw,ntasks,alloctres
    expect '4096M^|^test^|^' sacct -nXp -j "$job" --delimiter='^|^' --units=M -o reqmem -o cluster,
    expect "$job|FAILED|2:0" sacct -nXPb -j "$job"
    expect "$job.batch" sacct -nP -j "$job.batch" -o jobid
    SACCT_FORMAT=exitcode expect 2:0 sacct -nXP -j "$job"
    SLURM_TIME_FORMAT=%s expect_match '^[0-9]{10}$' sacct -nXP -j "$job" -o end
    expect_match '^JobID\|JobIDRaw\|.*\|TRESUsageOutTot' sacct -lP -j "$job"
}

test_jobs_that_never_ran() {
    local job
    job=$(submit -H -n2 --wrap true)
    expect 'PENDING|None assigned|Unknown|Unknown|JobHeldUser|2|' sacct -nP -j "$job" -o state,nodelist,start,end,reason,reqcpus,alloctres
    scancel "$job"
    expect "CANCELLED by $EUID|None|0:0|00:00:00" sacct -nP -j "$job" -o state,start,exitcode,elapsed
}

test_a_cancelled_job_has_the_signal_on_its_step() {
    local job
    gate up
    job=$(submit --wrap 'echo >up; exec sleep 300')
    await_gate up
    expect "$(lines 'RUNNING|Unknown|' 'RUNNING|Unknown|')" sacct -nP -j "$job" -o state,end,maxrss
    scancel "$job"
    await_end "$job"
    expect "$(lines "CANCELLED by $EUID|0:0" 'CANCELLED|0:15')" sacct -nP -j "$job" -o state,exitcode
    expect 0:15 field "$job" ExitCode
    expect_match '^00:0[0-9]\.[0-9]{3}\|[0-9.]+[KM]\|n[1-4]$' sacct -nP -j "$job.batch" -o totalcpu,maxrss,maxrssnode
}

# Alone, a field gets only the parts of the job that its row asks for.
test_each_field_asks_for_what_it_reads() {
    local job name alone=
    job=$(submit -C ssd --comment=c --wckey=w -o out -e err --wrap true)
    await_end "$job"
    for name in $(sacct --helpformat); do alone+=$(sacct -nXp -j "$job" -o "$name"); done
    expect "$alone" sacct -nXp -j "$job" -o ALL
}

test_arrays_are_in_order_of_task() {
    local job held
    job=$(submit -a 2-11:4 -o /dev/null --wrap true)
    held=$(submit -H -a 1-4 --wrap true)
    await_end "$job"
    expect "${job}_2 ${job}_6 ${job}_10 ${held}_[1-4]" ids -X -j "$held" -j "$job"
    expect "${job}_2.batch ${job}_6 ${job}_6.batch" ids -j "${job}_6,${job}_2.batch"
    expect "${held}_3" ids -j "${held}_3"
    expect "${held}_2 ${held}_3" ids --array -j "${held}_[2-3]"
}

test_filters_and_windows() {
    local good bad live
    good=$(submit -J good -w n1 -t 5 -C 'fast&ssd' -A filters --wrap true)
    bad=$(submit -J bad -N2 -p short -A filters --wrap false)
    live=$(submit -J live -w n2 -c3 -t 20 -A filters --wrap 'sleep 300')
    await_end "$good" "$bad"
    await_start "$live"
    expect 'good bad live' lately
    expect good lately -s CD
    expect bad lately -r short
    expect 'bad live' lately -N 'n[2-3]'
    expect 'good live' lately --name good --name live
    expect bad lately -i 2
    expect 'bad live' lately -I 2-3
    expect 'bad live' lately -k 10 -K 20
    expect good lately -C ssd,fast
    expect '' lately -q high
    expect live now -s R
    expect bad now -s F -j "$good,$bad"
    expect '' now -S 2020-01-01 -E 2020-01-02
    expect '2037-01-01T00:00:00' sacct -nXP -j "$live" -T -S 2037-01-01 -E 2037-01-02 -o start
}

test_truncation_cuts_the_times_and_keeps_the_state() {
    local job start
    job=$(submit -o /dev/null --wrap 'srun sh -c "sleep 3; exit 1"')
    await_end "$job"
    start=$(SLURM_TIME_FORMAT=%s sacct -nP -j "$job.0" -o start)
    expect "$(lines 'FAILED|00:00:01|1:0'{,,})" sacct -nPT -j "$job" -o state,elapsed,exitcode \
        -S "$(date -d "@$((start + 1))" +%FT%T)" -E "$(date -d "@$((start + 2))" +%FT%T)"
}

test_users_see_their_own_jobs() {
    needs_root
    local his
    as ada sbatch -J hers -A users -o /dev/null --wrap true
    his=$(as bob sbatch --parsable -J his -A users -o /dev/null --wrap true)
    expect hers ada_sees
    expect 'hers his' ada_sees -a
    expect his ada_sees -u bob
    expect his ada_sees -j "$his"
}

test_text_stays_text() {
    local job
    job=$(submit -H -J $'a|COMPLETED\n9' --wrap true)
    expect 'a\x7cCOMPLETED\n9|PENDING' sacct -nP -j "$job" -o jobname,state
}

test_batch_script() {
    local job
    job=$(submit -H <<<$'#!/bin/sh\necho kept')
    expect $'#!/bin/sh\necho kept' sacct -nB -j "$job"
}

test_refusals() {
    expect '' sacct -nP -j 9999999
    refused 1 'Unknown arguments' sacct -n -o Account%256 '|' tail
    refused 1 'Invalid field requested: "AllocGRES"' sacct -o AllocGRES
    refused 1 'is after the end time' sacct -S now -E now-1hour
    refused 1 nobody-here sacct -u nobody-here
    refused 1 '--completion is not supported' sacct -c
}

test_user_minus_one_is_everyone() {
    job=$(stay -H)
    expect "$job" sacct -nXP -u -1 -j "$job" -o jobid
}
