/* The request table against the protobuf descriptor. */
#include "ipc/request_table.h"

#include <glib.h>

static void test_every_request_has_a_whole_row(void)
{
    for (unsigned i = 0; i < request__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &request__descriptor.fields[i];
        const struct request_rules *rules = request_rules_find(field->id);
        if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) {
            g_assert_null(rules);
            continue;
        }
        if (!rules)
            g_error("Request.%s has no row in src/ipc/request_table.c", field->name);
        g_assert_cmpint(rules->role, !=, 0);
        g_assert_cmpint(rules->retry, !=, 0);
        g_assert_cmpint(rules->role == ROLE_ADMIN, ==, rules->admin_action != NULL);
    }
    g_assert_null(request_rules_find(REQUEST__BODY__NOT_SET));
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/request-table/whole-rows", test_every_request_has_a_whole_row);
    return g_test_run();
}
