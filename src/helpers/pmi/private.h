/* What the PMI server's sessions and its commands share. */
#pragma once

#include "helpers/pmi/server.h"
#include "helpers/pmi/wire.h"

struct pmi_client {
    uint32_t rank;
    enum pmi_version version;
    GString *unread;
    bool in_barrier;
    bool has_finalized;
    bool is_silenced;
};

struct pmi_server {
    const struct mpi_host *host;
    struct pmi_handler handler;
    uint32_t client_count;
    struct pmi_client *clients; /* By local rank. */
    /* From text to text. */
    GHashTable *values;
    GHashTable *job_attributes;
    GHashTable *node_attributes;
    GHashTable *ports; /* By published name. */
    GString *unshared; /* The keys and values put since the last barrier, each ending in NUL. */
    /* The calls that wait, oldest first. */
    GQueue in_barrier;
    GQueue for_attribute;
    GQueue for_name;
};

/* A request, until it is answered. */
struct pmi_call {
    struct pmi_server *server;
    struct pmi_client *client;
    const struct pmi_command *command;
    char **pairs;
};

struct pmi_command {
    enum pmi_version version;
    const char *name;
    const char *reply;
    void (*serve)(struct pmi_call *call); /* Answers, queues or frees the call. */
    const char *needs[2];                 /* Keys without which it is refused. */
};

const struct pmi_command *pmi_command_find(enum pmi_version version, const char *name);

/* These three free the call. An answer has keys and values by turns, up to a NULL. */
G_GNUC_NULL_TERMINATED void pmi_call_answer(struct pmi_call *call, ...);
void pmi_call_refuse(struct pmi_call *call, const char *why);
void pmi_call_free(void *pointer);

void pmi_client_abort(struct pmi_server *server, struct pmi_client *client, int code,
                      const char *message);
