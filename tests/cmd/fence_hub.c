#include "cmd/srun/fence_hub.h"
#include "base/fault.h"
#include "base/input_limits.h"

static void whole_keep(void *wholes, const Fence *whole)
{
    g_string_append_printf(wholes, "%s/%zu:", whole->name, whole->n_nodes);
    g_string_append_len(wholes, (char *)whole->data.data, (gssize)whole->data.len);
}

/* `members` has a digit for each node. Returns the fault's code, or -1. */
static int part_add(struct fence_hub *hub, uint32_t node, const char *name, const char *members,
                    const char *data)
{
    uint32_t nodes[10];
    Fence part = FENCE__INIT;
    part.name = (char *)name;
    part.nodes = nodes;
    for (; *members; members++)
        nodes[part.n_nodes++] = (uint32_t)(*members - '0');
    part.data = (ProtobufCBinaryData){ strlen(data), (uint8_t *)data };
    g_autoptr(GError) error = NULL;
    return fence_hub_add(hub, node, &part, &error) ? -1 : error->code;
}

static void test_gathers_by_name_and_nodes(void)
{
    g_autoptr(GString) wholes = g_string_new(NULL);
    g_autoptr(FenceHub) hub = fence_hub_new(3, whole_keep, wholes);
    part_add(hub, 2, "f", "", "C");
    part_add(hub, 2, "f", "02", "y");
    part_add(hub, 0, "g", "02", "other");
    part_add(hub, 0, "f", "", "A");
    g_assert_cmpstr(wholes->str, ==, "");
    part_add(hub, 0, "f", "02", "x");
    part_add(hub, 1, "f", "", "");
    part_add(hub, 1, "f", "1", "one");
    part_add(hub, 1, "f", "1", "again");
    g_assert_cmpstr(wholes->str, ==, "f/2:xyf/0:ACf/1:onef/1:again");
}

static void test_refusals(void)
{
    g_autoptr(FenceHub) hub = fence_hub_new(3, whole_keep, NULL);
    g_assert_cmpint(part_add(hub, 3, "f", "", ""), ==, FAULT__CODE__BAD_MESSAGE);
    static const char *const wrong[] = { "12", "03", "10", "00" };
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        g_assert_cmpint(part_add(hub, 0, "f", wrong[i], ""), ==, FAULT__CODE__BAD_MESSAGE);
    g_assert_cmpint(part_add(hub, 0, "f", "", ""), ==, -1);
    g_assert_cmpint(part_add(hub, 0, "f", "", ""), ==, FAULT__CODE__BAD_MESSAGE);
}

static void test_absentees(void)
{
    g_autoptr(FenceHub) early = fence_hub_new(3, whole_keep, NULL);
    fence_hub_node_leave(early, 2);
    part_add(early, 0, "f", "01", "");
    g_assert_cmpint(fence_hub_missing_node(early), ==, -1);
    part_add(early, 0, "f", "", "");
    g_assert_cmpint(fence_hub_missing_node(early), ==, 2);

    g_autoptr(FenceHub) late = fence_hub_new(3, whole_keep, NULL);
    part_add(late, 0, "f", "", "");
    fence_hub_node_leave(late, 0);
    g_assert_cmpint(fence_hub_missing_node(late), ==, -1);
    fence_hub_node_leave(late, 1);
    g_assert_cmpint(fence_hub_missing_node(late), ==, 1);
}

static void test_large_parts(void)
{
    g_autoptr(GString) wholes = g_string_new(NULL);
    g_autoptr(FenceHub) hub = fence_hub_new(3, whole_keep, wholes);
    g_autofree char *half = g_strnfill(MAX_FENCE_BYTES / 2, 'x');
    part_add(hub, 0, "f", "", half);
    part_add(hub, 1, "f", "", half);
    g_assert_cmpint(part_add(hub, 2, "f", "", "y"), ==, FAULT__CODE__TOO_LARGE);
    g_assert_cmpint(part_add(hub, 2, "f", "", ""), ==, -1);
    g_assert_cmpuint(wholes->len, ==, strlen("f/0:") + MAX_FENCE_BYTES);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/fence-hub/gathers-by-name-and-nodes", test_gathers_by_name_and_nodes);
    g_test_add_func("/fence-hub/refusals", test_refusals);
    g_test_add_func("/fence-hub/absentees", test_absentees);
    g_test_add_func("/fence-hub/large-parts", test_large_parts);
    return g_test_run();
}
