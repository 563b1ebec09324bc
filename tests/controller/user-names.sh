# A user is a name: rights and past jobs follow it when its uid changes.

config() {
    cat <<'END'
ClusterName=test
AccountingStorageEnforce=associations
SlurmUser=warden
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
END
}

# people NAME:UID...: these are now the only users beyond those that the cluster began with.
people() {
    needs_root
    local person file
    for file in passwd group; do
        [[ -e $LAB/$file ]] || cp /etc/$file "$LAB/$file"
        cat "$LAB/$file" >"$LAB/etc/$file"
    done
    for person; do
        echo "${person%:*}:*:${person#*:}:${person#*:}::/:/bin/sh" >>"$LAB/etc/passwd"
        echo "${person%:*}:x:${person#*:}:" >>"$LAB/etc/group"
    done
}

administers() { as "$1" scontrol update node=n1 comment=x; }
hold() { as "$1" sbatch --parsable -H -o /dev/null --wrap true; }
node_responds() { [[ $(sinfo -h -o %t) == *[a-z] ]]; }
restart() { crash controller && revive && eventually node_responds; }

test_rights_follow_the_name() {
    people eve:5001 fay:5002 warden:5003
    manage add account lab
    manage add user eve Account=lab AdminLevel=Admin
    manage add user fay,bob Account=lab
    manage add coordinator Account=lab Names=fay
    administers eve
    administers warden
    local waiting others turn
    waiting=$(hold fay)
    others=$(hold bob)

    people dan:5001 gil:5002 hal:5003 eve:6001 fay:6002 warden:6003
    for turn in : restart; do
        $turn
        refused 1 'only root' administers dan
        refused 1 'only root' administers hal
        refused 1 'Invalid account' hold gil
        refused 1 . as gil scontrol hold "$others"
        administers eve
        administers warden
        as fay scontrol update job "$others" comment=x
        scancel "$(hold fay)"
    done
    expect 'fay lab' squeue -h -j "$waiting" -o '%u %a'
    scancel "$waiting" "$others"
}

test_a_name_in_capitals_is_not_its_namesake() {
    people ivy:5011 Ivy:5012 Jo:5013
    manage add user ivy,jo Account=root AdminLevel=Admin
    refused 1 'only root' administers Ivy
    administers ivy
    administers Jo
}

test_past_jobs_keep_their_users_name() {
    people kim:5021
    manage add account past
    manage add user kim,lee Account=past
    local first second window=(-nP -t seconds start=now-1hours end=now+1hours format=login)
    first=$(as kim sbatch --parsable -o /dev/null --wrap 'sleep 1')
    await_end "$first"
    manage delete user kim

    people lee:5021
    expect "$first|kim" sacct -nXP -u kim -o jobid,user
    expect kim sreport cluster AccountUtilizationByUser users=kim "${window[@]}"
    expect kim sreport user top accounts=past "${window[@]}"
    expect '' sacct -nXP -u lee
    expect '' as lee sacct -nXP
    expect '' as lee sacct -nXP -j "$first" -o submitline
    refused 1 . as lee sacct -B -j "$first"
    refused 1 'no user "kin"' sacct -u kin

    people lee:5021 kim:5022
    manage add user kim Account=past
    second=$(as kim sbatch --parsable -o /dev/null --wrap true)
    expect "$(lines "$first" "$second")" as kim sacct -nXP -o jobid
    config_add PrivateData=jobs && scontrol reconfigure
    expect '' as lee sacct -nXP -a
    expect '' as lee sacct -nXP -u kim
    expect "$(lines "$first" "$second")" as kim sacct -nXP -a -o jobid
}

queued() { squeue -h -j "$1" -o '%T %r'; }
is_queued() { [[ $(queued "$1") == "$2" ]]; }

test_live_jobs_are_not_the_next_holders() {
    people ned:5041
    manage add user ned,ola Account=root
    local running waiting turn
    running=$(as ned sbatch --parsable -o /dev/null --wrap 'srun sleep 600')
    waiting=$(hold ned)
    eventually sstat -j "$running.0"

    people ola:5041 ned:5042
    for turn in : restart; do
        $turn
        refused 1 'belongs to ned' as ola scancel "$running"
        refused 1 'belongs to ned' as ola scontrol release "$waiting"
        refused 1 'belongs to ned' as ola scontrol update job "$waiting" comment=x
        refused 1 . as ola scontrol write batch_script "$waiting" -
        as ned scontrol update job "$waiting" comment=x
    done
    eventually sstat -j "$running.0"
    refused 1 'belongs to ned' as ola timeout 10 sattach "$running.0"
    config_add PrivateData=jobs && scontrol reconfigure
    expect '' as ola squeue -h
    expect "$(lines "$running" "$waiting")" as ned squeue -h -S i -o %i
    expect 'RUNNING None' queued "$running"
    as ned scancel "$running" "$waiting"
}

test_a_job_is_held_when_its_uid_changes_hands() {
    people pat:5051
    manage add user pat,quin Account=root
    mkdir -m 777 out
    local first later job
    first=$(as pat sbatch --parsable -H --no-requeue -o "$PWD/out/ran" --wrap 'id -un')
    later=$(as pat sbatch --parsable -b now+1hour -a 1-3 -o /dev/null --wrap true)
    await_end "$(as pat sbatch --parsable -o /dev/null --wrap true)"

    people quin:5051
    scontrol release "$first"
    eventually is_queued "$first" 'PENDING JobHeldAdmin'
    restart
    for job in "$first" "$later"; do
        expect 'PENDING JobHeldAdmin' queued "$job"
        [[ $(drover why "$job") == *'uid 5051 no longer belongs to pat'* ]]
        refused 1 . as quin scontrol release "$job"
    done
    await_end "$(as quin sbatch --parsable -o /dev/null --wrap true)"
    [[ ! -e out/ran ]]

    scontrol release "$first,$later"
    await_end "$first"
    expect quin cat out/ran
    as quin scancel "$later"
}

test_a_job_is_held_when_its_user_has_a_new_uid() {
    people rae:5061
    manage add user rae Account=root
    local job
    job=$(hold rae)
    people rae:5062
    as rae scontrol release "$job"
    eventually is_queued "$job" 'PENDING JobHeldAdmin'
    refused 1 'only an administrator' as rae scontrol release "$job"
    as rae scancel "$job"
}

reserved() { as "$1" sbatch --test-only --reservation=r --wrap true; }
reserved_for() { scontrol show reservation r | grep -o 'Users=[^ ]*'; }

test_a_reservation_follows_the_name() {
    people sam:5071 tia:5072
    manage add user sam,tia,uma Account=root
    scontrol create reservation name=r users=sam,5072 nodes=n1 start=now duration=10

    people uma:5071 tia:5072 sam:5073
    restart
    expect Users=sam,tia reserved_for
    refused 1 'not for uid 5071' reserved uma
    reserved tia
    await_end "$(as sam sbatch --parsable --reservation=r -o /dev/null --wrap true)"
    scontrol update reservation=r users+=uma
    scontrol update reservation=r users-=sam
    expect Users=uma,tia reserved_for
    reserved uma
    refused 1 'not for uid 5073' reserved sam

    scontrol update reservation=r users=-sam
    people uma:5073 sam:5071
    reserved uma
    refused 1 'not for uid 5071' reserved sam
    scontrol delete reservation=r
}

# controller_passwd FILE: the controller alone now has that file for its /etc/passwd.
controller_passwd() { nsenter -m -t "$(daemon_pid controller)" mount --bind "$PWD/$1" /etc/passwd; }

test_nobody_has_a_rank_while_lookups_fail() {
    people max:5031
    manage add user max Account=root AdminLevel=Admin
    local job unnamed unanswered
    job=$(hold max) unnamed=$(hold max) unanswered=$(hold max)
    crash controller
    # shellcheck disable=SC2154
    crashed_command=(unshare -m "${crashed_command[@]}")
    revive
    eventually administers max

    touch empty && controller_passwd empty
    refused 1 'cannot look up uid 5031' administers max
    refused 1 'Invalid account' hold max
    scontrol release "$unnamed"
    await_end "$unnamed"
    mkfifo hung && controller_passwd hung
    expect "$job max" as max squeue -h -j "$job" -o '%i %u'
    refused 1 'cannot look up uid 5031' administers max
    as max scancel "$job"
    scontrol release "$unanswered"
    await_end "$unanswered"
    restart
    expect "$(lines COMPLETED COMPLETED)" sacct -nXP -j "$unnamed,$unanswered" -o state
    administers max
}
