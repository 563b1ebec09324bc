/* What the parts of the configuration reader share. */
#pragma once

#include <sys/resource.h>

#include "config/config.h"
#include "config/key.h"
#include "proto/config.pb-c.h"

/* The target of the keys of slurm.conf and cgroup.conf, and the owner of all that they point to. */
struct config_private {
    struct config config;
    NodeSettings node_settings;
    HookSettings hooks;
    PartitionInfo partition_defaults;

    /* These are resolved into `config` once every key is known. */
    bool whole_nodes;
    uint32_t consumed; /* An enum select_unit, with the CONSUME_ bits. */
    uint32_t limits_named;
    uint32_t limits_excepted;
    bool cgroups_disabled;
    bool gpus_unsampled;
    bool samples_tasks;
    bool gathers_lustre;
    uint32_t interconnects; /* The GATHER_ bits. */
    bool has_private_dirs;
    bool binds_verbosely;
    uint32_t default_binding; /* An enum binding_type. */
    const char *backup_host;  /* These two are BackupController and BackupAddr. */
    const char *backup_address;
    const char *plugstack_path;
    uint32_t hook_seconds; /* PrologEpilogTimeout */

    ConfigSource *source;
    bool is_restored;               /* Its lines come from the source, and not from files. */
    GHashTable *written_partitions; /* By name: each PartitionInfo as its line has it. */

    GStringChunk *strings;
    GHashTable *written;    /* From a row of a table to the value that the files gave it. */
    GHashTable *node_names; /* This and the next give an index plus one. */
    GHashTable *host_names;
    GHashTable *node_sets; /* From a name to a struct bitmap. */
    GHashTable *node_gres_by_key;
};

enum { GATHER_OFED = 1, GATHER_SYSFS = 2 };
enum { CONSUME_UNIT = 0xF, CONSUME_MEMORY = 0x10, CONSUME_ONLY_MEMORY = 0x20 };

/* Those that Slurm propagates, which are the first ten. */
#define CONFIG_ALL_LIMITS ((1U << (RLIMIT_AS + 1)) - 1)

#define KEY_CONFIG(member) KEY_MEMBER(struct config_private, config.member)
#define KEY_SETTING(member) KEY_MEMBER(struct config_private, node_settings.member)
#define KEY_HOOK(member) KEY_MEMBER(struct config_private, hooks.member)
#define KEY_PRIVATE(member) KEY_MEMBER(struct config_private, member)

/* Reasons that several tables give. */
#define FOR_POWER_SAVING "It applies only with power saving, which is unsupported."

extern const struct config_key config_cluster_keys[];
extern const struct config_key config_cgroup_keys[];
extern const struct config_key config_container_keys[];
extern const struct config_key config_gres_keys[];
extern const struct config_key config_topology_keys[];
extern const struct config_key config_traffic_keys[];
extern const struct config_key config_node_keys[];
extern const struct config_key config_node_set_keys[];
extern const struct config_key config_down_node_keys[];
extern const struct config_key config_partition_keys[];

/* Each takes all of the lines of its kind, in the order of the files. */
typedef bool config_lines_reader(struct config *config, const GPtrArray *lines,
                                 struct config_findings *findings, GError **error);
config_lines_reader config_nodes_read;
config_lines_reader config_node_sets_read;
config_lines_reader config_down_nodes_read;
config_lines_reader config_partitions_read;
config_lines_reader config_gres_read;       /* Those of gres.conf, once the nodes are known. */
config_lines_reader config_containers_read; /* Those of job_container.conf, likewise. */
config_lines_reader config_topology_read;

/* With the lines of acct_gather.conf or NULL, and the path of slurm.conf. */
bool config_traffic_read(struct config *config, const GPtrArray *lines, const char *path,
                         struct config_findings *findings, GError **error);
/* Finds the SPANK plugins that the file names, if there is such a file. */
bool config_plugstack_read(const char *path, struct config_findings *findings, GError **error);
bool config_controllers_resolve(struct config_private *private, GError **error);

void config_setting_add(Settings *settings, const char *key, const char *value);

config_setter config_set_gres;
config_setter config_set_program, config_set_programs, config_set_exit_codes;
void config_hooks_resolve(struct config_private *private);
void config_node_gres_free(void *data);
void config_partition_clear(void *partition);
PartitionInfo config_partition_blank(const struct config *config, const char *name); /* Borrows. */
/* Puts a copy of `draft` at `index`, which is one past the last for a new partition. */
bool config_partition_store(struct config *config, guint index, PartitionInfo draft,
                            GError **error);

/* Lines are as config_file_read() gives them. Those that are returned borrow from the source. */
void config_source_add(ConfigSource *source, const char *path, const GPtrArray *lines);
GPtrArray *config_source_lines(const ConfigSource *source, const char *path);
struct config *config_from_source(const ConfigSource *source, GError **error);

/* Adds the node, the members of the set, or ALL. False if there is no such name. */
bool config_name_select(const struct config *config, const char *name, struct bitmap *nodes);

/* Refuses a name that could not stand in a list, a column or a path. */
bool config_name_check(const char *name, GError **error);
