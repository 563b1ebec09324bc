/*
 * Fair share, from 0 for the most overserved association to 1 for the most underserved.
 *
 * Fair Tree sorts siblings by their part of the shares over their part of the usage, and ranks the
 * users as a walk of the sorted tree meets them. So all users of one account come before all users
 * of a sibling that has had more for its shares.
 */
#include <math.h>

#include "accounts/ledger.h"

struct ranking {
    size_t users;
    size_t ranked;
    double rank; /* That of the last user. */
};

static bool is_user(const struct tally *tally)
{
    return tally->entity->kind == ENTITY__KIND__ASSOCIATION;
}

static bool defers_to_parent(const struct tally *tally)
{
    return tally->entity->shares == SHARES_OF_PARENT;
}

/* An account's usage is that of all who are or were beneath it. Returns how many users it has. */
static size_t usage_sum(const struct ledger *ledger, struct tally *tally)
{
    tally_update(ledger, tally);
    tally->usage = is_user(tally) ? tally_gauge(tally, GAUGE_USAGE)->consumed : 0;
    size_t users = is_user(tally);
    for (guint i = 0; i < tally->children->len; i++) {
        struct tally *child = tally->children->pdata[i];
        users += usage_sum(ledger, child);
        tally->usage += child->usage;
    }
    for (guint i = 0; i < tally->deleted->len; i++) {
        struct tally *former = tally->deleted->pdata[i];
        usage_sum(ledger, former);
        tally->usage += former->usage;
    }
    return users;
}

/* Appends its children, with those of an account that has Fairshare=parent in its place. */
static void siblings_gather(const struct tally *account, GPtrArray *siblings)
{
    for (guint i = 0; i < account->children->len; i++) {
        struct tally *child = account->children->pdata[i];
        if (defers_to_parent(child) && !is_user(child))
            siblings_gather(child, siblings);
        else
            g_ptr_array_add(siblings, child);
    }
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

/* Appends the account's rivals, each with its part of their shares as its norm_shares. */
static void level_weigh(const struct tally *account, GPtrArray *siblings)
{
    guint first = siblings->len;
    siblings_gather(account, siblings);
    double shares = 0;
    for (guint i = first; i < siblings->len; i++) {
        const struct tally *sibling = siblings->pdata[i];
        shares += defers_to_parent(sibling) ? 0 : sibling->entity->shares;
    }
    for (guint i = first; i < siblings->len; i++) {
        struct tally *sibling = siblings->pdata[i];
        sibling->norm_shares = defers_to_parent(sibling) ? account->norm_shares
                                                         : ratio(sibling->entity->shares, shares);
        sibling->effective_usage = ratio(sibling->usage, account->usage);
        if (!sibling->entity->shares)
            sibling->level_fair_share = 0;
        else if (defers_to_parent(sibling) || sibling->effective_usage <= 0)
            sibling->level_fair_share = INFINITY;
        else
            sibling->level_fair_share = sibling->norm_shares / sibling->effective_usage;
    }
}

static int siblings_compare(const void *first, const void *second)
{
    const struct tally *a = *(struct tally *const *)first, *b = *(struct tally *const *)second;
    return (a->level_fair_share < b->level_fair_share) -
           (a->level_fair_share > b->level_fair_share);
}

/* Users that tie share a rank, also with the best user of the accounts that they tie with. */
static void level_rank(GPtrArray *siblings, struct ranking *ranking, bool ties_with_last)
{
    g_ptr_array_sort(siblings, siblings_compare);
    for (guint first = 0, i = 0; first < siblings->len; first = i) {
        g_autoptr(GPtrArray) beneath = g_ptr_array_new();
        size_t ranked_before = ranking->ranked;
        for (; i < siblings->len && !siblings_compare(&siblings->pdata[first], &siblings->pdata[i]);
             i++) {
            struct tally *sibling = siblings->pdata[i];
            if (!is_user(sibling)) {
                level_weigh(sibling, beneath);
                continue;
            }
            if (!ties_with_last)
                ranking->rank = (double)(ranking->users - ranking->ranked);
            sibling->fair_share = ranking->rank / (double)ranking->users;
            ranking->ranked++;
            ties_with_last = true;
        }
        level_rank(beneath, ranking, ties_with_last);
        ties_with_last &= ranking->ranked == ranked_before;
    }
}

/*
 * The account's usage for its shares, scaled by the rival's against its siblings'. That counts for
 * less where it points the other way, the further the account is from its due.
 */
static double oblivious_usage(const struct tally *sibling, const struct tally *account, double part)
{
    double above = ratio(account->effective_usage, account->norm_shares);
    double local =
        defers_to_parent(sibling) ? 1 : ratio(ratio(sibling->usage, account->usage), part);
    if (above <= 0 || local <= 0)
        return 0;
    double power = log(above) * log(local) < 0 ? 1 / (1 + pow(5 * log(above), 2)) : 1;
    return above * pow(local, power) * sibling->norm_shares;
}

static void classic_compute(const struct tally *account, const struct tally *root,
                            const struct priority_config *config)
{
    g_autoptr(GPtrArray) siblings = g_ptr_array_new();
    level_weigh(account, siblings);
    for (guint i = 0; i < siblings->len; i++) {
        struct tally *sibling = siblings->pdata[i];
        double part = defers_to_parent(sibling) ? 1 : sibling->norm_shares;
        double own = ratio(sibling->usage, root->usage);
        sibling->norm_shares = part * account->norm_shares;
        if (account == root)
            sibling->effective_usage = own;
        else if (config->flags & PRIORITY_DEPTH_OBLIVIOUS)
            sibling->effective_usage = oblivious_usage(sibling, account, part);
        else
            sibling->effective_usage = own + (account->effective_usage - own) * part;
        sibling->fair_share =
            sibling->norm_shares > 0
                ? exp2(-sibling->effective_usage / sibling->norm_shares / config->dampening)
                : 0;
        classic_compute(sibling, root, config);
    }
}

void ledger_fair_share_compute(struct ledger *ledger, const struct priority_config *config)
{
    struct tally *root = ledger_root(ledger);
    struct ranking ranking = { .users = usage_sum(ledger, root) };
    bool is_classic = config->flags & PRIORITY_NO_FAIR_TREE;
    root->norm_shares = is_classic;
    root->effective_usage = !is_classic || root->usage > 0;
    if (is_classic) {
        root->fair_share = exp2(-root->effective_usage / config->dampening);
        classic_compute(root, root, config);
        return;
    }
    g_autoptr(GPtrArray) siblings = g_ptr_array_new();
    level_weigh(root, siblings);
    level_rank(siblings, &ranking, false);
}
