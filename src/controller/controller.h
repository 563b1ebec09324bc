/*
 * The controller: all the I/O around the cluster's pure core. One thread owns everything here.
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

struct controller {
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
    GQueue calls;                  /* Those not yet fully answered. */
    struct configuration *configuration;
    struct recovery *recovery;
    struct turns *turns;
    struct agents *agents;
    struct commands *commands;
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
