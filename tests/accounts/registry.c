/* The registry of accounts: inheritance, and edits that stand whole or not at all. */
#include "accounts/registry.h"

#include "accounts/ledger.h"
#include "proto/message.h"

static const struct requester root = { .level = ENTITY__LEVEL__Administrator, .cluster = "test" };

/* `words` is as in "Name=a Parent=b set MaxJobs=1". */
static bool edit(struct registry *registry, AccountEdit__Verb verb, Selector__Subject subject,
                 const char *words)
{
    g_auto(GStrv) parts = g_strsplit(words, " ", -1);
    Clause clauses[8], *list[8];
    Selector selector = SELECTOR__INIT;
    AccountEdit change = ACCOUNT_EDIT__INIT;
    change.verb = verb;
    change.selector = &selector;
    selector.subject = subject;
    selector.where = list;
    for (size_t i = 0; parts[i]; i++) {
        if (g_str_equal(parts[i], "set")) {
            change.set = list + i + 1;
            continue;
        }
        clauses[i] = (Clause)CLAUSE__INIT;
        list[i] = &clauses[i];
        list[i]->value = parts[i];
        list[i]->key = strsep(&list[i]->value, "=");
        ++*(change.set ? &change.n_set : &selector.n_where);
    }
    AUTO_MESSAGE AccountRows *touched = message_new(&account_rows__descriptor);
    bool made = registry_edit(registry, &root, &change, touched, NULL);
    (made ? registry_commit : registry_rollback)(registry);
    return made;
}

#define EDIT(verb, subject, words)                                                                 \
    edit(registry, ACCOUNT_EDIT__VERB__##verb, SELECTOR__SUBJECT__##subject, words)

static void test_inheritance(void)
{
    g_autoptr(Registry) registry = registry_new();
    g_assert_true(EDIT(ADD, QOS, "Name=long,fast"));
    g_assert_true(EDIT(ADD, ACCOUNT, "Name=a MaxJobs=5 GrpJobs=9 QOS=+long,+fast"));
    g_assert_true(EDIT(ADD, USER, "Name=ada Account=a QOS=-normal"));
    g_assert_true(EDIT(DELETE, QOS, "Name=fast"));
    const Entity *ada =
        registry_effective(registry, registry_association(registry, "ada", "a", "p"));
    g_assert_cmpstr(ada->qos, ==, "long");
    g_assert_cmpuint(entity_limit(ada, LIMIT__KIND__MAX_JOBS)->count, ==, 5);
    g_assert_null(entity_limit(ada, LIMIT__KIND__GRP_JOBS));
}

static void test_late_uid(void)
{
    g_autoptr(Registry) registry = registry_new();
    g_assert_true(EDIT(ADD, USER, "Name=ada Account=root"));
    g_assert_false(registry_find(registry, ENTITY__KIND__USER, "ada")->has_uid);
    registry_uid_set(registry, "ada", 7);
    g_assert_cmpstr(registry_user(registry, 7)->name, ==, "ada");
    g_assert_true(EDIT(DELETE, USER, "Name=ada"));
    g_assert_null(registry_user(registry, 7));
    g_assert_true(registry_is_default(registry));
}

static void test_a_uid_changes_hands(void)
{
    g_autoptr(Registry) registry = registry_new();
    g_assert_true(EDIT(ADD, USER, "Name=ada,bob Account=root"));
    registry_uid_set(registry, "ada", 7);
    registry_uid_set(registry, "ada", 8);
    g_assert_null(registry_user(registry, 7));
    registry_uid_set(registry, "bob", 8);
    g_assert_false(registry_find(registry, ENTITY__KIND__USER, "ada")->has_uid);
    g_assert_true(registry_uid_invalidate(registry, 8));
    g_assert_null(registry_user(registry, 8));
    g_assert_null(registry_user(registry_with_deleted(registry), 8));
    registry_uid_set(registry, "bob", 8);
    g_assert_cmpstr(registry_user(registry, 8)->name, ==, "bob");
    registry_uid_set(registry, "root", 9);
    g_assert_null(registry_user(registry, 9));
}

static GBytes *tree_pack(struct registry *registry)
{
    Selector selector = SELECTOR__INIT;
    selector.subject = SELECTOR__SUBJECT__ASSOCIATION;
    AccountQuery query = ACCOUNT_QUERY__INIT;
    query.selector = &selector;
    AUTO_MESSAGE AccountRows *rows = registry_list(registry, &root, &query, NULL);
    g_autoptr(GPtrArray) accounts = registry_all(registry, ENTITY__KIND__ACCOUNT);
    g_autoptr(GPtrArray) associations = registry_all(registry, ENTITY__KIND__ASSOCIATION);
    g_assert_cmpuint(rows->n_rows, ==, accounts->len + associations->len);
    return message_pack(rows);
}

static bool random_edit(struct registry *registry)
{
    static const struct {
        AccountEdit__Verb verb;
        Selector__Subject subject;
        const char *words;
    } forms[] = {
        { ACCOUNT_EDIT__VERB__ADD, SELECTOR__SUBJECT__ACCOUNT, "Name=a%d,a%d" },
        { ACCOUNT_EDIT__VERB__ADD, SELECTOR__SUBJECT__USER, "Name=u%d Account=a%d,a1" },
        { ACCOUNT_EDIT__VERB__MODIFY, SELECTOR__SUBJECT__ACCOUNT, "Name=a%d,a2 set Parent=a%d" },
        { ACCOUNT_EDIT__VERB__MODIFY, SELECTOR__SUBJECT__USER, "Name=u%d set DefaultAccount=a%d" },
        { ACCOUNT_EDIT__VERB__DELETE, SELECTOR__SUBJECT__ACCOUNT, "Name=a%d,a%d" },
        { ACCOUNT_EDIT__VERB__DELETE, SELECTOR__SUBJECT__USER, "Name=u%d Account=a%d" },
    };
    int form = g_test_rand_int_range(0, G_N_ELEMENTS(forms));
    g_autofree char *words = g_strdup_printf(forms[form].words, g_test_rand_int_range(0, 6),
                                             g_test_rand_int_range(0, 6));
    return edit(registry, forms[form].verb, forms[form].subject, words);
}

/* Everything stays beneath the root, and a refusal leaves no trace. */
static void test_random_edits(void)
{
    g_autoptr(Registry) registry = registry_new();
    for (int step = 0; step < 2000; step++) {
        g_autoptr(GBytes) before = tree_pack(registry);
        bool made = random_edit(registry);
        g_autoptr(GBytes) after = tree_pack(registry);
        g_assert_true(made || g_bytes_equal(before, after));
    }
}

/* The root has all that was ever consumed, and each account just what those beneath it have. */
static void test_no_edit_loses_usage(void)
{
    g_autoptr(Registry) registry = registry_new();
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct node_config));
    const struct config config = { .nodes = nodes };
    struct ledger *ledger = ledger_new();
    for (int spent = 0; spent < 1000; spent++) {
        for (int edits = g_test_rand_int_range(1, 4); edits > 0; edits--)
            random_edit(registry);
        ledger_reopen(ledger, registry, &config);
        ledger_fair_share_compute(ledger, &config.priority);
        g_assert_cmpfloat(ledger_root(ledger)->usage, ==, spent);
        g_autoptr(GPtrArray) accounts = registry_all(registry, ENTITY__KIND__ACCOUNT);
        for (guint i = 0; i < accounts->len; i++) {
            struct tally *account = ledger_tally(ledger, accounts->pdata[i]);
            g_assert_cmpfloat(tally_gauge(account, GAUGE_USAGE)->consumed, ==, account->usage);
        }
        g_autoptr(GPtrArray) users = registry_all(registry, ENTITY__KIND__ASSOCIATION);
        const Entity *spender = users->pdata[g_test_rand_int_range(0, (int)users->len)];
        for (struct tally *tally = ledger_tally(ledger, spender); tally; tally = tally->parent)
            tally_gauge(tally, GAUGE_USAGE)->consumed++;
    }
    ledger_free(ledger);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/registry/inheritance", test_inheritance);
    g_test_add_func("/registry/late-uid", test_late_uid);
    g_test_add_func("/registry/random-edits", test_random_edits);
    g_test_add_func("/registry/a-uid-changes-hands", test_a_uid_changes_hands);
    g_test_add_func("/registry/no-edit-loses-usage", test_no_edit_loses_usage);
    return g_test_run();
}
