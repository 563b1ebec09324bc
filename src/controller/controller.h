/*
 * The controller: all the I/O around the cluster's pure core. One thread owns everything here.
 *
 * Each directory calls only those before it:
 *
 *   support/  worker threads, name look-ups, the log's rate limit
 *   state/    the core's rounds and commits, the configuration, leadership, recovery
 *   calls/    a request in flight, its caller, and the local socket
 *   agents/   the links from agents
 *   site/     the site's hooks, mail, logs and job_submit.lua
 *   rpc/      the handler of each request
 *
 * The files at the top start them and join them, through struct controller_events.
 *
 * A controller lasts as long as its process. Stopping differs little from a crash, which the store
 * and the agents must survive in any case.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

#include "core/cluster.h"

/* A message with one member of its body set, as in TO_AGENT_OF(LEAD, .lead = &lead). */
#define TO_AGENT_OF(body, member)                                                                  \
    (&(ToAgent){ PROTOBUF_C_MESSAGE_INIT(&to_agent__descriptor),                                   \
                 .body_case = TO_AGENT__BODY_##body, member })

struct controller;
struct store;

/* What state/ and agents/ tell, or ask of, the code above them. See events.c. */
struct controller_events {
    /* Builds a core from the store, at the start and after a commit has failed. */
    struct cluster *(*core_restore)(struct controller *controller, struct store *store,
                                    struct instant now, GError **error);
    /* Before and after such a failure. In between, nothing may refer to the old core. */
    void (*core_dropping)(struct controller *controller);
    void (*core_rebuilt)(struct controller *controller);
    /* The commit that was sent at that time may yet succeed. core_dropping() follows. */
    void (*commit_stalled)(struct controller *controller, int64_t sent_us);
    /* Carries out the core's effects. */
    void (*round_ending)(struct controller *controller);

    void (*reconfigured)(struct controller *controller);
    void (*store_lost)(struct controller *controller); /* See state/recovery.h. */
    void (*node_registered)(struct controller *controller);
    /* Whether a node on another host has been heard from in that time. */
    bool (*nodes_probe)(struct controller *controller, unsigned within_ms);
};

struct controller {
    const struct controller_events *events;
    struct event_base *loop;
    const char *config_path;
    uint32_t own_uid;
    uint64_t generation;
    uint64_t epoch;
    uint64_t last_notification_id;
    bool must_restart;        /* Once the loop has ended. */
    int64_t uptime_origin_us; /* When, by the steady clock, the store's uptime was 0. */

    struct workers *readers;  /* For users' queries, which may be long. */
    struct workers *fetchers; /* For short reads that submits and launches wait on. */
    struct workers *config_reader;
    struct workers *mailers;
    struct workers *completion_writer;
    struct workers *name_resolvers;

    struct leadership *leadership; /* NULL on SQLite. */
    struct rounds *rounds;         /* NULL while it stands by. */
    struct configuration *configuration;
    struct recovery *recovery;
    struct store_marks *marks;
    struct calls *calls;
    struct agents *agents;
    struct waits *waits;
    struct feed *feed; /* NULL while nobody subscribes. */
    struct diagnostics *diagnostics;
    struct tokens *tokens;
    GHashTable *identities; /* Who each caller is, by uid. */
    GHashTable *names;      /* Recent look-ups of users and groups. */
    struct payloads *payloads;
    struct job_users *job_users;
    struct job_log *job_log;
};
