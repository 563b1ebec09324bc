#include "controller/state/outages.h"

#include <time.h>

#include "controller/state/rounds.h"
#include "store/outages.h"

static uint32_t state_of(const NodeRecord *record)
{
    if (record->future)
        return OUTAGE__STATE__IN_SERVICE;
    return (record->down ? OUTAGE__STATE__DOWN : 0) | (record->drain ? OUTAGE__STATE__DRAIN : 0) |
           (record->fail ? OUTAGE__STATE__FAIL : 0);
}

void outage_record(struct controller *controller, const NodeRecord *record)
{
    NodeRecord shown = *record;
    node_reboot_show(&shown);
    Outage outage = OUTAGE__INIT;
    outage.node = shown.name;
    outage.start_time = time(NULL);
    outage.state = state_of(&shown);
    outage.reason = shown.reason;
    outage.uid = shown.reason_uid;
    batch_outage_put(rounds_batch(controller), &outage);
}

void outages_end_removed(struct controller *controller, const GPtrArray *names)
{
    NodeRecord gone = NODE_RECORD__INIT;
    for (guint i = 0; i < names->len; i++) {
        gone.name = names->pdata[i];
        if (config_node_find(rounds_config(controller), gone.name) < 0)
            outage_record(controller, &gone);
    }
}

void maintenance_note(struct controller *controller)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.with_reservations = true;
    AUTO_MESSAGE ClusterInfo *info = cluster_describe(rounds_core(controller), &query);
    struct batch *batch = rounds_batch(controller);
    int64_t now = time(NULL);
    batch_maintenance_cut(batch, now);
    for (size_t i = 0; i < info->n_reservations; i++) {
        const Reservation *each = info->reservations[i];
        bool stays_ahead = (each->flags & RESERVATION__FLAG__TIME_FLOAT) && each->lead_seconds;
        if ((each->flags & RESERVATION__FLAG__MAINT) && !stays_ahead && each->end_time > now)
            batch_maintenance_put(batch, each->nodes, MAX(each->start_time, now), each->end_time);
    }
}

bool outages_resume(struct controller *controller, struct store *store, GError **error)
{
    g_autoptr(GPtrArray) absent = g_ptr_array_new_with_free_func(g_free);
    if (!store_outage_nodes_read(store, absent, error))
        return false;
    outages_end_removed(controller, absent);
    maintenance_note(controller);
    return true;
}
