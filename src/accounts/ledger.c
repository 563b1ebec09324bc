/* The usage of each account, association and QOS, with decay and resets. */
#include "accounts/ledger.h"

#include <math.h>
#include <time.h>

#include "accounts/private.h"
#include "base/units.h"
#include "model/tres.h"

struct ledger {
    GHashTable *tallies; /* By label. */
    GHashTable *by_entity;
    GHashTable *unsaved; /* A set of labels. */
    struct tally *root;
    uint64_t openings;
    size_t node_count;
    int64_t now;
    double decay; /* Per second. */
    enum usage_reset reset;
    int64_t reset_time; /* What was consumed before it is forgotten. */
};

static void tally_unlink(struct tally *tally)
{
    tally->entity = NULL;
    tally->submitted = tally->accruing = 0;
    g_ptr_array_set_size(tally->children, 0);
    g_ptr_array_set_size(tally->deleted, 0);
    g_free(g_steal_pointer(&tally->nodes));
    g_clear_pointer(&tally->tenants, g_hash_table_unref);
}

static void tally_free(void *data)
{
    struct tally *tally = data;
    tally_unlink(tally);
    g_ptr_array_unref(tally->children);
    g_ptr_array_unref(tally->deleted);
    g_hash_table_unref(tally->gauges);
    g_free(tally->label);
    g_free(tally);
}

struct ledger *ledger_new(void)
{
    struct ledger *ledger = g_new(struct ledger, 1);
    *ledger = (struct ledger){
        .tallies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tally_free),
        .by_entity = g_hash_table_new(NULL, NULL),
        .unsaved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    g_hash_table_unref(ledger->unsaved);
    g_hash_table_unref(ledger->by_entity);
    g_hash_table_unref(ledger->tallies);
    g_free(ledger);
}

static struct tally *tally_obtain(struct ledger *ledger, const char *label)
{
    struct tally *tally = g_hash_table_lookup(ledger->tallies, label);
    if (tally)
        return tally;
    tally = g_new(struct tally, 1);
    *tally = (struct tally){
        .label = g_strdup(label),
        .children = g_ptr_array_new(),
        .deleted = g_ptr_array_new(),
        .gauges = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .time = ledger->now,
    };
    g_hash_table_insert(ledger->tallies, tally->label, tally);
    return tally;
}

struct gauge *tally_gauge(struct tally *tally, const char *name)
{
    struct gauge *gauge = g_hash_table_lookup(tally->gauges, name);
    if (!gauge)
        g_hash_table_insert(tally->gauges, g_strdup(name), gauge = g_new0(struct gauge, 1));
    return gauge;
}

void ledger_restore(struct ledger *ledger, const UsageRecord *record)
{
    struct tally *tally = tally_obtain(ledger, record->label);
    tally->time = tally->restored_time = record->time;
    tally->resets = record->resets;
    for (size_t i = 0; i < record->n_items; i++)
        tally_gauge(tally, record->items[i]->name)->consumed = record->items[i]->seconds;
}

/* The local midnight at which the present day, week, month, quarter or year began. */
static int64_t period_start(enum usage_reset period, time_t now)
{
    struct tm date;
    localtime_r(&now, &date);
    date.tm_sec = date.tm_min = date.tm_hour = 0;
    if (period == RESET_WEEKLY)
        date.tm_mday -= date.tm_wday;
    if (period >= RESET_MONTHLY)
        date.tm_mday = 1;
    if (period >= RESET_QUARTERLY)
        date.tm_mon -= date.tm_mon % (period == RESET_YEARLY ? 12 : 3);
    return date_from_local(date);
}

void ledger_time_set(struct ledger *ledger, int64_t now)
{
    if (ledger->reset >= RESET_DAILY && now / 60 != ledger->now / 60)
        ledger->reset_time = period_start(ledger->reset, now);
    ledger->now = now;
}

void tally_update(const struct ledger *ledger, struct tally *tally)
{
    if (tally->time == ledger->now)
        return;
    bool is_reset = tally->time < ledger->reset_time;
    double passed = (double)(ledger->now - tally->time);
    double counted = (double)MAX(ledger->now - MAX(tally->time, ledger->reset_time), 0);
    double decay = tally->decays ? ledger->decay : 0;
    double kept = is_reset ? 0 : exp(-decay * counted);
    double gained = decay > 0 ? -expm1(-decay * counted) / decay : counted;
    GHashTableIter each;
    g_hash_table_iter_init(&each, tally->gauges);
    for (struct gauge *gauge; g_hash_table_iter_next(&each, NULL, (void **)&gauge);) {
        gauge->consumed = gauge->consumed * kept + gauge->rate * gained;
        gauge->promised -= gauge->rate * passed;
    }
    tally->time = ledger->now;
}

void ledger_dates_move(struct ledger *ledger, int64_t seconds)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, ledger->tallies);
    for (struct tally *tally; g_hash_table_iter_next(&each, NULL, (void **)&tally);) {
        tally_update(ledger, tally);
        tally->time += seconds;
        ledger_save_want(ledger, tally);
    }
    if (ledger->reset == RESET_NOW)
        ledger->reset_time += seconds;
    ledger_time_set(ledger, ledger->now + seconds);
}

double tally_past_seconds(const struct ledger *ledger, const struct tally *tally, int64_t start,
                          int64_t end)
{
    end = MIN(end, ledger->now);
    double seconds = (double)MAX(end - MAX(start, ledger->reset_time), 0);
    double decay = tally->decays ? ledger->decay : 0;
    return decay > 0 ? exp(-decay * (double)(ledger->now - end)) * -expm1(-decay * seconds) / decay
                     : seconds;
}

static bool bounds_nodes(const Entity *entity, Limit__Kind kind)
{
    const Limit *limit = entity_limit(entity, kind);
    return limit && tres_find(limit->tres, "node");
}

static void tally_link(const struct ledger *ledger, struct tally *tally, const Entity *entity)
{
    tally->entity = entity;
    tally->decays = !qos_has_flag(entity, "NoDecay");
    if (tally->is_part ? bounds_nodes(entity, LIMIT__KIND__MAX_TRES_PER_USER) ||
                             bounds_nodes(entity, LIMIT__KIND__MAX_TRES_PER_ACCOUNT)
                       : bounds_nodes(entity, LIMIT__KIND__GRP_TRES)) {
        tally->nodes = bitmap_new(ledger->node_count);
        tally->tenants = g_hash_table_new(NULL, NULL);
    }
}

/* Adds what it has consumed to each account above it, or takes that away. */
static void consumption_pass_up(struct ledger *ledger, const struct tally *tally, int sign)
{
    for (struct tally *above = tally->parent; above; above = above->parent) {
        tally_update(ledger, above);
        GHashTableIter each;
        g_hash_table_iter_init(&each, tally->gauges);
        for (void *name, *gauge; g_hash_table_iter_next(&each, &name, &gauge);) {
            struct gauge *total = tally_gauge(above, name);
            total->consumed = MAX(total->consumed + sign * ((struct gauge *)gauge)->consumed, 0);
        }
        ledger_save_want(ledger, above);
    }
}

static void tally_reset(struct ledger *ledger, struct tally *tally)
{
    for (guint i = 0; i < tally->children->len; i++)
        tally_reset(ledger, tally->children->pdata[i]);
    for (guint i = 0; i < tally->deleted->len; i++)
        tally_reset(ledger, tally->deleted->pdata[i]);
    tally_update(ledger, tally);
    consumption_pass_up(ledger, tally, -1);
    g_hash_table_remove_all(tally->gauges);
    tally->resets = tally->entity->usage_resets;
    ledger_save_want(ledger, tally);
}

static void tally_close(void *label, void *data, void *ledger)
{
    struct tally *tally = data;
    if (tally->entity)
        tally_update(ledger, tally);
    tally_unlink(tally);
    GHashTableIter each;
    g_hash_table_iter_init(&each, tally->gauges);
    for (struct gauge *gauge; g_hash_table_iter_next(&each, NULL, (void **)&gauge);)
        *gauge = (struct gauge){ .consumed = gauge->consumed };
}

static gboolean tally_is_orphan(void *label, void *data, void *ledger)
{
    struct tally *tally = data;
    if (!tally->entity)
        ledger_save_want(ledger, tally);
    return !tally->entity;
}

/* Appends the tally of each entity of the kind, with those that are deleted. */
static void tallies_open(struct ledger *ledger, const struct registry *registry, Entity__Kind kind,
                         GPtrArray *tallies)
{
    g_autoptr(GPtrArray) records = registry_all(registry_with_deleted(registry), kind);
    for (guint i = 0; i < records->len; i++) {
        const Entity *entity = registry_find_same(registry, records->pdata[i]) ?: records->pdata[i];
        g_autofree char *label = entity_label(entity);
        struct tally *tally = tally_obtain(ledger, label);
        tally_link(ledger, tally, entity);
        g_hash_table_insert(ledger->by_entity, (void *)entity, tally);
        g_ptr_array_add(tallies, tally);
    }
}

static struct tally *parent_find(const struct ledger *ledger, const struct registry *registry,
                                 const Entity *entity)
{
    return ledger_tally(ledger, registry_parent(registry, entity)
                                    ?: registry_parent(registry_with_deleted(registry), entity));
}

/*
 * An account that has moved takes what it consumed from its old ancestors to its new ones. All
 * leave before any arrives, since two may have changed places.
 */
static void moves_follow(struct ledger *ledger, const struct registry *registry,
                         const GPtrArray *tallies)
{
    g_autoptr(GPtrArray) moved = g_ptr_array_new();
    for (guint i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];
        if (!tally->parent || tally->parent == parent_find(ledger, registry, tally->entity))
            continue;
        consumption_pass_up(ledger, tally, -1);
        tally->parent = NULL;
        g_ptr_array_add(moved, tally);
    }
    for (guint i = 0; i < moved->len; i++) {
        struct tally *tally = moved->pdata[i];
        tally->parent = parent_find(ledger, registry, tally->entity);
        consumption_pass_up(ledger, tally, 1);
    }
}

static void tallies_join(struct ledger *ledger, const struct registry *registry,
                         const GPtrArray *tallies)
{
    for (guint i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];
        struct tally *parent = tally->parent = parent_find(ledger, registry, tally->entity);
        if (parent)
            g_ptr_array_add(tally->entity->is_deleted ? parent->deleted : parent->children, tally);
    }
}

static void reset_follow(void *entity, void *tally, void *ledger)
{
    if (((struct tally *)tally)->resets != ((Entity *)entity)->usage_resets)
        tally_reset(ledger, tally);
}

void ledger_reopen(struct ledger *ledger, const struct registry *registry,
                   const struct config *config)
{
    ledger->openings++;
    g_hash_table_foreach(ledger->tallies, tally_close, ledger);
    g_hash_table_remove_all(ledger->by_entity);
    const struct priority_config *priority = &config->priority;
    ledger->node_count = config->nodes->len;
    ledger->decay = priority->half_life_seconds ? G_LN2 / priority->half_life_seconds : 0;
    if (ledger->reset != priority->usage_reset)
        ledger->reset_time = priority->usage_reset == RESET_NEVER ? 0
                             : priority->usage_reset == RESET_NOW
                                 ? ledger->now
                                 : period_start(priority->usage_reset, ledger->now);
    ledger->reset = priority->usage_reset;

    g_autoptr(GPtrArray) tallies = g_ptr_array_new();
    tallies_open(ledger, registry, ENTITY__KIND__ASSOCIATION, tallies);
    tallies_open(ledger, registry, ENTITY__KIND__ACCOUNT, tallies);
    tallies_open(ledger, registry, ENTITY__KIND__QOS, tallies);
    moves_follow(ledger, registry, tallies);
    tallies_join(ledger, registry, tallies);
    ledger->root =
        ledger_tally(ledger, registry_find(registry, ENTITY__KIND__ACCOUNT, ROOT_ACCOUNT));
    g_hash_table_foreach_remove(ledger->tallies, tally_is_orphan, ledger);
    g_hash_table_foreach(ledger->by_entity, reset_follow, ledger);
}

uint64_t ledger_openings(const struct ledger *ledger)
{
    return ledger->openings;
}

struct tally *ledger_tally(const struct ledger *ledger, const Entity *entity)
{
    return g_hash_table_lookup(ledger->by_entity, entity);
}

struct tally *ledger_root(const struct ledger *ledger)
{
    return ledger->root;
}

struct tally *ledger_part(struct ledger *ledger, const Entity *qos, const char *holder)
{
    g_autofree char *label = g_strdup_printf("%s in QOS %s", holder, qos->name);
    struct tally *tally = tally_obtain(ledger, label);
    tally->is_part = true;
    if (!tally->entity) {
        tally_link(ledger, tally, qos);
        g_ptr_array_add(ledger_tally(ledger, qos)->children, tally);
    }
    return tally;
}

void tally_node_count(struct tally *tally, uint32_t node, int sign)
{
    void *key = GUINT_TO_POINTER(node);
    int jobs = GPOINTER_TO_INT(g_hash_table_lookup(tally->tenants, key)) + sign;
    if (jobs) {
        g_hash_table_insert(tally->tenants, key, GINT_TO_POINTER(jobs));
        bitmap_set(tally->nodes, node);
    } else {
        g_hash_table_remove(tally->tenants, key);
        bitmap_clear(tally->nodes, node);
    }
}

static void busy_save_want(void *entity, void *tally, void *ledger)
{
    if (tally_gauge(tally, GAUGE_JOBS)->held > 0)
        ledger_save_want(ledger, tally);
}

void ledger_save_want(struct ledger *ledger, struct tally *tally)
{
    if (!tally)
        g_hash_table_foreach(ledger->by_entity, busy_save_want, ledger);
    else if (!tally->is_part && !g_hash_table_contains(ledger->unsaved, tally->label))
        g_hash_table_add(ledger->unsaved, g_strdup(tally->label));
}

static void record_fill(UsageRecord *record, const struct tally *tally)
{
    record->time = tally->time;
    record->resets = tally->resets;
    record->items = g_new(UsageRecord__Item *, g_hash_table_size(tally->gauges));
    GHashTableIter each;
    g_hash_table_iter_init(&each, tally->gauges);
    for (void *name, *gauge; g_hash_table_iter_next(&each, &name, &gauge);) {
        UsageRecord__Item *item = message_new(&usage_record__item__descriptor);
        message_text_set(&item->name, name);
        item->seconds = ((struct gauge *)gauge)->consumed;
        record->items[record->n_items++] = item;
    }
}

void ledger_changes_take(struct ledger *ledger, usage_saver *save, void *context)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, ledger->unsaved);
    for (void *label; g_hash_table_iter_next(&each, &label, NULL);
         g_hash_table_iter_remove(&each)) {
        struct tally *tally = g_hash_table_lookup(ledger->tallies, label);
        AUTO_MESSAGE UsageRecord *record = message_new(&usage_record__descriptor);
        message_text_set(&record->label, label);
        if (tally) {
            tally_update(ledger, tally);
            record_fill(record, tally);
        }
        save(context, record, tally != NULL);
    }
}
