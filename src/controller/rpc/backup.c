/* Copies a store that no other process can open, for `drover backup`. */
#include "controller/rpc/requests.h"
#include "store/copy.h"

static bool backup_write(void *call, struct store *store, GError **error)
{
    return store_backup_hand_over(store, ((const struct call *)call)->request->backup, error);
}

static void backup_answer(struct call *call)
{
    call_reply(call, NULL);
}

void backup_serve(struct call *call)
{
    call->reply_need = NEEDS_NOTHING;
    call_after_work(call, call->controller->readers, backup_write, backup_answer);
}
