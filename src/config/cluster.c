/* The keys of slurm.conf that stand alone, after the words that their values may hold. */
#include "base/input_limits.h"
#include "config/private.h"
#include "config/values.h"
#include "model/binding.h"

#define ALWAYS_STORED "It is always stored."
#define BACKFILL_AT_ONCE "Backfill looks at the whole queue, and the whole future, on each event."
#define AT_ONCE "The scheduler acts on each event at once."
#define AUTHENTICATED "Links use TLS with the cluster's key, and the kernel vouches for users."
#define CONFINED "A job is confined to its CPUs unless cgroup.conf says otherwise."
#define CONTAINED "Every job has a cgroup on each of its nodes from its start."
#define FOR_JOB_LOG "It applies only to a log of completions in a database or a service."
#define FOR_OTHER_FEATURE "It tunes a feature that is unsupported."
#define FOR_REST "It serves Slurm's REST API, which Drover does not have."
#define FOR_STEPS "It concerns job steps alone."
#define FREE_AT_ONCE "A job's resources are free as soon as its processes are gone."
#define FEWEST_VICTIMS "Victims are the least important, and none is taken needlessly."
#define GROUPS "A user's groups are looked up for each job."
#define IN_LUA "Write the rule in job_submit.lua."
#define LOGGED "Daemons log to standard error."
#define MEMORY_ENFORCED "The job's cgroup enforces its memory limit."
#define NODE_SIZES "A node is scheduled as configured, with its own figures where none are given."
#define NO_PLUGINS "Drover loads no plugins."
#define NO_TABLES "It guards tables whose size is not fixed here."
#define ONE_GPU "A job's shards on a node are all of one GPU."
#define ONE_READER "Only the controller reads slurm.conf."
#define OWN_BOUNDS "Drover has its own limits on the size of a job."
#define OWN_DIRS "Each daemon's directories are on its command line."
#define OWN_LINKS "It tunes Slurm's own protocol."
#define OWN_SCHEDULER "The scheduler is a part of the controller."
#define OWN_STORE "The controller keeps the history in its own store."
#define PROTECTED_BY_RANK "The first bf_protected_jobs jobs of the queue are protected."
#define SOCKETS_AS_WRITTEN "A node has the Sockets of its line, or with no figures its real ones."
#define TUNING "It tunes the inside of Slurm's daemons."
#define USAGE "Usage is always measured, and memory without page cache."

#define PROGRAM(member) config_set_program, KEY_HOOK(member), .is_text = true
#define PROGRAMS(member) config_set_programs, KEY_HOOK(member), .is_text = true, .repeats = true
#define HOOK_FLAG(name) config_set_bits, KEY_HOOK(flags), .constant = HOOK_SETTINGS__FLAG__##name
#define HOOK_SECONDS(member) config_set_count, KEY_HOOK(member), .unit = "sec"
#define EXIT_CODES(member) config_set_exit_codes, KEY_CONFIG(member), .is_text = true

#define MEMORY(member, other)                                                                      \
    config_set_memory, KEY_PRIVATE(partition_defaults.member),                                     \
        .exclusive_offset = offsetof(struct config_private, partition_defaults.other)

#define ENFORCES(bits) config_set_bits, .constant = ENFORCES_ASSOCIATIONS | (bits)
static const struct config_key enforcements[] = {
    { "0", MEANS(0) },
    { "1", ENFORCES(0) },
    { "2", ENFORCES(ENFORCES_LIMITS) },
    { "all", ENFORCES(ENFORCES_QOS | ENFORCES_LIMITS | ENFORCES_SAFE | ENFORCES_WCKEYS) },
    { "associations", ENFORCES(0) },
    { "limits", ENFORCES(ENFORCES_LIMITS) },
    { "nojobs", UNSUPPORTED },
    { "none", MEANS(0) },
    { "nosteps", UNSUPPORTED },
    { "qos", ENFORCES(ENFORCES_QOS) },
    { "safe", ENFORCES(ENFORCES_LIMITS | ENFORCES_SAFE) },
    { "wckeys", ENFORCES(ENFORCES_WCKEYS) },
    { 0 },
};

#define SPAN(member) config_set_span, .offset = offsetof(struct config, priority.member)
#define WEIGHT(member) config_set_count, KEY_CONFIG(priority.member), .default_value = "0"
#define SETS(bits) config_set_bits, .constant = (bits)
static const struct config_key priority_flags[] = {
    { "ACCRUE_ALWAYS", SETS(PRIORITY_ACCRUE_ALWAYS) },
    { "CALCULATE_RUNNING", SETS(PRIORITY_CALCULATE_RUNNING) },
    { "DEPTH_OBLIVIOUS", SETS(PRIORITY_DEPTH_OBLIVIOUS | PRIORITY_NO_FAIR_TREE) },
    { "FAIR_TREE", SETS(0), .remark = "The default." },
    { "INCR_ONLY", UNSUPPORTED },
    { "MAX_TRES", SETS(PRIORITY_MAX_TRES) },
    { "MAX_TRES_GRES", SETS(PRIORITY_MAX_TRES_GRES) },
    { "NO_FAIR_TREE", SETS(PRIORITY_NO_FAIR_TREE) },
    { "NO_NORMAL_ALL", SETS(PRIORITY_RAW_ASSOCIATION | PRIORITY_RAW_PARTITION | PRIORITY_RAW_QOS |
                            PRIORITY_RAW_TRES) },
    { "NO_NORMAL_ASSOC", SETS(PRIORITY_RAW_ASSOCIATION) },
    { "NO_NORMAL_PART", SETS(PRIORITY_RAW_PARTITION) },
    { "NO_NORMAL_QOS", SETS(PRIORITY_RAW_QOS) },
    { "NO_NORMAL_TRES", SETS(PRIORITY_RAW_TRES) },
    { "SMALL_RELATIVE_TO_TIME", SETS(PRIORITY_SIZE_BY_TIME) },
    { "TICKET_BASED", UNSUPPORTED },
    { 0 },
};

static const struct config_key priority_types[] = {
    { "priority/basic", MEANS(false) },
    { "priority/multifactor", MEANS(true) },
    { 0 },
};

static const struct config_key usage_resets[] = {
    { "DAILY", MEANS(RESET_DAILY) },         { "MONTHLY", MEANS(RESET_MONTHLY) },
    { "NONE", MEANS(RESET_NEVER) },          { "NOW", MEANS(RESET_NOW) },
    { "QUARTERLY", MEANS(RESET_QUARTERLY) }, { "WEEKLY", MEANS(RESET_WEEKLY) },
    { "YEARLY", MEANS(RESET_YEARLY) },       { 0 },
};

#define HIDES(bits) config_set_bits, .constant = (bits)
static const struct config_key private_kinds[] = {
    { "account*", HIDES(PRIVATE_ACCOUNTS) },
    { "all", HIDES(PRIVATE_ALL) },
    { "cloud", NOT_NEEDED("There are no cloud nodes.") },
    { "events", HIDES(PRIVATE_EVENTS) },
    { "job*", HIDES(PRIVATE_JOBS) },
    { "node*", HIDES(PRIVATE_NODES) },
    { "none", MEANS(0) },
    { "partition*", HIDES(PRIVATE_PARTITIONS) },
    { "reservation*", HIDES(PRIVATE_RESERVATIONS) },
    { "usage", HIDES(PRIVATE_USAGE) },
    { "user*", HIDES(PRIVATE_USERS) },
    { 0 },
};

static const struct config_key accounting_flags[] = {
    { "job_comment", NOT_NEEDED(ALWAYS_STORED) },
    { "job_env", MEANS(true), KEY_CONFIG(keeps_environments) },
    { "job_extra", NOT_NEEDED(ALWAYS_STORED) },
    { "job_script", NOT_NEEDED(ALWAYS_STORED) },
    { "no_stdio", UNSUPPORTED },
    { 0 },
};

#define FROM_BMC                                                                                   \
    MEANS(NODE_SETTINGS__ENERGY__BMC),                                                             \
        .difference =                                                                              \
            "Power is read through the kernel's acpi_power_meter, not as acct_gather.conf says."
static const struct config_key energy_sources[] = {
    { "acct_gather_energy/gpu", UNSUPPORTED },
    { "acct_gather_energy/ipmi", FROM_BMC },
    { "acct_gather_energy/none", MEANS(NODE_SETTINGS__ENERGY__UNMEASURED) },
    { "acct_gather_energy/pm_counters", MEANS(NODE_SETTINGS__ENERGY__CRAY) },
    { "acct_gather_energy/rapl", MEANS(NODE_SETTINGS__ENERGY__RAPL) },
    { "acct_gather_energy/xcc", FROM_BMC },
    { 0 },
};

static const struct config_key file_system_sources[] = {
    { "acct_gather_filesystem/none" },
    { "acct_gather_filesystem/lustre", MEANS(true), KEY_PRIVATE(gathers_lustre) },
    { 0 },
};

#define GATHERS(bit) config_set_bits, KEY_PRIVATE(interconnects), .constant = (bit)
static const struct config_key network_sources[] = {
    { "acct_gather_infiniband/none" },
    { "acct_gather_infiniband/ofed", GATHERS(GATHER_OFED) },
    { "acct_gather_interconnect/none" },
    { "acct_gather_interconnect/ofed", GATHERS(GATHER_OFED) },
    { "acct_gather_interconnect/sysfs", GATHERS(GATHER_SYSFS) },
    { 0 },
};

static const struct config_key profile_sinks[] = {
    { "acct_gather_profile/none" },
    { "acct_gather_profile/hdf5", DROPPED("No profiles are written, even with --profile.") },
    { "acct_gather_profile/influxdb", UNSUPPORTED },
    { 0 },
};

static const struct config_key broadcast_parameters[] = {
    { "Compression", NOT_NEEDED(OWN_LINKS) },
    { "DestDir", UNSUPPORTED },
    { "send_libs", UNSUPPORTED },
    { 0 },
};

static const struct config_key completion_logs[] = {
    { "jobcomp/elasticsearch", UNSUPPORTED },
    { "jobcomp/filetxt", MEANS(COMPLETIONS_TO_FILE), .remark = "Appends a line to JobCompLoc." },
    { "jobcomp/kafka", UNSUPPORTED },
    { "jobcomp/lua", UNSUPPORTED },
    { "jobcomp/mysql",
      DROPPED("Nothing is written to MySQL. sacct reads the controller's store.") },
    { "jobcomp/none", MEANS(COMPLETIONS_UNLOGGED) },
    { "jobcomp/script", MEANS(COMPLETIONS_TO_SCRIPT), .remark = "Runs JobCompLoc." },
    { "jobcomp/slurmdbd", NOT_NEEDED(OWN_STORE) },
    { 0 },
};

static const struct config_key topology_parameters[] = {
    { "BlockAsNodeRank", UNSUPPORTED },
    { "Dragonfly", UNSUPPORTED },
    { "NoCtldInAddrAny", UNSUPPORTED },
    { "NoInAddrAny", NOT_NEEDED(OWN_LINKS) },
    { "RoutePart", NOT_NEEDED(OWN_LINKS) },
    { "RouteTree", NOT_NEEDED(OWN_LINKS) },
    { "SwitchAsNodeRank", UNSUPPORTED },
    { "TopoMaxSizeUnroll", NOT_NEEDED(TUNING) },
    { "TopoOptional", MEANS(true), KEY_CONFIG(tree_is_optional) },
    { 0 },
};

static const struct config_key communication_parameters[] = {
    { "block_null_hash", NOT_NEEDED(OWN_LINKS) },
    { "CheckGhalQuiesce", NOT_NEEDED(OWN_LINKS) },
    { "disable_http", NOT_NEEDED(OWN_LINKS) },
    { "DisableIPv4", NOT_NEEDED(OWN_LINKS) },
    { "EnableIPv6", NOT_NEEDED(OWN_LINKS) },
    { "getnameinfo_cache_timeout", NOT_NEEDED(OWN_LINKS) },
    { "host_unreach_retry_count", NOT_NEEDED(OWN_LINKS) },
    { "NoAddrCache", NOT_NEEDED(OWN_LINKS) },
    { "NoCtldInAddrAny", UNSUPPORTED,
      .remark = "Give drover-controller an address with --listen." },
    { "NoInAddrAny", NOT_NEEDED(OWN_LINKS) },
    { "keepalive*", NOT_NEEDED(OWN_LINKS) },
    { 0 },
};

static const struct config_key controller_parameters[] = {
    { "allow_user_triggers", NOT_NEEDED(TUNING) },
    { "cloud_dns", NOT_NEEDED(FOR_POWER_SAVING) },
    { "cloud_reg_addrs", NOT_NEEDED(FOR_POWER_SAVING) },
    { "disable_triggers", NOT_NEEDED(TUNING) },
    { "enable_async_reply", NOT_NEEDED(TUNING) },
    { "enable_configless", NOT_NEEDED(ONE_READER) },
    { "enable_expedited_requeue", UNSUPPORTED },
    { "enable_job_state_cache", NOT_NEEDED(TUNING) },
    { "enable_rpc_queue", NOT_NEEDED(TUNING) },
    { "enable_stepmgr", NOT_NEEDED(TUNING) },
    { "idle_on_node_suspend", NOT_NEEDED(FOR_POWER_SAVING) },
    { "max_dbd_msg_action", NOT_NEEDED(TUNING) },
    { "max_powered_nodes", NOT_NEEDED(FOR_POWER_SAVING) },
    { "no_quick_restart", NOT_NEEDED(TUNING) },
    { "node_reg_mem_percent", config_set_percent, KEY_CONFIG(least_memory_percent),
      .remark = "90 by default." },
    { "power_save_interval", NOT_NEEDED(FOR_POWER_SAVING) },
    { "power_save_min_interval", NOT_NEEDED(FOR_POWER_SAVING) },
    { "preempt_send_user_signal", MEANS(true), KEY_CONFIG(preempt.sends_user_signal) },
    { "reboot_from_controller", UNSUPPORTED },
    { "reconfig_on_restart", NOT_NEEDED(ONE_READER) },
    { "user_resv_delete", MEANS(true), KEY_CONFIG(users_delete_reservations) },
    { "validate_nodeaddr_threads", UNSUPPORTED },
    { "conmgr_*", NOT_NEEDED(TUNING) },
    { "rl_*", NOT_NEEDED(TUNING) },
    { 0 },
};

static const struct config_key dependency_parameters[] = {
    { "disable_remote_singleton", NOT_NEEDED("A cluster stands alone.") },
    { "kill_invalid_depend", MEANS(true), KEY_CONFIG(kill_invalid_dependencies) },
    { "max_depend_depth", NOT_NEEDED(TUNING) },
    { 0 },
};

static const struct config_key enforcement[] = {
    { "0", MEANS(ENFORCE_NO) },     { "1", MEANS(ENFORCE_ANY) },
    { "ALL", MEANS(ENFORCE_ALL) },  { "ANY", MEANS(ENFORCE_ANY) },
    { "FALSE", MEANS(ENFORCE_NO) }, { "NO", MEANS(ENFORCE_NO) },
    { "TRUE", MEANS(ENFORCE_ANY) }, { "UP", MEANS(ENFORCE_ANY) },
    { "YES", MEANS(ENFORCE_ANY) },  { 0 },
};

static const struct config_key fast_schedule[] = {
    { "0", NOT_NEEDED(NODE_SIZES) },
    { "1", NOT_NEEDED(NODE_SIZES) },
    { "2", MEANS(true), KEY_CONFIG(trust_node_sizes) },
    { 0 },
};

static const struct config_key gatherers[] = {
    { "jobacct_gather/cgroup", NOT_NEEDED(USAGE) },
    { "jobacct_gather/linux", MEANS(true), KEY_PRIVATE(samples_tasks),
      .remark = "Tasks are sampled for MaxVMSize. All other usage is as with cgroup." },
    { "jobacct_gather/none", NOT_NEEDED(USAGE) },
    { 0 },
};

#define NO_CORE_SPEC "--core-spec and --thread-spec change nothing, as with NO."

static const struct config_key special_resource_uses[] = {
    { "NO" }, { "0" }, { "YES", DROPPED(NO_CORE_SPEC) }, { "1", DROPPED(NO_CORE_SPEC) }, { 0 },
};

static const struct config_key gather_parameters[] = {
    { "DisableGPUAcct", MEANS(true), KEY_PRIVATE(gpus_unsampled) },
    { "no_file_cache", NOT_NEEDED(USAGE) },
    { "NoOverMemoryKill", NOT_NEEDED(USAGE) },
    { "NoShare*", NOT_NEEDED(USAGE) },
    { "OverMemoryKill", NOT_NEEDED(MEMORY_ENFORCED) },
    { "UsePss", NOT_NEEDED(USAGE) },
    { 0 },
};

#define PRIVATE_DIRS                                                                               \
    MEANS(true), KEY_PRIVATE(has_private_dirs),                                                    \
        .remark = "Each job has its own /tmp and /dev/shm. See job_container.conf."

static const struct config_key container_types[] = {
    { "job_container/cncu", UNSUPPORTED },
    { "job_container/none" },
    { "job_container/tmpfs", PRIVATE_DIRS },
    { 0 },
};

static const struct config_key namespace_types[] = {
    { "namespace/linux", UNSUPPORTED },
    { "namespace/none" },
    { "namespace/tmpfs", PRIVATE_DIRS },
    { 0 },
};

static const struct config_key launch_parameters[] = {
    { "batch_step_set_cpu_freq", UNSUPPORTED },
    { "cray_net_exclusive", UNSUPPORTED },
    { "disable_send_gids", MEANS(true), KEY_SETTING(ignores_sent_groups),
      .remark = "Nodes go only by their own name service." },
    { "enable_nss_slurm", UNSUPPORTED },
    { "lustre_no_flush", NOT_NEEDED(TUNING) },
    { "mem_sort", NOT_NEEDED(TUNING) },
    { "mpir_use_nodeaddr", NOT_NEEDED(TUNING) },
    { "send_gids", NOT_NEEDED("It is the default.") },
    { "slurmstepd_memlock", NOT_NEEDED(TUNING) },
    { "slurmstepd_memlock_all", NOT_NEEDED(TUNING) },
    { "test_exec", NOT_NEEDED("Each task says why its program could not start.") },
    { "ulimit_pam_adopt", UNSUPPORTED },
    { "use_interactive_step", .remark = "salloc starts its shell on the job's first node." },
    { 0 },
};

static const struct config_key limits[] = {
    { "ALL", config_set_bits, .constant = CONFIG_ALL_LIMITS },
    { "AS", config_set_bits, .constant = 1 << RLIMIT_AS },
    { "CORE", config_set_bits, .constant = 1 << RLIMIT_CORE },
    { "CPU", config_set_bits, .constant = 1 << RLIMIT_CPU },
    { "DATA", config_set_bits, .constant = 1 << RLIMIT_DATA },
    { "FSIZE", config_set_bits, .constant = 1 << RLIMIT_FSIZE },
    { "MEMLOCK", config_set_bits, .constant = 1 << RLIMIT_MEMLOCK },
    { "NOFILE", config_set_bits, .constant = 1 << RLIMIT_NOFILE },
    { "NONE", MEANS(0) },
    { "NPROC", config_set_bits, .constant = 1 << RLIMIT_NPROC },
    { "RSS", config_set_bits, .constant = 1 << RLIMIT_RSS },
    { "STACK", config_set_bits, .constant = 1 << RLIMIT_STACK },
    { 0 },
};

static const struct config_key node_parameters[] = {
    { "allow_ecores", UNSUPPORTED },
    { "config_overrides", MEANS(true), KEY_CONFIG(trust_node_sizes) },
    { "contain_spank", UNSUPPORTED },
    { "l3cache_as_socket", .difference = SOCKETS_AS_WRITTEN },
    { "numa_node_as_socket", .difference = SOCKETS_AS_WRITTEN },
    { "shutdown_on_reboot", UNSUPPORTED },
    { "conmgr_*", NOT_NEEDED(TUNING) },
    { 0 },
};

static const struct config_key submit_plugins[] = {
    { "job_submit/all_partitions", MEANS(true), KEY_CONFIG(tries_all_partitions) },
    { "job_submit/defaults", UNSUPPORTED, .remark = IN_LUA },
    { "job_submit/logging", NOT_NEEDED("Every submission is in the store.") },
    { "job_submit/lua", MEANS(true), KEY_CONFIG(has_submit_script),
      .difference =
          "job_submit.lua runs in a process of its own, with MessageTimeout as its deadline." },
    { "job_submit/partition", UNSUPPORTED, .remark = IN_LUA },
    { "job_submit/pbs", UNSUPPORTED },
    { "job_submit/require_timelimit", MEANS(true), KEY_CONFIG(requires_time_limit) },
    { "job_submit/throttle", UNSUPPORTED, .remark = IN_LUA },
    { 0 },
};

static const struct config_key health_check_states[] = {
    { "ALLOC", config_set_bits, .constant = HEALTH_ALLOCATED },
    { "ANY", config_set_bits, .constant = HEALTH_ANY },
    { "CYCLE", config_set_bits, .constant = HEALTH_CYCLE },
    { "IDLE", config_set_bits, .constant = HEALTH_IDLE },
    { "MIXED", config_set_bits, .constant = HEALTH_MIXED },
    { "NONDRAINED_IDLE", config_set_bits, .constant = HEALTH_UNDRAINED_IDLE },
    { "REBOOT_ONLY", UNSUPPORTED },
    { "START_ONLY", config_set_bits, .constant = HEALTH_START_ONLY },
    { 0 },
};

static const struct config_key prolog_flags[] = {
    { "Alloc", NOT_NEEDED("Prolog runs on every node of a job as the job starts.") },
    { "Contain", NOT_NEEDED(CONTAINED) },
    { "DeferBatch", HOOK_FLAG(DEFER_BATCH) },
    { "ForceRequeueOnFail", HOOK_FLAG(FORCE_REQUEUE) },
    { "NoHold", NOT_NEEDED("salloc never waits for Prolog, and steps always do.") },
    { "RunInJob", UNSUPPORTED },
    { "Serial", HOOK_FLAG(SERIAL) },
    { "X11", MEANS(true), KEY_SETTING(forwards_x11), .remark = "Allows --x11." },
    { 0 },
};

static const struct config_key preempt_parameters[] = {
    { "min_exempt_priority", UNSUPPORTED },
    { "reclaim_licenses", UNSUPPORTED },
    { "reorder_count", NOT_NEEDED(FEWEST_VICTIMS) },
    { "send_user_signal", MEANS(true), KEY_CONFIG(preempt.sends_user_signal) },
    { "strict_order", NOT_NEEDED(FEWEST_VICTIMS) },
    { "suspend_grace_time", UNSUPPORTED },
    { "youngest_first", MEANS(true), KEY_CONFIG(preempt.youngest_first) },
    { 0 },
};

static const struct config_key preempt_types[] = {
    { "preempt/none", MEANS(PREEMPT_NEVER) },
    { "preempt/partition_prio", MEANS(PREEMPT_BY_PARTITION) },
    { "preempt/qos", MEANS(PREEMPT_BY_QOS) },
    { 0 },
};

static const struct config_key reconfigure_flags[] = {
    { "KeepNodeStateFuture", UNSUPPORTED },
    { "KeepPartInfo", MEANS(true), KEY_CONFIG(keeps_partition_changes),
      .remark = "A key that the file has changed takes the file's value." },
    { "KeepPartState", MEANS(true), KEY_CONFIG(keeps_partition_states) },
    { "KeepPowerSaveSettings", NOT_NEEDED(FOR_POWER_SAVING) },
    { 0 },
};

static const struct config_key return_to_service[] = {
    { "0", MEANS(0) },
    { "1", MEANS(1) },
    { "2", MEANS(2), .difference = "It acts as 1: what an administrator set down stays down." },
    { 0 },
};

static const struct config_key scheduler_parameters[] = {
    { "allow_zero_lic", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "assoc_limit_continue", NOT_NEEDED("A job that a limit blocks holds up no other.") },
    { "adaptive", MEANS(true), KEY_CONFIG(adaptive_order),
      .remark = "Drover's own: among equal priorities, jobs that look short go first." },
    { "assoc_limit_stop", NOT_NEEDED("Backfill would pass the blocked job all the same.") },
    { "batch_sched_delay", NOT_NEEDED(AT_ONCE) },
    { "bb_array_stage_cnt", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "build_queue_timeout", NOT_NEEDED(AT_ONCE) },
    { "correspond_after_task_cnt", NOT_NEEDED(AT_ONCE) },
    { "default_queue_depth", NOT_NEEDED(AT_ONCE) },
    { "defer", NOT_NEEDED(AT_ONCE) },
    { "defer_batch", NOT_NEEDED(AT_ONCE) },
    { "delay_boot", NOT_NEEDED(FOR_POWER_SAVING) },
    { "disable_hetjob_steps", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "disable_hetero_steps", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "disable_job_shrink", MEANS(true), KEY_CONFIG(refuses_shrinking) },
    { "disable_user_top", MEANS(false), KEY_CONFIG(users_may_top) },
    { "enable_hetero_steps", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "enable_hetjob_steps", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "enable_job_state_cache", NOT_NEEDED(TUNING) },
    { "enable_user_top", MEANS(true), KEY_CONFIG(users_may_top) },
    { "extra_constraints", UNSUPPORTED },
    { "ignore_constraint_validation", UNSUPPORTED },
    { "Ignore_NUMA", UNSUPPORTED },
    { "ignore_prefer_validation", MEANS(true), KEY_CONFIG(ignores_unknown_preference),
      .remark = "A --prefer that names an unknown feature is passed over." },
    { "interval", NOT_NEEDED(BACKFILL_AT_ONCE) },
    { "kill_invalid_depend", MEANS(true), KEY_CONFIG(kill_invalid_dependencies) },
    { "max_array_tasks", config_set_count, KEY_CONFIG(max_array_tasks), .constant = 1 },
    { "max_depend_depth", NOT_NEEDED(AT_ONCE) },
    { "max_job_bf", NOT_NEEDED(BACKFILL_AT_ONCE) },
    { "max_rpc_cnt", NOT_NEEDED(AT_ONCE) },
    { "max_sched_time", NOT_NEEDED(AT_ONCE) },
    { "max_script_size", NOT_NEEDED(OWN_BOUNDS) },
    { "max_submit_line_size", NOT_NEEDED(OWN_BOUNDS) },
    { "max_switch_wait", config_set_count, KEY_CONFIG(max_switch_wait_seconds) },
    { "no_backup_scheduling", NOT_NEEDED(AT_ONCE) },
    { "no_env_cache", NOT_NEEDED(AT_ONCE) },
    { "nohold_on_prolog_fail", HOOK_FLAG(NO_HOLD) },
    { "pack_serial_at_end", MEANS(true), KEY_CONFIG(packs_serial_at_end),
      .remark = "A job of one CPU takes the last free node of the lowest weight." },
    { "partition_job_depth", NOT_NEEDED(AT_ONCE) },
    { "permit_job_expansion", UNSUPPORTED },
    { "preempt_reorder_count", NOT_NEEDED(FEWEST_VICTIMS) },
    { "preempt_strict_order", NOT_NEEDED(FEWEST_VICTIMS) },
    { "preempt_youngest_first", MEANS(true), KEY_CONFIG(preempt.youngest_first) },
    { "reduce_completing_frag", NOT_NEEDED(AT_ONCE) },
    { "requeue_delay", config_set_count, KEY_CONFIG(requeue_delay_seconds),
      .remark = "Without it, only a job that is requeued again and again waits." },
    { "requeue_on_resume_failure", NOT_NEEDED(FOR_POWER_SAVING) },
    { "requeue_setup_env_fail", UNSUPPORTED },
    { "salloc_wait_nodes", NOT_NEEDED(FOR_POWER_SAVING) },
    { "sbatch_wait_nodes", NOT_NEEDED(FOR_POWER_SAVING) },
    { "sched_interval", NOT_NEEDED(AT_ONCE) },
    { "sched_max_job_start", NOT_NEEDED(AT_ONCE) },
    { "sched_min_interval", NOT_NEEDED(AT_ONCE) },
    { "spec_cores_first", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "step_retry_count", NOT_NEEDED(AT_ONCE) },
    { "step_retry_time", NOT_NEEDED(AT_ONCE) },
    { "time_min_as_soft_limit", UNSUPPORTED },
    { "whole_hetjob", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "whole_pack", NOT_NEEDED(FOR_OTHER_FEATURE) },
    { "bf_protected_jobs", config_set_count, KEY_CONFIG(protected_jobs), .constant = 1,
      .remark = "Drover's own: how many waiting jobs backfill may not delay. 500 by default." },
    { "bf_max_job_test", NOT_NEEDED("Every job is tried. See bf_protected_jobs.") },
    { "bf_min_age_reserve", NOT_NEEDED(PROTECTED_BY_RANK) },
    { "bf_min_prio_reserve", NOT_NEEDED(PROTECTED_BY_RANK) },
    { "bf_job_part_count_reserve", NOT_NEEDED(PROTECTED_BY_RANK) },
    { "bf_*", NOT_NEEDED(BACKFILL_AT_ONCE) },
    { 0 },
};

static const struct config_key scheduler_types[] = {
    { "sched/backfill", MEANS(false) },
    { "sched/builtin", MEANS(true), .remark = "Jobs start in order of priority." },
    { 0 },
};

static const struct config_key topology_plugins[] = {
    { "topology/3d_torus", UNSUPPORTED },
    { "topology/block", UNSUPPORTED },
    { "topology/default", MEANS(false) },
    { "topology/flat", MEANS(false) },
    { "topology/hypercube", UNSUPPORTED },
    { "topology/none", MEANS(false) },
    { "topology/tree", MEANS(true), .remark = "Reads topology.conf." },
    { 0 },
};

static const struct config_key select_parameters[] = {
    { "CR_Core", MEANS(SELECT_CORE) },
    { "CR_CORE_DEFAULT_DIST_BLOCK", MEANS(true), KEY_SETTING(default_dist_block) },
    { "CR_Core_Memory", MEANS(SELECT_CORE | CONSUME_MEMORY), .remark = "The default." },
    { "CR_CPU", MEANS(SELECT_CPU) },
    { "CR_CPU_Memory", MEANS(SELECT_CPU | CONSUME_MEMORY) },
    { "CR_LLN", MEANS(true), KEY_CONFIG(least_loaded) },
    { "CR_Memory", MEANS(SELECT_CPU | CONSUME_MEMORY | CONSUME_ONLY_MEMORY),
      .remark = "Without select/linear, it acts as CR_CPU_Memory." },
    { "CR_NO_DIST_TOPO_BLOCK", UNSUPPORTED },
    { "CR_ONE_TASK_PER_CORE", MEANS(true), KEY_CONFIG(one_task_per_core) },
    { "CR_Pack_Nodes", MEANS(true), KEY_CONFIG(pack_nodes) },
    { "CR_Socket", MEANS(SELECT_SOCKET) },
    { "CR_Socket_Memory", MEANS(SELECT_SOCKET | CONSUME_MEMORY) },
    { "ENFORCE_BINDING_GRES", MEANS(true), KEY_CONFIG(gres_only_near) },
    { "LL_SHARED_GRES", UNSUPPORTED,
      .remark = "Shards come from the fullest GPU that has enough." },
    { "MULTIPLE_SHARING_GRES_PJ", UNSUPPORTED, .remark = ONE_GPU },
    { "ONE_TASK_PER_SHARING_GRES", UNSUPPORTED, .remark = ONE_GPU },
    { "OTHER_CONS_RES", UNSUPPORTED },
    { "OTHER_CONS_TRES", UNSUPPORTED },
    { 0 },
};

static const struct config_key select_types[] = {
    { "select/cons_res", MEANS(false) },
    { "select/cons_tres", MEANS(false) },
    { "select/cray_aries", UNSUPPORTED },
    { "select/linear", MEANS(true) },
    { 0 },
};

static const struct config_key task_parameters[] = {
    { "Autobind", UNSUPPORTED },
    { "Boards", UNSUPPORTED },
    { "Cores", MEANS(BIND_CORES), KEY_PRIVATE(default_binding) },
    { "Cpusets", NOT_NEEDED(CONFINED) },
    { "None", NOT_NEEDED(CONFINED) },
    { "OOMKillStep", UNSUPPORTED },
    { "Sched", NOT_NEEDED(CONFINED) },
    { "SlurmdOffSpec", UNSUPPORTED },
    { "SlurmdSpecOverride", UNSUPPORTED },
    { "Sockets", MEANS(BIND_SOCKETS), KEY_PRIVATE(default_binding) },
    { "Threads", MEANS(BIND_THREADS), KEY_PRIVATE(default_binding) },
    { "Verbose", MEANS(true), KEY_PRIVATE(binds_verbosely) },
    { 0 },
};

static const struct config_key task_plugins[] = {
    { "task/affinity", NOT_NEEDED(CONFINED) },
    { "task/cgroup", NOT_NEEDED(CONFINED) },
    { "task/cray_aries", UNSUPPORTED },
    { "task/none", NOT_NEEDED(CONFINED) },
    { 0 },
};

const struct config_key config_cluster_keys[] = {
    { "AccountingStorageBackupHost", NOT_NEEDED(OWN_STORE) },
    { "AccountingStorageEnforce", .words = enforcements,
      KEY_MEMBER(struct config, accounting_enforce), .default_value = "none" },
    { "AccountingStorageExternalHost", UNSUPPORTED },
    { "AccountingStorageHost", NOT_NEEDED(OWN_STORE) },
    { "AccountingStorageLoc", NOT_NEEDED(OWN_STORE) },
    { "AccountingStorageParameters", NOT_NEEDED(OWN_STORE) },
    { "AccountingStoragePass", NOT_NEEDED(OWN_STORE) },
    { "AccountingStoragePort", NOT_NEEDED(OWN_STORE) },
    { "AccountingStorageTRES", config_set_text, KEY_CONFIG(tracked_tres),
      .remark = "It chooses the generic resources that listings count. A limit may name any." },
    { "AccountingStorageType", NOT_NEEDED(OWN_STORE),
      .default_value = "accounting_storage/slurmdbd" },
    { "AccountingStorageUser", NOT_NEEDED(OWN_STORE) },
    { "AccountingStoreFlags", .words = accounting_flags },
    { "AccountingStoreJobComment", NOT_NEEDED(ALWAYS_STORED) },
    { "AcctGatherEnergyType", .words = energy_sources, KEY_SETTING(energy) },
    { "AcctGatherFilesystemType", .words = file_system_sources },
    { "AcctGatherInfinibandType", .words = network_sources, .is_alias = true },
    { "AcctGatherInterconnectType", .words = network_sources },
    { "AcctGatherNodeFreq", NOT_NEEDED(USAGE), .default_value = "0", .unit = "sec" },
    { "AcctGatherProfileType", .words = profile_sinks },
    { "AllowSpecResourcesUsage", .words = special_resource_uses },
    { "AuthAltParameters", NOT_NEEDED(FOR_REST) },
    { "AuthAltTypes",
      DROPPED("There are no tokens and no REST API: clients of slurmrestd stop working.") },
    { "AuthInfo", NOT_NEEDED(AUTHENTICATED) },
    { "AuthType", NOT_NEEDED(AUTHENTICATED) },
    { "BackupAddr", config_set_text, KEY_PRIVATE(backup_address), .is_alias = true },
    { "BackupController", config_set_text, KEY_PRIVATE(backup_host), .is_alias = true,
      .remark = "As a second SlurmctldHost." },
    { "BatchStartTimeout", NOT_NEEDED(OWN_LINKS) },
    { "BcastExclude", config_set_text, KEY_CONFIG(broadcast_exclude),
      .default_value = "/lib,/usr/lib,/lib64,/usr/lib64" },
    { "BcastParameters", .words = broadcast_parameters },
    { "BurstBufferParameters", UNSUPPORTED },
    { "BurstBufferType", UNSUPPORTED_UNLESS("burst_buffer/none") },
    { "CacheGroups", NOT_NEEDED(GROUPS) },
    { "CertgenParameters", NOT_NEEDED(AUTHENTICATED) },
    { "CertgenType", NOT_NEEDED(AUTHENTICATED) },
    { "CertmgrParameters", NOT_NEEDED(AUTHENTICATED) },
    { "CertmgrType", NOT_NEEDED(AUTHENTICATED) },
    { "CheckpointType", UNSUPPORTED_UNLESS("checkpoint/none") },
    { "ChosLoc", UNSUPPORTED },
    { "CliFilterParameters", UNSUPPORTED },
    { "CliFilterPlugins", UNSUPPORTED_UNLESS("cli_filter/none none"), .remark = IN_LUA },
    { "ClusterName", config_set_cluster_name, KEY_CONFIG(cluster_name), .is_text = true,
      .default_value = "cluster" },
    { "CommunicationParameters", .words = communication_parameters },
    { "CompleteWait", NOT_NEEDED(FREE_AT_ONCE) },
    { "ControlAddr", config_set_text, KEY_CONFIG(controller_address), .is_alias = true },
    { "ControlMachine", config_set_text, KEY_CONFIG(controller_host), .is_alias = true },
    { "CoreSpecPlugin", UNSUPPORTED_UNLESS("core_spec/none") },
    { "CpuFreqDef", config_set_governor, KEY_SETTING(governor), .is_text = true,
      .remark = "The governor of a job's CPUs while it runs." },
    { "CpuFreqGovernors", config_set_text, KEY_SETTING(allowed_governors),
      .default_value = "OnDemand,Performance,UserSpace",
      .remark = "Those that --cpu-freq may name." },
    { "CredType", NOT_NEEDED(AUTHENTICATED) },
    { "CryptoType", NOT_NEEDED(AUTHENTICATED) },
    { "DataParserParameters", UNSUPPORTED },
    { "DebugFlags", NOT_NEEDED(LOGGED) },
    { "DefaultStorageHost", NOT_NEEDED(OWN_STORE) },
    { "DefaultStorageLoc", NOT_NEEDED(OWN_STORE) },
    { "DefaultStoragePass", NOT_NEEDED(OWN_STORE) },
    { "DefaultStoragePort", NOT_NEEDED(OWN_STORE) },
    { "DefaultStorageType", NOT_NEEDED(OWN_STORE) },
    { "DefaultStorageUser", NOT_NEEDED(OWN_STORE) },
    { "DefCpuPerGPU", config_set_count, KEY_PRIVATE(partition_defaults.default_cpus_per_gpu) },
    { "DefMemPerCPU", MEMORY(default_memory_per_cpu, default_memory_per_node) },
    { "DefMemPerGPU", config_set_memory, KEY_PRIVATE(partition_defaults.default_memory_per_gpu) },
    { "DefMemPerNode", MEMORY(default_memory_per_node, default_memory_per_cpu),
      .zero = "UNLIMITED" },
    { "DependencyParameters", .words = dependency_parameters },
    { "DisableRootJobs", config_set_yes_no, KEY_CONFIG(disable_root_jobs), .default_value = "no" },
    { "EioTimeout", NOT_NEEDED(OWN_LINKS) },
    { "EnforcePartLimits", .words = enforcement, KEY_CONFIG(enforce_partition_limits),
      .default_value = "NO" },
    { "Epilog", PROGRAMS(epilog) },
    { "EpilogMsgTime", NOT_NEEDED(OWN_LINKS) },
    { "EpilogSlurmctld", PROGRAMS(controller_epilog) },
    { "EpilogTimeout", HOOK_SECONDS(epilog_seconds) },
    { "ExtSensorsFreq", NOT_NEEDED(USAGE) },
    { "ExtSensorsType", UNSUPPORTED_UNLESS("ext_sensors/none") },
    { "FairShareDampeningFactor", config_set_count, KEY_CONFIG(priority.dampening), .constant = 1,
      .default_value = "1" },
    { "FastSchedule", .words = fast_schedule, .is_alias = true },
    { "FederationParameters", UNSUPPORTED },
    { "FirstJobId", config_set_count, KEY_CONFIG(first_job_id), .constant = 1,
      .default_value = "1" },
    { "GetEnvTimeout", config_set_positive, KEY_SETTING(login_environment_seconds),
      .default_value = "120", .unit = "sec" },
    { "GpuFreqDef", UNSUPPORTED },
    { "GresTypes", config_set_text, KEY_CONFIG(gres_types) },
    { "GroupUpdateForce", NOT_NEEDED(GROUPS) },
    { "GroupUpdateTime", NOT_NEEDED(GROUPS) },
    { "HashPlugin", NOT_NEEDED(AUTHENTICATED) },
    { "HealthCheckInterval", config_set_count, KEY_CONFIG(health_check_interval), .unit = "sec" },
    { "HealthCheckNodeState", .words = health_check_states, KEY_CONFIG(health_check_states),
      .default_value = "ANY" },
    { "HealthCheckProgram", PROGRAM(health_check) },
    { "HealthCheckTimeout", HOOK_SECONDS(health_check_seconds), .constant = 1,
      .default_value = "60" },
    { "HttpParserType", NOT_NEEDED(NO_PLUGINS) },
    { "InactiveLimit", config_set_count, KEY_CONFIG(inactive_seconds), .default_value = "0",
      .unit = "sec",
      .remark = "How long a job outlasts the link to its srun or salloc. 0 means 120 s." },
    { "InteractiveStepOptions", config_set_text, KEY_CONFIG(interactive_step_options),
      .default_value = "--interactive --preserve-env --pty $SHELL" },
    { "JobAcctGatherFrequency", config_set_sample_seconds, KEY_SETTING(gpu_sample_seconds),
      .default_value = "30",
      .remark = "It applies to GPUs and MaxVMSize. MaxRSS catches a peak of a second anyway." },
    { "JobAcctGatherParams", .words = gather_parameters },
    { "JobAcctGatherType", .words = gatherers, .default_value = "jobacct_gather/cgroup" },
    { "JobCheckpointDir", NOT_NEEDED("It applies only with checkpoints, which are unsupported.") },
    { "JobCompHost", NOT_NEEDED(FOR_JOB_LOG) },
    { "JobCompLoc", config_set_text, KEY_CONFIG(completion_path),
      .default_value = "/var/log/slurm_jobcomp.log" },
    { "JobCompParams", NOT_NEEDED(FOR_JOB_LOG) },
    { "JobCompPass", NOT_NEEDED(FOR_JOB_LOG) },
    { "JobCompPassScript", NOT_NEEDED(FOR_JOB_LOG) },
    { "JobCompPort", NOT_NEEDED(FOR_JOB_LOG) },
    { "JobCompType", .words = completion_logs, KEY_CONFIG(completion_log),
      .default_value = "jobcomp/none" },
    { "JobCompUser", NOT_NEEDED(FOR_JOB_LOG) },
    { "JobContainerType", .words = container_types },
    { "JobCredentialPrivateKey", NOT_NEEDED(AUTHENTICATED) },
    { "JobCredentialPublicCertificate", NOT_NEEDED(AUTHENTICATED) },
    { "JobFileAppend", config_set_yes_no, KEY_SETTING(append_output), .default_value = "0" },
    { "JobRequeue", config_set_yes_no, KEY_CONFIG(requeue_by_default), .default_value = "1" },
    { "JobSubmitPlugins", .words = submit_plugins },
    { "KeepAliveTime", NOT_NEEDED(OWN_LINKS) },
    { "KillOnBadExit", config_set_count, KEY_CONFIG(kill_on_bad_exit), .default_value = "0" },
    { "KillWait", config_set_count, KEY_SETTING(kill_wait_seconds), .default_value = "30",
      .unit = "sec" },
    { "LaunchParameters", .words = launch_parameters },
    { "LaunchTimeout", config_set_positive, KEY_SETTING(launch_seconds),
      .default_value = G_STRINGIFY(DEFAULT_LAUNCH_SECONDS), .unit = "sec",
      .remark = "Drover's own: how long a script or step may wait for its directory and files." },
    { "LaunchType", NOT_NEEDED(NO_PLUGINS) },
    { "Layouts", UNSUPPORTED },
    { "LicenseParameters", UNSUPPORTED },
    { "Licenses", config_set_licenses, KEY_CONFIG(licenses), .is_text = true },
    { "LogTimeFormat", NOT_NEEDED(LOGGED) },
    { "MailDomain", config_set_text, KEY_CONFIG(mail_domain) },
    { "MailProg", config_set_text, KEY_CONFIG(mail_program), .default_value = "/bin/mail" },
    { "MaxArraySize", config_set_positive, KEY_CONFIG(max_array_size), .zero = "10000000",
      .remark = "Without it, only Drover's own limits on arrays hold.",
      .if_absent = "An array may have up to 10,000,000 indexes, not 1,001." },
    { "MaxBatchRequeue", config_set_count, KEY_CONFIG(max_batch_requeue), .default_value = "5" },
    { "MaxDBDMsgs", NOT_NEEDED(OWN_STORE) },
    { "MaxJobCount", config_set_limit, KEY_CONFIG(max_job_count), .constant = 1,
      .zero = "UNLIMITED", .remark = "The default is no limit." },
    { "MaxJobId", NOT_NEEDED("Job ids never wrap round.") },
    { "MaxJobProcesses", config_set_count, KEY_SETTING(max_job_processes), .default_value = "0",
      .remark = "Drover's own: a job's processes and threads on one node, or UNLIMITED. 0 means "
                "in proportion to its CPUs." },
    { "MaxMemPerCPU", MEMORY(max_memory_per_cpu, max_memory_per_node) },
    { "MaxMemPerNode", MEMORY(max_memory_per_node, max_memory_per_cpu), .zero = "UNLIMITED" },
    { "MaxNodeCount", NOT_NEEDED(NO_TABLES) },
    { "MaxStepCount", config_set_limit, KEY_CONFIG(max_step_count), .constant = 1,
      .zero = "UNLIMITED", .remark = "The default is no limit." },
    { "MaxTasksPerNode", NOT_NEEDED(NO_TABLES) },
    { "MCSParameters", UNSUPPORTED },
    { "MCSPlugin", UNSUPPORTED_UNLESS("mcs/none") },
    { "MemLimitEnforce", NOT_NEEDED(MEMORY_ENFORCED) },
    { "MessageTimeout", config_set_positive, KEY_CONFIG(submit_script_seconds),
      .default_value = "10", .unit = "sec",
      .remark = "It is only the deadline of job_submit.lua." },
    { "MetricsAuthUsers", UNSUPPORTED },
    { "MetricsParameters", UNSUPPORTED },
    { "MetricsType", UNSUPPORTED },
    { "MinJobAge", config_set_count, KEY_CONFIG(min_job_age_seconds), .default_value = "300",
      .unit = "sec" },
    { "MpiDefault", config_set_mpi_default, KEY_CONFIG(mpi_default), .is_text = true,
      .remark = "Without it, a step of several tasks is offered every kind.",
      .if_absent = "A step of several tasks is offered every kind of MPI." },
    { "MpiParams", NOT_NEEDED(FOR_STEPS) },
    { "MsgAggregationParams", NOT_NEEDED(OWN_LINKS) },
    { "NamespaceType", .words = namespace_types },
    { "NodeFeaturesPlugins", UNSUPPORTED },
    { "OverTimeLimit", config_set_minutes, KEY_PRIVATE(partition_defaults.over_time_limit),
      .default_value = "0", .unit = "min" },
    { "PluginDir", NOT_NEEDED(NO_PLUGINS) },
    { "PlugStackConfig", config_set_text, KEY_PRIVATE(plugstack_path),
      .remark = "SPANK is unsupported: a required plugin is refused, and an optional one noted." },
    { "PowerParameters", UNSUPPORTED },
    { "PowerPlugin", UNSUPPORTED_UNLESS("power/none none") },
    { "PreemptExemptTime", config_set_exempt_time, .default_value = "00:00:00" },
    { "PreemptMode", config_set_preempt_mode, .default_value = "OFF" },
    { "PreemptParameters", .words = preempt_parameters },
    { "PreemptType", .words = preempt_types, KEY_CONFIG(preempt.type),
      .default_value = "preempt/none" },
    { "PrEpParameters", NOT_NEEDED(NO_PLUGINS) },
    { "PrEpPlugins", UNSUPPORTED_UNLESS("prep/script script") },
    { "PriorityCalcPeriod", SPAN(period_seconds), .constant = 1, .default_value = "00:05:00" },
    { "PriorityDecayHalfLife", SPAN(half_life_seconds), .default_value = "7-00:00:00" },
    { "PriorityFavorSmall", config_set_yes_no, KEY_CONFIG(priority.favors_small),
      .default_value = "no" },
    { "PriorityFlags", .words = priority_flags, KEY_CONFIG(priority.flags) },
    { "PriorityMaxAge", SPAN(max_age_seconds), .default_value = "7-00:00:00" },
    { "PriorityParameters", NOT_NEEDED(NO_PLUGINS) },
    { "PrioritySiteFactorParameters", NOT_NEEDED(NO_PLUGINS) },
    { "PrioritySiteFactorPlugin", UNSUPPORTED_UNLESS("site_factor/none") },
    { "PriorityType", .words = priority_types, KEY_CONFIG(priority.is_multifactor),
      .default_value = "priority/multifactor",
      .if_absent = "Priority is multifactor, as since Slurm 23.11." },
    { "PriorityUsageResetPeriod", .words = usage_resets, KEY_CONFIG(priority.usage_reset),
      .default_value = "NONE" },
    { "PriorityWeightAge", WEIGHT(age_weight) },
    { "PriorityWeightAssoc", WEIGHT(association_weight) },
    { "PriorityWeightFairshare", WEIGHT(fair_share_weight) },
    { "PriorityWeightJobSize", WEIGHT(size_weight) },
    { "PriorityWeightPartition", WEIGHT(partition_weight) },
    { "PriorityWeightQOS", WEIGHT(qos_weight) },
    { "PriorityWeightTRES", config_set_weights, KEY_CONFIG(priority.tres_weights),
      .is_text = true },
    { "PrivateData", .words = private_kinds, KEY_MEMBER(struct config, private_data),
      .default_value = "none" },
    { "ProctrackType", NOT_NEEDED("A cgroup tracks each job's processes."),
      .default_value = "proctrack/cgroup" },
    { "Prolog", PROGRAMS(prolog) },
    { "PrologEpilogTimeout", config_set_positive, KEY_PRIVATE(hook_seconds), .default_value = "600",
      .unit = "sec" },
    { "PrologFlags", .words = prolog_flags },
    { "PrologSlurmctld", PROGRAMS(controller_prolog) },
    { "PrologTimeout", HOOK_SECONDS(prolog_seconds) },
    { "PropagatePrioProcess", UNSUPPORTED_UNLESS("0") },
    { "PropagateResourceLimits", .words = limits, KEY_PRIVATE(limits_named),
      .default_value = "CORE,FSIZE,NOFILE,STACK",
      .remark = "By default CORE, FSIZE, NOFILE and STACK.",
      .if_absent = "Only a submitter's CORE, FSIZE, NOFILE and STACK limits reach a job." },
    { "PropagateResourceLimitsExcept", .words = limits, KEY_PRIVATE(limits_excepted),
      .remark = "Takes these from PropagateResourceLimits or its default, and adds none." },
    { "PurgeEventAfter", config_set_age, .offset = offsetof(struct config, purge_event_seconds),
      .remark = "From slurmdbd.conf. Without it, outages are kept for as long as jobs." },
    { "PurgeJobAfter", config_set_age, .offset = offsetof(struct config, purge_job_seconds),
      .remark = "From slurmdbd.conf. History is kept for ever without it." },
    { "PurgeTXNAfter", config_set_age, .offset = offsetof(struct config, purge_txn_seconds),
      .remark = "From slurmdbd.conf. Transactions are kept for ever without it." },
    { "RebootProgram", config_set_text, KEY_SETTING(reboot_program),
      .remark = "The node's agent runs it." },
    { "ReconfigFlags", .words = reconfigure_flags },
    { "RequeueExit", EXIT_CODES(requeue_exits) },
    { "RequeueExitHold", EXIT_CODES(requeue_hold_exits) },
    { "ResumeFailProgram", UNSUPPORTED },
    { "ResumeProgram", UNSUPPORTED },
    { "ResumeRate", NOT_NEEDED(FOR_POWER_SAVING) },
    { "ResumeTimeout", config_set_positive, KEY_SETTING(reboot_seconds), .default_value = "600",
      .unit = "sec", .remark = "How long scontrol reboot waits for a node." },
    { "ResvEpilog", UNSUPPORTED },
    { "ResvOverRun", config_set_minutes, KEY_CONFIG(reservation_overrun_minutes),
      .default_value = "0" },
    { "ResvProlog", UNSUPPORTED },
    { "ReturnToService", .words = return_to_service, KEY_CONFIG(return_to_service),
      .default_value = "1",
      .remark = "1 by default. 2 acts as 1: what an administrator set down stays down.",
      .if_absent = "A node that was down for its silence returns by itself." },
    { "RoutePlugin", NOT_NEEDED(OWN_LINKS) },
    { "SallocDefaultCommand", config_set_text, KEY_CONFIG(salloc_command) },
    { "SbcastParameters", .words = broadcast_parameters, .is_alias = true },
    { "SchedulerAuth", NOT_NEEDED(OWN_SCHEDULER) },
    { "SchedulerParameters", .words = scheduler_parameters },
    { "SchedulerPort", NOT_NEEDED(OWN_SCHEDULER) },
    { "SchedulerRootFilter", NOT_NEEDED(OWN_SCHEDULER) },
    { "SchedulerTimeSlice", config_set_count, KEY_CONFIG(preempt.slice_seconds), .constant = 1,
      .default_value = "30", .unit = "sec" },
    { "SchedulerType", .words = scheduler_types, KEY_CONFIG(strict_order),
      .default_value = "sched/backfill" },
    { "ScronParameters", UNSUPPORTED },
    { "SelectType", .words = select_types, KEY_PRIVATE(whole_nodes),
      .default_value = "select/cons_tres",
      .if_absent = "Jobs share nodes, as with select/cons_tres since Slurm 23.11." },
    { "SelectTypeParameters", .words = select_parameters, KEY_PRIVATE(consumed),
      .default_value = "CR_CORE_MEMORY", .shown_in_capitals = true },
    { "SerializerParameters", UNSUPPORTED },
    { "SerializerPlugins", NOT_NEEDED(NO_PLUGINS) },
    { "SlurmctldAddr",
      NOT_NEEDED("Agents call each controller that --controller or SlurmctldHost names."),
      .default_value = "(null)" },
    { "SlurmctldDebug", NOT_NEEDED(LOGGED) },
    { "SlurmctldHost", config_set_controller_host, KEY_CONFIG(controller_host), .is_text = true,
      .repeats = true, .remark = "More than one needs StoreURL." },
    { "SlurmctldHttpAuthParameters", UNSUPPORTED },
    { "SlurmctldLogFile", NOT_NEEDED(LOGGED) },
    { "SlurmctldParameters", .words = controller_parameters },
    { "SlurmctldPidFile", NOT_NEEDED(OWN_DIRS) },
    { "SlurmctldPlugstack", UNSUPPORTED },
    { "SlurmctldPort", config_set_first_port, KEY_CONFIG(controller_port), .default_value = "6817",
      .remark = "Of a range, the first is used." },
    { "SlurmctldPrimaryOffProg", UNSUPPORTED },
    { "SlurmctldPrimaryOnProg", UNSUPPORTED },
    { "SlurmctldSyslogDebug", NOT_NEEDED(LOGGED) },
    { "SlurmctldTimeout", NOT_NEEDED("A standby takes over after 2.5 s.") },
    { "SlurmdDebug", NOT_NEEDED(LOGGED) },
    { "SlurmdHttpAuthParameters", UNSUPPORTED },
    { "SlurmdLogFile", NOT_NEEDED(LOGGED) },
    { "SlurmdParameters", .words = node_parameters },
    { "SlurmdPidFile", NOT_NEEDED(OWN_DIRS) },
    { "SlurmdPort", config_set_first_port, KEY_SETTING(port), .default_value = "6818",
      .remark = "Where agents reach one another, for steps' input and output." },
    { "SlurmdSpoolDir", NOT_NEEDED(OWN_DIRS) },
    { "SlurmdSyslogDebug", NOT_NEEDED(LOGGED) },
    { "SlurmdTimeout", config_set_count, KEY_CONFIG(node_timeout_seconds), .default_value = "300",
      .unit = "sec" },
    { "SlurmdUser", NOT_NEEDED("An agent runs as whoever starts it.") },
    { "SlurmSchedLogFile", NOT_NEEDED(LOGGED) },
    { "SlurmSchedLogLevel", NOT_NEEDED(LOGGED) },
    { "SlurmUser", config_set_text, KEY_CONFIG(slurm_user),
      .remark = "An administrator besides root." },
    { "SrunEpilog", PROGRAM(srun_epilog) },
    { "SrunPortRange", NOT_NEEDED(OWN_LINKS) },
    { "SrunProlog", PROGRAM(srun_prolog) },
    { "StateSaveLocation", config_set_text, KEY_CONFIG(state_dir),
      .default_value = "/var/lib/drover",
      .difference =
          "Drover keeps its own store there, history included, and does not read Slurm's queue." },
    { "StoreURL", config_set_store_url, KEY_CONFIG(store_url), .is_text = true,
      .remark = "Drover's own: keeps the store in PostgreSQL, which standbys need." },
    { "SuspendExcNodes", NOT_NEEDED(FOR_POWER_SAVING) },
    { "SuspendExcParts", NOT_NEEDED(FOR_POWER_SAVING) },
    { "SuspendExcStates", NOT_NEEDED(FOR_POWER_SAVING) },
    { "SuspendProgram", UNSUPPORTED },
    { "SuspendRate", NOT_NEEDED(FOR_POWER_SAVING) },
    { "SuspendTime", UNSUPPORTED_UNLESS("-1 INFINITE NONE") },
    { "SuspendTimeout", NOT_NEEDED(FOR_POWER_SAVING) },
    { "SwitchParameters", UNSUPPORTED },
    { "SwitchType", UNSUPPORTED_UNLESS("switch/none switch/generic") },
    { "TaskEpilog", PROGRAM(task_epilog) },
    { "TaskPlugin", .words = task_plugins, .default_value = "task/cgroup" },
    { "TaskPluginParam", .words = task_parameters },
    { "TaskProlog", PROGRAM(task_prolog) },
    { "TCPTimeout", NOT_NEEDED(OWN_LINKS) },
    { "TLSParameters", NOT_NEEDED(AUTHENTICATED) },
    { "TLSType", NOT_NEEDED(AUTHENTICATED) },
    { "TmpFS", config_set_text, KEY_SETTING(tmp_dir), .default_value = "/tmp",
      .remark =
          "Nodes measure /tmp alone, so with another directory TmpDisk is taken as written." },
    { "TopologyParam", .words = topology_parameters },
    { "TopologyPlugin", .words = topology_plugins, KEY_CONFIG(has_tree),
      .default_value = "topology/flat" },
    { "TrackWCKey", NOT_NEEDED(ALWAYS_STORED) },
    { "TreeWidth", config_set_count, KEY_CONFIG(tree_width), .constant = 1, .default_value = "32",
      .remark = "The fan-out of steps' input and output." },
    { "UnkillableStepProgram", PROGRAM(unkillable) },
    { "UnkillableStepTimeout", config_set_positive, KEY_SETTING(unkillable_seconds),
      .default_value = "60", .unit = "sec",
      .remark = "Then the job ends, and only what it held stays out of use." },
    { "UrlParserType", NOT_NEEDED(NO_PLUGINS) },
    { "UsePAM", config_set_yes_no, KEY_SETTING(uses_pam), .default_value = "no",
      .remark =
          "A job gets the resource limits of a session of the service slurm, and no more of it." },
    { "VSizeFactor", config_set_count, KEY_SETTING(address_space_percent), .default_value = "0",
      .unit = "percent", .remark = "Limits each process's address space." },
    { "WaitTime", config_set_count, KEY_CONFIG(wait_seconds), .default_value = "0", .unit = "sec" },
    { "X11Parameters", NOT_NEEDED("A forwarded display needs no authority file on the node.") },
    { 0 },
};
