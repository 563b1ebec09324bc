/* slurm.conf and the files beside it, read into one structure. Only the controller keeps one. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/bitmap.h"
#include "base/support.h"
#include "model/preemption.h"
#include "proto/agent.pb-c.h"

enum { MAX_NODE_CORES = 1 << 16 };

/* What Gres= and gres.conf give a node. */
struct node_gres {
    GPtrArray *devices; /* Device */
    bool detects_gpus;
    bool gpus_are_amd; /* AutoDetect=rsmi */
    char *shortfall;   /* What gres.conf does not have of Gres=, in plain words, or NULL. */
};

struct node_config {
    char *name;
    char *host_name;
    char *address;
    char *features; /* Comma-separated, or empty. */
    Hardware size;  /* All of the CPU figures or none. Zero CPUs or memory means the node's own. */
    uint64_t reserved_memory_mib; /* MemSpecLimit, or else the default for the memory found. */
    bool reserve_is_default;
    char *reserved_cpus; /* CpuSpecList, or NULL. See config_reserved_cpus(). */
    uint32_t reserved_cores;
    char *gres;                        /* As it is written, or empty. */
    const struct node_gres *node_gres; /* NULL with no Gres=. */
    const char *private_dirs;          /* These two are as in NodeSettings, or NULL. */
    const char *private_base;
    uint32_t weight;
    NodeUpdate__State state; /* From State= or DownNodes=. */
    char *reason;
};

struct partition_config {
    PartitionInfo *info;  /* With the cluster's default and largest memory filled in. */
    struct bitmap *nodes; /* Indexes into config->nodes. */
};

struct switch_config {
    char *name;
    char *children; /* A host list of switches, or empty for a leaf. */
    uint32_t link_speed;
    uint32_t level;
    int parent; /* The first that names it, or -1. */
    struct bitmap *nodes;
    struct bitmap *leaves; /* Indexes into config->switches. */
};

enum { DEFAULT_PROTECTED_JOBS = 500 }; /* As many as Slurm plans for. */

enum select_unit { SELECT_CORE, SELECT_CPU, SELECT_SOCKET, SELECT_NODE };
enum enforce_limits { ENFORCE_NO, ENFORCE_ANY, ENFORCE_ALL };
enum completion_log { COMPLETIONS_UNLOGGED, COMPLETIONS_TO_FILE, COMPLETIONS_TO_SCRIPT };
enum accounting_enforce {
    ENFORCES_ASSOCIATIONS = 1,
    ENFORCES_QOS = 2,
    ENFORCES_LIMITS = 4,
    ENFORCES_SAFE = 8,
    ENFORCES_WCKEYS = 16,
};
enum private_data {
    PRIVATE_ACCOUNTS = 1,
    PRIVATE_JOBS = 2,
    PRIVATE_NODES = 4,
    PRIVATE_PARTITIONS = 8,
    PRIVATE_RESERVATIONS = 16,
    PRIVATE_USAGE = 32,
    PRIVATE_USERS = 64,
    PRIVATE_EVENTS = 128,
    PRIVATE_ALL = 255,
};

enum priority_flags {
    PRIORITY_ACCRUE_ALWAYS = 1 << 0,
    PRIORITY_CALCULATE_RUNNING = 1 << 1,
    PRIORITY_MAX_TRES = 1 << 2,
    PRIORITY_MAX_TRES_GRES = 1 << 3,
    PRIORITY_NO_FAIR_TREE = 1 << 4,
    PRIORITY_RAW_ASSOCIATION = 1 << 5,
    PRIORITY_RAW_PARTITION = 1 << 6,
    PRIORITY_RAW_QOS = 1 << 7,
    PRIORITY_RAW_TRES = 1 << 8,
    PRIORITY_SIZE_BY_TIME = 1 << 9,
    PRIORITY_DEPTH_OBLIVIOUS = 1 << 10,
};
enum usage_reset {
    RESET_NEVER,
    RESET_NOW,
    RESET_DAILY,
    RESET_WEEKLY,
    RESET_MONTHLY,
    RESET_QUARTERLY,
    RESET_YEARLY,
};

struct priority_config {
    bool is_multifactor;
    bool favors_small;
    uint32_t flags;
    enum usage_reset usage_reset;
    uint32_t period_seconds;
    uint32_t half_life_seconds; /* 0 means no decay. */
    uint32_t max_age_seconds;
    uint32_t dampening;
    uint32_t age_weight;
    uint32_t association_weight;
    uint32_t fair_share_weight;
    uint32_t size_weight;
    uint32_t partition_weight;
    uint32_t qos_weight;
    char *tres_weights; /* As written, or NULL. */
};

enum health_state {
    HEALTH_ALLOCATED = 1,
    HEALTH_MIXED = 2,
    HEALTH_IDLE = 4,
    HEALTH_UNDRAINED_IDLE = 8,
    HEALTH_ANY = 15,
    HEALTH_CYCLE = 16,
    HEALTH_START_ONLY = 32,
};

/* Each member holds its default when the files are silent, or NULL. Strings are the config's. */
struct config {
    char *cluster_name;
    char *controller_host;      /* With standbys, a list with commas. */
    char *controller_addresses; /* Of each of those hosts. */
    char *controller_address;
    char *store_url; /* Of PostgreSQL. */
    uint32_t controller_port;
    uint32_t tree_width;
    char *state_dir;
    char *slurm_user; /* An administrator besides root, or NULL. */
    char *mail_program;
    char *mail_domain;
    enum completion_log completion_log; /* JobCompType */
    char *completion_path;
    char *interactive_step_options;
    char *salloc_command;
    uint32_t kill_on_bad_exit;
    uint32_t wait_seconds;   /* WaitTime */
    const char *mpi_default; /* A name from mpi_kinds, or NULL. */

    uint64_t first_job_id;
    uint32_t max_array_size; /* One more than the highest index. 0 when not configured. */
    uint64_t max_step_count; /* 0 when not configured. */
    uint32_t requeue_delay_seconds;
    uint32_t max_array_tasks;  /* 0 when not configured. */
    uint32_t inactive_seconds; /* InactiveLimit, or 0. */
    uint64_t max_job_count;    /* 0 when not configured. */
    uint32_t min_job_age_seconds;
    uint64_t purge_job_seconds;    /* 0 means never. */
    uint64_t purge_event_seconds;  /* 0 means as for jobs. */
    uint64_t purge_txn_seconds;    /* 0 means never. */
    uint32_t node_timeout_seconds; /* SlurmdTimeout. 0 means never. */
    uint32_t return_to_service;
    bool requeue_by_default;
    bool kill_invalid_dependencies;
    bool disable_root_jobs;
    bool requires_time_limit;
    bool tries_all_partitions;
    bool refuses_shrinking;
    bool keeps_partition_states; /* These two are ReconfigFlags. */
    bool keeps_partition_changes;
    bool users_delete_reservations;
    uint32_t least_memory_percent; /* Of RealMemory. A node that has less is drained. */
    bool trust_node_sizes;         /* SlurmdParameters=config_overrides */
    enum enforce_limits enforce_partition_limits;
    uint32_t accounting_enforce; /* These two are masks. */
    uint32_t private_data;
    bool keeps_environments; /* AccountingStoreFlags=job_env */
    struct priority_config priority;
    struct preempt_config preempt;
    bool users_may_top; /* SchedulerParameters=enable_user_top */

    bool strict_order; /* SchedulerType=sched/builtin */
    bool adaptive_order;
    uint32_t protected_jobs; /* How many waiting jobs backfill may not delay. At least 1. */

    char *gres_types;        /* These two are comma-separated, or empty. */
    char *broadcast_exclude; /* BcastExclude */
    char *tracked_tres;      /* AccountingStorageTRES */
    bool gres_only_near;

    char *licenses;                       /* As in "matlab:3,ansys", or NULL. */
    uint32_t reservation_overrun_minutes; /* ResvOverRun */
    bool has_tree;                        /* TopologyPlugin=topology/tree */
    uint32_t max_switch_wait_seconds;
    GArray *switches; /* struct switch_config, or NULL without a tree. */

    enum select_unit select_unit;
    bool one_task_per_core;
    bool least_loaded;
    bool pack_nodes;
    bool packs_serial_at_end;
    bool tree_is_optional; /* TopologyParam=TopoOptional */
    bool ignores_unknown_preference;

    uint32_t health_check_interval; /* In seconds. 0 means never. */
    uint32_t health_check_states;   /* A mask of enum health_state. */
    uint32_t max_batch_requeue;
    char *requeue_exits; /* These two are lists such as "1-9,18". */
    char *requeue_hold_exits;
    bool has_submit_script; /* JobSubmitPlugins=lua */
    uint32_t submit_script_seconds;
    const HookSettings *hooks; /* Never NULL, unlike that of node_settings. */

    NodeSettings *node_settings; /* What all nodes share. Includes memory_is_scheduled. */

    GArray *nodes;      /* struct node_config, in host_compare() order of name. */
    GArray *partitions; /* struct partition_config, in the order of the file. */
    GPtrArray *notes;   /* Remarks that stop nothing, each with its file and line. */

    struct config_private *private;
};
typedef struct config Config;

/* An error names the file, line and key. Unsupported keys come as one UNSUPPORTED fault, with a
 * line for each. */
struct config *config_load(const char *path, GError **error);
/* The same for text that is already in memory, as if it were the file at `path`. */
struct config *config_parse(const char *text, const char *path, GError **error);

/*
 * Reads only the keys that say where the controllers and the store are, from files that may be
 * invalid. It skips the lines that it cannot read, so it never fails.
 */
struct config *config_load_partial(const char *path);

/*
 * Reports on each key that a site's files use. The config's notes then hold all that will behave
 * differently from Slurm.
 */
struct config_lint {
    support_visitor *used; /* Each other use of a key or word, with its file as the section. */
    void *context;
    GString *unsupported; /* Gets a line for each, which is then no error. */
    GPtrArray *losses;    /* Gets a text for each that is accepted and not carried out. */
};
struct config *config_lint(const char *path, const struct config_lint *lint, GError **error);

void config_free(struct config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

static inline struct node_config *config_node(const struct config *config, size_t index)
{
    return &g_array_index(config->nodes, struct node_config, index);
}

static inline struct partition_config *config_partition(const struct config *config, size_t index)
{
    return &g_array_index(config->partitions, struct partition_config, index);
}

/* Each returns an index, or -1. */
int config_node_find(const struct config *config, const char *name);
int config_node_find_by_host(const struct config *config, const char *host_name);
int config_partition_find(const struct config *config, const char *name);
/* Says that there is no such partition, and which there are that are not hidden. Returns false. */
bool config_partition_refuse(const struct config *config, const char *name, GError **error);
int config_partition_default(const struct config *config);

/* Those kept for the system on a node of this size, or NULL if there are none. Caller frees. */
struct bitmap *config_reserved_cpus(const struct node_config *node, const Hardware *size);

/* The nodes of a host list, which may hold NodeSet names and ALL. Fails with INVALID_NODE. */
struct bitmap *config_nodes_select(const struct config *config, const char *hosts, GError **error);
void config_nodes_format(GString *out, const struct config *config, const struct bitmap *nodes);

static inline struct switch_config *config_switch(const struct config *config, size_t index)
{
    return &g_array_index(config->switches, struct switch_config, index);
}

/* As NodeSettings.switch_path, or empty. Caller frees. */
char *config_switch_path(const struct config *config, size_t node);

/* Applies all of the settings or none. */
bool config_partition_update(struct config *config, const PartitionUpdate *update, GError **error);

Settings *config_partition_describe(const PartitionInfo *info); /* By its keys. Caller frees. */

/* The settings in force, as `scontrol show config` prints them. Caller frees. */
Settings *config_describe(const struct config *config);

void config_keys_visit(support_visitor *visit, void *context);
