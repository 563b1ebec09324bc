/*
 * What each PMI command does. Every node keeps a whole copy of the values and of the published
 * names. Values travel with the next barrier. A request about a name is a fence of one node, which
 * srun sends to all: so each node applies all such requests in the same order.
 */
#include <stdlib.h>
#include <string.h>

#include "helpers/pmi/private.h"

#define BARRIER_FENCE "barrier"
#define PUBLISH_FENCE "publish"
#define UNPUBLISH_FENCE "unpublish"
#define LOOKUP_FENCE "lookup"

struct decimal {
    char text[sizeof("4294967295")];
};

static struct decimal decimal(uint32_t number)
{
    struct decimal result;
    g_snprintf(result.text, sizeof(result.text), "%u", number);
    return result;
}

static const char *argument(const struct pmi_call *call, const char *key)
{
    return pmi_value_find(call->pairs, key);
}

static void report_send(const struct pmi_server *server, const MpiReport *report)
{
    server->handler.report(server->handler.context, report);
}

static void init_serve(struct pmi_call *call)
{
    bool second = strcmp(argument(call, "pmi_version"), "2") == 0;
    if (!second && strcmp(argument(call, "pmi_version"), "1") != 0) {
        pmi_call_refuse(call, "the versions served are 1 and 2");
        return;
    }
    report_send(call->server, MPI_REPORT_OF(JOINED, .joined = call->client->rank));
    call->client->version = second ? PMI_2 : PMI_1;
    pmi_call_answer(call, "pmi_version", second ? "2" : "1", "pmi_subversion", second ? "0" : "1",
                    NULL);
}

/* A rank that came by PMI_PORT gets what the others find in their environment, a line each. */
static void greeting_serve(struct pmi_call *call)
{
    const struct pmi_server *server = call->server;
    g_autoptr(GString) lines = g_string_new(NULL);
    g_string_printf(lines, "cmd=initack\ncmd=set size=%u\ncmd=set rank=%u\ncmd=set debug=0\n",
                    server->host->layout->task_count, call->client->rank);
    server->handler.reply(server->handler.context, (uint32_t)(call->client - server->clients),
                          lines);
    pmi_call_free(call);
}

static void full_init_serve(struct pmi_call *call)
{
    pmi_call_answer(call, "pmi-version", "2", "pmi-subversion", "0", "rank",
                    decimal(call->client->rank).text, "size",
                    decimal(call->server->host->layout->task_count).text, "appnum", "0", "debugged",
                    "FALSE", "pmiverbose", "FALSE", NULL);
}

/* A task that is a script may go on to run another program on the same socket. */
static void finalize_serve(struct pmi_call *call)
{
    report_send(call->server, MPI_REPORT_OF(FINALIZED, .finalized = call->client->rank));
    call->client->version = PMI_1;
    call->client->has_finalized = true;
    pmi_call_answer(call, NULL);
}

static void abort_serve(struct pmi_call *call)
{
    const char *message = argument(call, "message") ?: argument(call, "msg") ?: "";
    const char *code = argument(call, "exitcode");
    /* PMI-2 has no key for the code, which MPICH gives as in "MPI_Abort(MPI_COMM_WORLD, 7)". */
    const char *quoted = strstr(message, "MPI_Abort(");
    if (!code && quoted && strchr(quoted, ','))
        code = strchr(quoted, ',') + 1;
    pmi_client_abort(call->server, call->client, code ? (int)strtol(code, NULL, 10) : 1, message);
    pmi_call_free(call);
}

static void maxes_serve(struct pmi_call *call)
{
    pmi_call_answer(call, "kvsname_max", "256", "keylen_max", "64", "vallen_max", "1024", NULL);
}

static void appnum_serve(struct pmi_call *call)
{
    pmi_call_answer(call, "appnum", "0", NULL);
}

static void universe_serve(struct pmi_call *call)
{
    pmi_call_answer(call, "size", decimal(call->server->host->layout->task_count).text, NULL);
}

static void job_name_serve(struct pmi_call *call)
{
    pmi_call_answer(call, call->command->version == PMI_1 ? "kvsname" : "jobid",
                    call->server->host->name, NULL);
}

static void entry_pack(GString *data, const char *key, const char *value)
{
    g_string_append_len(data, key, (gssize)strlen(key) + 1);
    g_string_append_len(data, value, (gssize)strlen(value) + 1);
}

/* Takes the next text from the front of the data, or returns NULL. */
static const char *text_unpack(ProtobufCBinaryData *data)
{
    const char *text = (char *)data->data;
    const char *end = data->len ? memchr(text, '\0', data->len) : NULL;
    if (!end)
        return NULL;
    data->data += end + 1 - text;
    data->len -= (size_t)(end + 1 - text);
    return text;
}

static void entry_store(GHashTable *table, const char *key, const char *value)
{
    g_hash_table_insert(table, g_strdup(key), g_strdup(value));
}

static void entry_answer(struct pmi_call *call, GHashTable *table)
{
    const char *value = g_hash_table_lookup(table, argument(call, "key"));
    if (call->command->version == PMI_1 && value)
        pmi_call_answer(call, "value", value, NULL);
    else if (call->command->version == PMI_1)
        pmi_call_refuse(call, "key not found");
    else if (value)
        pmi_call_answer(call, "found", "TRUE", "value", value, NULL);
    else
        pmi_call_answer(call, "found", "FALSE", NULL);
}

static void put_serve(struct pmi_call *call)
{
    entry_store(call->server->values, argument(call, "key"), argument(call, "value"));
    entry_pack(call->server->unshared, argument(call, "key"), argument(call, "value"));
    pmi_call_answer(call, NULL);
}

static void job_attribute_serve(struct pmi_call *call)
{
    entry_answer(call, call->server->job_attributes);
}

/* PMI-1 has the job's attributes among the values. */
static void get_serve(struct pmi_call *call)
{
    if (g_hash_table_contains(call->server->values, argument(call, "key")))
        entry_answer(call, call->server->values);
    else
        job_attribute_serve(call);
}

static void node_attribute_serve(struct pmi_call *call)
{
    struct pmi_server *server = call->server;
    if (g_ascii_strcasecmp(argument(call, "wait") ?: "", "TRUE") == 0 &&
        !g_hash_table_contains(server->node_attributes, argument(call, "key")))
        g_queue_push_tail(&server->for_attribute, call);
    else
        entry_answer(call, server->node_attributes);
}

static void node_attribute_put_serve(struct pmi_call *call)
{
    struct pmi_server *server = call->server;
    entry_store(server->node_attributes, argument(call, "key"), argument(call, "value"));
    pmi_call_answer(call, NULL);
    for (guint left = server->for_attribute.length; left > 0; left--)
        node_attribute_serve(g_queue_pop_head(&server->for_attribute));
}

static void fence_send(const struct pmi_server *server, const char *name, bool alone,
                       const GString *data)
{
    uint32_t node = server->host->setup->node;
    Fence part = FENCE__INIT;
    part.name = (char *)name;
    part.n_nodes = alone;
    part.nodes = &node;
    part.data = (ProtobufCBinaryData){ data->len, (uint8_t *)data->str };
    report_send(server, MPI_REPORT_OF(FENCE, .fence = &part));
}

static void barrier_serve(struct pmi_call *call)
{
    struct pmi_server *server = call->server;
    if (call->client->in_barrier) {
        pmi_call_refuse(call, "the rank is already in the barrier");
        return;
    }
    call->client->in_barrier = true;
    g_queue_push_tail(&server->in_barrier, call);
    if (server->in_barrier.length < server->client_count)
        return;
    fence_send(server, BARRIER_FENCE, false, server->unshared);
    g_string_truncate(server->unshared, 0);
}

static void barrier_finish(struct pmi_server *server, ProtobufCBinaryData data)
{
    for (const char *key, *value; (key = text_unpack(&data)) && (value = text_unpack(&data));)
        entry_store(server->values, key, value);
    for (struct pmi_call *call; (call = g_queue_pop_head(&server->in_barrier));) {
        call->client->in_barrier = false;
        pmi_call_answer(call, NULL);
    }
}

/* The two protocols have different keys for the name. */
static void name_request_send(struct pmi_call *call, const char *fence)
{
    g_autoptr(GString) data = g_string_new(NULL);
    entry_pack(data, argument(call, call->command->needs[0]), argument(call, "port") ?: "");
    g_queue_push_tail(&call->server->for_name, call);
    fence_send(call->server, fence, true, data);
}

static void publish_serve(struct pmi_call *call)
{
    name_request_send(call, PUBLISH_FENCE);
}

static void unpublish_serve(struct pmi_call *call)
{
    name_request_send(call, UNPUBLISH_FENCE);
}

static void lookup_serve(struct pmi_call *call)
{
    name_request_send(call, LOOKUP_FENCE);
}

static void name_request_finish(struct pmi_server *server, const Fence *whole)
{
    ProtobufCBinaryData data = whole->data;
    const char *name = text_unpack(&data) ?: "";
    const char *port = g_hash_table_lookup(server->ports, name);
    bool publishes = strcmp(whole->name, PUBLISH_FENCE) == 0;
    bool succeeds = publishes == !port;
    if (succeeds && publishes)
        entry_store(server->ports, name, text_unpack(&data) ?: "");
    if (strcmp(whole->name, UNPUBLISH_FENCE) == 0)
        g_hash_table_remove(server->ports, name);

    if (whole->nodes[0] != server->host->setup->node || server->for_name.length == 0)
        return;
    struct pmi_call *call = g_queue_pop_head(&server->for_name);
    if (!succeeds)
        pmi_call_refuse(call, publishes ? "the name is already published" : "name not found");
    else if (strcmp(whole->name, LOOKUP_FENCE) != 0)
        pmi_call_answer(call, NULL);
    else if (call->command->version == PMI_1)
        pmi_call_answer(call, "port", port, NULL);
    else /* Clients differ in the key that they read. */
        pmi_call_answer(call, "found", "TRUE", "port", port, "value", port, NULL);
}

/* The step's PMIx servers have fences too, under other names. */
void pmi_server_fence_take(struct pmi_server *server, const Fence *whole)
{
    static const char *const about_names[] = { PUBLISH_FENCE, UNPUBLISH_FENCE, LOOKUP_FENCE, NULL };
    if (g_str_equal(whole->name, BARRIER_FENCE))
        barrier_finish(server, whole->data);
    else if (whole->n_nodes > 0 && g_strv_contains(about_names, whole->name))
        name_request_finish(server, whole);
}

/* PMI-1 sends a message for each program, and awaits one answer after the last. */
static void spawn_serve(struct pmi_call *call)
{
    if (g_strcmp0(argument(call, "spawnssofar"), argument(call, "totspawns")) == 0)
        pmi_call_refuse(call, "a step cannot spawn processes: use mpiexec");
    else
        pmi_call_free(call);
}

static void unknown_serve(struct pmi_call *call)
{
    pmi_call_refuse(call, "Drover does not serve this command");
}

/* A reply with no name here is "COMMAND-response". Each version's last row takes what is left. */
static const struct pmi_command commands[] = {
    { PMI_1, "get", "get_result", get_serve, { "key" } },
    { PMI_1, "put", "put_result", put_serve, { "key", "value" } },
    { PMI_1, "barrier_in", "barrier_out", barrier_serve },
    { PMI_1, "init", "response_to_init", init_serve, { "pmi_version" } },
    { PMI_1, "initack", NULL, greeting_serve },
    { PMI_1, "get_maxes", "maxes", maxes_serve },
    { PMI_1, "get_appnum", "appnum", appnum_serve },
    { PMI_1, "get_my_kvsname", "my_kvsname", job_name_serve },
    { PMI_1, "get_universe_size", "universe_size", universe_serve },
    { PMI_1, "publish_name", "publish_result", publish_serve, { "service", "port" } },
    { PMI_1, "unpublish_name", "unpublish_result", unpublish_serve, { "service" } },
    { PMI_1, "lookup_name", "lookup_result", lookup_serve, { "service" } },
    { PMI_1, "spawn", "spawn_result", spawn_serve },
    { PMI_1, "finalize", "finalize_ack", finalize_serve },
    { PMI_1, "abort", NULL, abort_serve },
    { PMI_1, NULL, NULL, unknown_serve },
    { PMI_2, "kvs-get", NULL, get_serve, { "key" } },
    { PMI_2, "kvs-put", NULL, put_serve, { "key", "value" } },
    { PMI_2, "kvs-fence", NULL, barrier_serve },
    { PMI_2, "fullinit", NULL, full_init_serve },
    { PMI_2, "job-getid", NULL, job_name_serve },
    { PMI_2, "info-getjobattr", NULL, job_attribute_serve, { "key" } },
    { PMI_2, "info-getnodeattr", NULL, node_attribute_serve, { "key" } },
    { PMI_2, "info-putnodeattr", NULL, node_attribute_put_serve, { "key", "value" } },
    { PMI_2, "name-publish", NULL, publish_serve, { "name", "port" } },
    { PMI_2, "name-unpublish", NULL, unpublish_serve, { "name" } },
    { PMI_2, "name-lookup", NULL, lookup_serve, { "name" } },
    { PMI_2, "spawn", NULL, spawn_serve },
    { PMI_2, "finalize", NULL, finalize_serve },
    { PMI_2, "abort", NULL, abort_serve },
    { PMI_2, NULL, NULL, unknown_serve },
};

const struct pmi_command *pmi_command_find(enum pmi_version version, const char *name)
{
    const struct pmi_command *command = commands;
    while (command->version != version || (command->name && strcmp(command->name, name) != 0))
        command++;
    return command;
}
