# squeue and scontrol show job.

names() { words squeue -h -o %j "$@"; }

test_usual_layouts() {
    local running held
    running=$(submit -J simulation-run -w 'n[1-2]' -t 90 --wrap 'sleep 300')
    held=$(submit -J post -H -p short -N2 --wrap true)
    await_start "$running"
    expect '             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)' squeue -n nothing
    expect "$(printf '%18s     short     post %8.8s PD       0:00      2 (JobHeldUser)' "$held" "$(id -un)")" squeue -h -j "$held"
    expect_match ' main simulati .* RUNNING +0:[0-9]{2}   1:30:00      2 n\[1-2\]$' squeue -hl -j"$running"
    expect_match $'^[A-Z][a-z]{2} [A-Z][a-z]{2} [0-9]{2} [0-9:]{8} [0-9]{4}\n +JOBID' squeue -l
    expect "$held N/A" squeue -h --start -o '%i %S'
    expect "$running.batch batch n1" squeue -hs -o '%i %j %N'
    expect "$running.batch" squeue -h -s "$running.batch" -o %i
    expect "$(lines 'CLUSTER: test' JOBID "$held")" squeue -M test -j "$held" -o %i
    expect "$held" squeue -h -M all -j "$held" -o %i
}

test_fields_of_a_request() {
    local job
    job=$(submit -H -J asked -p short -N2 -n4 -c2 -t 20 --mem=2G -C big --comment=note --nice=7 -o 'log-%j' --wrap true)
    expect '2|8|2|2G|20:00|20:00|0:00|big|note|7||N/A|n/a|*:*:*|OK' squeue -hj "$job" -o '%D|%C|%c|%m|%l|%L|%M|%f|%k|%y|%N|%S|%B|%z|%h'
    expect '2048M|cpu=8,mem=4096M,node=2,billing=8' squeue -hj "$job" --noconvert -O 'MinMemory:|,tres-alloc:'
    expect "$PWD/log-%j" squeue -hj "$job" -O StdOut:
    expect "$PWD/log-$job" squeue -hj "$job" -O StdErr: --expand-patterns
    SQUEUE_FORMAT=%j expect asked squeue -hj "$job"
    SQUEUE_FORMAT=%j expect PD squeue -hj "$job" -O StateCompact:
}

# Alone, a field gets only the parts of the job that its row asks for.
test_each_field_asks_for_what_it_reads() {
    local job name together alone=
    job=$(submit -H -N1-2 -c2 --ntasks-per-node=2 --ntasks-per-socket=2 --ntasks-per-core=1 -B 2:4:1 --mem=5 -C ssd \
        --prefer=fast -w n1 -x n4 --contiguous --exclusive --comment=c --wckey=w -i in -o out -e err --wrap true)
    local names=()
    for name in $(squeue --helpFormat); do
        [[ $name != PendingTime ]] || continue
        names+=("$name:;,")
        alone+=$(squeue -hj "$job" -O "$name:;")
    done
    together=$(printf %s "${names[@]}")
    expect "$alone" squeue -hj "$job" -O "$together"
}

test_sorting_and_filters() {
    local a b c d
    a=$(submit -H -J a -t 20 -p short -A Physics --wrap true)
    b=$(submit -H -J b -t 5 --wrap true)
    c=$(submit -J c -t 100 -w n2 --wrap 'sleep 300')
    d=$(submit -H -J d -t 9 -p main,short --wrap true)
    await_start "$c"
    expect 'b c d a' names
    expect 'd c b a' names -S -i
    expect 'b d a c' names -S l
    expect 'c d b a' names -S -t,-Name
    export SQUEUE_SORT=j
    expect 'a d' names -p short
    expect 'a d' names -n D,a
    expect a names -A physics
    expect c names -t running
    expect c names -w 'n[2-3]'
    expect 'b d' names -j "$d,$b"
    expect 'a b c d' names --me -q normal
    expect '' names --notme
    expect '' names -q high
    expect 'main short' words squeue -hP -j "$d" -o %P
    scancel "$a"
    expect 'b c d' names
    expect a names -t CA -j "$a,$b"
    expect 'b d' names -t PD,CF,RF,RH,RQ,SE
    expect c names -t R,S,CG,RS,SI,SO,ST
}

test_arrays() {
    local job
    job=$(submit -H -a 9,0-2,5%2 --wrap true)
    expect "${job}_[0-2,5,9%2] 0-2,5,9%2 $job" squeue -hj "$job" -o '%i %K %F'
    expect '0 1 2 5 9' words squeue -hr -j "$job" -o %K
    expect "${job}_5" squeue -hj "${job}_5" -o %i
    expect "${job}_[1-2,9]" squeue -hj "${job}_9,${job}_[1-4]" -o %i
    expect '' squeue -hj "${job}_4"
    expect '' squeue -hj "${job}_4,${job}_7"
    SLURM_BITSTR_LEN=7 expect "${job}_[0-2...%2]" squeue -hj "$job" -o %i
    expect 5 field "${job}_5" ArrayTaskId
}

test_a_huge_array_is_streamed() {
    local job
    job=$(submit -H -a 1-10000000 --wrap true)
    expect '1 2 3' words head -n 3 <(squeue -hr -j "$job" -o %K)
}

test_text_stays_text() {
    local job
    job=$(submit -H -J $'a|b\n9 JobState=RUNNING\e[2J' --comment='ééé' --wrap true)
    expect 'a\x7cb\n9 JobState=RUNNING\x1b[2J|éé' squeue -hj "$job" -o '%j|%2k'
    expect PENDING field "$job" JobState
}

test_refusals() {
    refused 1 '^slurm_load_jobs error: Invalid job id specified' squeue -j 9999999
    expect '' squeue -h -j 9999999,9999999
    refused 1 'Invalid job id.*abc' squeue -j abc
    refused 1 colour squeue -O colour
    refused 1 sleepy squeue -t sleepy
    refused 1 'Invalid node name n9' squeue -w n9
    refused 1 'only one of' squeue -l -o %i
    refused 0 '^squeue: error: Invalid user: nobody-here$' squeue -h -u nobody-here
    refused 1 stray squeue stray
}

test_show_job() {
    local job
    gate go
    job=$(submit -H -J shown -N2 -w 'n[1-2]' -c2 -t 45 --mem=600 -o 'log-%j' --wrap 'read -r _ <go; exit 4')
    expect_match "^JobId=$job JobName=shown"$'\n   UserId=' scontrol show job "$job"
    expect Unknown field "$job" StartTime
    expect '(null)' field "$job" AllocTRES
    expect "$PWD/log-$job" field "$job" StdErr
    scontrol release "$job"
    await_start "$job"
    expect cpu=4,mem=1200M,node=2,billing=4 field "$job" AllocTRES
    expect_match $'\n     Nodes=n\\[1-2\\] CPU_IDs=0-1 Mem=600 GRES=\n' scontrol -d show job "$job"
    expect 1 wc -l < <(scontrol -o show job "$job")
    open_gate go
    await_end "$job"
    expect 4:0 field "$job" ExitCode
    expect_match "JobId=$job " scontrol show job
    refused 1 'slurm_load_jobs error: Invalid job id specified' scontrol show job 9999999
}

test_show_job_gives_the_cause() {
    local job
    job=$(submit -o /proc/x --wrap true)
    await_end "$job"
    expect_match $'\n   Cause=[^\n]*/proc/x' scontrol show job "$job"
}

test_jobs_that_differ_in_a_few_bytes_keep_their_own() {
    local first second array
    first=$(submit -H --comment=aaa --wrap true)
    second=$(submit -H --comment=aba --wrap true)
    array=$(submit -H --comment=abc -a 1-2 --wrap true)
    scontrol update job "${array}_1" Nice=1
    scontrol update job "$first" Comment=zzz
    expect 'zzz aba abc abc' words squeue -hr -S i -o %k -j "$first,$second,$array"
}

test_an_empty_list_selects_nothing() {
    job=$(stay -H)
    for option in -u -j -n -p -A -q -t -w -R; do
        expect '' squeue -h "$option" ''
    done
    expect "$job" squeue -h -o %i -j
    expect '' sacct -nX -j "$job" --name ''
    expect '' sinfo -h -p ''
}

test_nodes_sort_by_the_first_of_each_list() {
    none=$(stay -H) last=$(stay -w n3) first=$(stay -w 'n[1-2]')
    await_start "$last"
    await_start "$first"
    expect "$first $last $none" words squeue -h -j "$none,$last,$first" -S N -o %i
}
