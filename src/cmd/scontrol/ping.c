/* scontrol ping and takeover: which controllers answer, and which of them leads. */
#include <stdio.h>

#include "cli/json_document.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"
#include "format/table.h"

struct controller {
    const char *host;
    size_t rank; /* Among the SlurmctldHost lines. */
    size_t count;
    bool is_up;
    int64_t latency_us; /* Of the one call, since the leader answers for its standbys. */
};

#define GETTER(name, value)                                                                        \
    static struct cell name(const void *any)                                                       \
    {                                                                                              \
        const struct controller *controller = any;                                                 \
        return value;                                                                              \
    }

GETTER(get_host, cell_text(controller->host))
GETTER(get_state, cell_text(controller->is_up ? "UP" : "DOWN"))
GETTER(get_is_up, cell_count(controller->is_up))
GETTER(get_latency, cell_count(controller->latency_us))
GETTER(get_is_primary, cell_count(controller->rank == 0))
GETTER(get_mode, controller->rank == 0    ? cell_text("primary")
                 : controller->count == 2 ? cell_text("backup")
                                          : cell_printf("backup%zu", controller->rank))

static const struct json_member members[] = {
    { "hostname", json_as_text, get_host },
    { "pinged", json_as_text, get_state },
    { "responding", json_as_flag, get_is_up },
    { "latency", json_count, get_latency },
    { "mode", json_as_text, get_mode },
    { "primary", json_as_flag, get_is_primary },
    { 0 },
};

static void controller_print(const struct scontrol *scontrol, const struct controller *controller)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (scontrol->json)
        json_record_append(out, members, controller);
    else
        g_string_printf(out, "Slurmctld(%s) at %s is %s\n", get_mode(controller).text,
                        controller->host, get_state(controller).text);
    output_flush(out);
}

static const Reply *pong_fetch(GError **error)
{
    return tool_call(&REQUEST(PING, ping, &(Nothing)NOTHING__INIT), error);
}

bool scontrol_ping(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    int64_t start = g_get_monotonic_time();
    const Reply *reply = pong_fetch(&error);
    int64_t latency = g_get_monotonic_time() - start;
    if (!reply) {
        controller_print(scontrol, &(struct controller){ "(unknown)", 0, 1, false, latency });
        tool_note("%s", error->message);
        return false;
    }
    const Pong *pong = reply->pong;
    size_t count = MIN(pong->n_controllers, pong->n_are_up);
    for (size_t i = 0; i < count; i++)
        controller_print(scontrol, &(struct controller){ pong->controllers[i], i, count,
                                                         pong->are_up[i], latency });
    if (count == 0)
        controller_print(scontrol, &(struct controller){ pong->host, 0, 1, true, latency });
    else if (!scontrol->json)
        tool_note("%s leads", pong->host);
    if (*pong->store_loss)
        tool_error("%s", pong->store_loss);
    if (*pong->unapplied_files)
        tool_say("warning: %s", pong->unapplied_files);
    if (*pong->store_outage)
        tool_say("warning: changes are refused, because the controller cannot write to %s",
                 pong->store_outage);
    return !*pong->store_loss;
}

bool scontrol_takeover(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    const Reply *reply = pong_fetch(&error);
    if (reply && tool_call(&REQUEST(TAKEOVER, takeover, reply->pong->host), &error))
        return true;
    tool_fault("slurm_takeover error: ", error);
    return false;
}
