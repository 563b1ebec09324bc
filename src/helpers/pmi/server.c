#include "helpers/pmi/server.h"

#include "helpers/pmi/mapping.h"
#include "helpers/pmi/private.h"

static GHashTable *table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void attributes_set(struct pmi_server *server)
{
    const struct task_layout *layout = server->host->layout;
    char *mapping = pmi_mapping_format(layout);
    if (mapping)
        g_hash_table_insert(server->job_attributes, g_strdup("PMI_process_mapping"), mapping);
    g_hash_table_insert(server->job_attributes, g_strdup("universeSize"),
                        g_strdup_printf("%u", layout->task_count));

    GString *ranks = g_string_new(NULL);
    for (uint32_t i = 0; i < server->client_count; i++)
        g_string_append_printf(ranks, i ? ",%u" : "%u", server->clients[i].rank);
    g_hash_table_insert(server->node_attributes, g_strdup("localRanks"),
                        g_string_free(ranks, false));
    g_hash_table_insert(server->node_attributes, g_strdup("localRanksCount"),
                        g_strdup_printf("%u", server->client_count));
}

struct pmi_server *pmi_server_new(const struct mpi_host *host, struct pmi_handler handler)
{
    uint32_t count = task_layout_count(host->layout, host->setup->node);
    struct pmi_server *server = g_new(struct pmi_server, 1);
    *server = (struct pmi_server){
        .host = host,
        .handler = handler,
        .client_count = count,
        .clients = g_new(struct pmi_client, count),
        .values = table_new(),
        .job_attributes = table_new(),
        .node_attributes = table_new(),
        .ports = table_new(),
        .unshared = g_string_new(NULL),
    };
    for (uint32_t i = 0; i < count; i++)
        server->clients[i] = (struct pmi_client){
            .rank = task_layout_ranks(host->layout, host->setup->node)[i],
            .version = PMI_1,
            .unread = g_string_new(NULL),
        };
    attributes_set(server);
    return server;
}

void pmi_call_free(void *pointer)
{
    struct pmi_call *call = pointer;
    g_strfreev(call->pairs);
    g_free(call);
}

static GString *reply_begin(const struct pmi_call *call, const char *code)
{
    enum pmi_version version = call->command->version;
    g_autofree char *usual = g_strconcat(call->pairs[1], "-response", NULL);
    GString *reply = g_string_new(NULL);
    pmi_pair_append(reply, version, "cmd", call->command->reply ?: usual);
    const char *thread = pmi_value_find(call->pairs, "thrid");
    if (thread)
        pmi_pair_append(reply, version, "thrid", thread);
    pmi_pair_append(reply, version, "rc", code);
    return reply;
}

static void reply_send(struct pmi_call *call, GString *reply)
{
    const struct pmi_server *server = call->server;
    pmi_message_finish(reply, call->command->version);
    server->handler.reply(server->handler.context, (uint32_t)(call->client - server->clients),
                          reply);
    pmi_call_free(call);
}

void pmi_call_answer(struct pmi_call *call, ...)
{
    g_autoptr(GString) reply = reply_begin(call, "0");
    va_list words;
    va_start(words, call);
    for (const char *key; (key = va_arg(words, const char *));)
        pmi_pair_append(reply, call->command->version, key, va_arg(words, const char *));
    va_end(words);
    reply_send(call, reply);
}

void pmi_call_refuse(struct pmi_call *call, const char *why)
{
    g_autoptr(GString) reply = reply_begin(call, "-1");
    g_autofree char *text = g_strdup(why);
    if (call->command->version == PMI_1)
        pmi_pair_append(reply, PMI_1, "msg", g_strdelimit(text, " ", '_'));
    else
        pmi_pair_append(reply, PMI_2, "errmsg", text);
    reply_send(call, reply);
}

void pmi_client_abort(struct pmi_server *server, struct pmi_client *client, int code,
                      const char *message)
{
    client->is_silenced = true;
    MpiAbort report = MPI_ABORT__INIT;
    report.task = client->rank;
    report.code = code;
    report.message = (char *)message;
    server->handler.report(server->handler.context, MPI_REPORT_OF(ABORT, .abort = &report));
}

/* Takes the pairs. */
static void request_serve(struct pmi_server *server, struct pmi_client *client, char **pairs)
{
    struct pmi_call *call = g_new(struct pmi_call, 1);
    *call = (struct pmi_call){ server, client, pmi_command_find(client->version, pairs[1]), pairs };
    for (size_t i = 0; i < G_N_ELEMENTS(call->command->needs); i++) {
        const char *key = call->command->needs[i];
        if (key && !pmi_value_find(pairs, key)) {
            g_autofree char *why = g_strconcat("the request has no ", key, NULL);
            pmi_call_refuse(call, why);
            return;
        }
    }
    call->command->serve(call);
}

void pmi_server_session_begin(struct pmi_server *server, uint32_t local_rank,
                              enum pmi_version version)
{
    struct pmi_client *client = &server->clients[local_rank];
    client->version = version;
    client->has_finalized = false;
    g_string_truncate(client->unread, 0);
    server->handler.report(server->handler.context, MPI_REPORT_OF(JOINED, .joined = client->rank));
}

bool pmi_server_has_finalized(const struct pmi_server *server, uint32_t local_rank)
{
    return server->clients[local_rank].has_finalized;
}

void pmi_server_receive(struct pmi_server *server, uint32_t local_rank, const char *bytes,
                        size_t size)
{
    struct pmi_client *client = &server->clients[local_rank];
    if (client->is_silenced)
        return;
    GString *unread = g_string_append_len(client->unread, bytes, (gssize)size);
    while (!client->is_silenced) {
        char **pairs = NULL;
        g_autoptr(GError) error = NULL;
        ssize_t used = pmi_message_parse(client->version, unread->str, unread->len, &pairs, &error);
        if (used < 0)
            pmi_client_abort(server, client, 1, error->message);
        if (used <= 0)
            return;
        g_string_erase(unread, 0, used);
        request_serve(server, client, pairs);
    }
}

void pmi_server_free(struct pmi_server *server)
{
    for (uint32_t i = 0; i < server->client_count; i++)
        g_string_free(server->clients[i].unread, true);
    g_free(server->clients);
    g_hash_table_unref(server->values);
    g_hash_table_unref(server->job_attributes);
    g_hash_table_unref(server->node_attributes);
    g_hash_table_unref(server->ports);
    g_string_free(server->unshared, true);
    g_list_free_full(server->in_barrier.head, pmi_call_free);
    g_list_free_full(server->for_attribute.head, pmi_call_free);
    g_list_free_full(server->for_name.head, pmi_call_free);
    g_free(server);
}
