/* Says that this controller answers, and which standbys are ready. */
#include "controller/rpc/requests.h"
#include "controller/state/configuration.h"
#include "controller/state/recovery.h"
#include "store/lease.h"

struct statuses {
    char **hosts;
    protobuf_c_boolean are_up[];
};

static void statuses_free(void *data)
{
    struct statuses *statuses = data;
    g_strfreev(statuses->hosts);
    g_free(statuses);
}

static bool statuses_read(void *data, struct store *store, GError **error)
{
    struct statuses *statuses = ((struct call *)data)->state;
    for (size_t i = 0; statuses->hosts[i]; i++) {
        bool is_up = lease_names_match(statuses->hosts[i], g_get_host_name());
        if (!is_up && !lease_standby_find(store, statuses->hosts[i], &is_up, error))
            return false;
        statuses->are_up[i] = is_up;
    }
    return true;
}

static void pong_send(struct call *call)
{
    struct statuses *statuses = call->state;
    Pong pong = PONG__INIT;
    pong.host = (char *)g_get_host_name();
    pong.version = DROVER_VERSION;
    pong.time = g_get_real_time() / G_USEC_PER_SEC;
    const char *unapplied = configuration_unapplied(call->controller);
    if (unapplied && call_is_restricted(call, PRIVATE_JOBS | PRIVATE_NODES | PRIVATE_PARTITIONS))
        unapplied = "the controller's slurm.conf is not in force, and the stored one stays";
    pong.unapplied_files = (char *)unapplied;
    pong.store_loss = (char *)recovery_refusal(call->controller);
    const GError *outage = rounds_outage(call->controller);
    pong.store_outage = outage ? outage->message : "";
    if (statuses) {
        pong.n_controllers = pong.n_are_up = g_strv_length(statuses->hosts);
        pong.controllers = statuses->hosts;
        pong.are_up = statuses->are_up;
    }
    call_reply(call, REPLY_OF(PONG, .pong = &pong));
}

void ping_serve(struct call *call)
{
    const char *hosts = rounds_config(call->controller)->controller_host;
    if (!call->controller->leadership || !hosts || !strchr(hosts, ',') ||
        rounds_store_hangs(call->controller)) {
        pong_send(call);
        return;
    }
    char **list = g_strsplit(hosts, ",", -1);
    struct statuses *statuses =
        g_malloc(sizeof(*statuses) + g_strv_length(list) * sizeof(*statuses->are_up));
    statuses->hosts = list;
    call->state = statuses;
    call->state_free = statuses_free;
    call_after_work(call, call->controller->fetchers, statuses_read, pong_send);
}
