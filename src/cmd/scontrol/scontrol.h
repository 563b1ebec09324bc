/* What scontrol's verbs share. scontrol.c finds the handler of each command in its tables. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/support.h"
#include "proto/call.pb-c.h"
#include "proto/message.h"

/* Set by options, and by verbs of the same names when commands come from standard input. */
struct scontrol {
    bool all;      /* Hidden partitions too. */
    bool future;   /* Nodes in that state too. */
    bool details;  /* -d */
    bool oneliner; /* One line for each record. */
    bool quiet;    /* No remarks such as "No jobs in the system". */
    bool verbose;
    bool json; /* A handler appends only records: the document is begun and ended for it. */
};

/*
 * Carries out one command, and prints its output and its errors. It returns false if scontrol is
 * to exit 1, and never exits, since more commands may follow.
 *
 * `words` ends in NULL. For `show ENTITY` it holds what follows the entity, with "job=7" already
 * turned into "7". For `update` it holds every KEY=VALUE as typed, in any order, the one that
 * names the entity among them. For any other verb it holds what follows the verb.
 */
typedef bool scontrol_handler(const struct scontrol *scontrol, char **words);

scontrol_handler scontrol_ping, scontrol_takeover;

scontrol_handler scontrol_job_show, scontrol_completing_show;
scontrol_handler scontrol_step_show;

scontrol_handler scontrol_node_show;
scontrol_handler scontrol_partition_show;
scontrol_handler scontrol_config_show;
scontrol_handler scontrol_assoc_mgr_show;
scontrol_handler scontrol_node_update;
scontrol_handler scontrol_reboot;
scontrol_handler scontrol_reboot_cancel;
scontrol_handler scontrol_partition_create, scontrol_partition_update, scontrol_partition_delete;
scontrol_handler scontrol_reservation_create, scontrol_reservation_update,
    scontrol_reservation_delete;
scontrol_handler scontrol_reservation_show, scontrol_license_show, scontrol_topology_show;

scontrol_handler scontrol_job_update, scontrol_step_update;
scontrol_handler scontrol_job_hold;
scontrol_handler scontrol_job_user_hold;
scontrol_handler scontrol_job_release;
scontrol_handler scontrol_job_requeue;
scontrol_handler scontrol_job_requeue_hold;
scontrol_handler scontrol_job_suspend;
scontrol_handler scontrol_job_resume;
scontrol_handler scontrol_job_top;
scontrol_handler scontrol_job_notify;
scontrol_handler scontrol_job_wait;
scontrol_handler scontrol_pids_list, scontrol_pid_show;
scontrol_handler scontrol_script_write;

scontrol_handler scontrol_hostnames_show;
scontrol_handler scontrol_hostlist_show;
scontrol_handler scontrol_sorted_hostlist_show;

/* Whether the word, up to any "=", is `key` in any case, cut to at least `shortest` letters. */
bool scontrol_key_is(const char *word, const char *key, size_t shortest);

char *scontrol_value_unquote(struct arena *arena, const char *value);

/* Prints a line on standard error with no name before it, as Slurm's does. Returns false. */
bool scontrol_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
bool scontrol_word_refuse(const char *word); /* The same for a key that `update` cannot take. */
/* The same for a word that is no `name` in an array of keys, with a note of the nearest. */
#define SCONTROL_KEY_REFUSE(word, keys)                                                            \
    scontrol_key_refuse(word, &(keys)->name, G_N_ELEMENTS(keys), sizeof(*(keys)))
bool scontrol_key_refuse(const char *word, const char *const *first_name, size_t count,
                         size_t stride);

/* These two print their own errors. The first appends at least one heap JobRef. */
bool scontrol_jobs_parse(const char *text, GPtrArray *refs);
bool scontrol_action_send(JobAction *action);

/* The rows of docs/compatibility.md: the keys of each `update`, and then the whole of scontrol. */
void scontrol_job_keys_visit(support_visitor *visit, void *context);
void scontrol_node_keys_visit(support_visitor *visit, void *context);
void scontrol_reservation_keys_visit(support_visitor *visit, void *context);
void scontrol_visit(support_visitor *visit, void *context);
