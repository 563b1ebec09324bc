/*
 * scontrol takeover. The named leader hands over without replying. The command retries, and the new
 * leader answers.
 */
#include "base/fault.h"
#include "controller/rpc/requests.h"
#include "controller/state/leadership.h"
#include "core/audit.h"
#include "store/lease.h"

enum { RECORD_SECONDS = 2 };

static bool successor_check(void *unused, struct store *store, GError **error)
{
    bool is_there;
    return lease_successor_find(store, &is_there, error) &&
           (is_there ||
            fault_set(error, FAULT__CODE__DISABLED,
                      "no standby is both ready and in touch with a node on another host"));
}

static void lead_hand_over(struct call *call)
{
    g_autofree char *cause =
        g_strdup_printf("uid %u asked for a takeover", call->actor.caller->uid);
    leadership_hand_over(call->controller, cause);
}

/*
 * Records the takeover, but waits only briefly for that commit: a takeover is the remedy for a
 * leader that cannot commit.
 */
static void takeover_record(struct call *call)
{
    g_autoptr(GString) info = g_string_new("takeover");
    transaction_info_append(info, "Leader", g_get_host_name(), "(a standby)");
    const char *cluster = rounds_config(call->controller)->cluster_name;
    audit_record(rounds_core(call->controller), &call->actor,
                 TRANSACTION_OF(MODIFY, CLUSTER, cluster, info->str));
    call_after_pause(call, RECORD_SECONDS, lead_hand_over);
    call_after_commit(call, lead_hand_over);
}

void takeover_serve(struct call *call)
{
    if (!lease_names_match(call->request->takeover, g_get_host_name()))
        call_reply(call, NULL);
    else if (call->controller->leadership)
        call_after_work(call, call->controller->fetchers, successor_check, takeover_record);
    else
        call_refuse(call, FAULT__CODE__DISABLED, "there is no standby without StoreURL");
}
