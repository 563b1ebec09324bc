/* Says that this controller answers, and which standbys are ready. */
#include "controller/configuration.h"
#include "controller/recovery.h"
#include "controller/requests.h"
#include "store/lease.h"

struct roll {
    char **hosts;
    protobuf_c_boolean are_up[];
};

static void roll_free(void *data)
{
    struct roll *roll = data;
    g_strfreev(roll->hosts);
    g_free(roll);
}

static bool roll_call(void *data, struct store *store, GError **error)
{
    struct roll *roll = ((struct call *)data)->state;
    for (size_t i = 0; roll->hosts[i]; i++) {
        bool is_up = lease_names_match(roll->hosts[i], g_get_host_name());
        if (!is_up && !lease_standby_find(store, roll->hosts[i], &is_up, error))
            return false;
        roll->are_up[i] = is_up;
    }
    return true;
}

static void pong_send(struct call *call)
{
    struct roll *roll = call->state;
    Pong pong = PONG__INIT;
    pong.host = (char *)g_get_host_name();
    pong.version = DROVER_VERSION;
    pong.time = g_get_real_time() / G_USEC_PER_SEC;
    const char *unapplied = configuration_unapplied(call->controller);
    if (unapplied && call_is_barred(call, PRIVATE_JOBS | PRIVATE_NODES | PRIVATE_PARTITIONS))
        unapplied = "the controller's slurm.conf is not in force, and the stored one stays";
    pong.unapplied_files = (char *)unapplied;
    pong.store_loss = (char *)recovery_refusal(call->controller);
    const GError *outage = rounds_outage(call->controller);
    pong.store_outage = outage ? outage->message : "";
    if (roll) {
        pong.n_controllers = pong.n_are_up = g_strv_length(roll->hosts);
        pong.controllers = roll->hosts;
        pong.are_up = roll->are_up;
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
    struct roll *roll = g_malloc(sizeof(*roll) + g_strv_length(list) * sizeof(*roll->are_up));
    roll->hosts = list;
    call->state = roll;
    call->state_free = roll_free;
    call_after_work(call, call->controller->fetchers, roll_call, pong_send);
}
