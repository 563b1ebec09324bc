/* scontrol update NodeName=... and PartitionName=..., reboot and cancel_reboot. */
#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"

struct change {
    NodeUpdate update;
    const char *active_features;
};

typedef bool key_reader(struct change *change, char *value, GError **error);

static bool nodes_read(struct change *change, char *value, GError **error)
{
    change->update.nodes = value;
    return *value || fault_set(error, FAULT__CODE__BAD_INPUT, "it names no node");
}

static bool state_read(struct change *change, char *value, GError **error)
{
    static const struct {
        const char *name;
        size_t shortest;
        NodeUpdate__State state;
    } states[] = {
        { "DRAINED", 3, NODE_UPDATE__STATE__DRAIN },   { "DRAINING", 6, NODE_UPDATE__STATE__DRAIN },
        { "UNDRAIN", 3, NODE_UPDATE__STATE__UNDRAIN }, { "DOWN", 4, NODE_UPDATE__STATE__DOWN },
        { "FAILING", 3, NODE_UPDATE__STATE__FAIL },    { "RESUME", 3, NODE_UPDATE__STATE__RESUME },
        { "IDLE", 4, NODE_UPDATE__STATE__IDLE },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        if (scontrol_key_is(value, states[i].name, states[i].shortest)) {
            change->update.state = states[i].state;
            return true;
        }
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%.80s\" is none of DRAIN, UNDRAIN, DOWN, FAIL, RESUME and IDLE", value);
}

static bool reason_read(struct change *change, char *value, GError **error)
{
    change->update.reason = value;
    return true;
}

static bool comment_read(struct change *change, char *value, GError **error)
{
    change->update.set_comment = true;
    change->update.comment = value;
    return true;
}

static bool weight_read(struct change *change, char *value, GError **error)
{
    uint64_t weight = UINT32_MAX;
    bool heaviest =
        g_ascii_strcasecmp(value, "UNLIMITED") == 0 || g_ascii_strcasecmp(value, "INFINITE") == 0;
    if (!heaviest && !count_parse(value, 0, UINT32_MAX, &weight, error))
        return false;
    change->update.set_weight = true;
    change->update.weight = (uint32_t)weight;
    return true;
}

static bool features_read(struct change *change, char *value, GError **error)
{
    change->update.set_features = true;
    change->update.features = value;
    return true;
}

static bool active_features_read(struct change *change, char *value, GError **error)
{
    change->active_features = value;
    return true;
}

#define NO_ADDRESS "An agent calls the controller, which needs no address for it."

/* A key with no reader is unsupported. The first that a word matches counts. */
static const struct node_key {
    const char *name;
    size_t shortest; /* How many of its letters must be typed. */
    key_reader *read;
    const char *remark;
} keys[] = {
    { "ActiveFeatures", 3, active_features_read,
      "Only beside an equal AvailableFeatures, since all of a node's features are active." },
    { "AvailableFeatures", 3, features_read, "Replaces the node's features." },
    { "CertToken", 4, NULL, "Nodes prove themselves with the cluster's key." },
    { "Comment", 3, comment_read, "Any text." },
    { "CpuBind", 3, NULL, "Nodes have no default binding." },
    { "Extra", 1, NULL, "Use Comment." },
    { "Features", 1, features_read, "As AvailableFeatures." },
    { "Gres", 1, NULL, "Change Gres in slurm.conf, and reconfigure." },
    { "InstanceId", 9, NULL, "There are no cloud nodes." },
    { "InstanceType", 9, NULL, "There are no cloud nodes." },
    { "NodeName", 1, nodes_read, "A host list, which may hold NodeSet names, or ALL." },
    { "NodeAddr", 5, NULL, NO_ADDRESS },
    { "NodeHostName", 5, NULL, NO_ADDRESS },
    { "Reason", 1, reason_read, "Why the node is out of service. DRAIN, DOWN and FAIL need one." },
    { "ResumeAfter", 3, NULL, "A node stays out of service until it is resumed." },
    { "State", 1, state_read, "DRAIN, UNDRAIN, DOWN, FAIL, RESUME or IDLE." },
    { "Topology", 1, NULL, "Change topology.conf, and reconfigure." },
    { "Weight", 1, weight_read, "Lighter nodes are given to jobs first." },
};

void scontrol_node_keys_visit(support_visitor *visit, void *context)
{
    for (const struct node_key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        enum support support = key->read ? SUPPORT_WORKS : SUPPORT_UNSUPPORTED;
        visit(&(struct support_row){ "scontrol update NodeName", key->name, support, key->remark },
              context);
    }
}

/* Scripts often pass quotes on, as in 'Reason="bad disk"'. The result is in `arena`. */
char *scontrol_value_unquote(struct arena *arena, const char *value)
{
    size_t length = strlen(value);
    bool quoted = length >= 2 && value[0] == '"' && value[length - 1] == '"';
    char *copy = arena_strdup(arena, value + quoted);
    copy[length - 2 * quoted] = '\0';
    return copy;
}

static bool word_read(struct change *change, struct arena *arena, const char *word)
{
    const char *equals = strchr(word, '=');
    const struct node_key *key = keys;
    while (key < keys + G_N_ELEMENTS(keys) && !scontrol_key_is(word, key->name, key->shortest))
        key++;
    if (key == keys + G_N_ELEMENTS(keys))
        return SCONTROL_KEY_REFUSE(word, keys);
    if (!equals)
        return scontrol_word_refuse(word);
    if (!key->read) {
        tool_note("%s", key->remark);
        return scontrol_word_refuse(word);
    }
    g_autoptr(GError) error = NULL;
    if (key->read(change, scontrol_value_unquote(arena, equals + 1), &error))
        return true;
    tool_error("Invalid %s value: %s", key->name, error->message);
    return false;
}

static bool change_check(const struct change *change)
{
    const NodeUpdate *update = &change->update;
    bool needs_reason = update->state == NODE_UPDATE__STATE__DRAIN ||
                        update->state == NODE_UPDATE__STATE__DOWN ||
                        update->state == NODE_UPDATE__STATE__FAIL;
    if (needs_reason && !*update->reason) {
        tool_error("DRAIN, DOWN and FAIL need a reason: add Reason=TEXT");
        return false;
    }
    if (change->active_features &&
        !(update->set_features && g_str_equal(change->active_features, update->features))) {
        tool_error("all of a node's features are active: give the same list as AvailableFeatures");
        return false;
    }
    return true;
}

static bool request_send(Request *request)
{
    g_autoptr(GError) error = NULL;
    if (tool_call(request, &error))
        return true;
    tool_fault("slurm_update error: ", error);
    return false;
}

static bool update_send(Request *request, char **words)
{
    return words[1] ? request_send(request) : scontrol_error("No changes specified");
}

static Request node_request(NodeUpdate *update)
{
    Request request = REQUEST(NODE_UPDATE, node_update, update);
    return request;
}

static bool reboot_word_read(NodeUpdate *update, struct arena *arena, char *word)
{
    const char *equals = strchr(word, '=');
    char *value = equals ? scontrol_value_unquote(arena, equals + 1) : NULL;
    bool sets_state = value && scontrol_key_is(word, "nextstate", 9);
    if (g_ascii_strcasecmp(word, "ASAP") == 0)
        update->reboot->asap = true;
    else if (!value && !*update->nodes)
        update->nodes = word;
    else if (value && scontrol_key_is(word, "reason", 6))
        update->reboot->reason = value;
    else if (sets_state && scontrol_key_is(value, "RESUME", 3))
        update->reboot->next_state = REBOOT__NEXT_STATE__RESUME;
    else if (sets_state && scontrol_key_is(value, "DOWN", 4))
        update->reboot->next_state = REBOOT__NEXT_STATE__DOWN;
    else
        return scontrol_error("reboot takes ASAP, nextstate=RESUME or DOWN, reason= and one "
                              "list of nodes, not \"%.80s\"",
                              word);
    return true;
}

bool scontrol_reboot(const struct scontrol *scontrol, char **words)
{
    g_autoptr(Arena) arena = arena_new();
    NodeUpdate update = NODE_UPDATE__INIT;
    update.reboot = &(Reboot)REBOOT__INIT;
    for (char **word = words; *word; word++)
        if (!reboot_word_read(&update, arena, *word))
            return false;
    if (!*update.nodes)
        return scontrol_error("reboot needs a list of nodes, or ALL");
    Request request = node_request(&update);
    return request_send(&request);
}

bool scontrol_reboot_cancel(const struct scontrol *scontrol, char **words)
{
    NodeUpdate update = NODE_UPDATE__INIT;
    update.nodes = *words;
    update.cancel_reboot = true;
    Request request = node_request(&update);
    return request_send(&request);
}

bool scontrol_node_update(const struct scontrol *scontrol, char **words)
{
    g_autoptr(Arena) arena = arena_new();
    struct change change = { .update = NODE_UPDATE__INIT };
    for (char **word = words; *word; word++)
        if (!word_read(&change, arena, *word))
            return false;
    Request request = node_request(&change.update);
    return change_check(&change) && update_send(&request, words);
}

/* The controller reads the settings as it reads a line of slurm.conf. */
static bool partition_change(PartitionUpdate__Action action, char **words)
{
    g_autoptr(Arena) arena = arena_new();
    PartitionUpdate update = PARTITION_UPDATE__INIT;
    update.action = action;
    update.settings = arena_alloc(arena, g_strv_length(words) * sizeof(Setting *));
    for (char **word = words; *word; word++) {
        char *rest = arena_strdup(arena, *word);
        char *key = strsep(&rest, "=");
        if (!rest)
            return scontrol_word_refuse(*word);
        char *value = scontrol_value_unquote(arena, rest);
        if (scontrol_key_is(key, "PartitionName", 3)) {
            update.name = value;
            continue;
        }
        Setting *setting = arena_alloc(arena, sizeof(*setting));
        setting__init(setting);
        setting->key = key;
        setting->value = value;
        update.settings[update.n_settings++] = setting;
    }
    if (!*update.name)
        return scontrol_word_refuse(*words);
    Request request = REQUEST(PARTITION_UPDATE, partition_update, &update);
    return action == PARTITION_UPDATE__ACTION__UPDATE ? update_send(&request, words)
                                                      : request_send(&request);
}

bool scontrol_partition_create(const struct scontrol *scontrol, char **words)
{
    return partition_change(PARTITION_UPDATE__ACTION__CREATE, words);
}

bool scontrol_partition_update(const struct scontrol *scontrol, char **words)
{
    return partition_change(PARTITION_UPDATE__ACTION__UPDATE, words);
}

bool scontrol_partition_delete(const struct scontrol *scontrol, char **words)
{
    return partition_change(PARTITION_UPDATE__ACTION__DELETE, words);
}
