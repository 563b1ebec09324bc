/* The agent's link to the leading controller, with reconnection and heartbeats. */
#pragma once

#include "daemon/channel.h"
#include "proto/agent.pb-c.h"
#include "proto/message.h"

struct uplink;

/* Messages are borrowed for the call. */
struct uplink_handler {
    /* What it adds must last as long as the arena. */
    void (*registration_fill)(Registration *registration, struct arena *arena);
    /* Also after each reconfiguration. Failing hangs up, to try again later. */
    bool (*welcomed)(const Welcome *welcome, GError **error);
    void (*link_up)(void); /* Follows `welcomed`. Messages can now be sent. */
    void (*ordered)(const Order *order);
    void (*answered)(const ToAgent *message); /* Any other message. */
    void (*lost)(void);                       /* Only for a link that was up. */
    NodeLoad (*load)(void);                   /* For heartbeats. */
};

/* `addresses` is a list of HOST or HOST:PORT, with commas. It first connects once the loop runs. */
struct uplink *uplink_new(struct event_base *loop, const char *addresses, const char *key_path,
                          bool is_node, const struct uplink_handler *handler, GError **error);

/* A message with one member of its body set, as in FROM_AGENT_OF(HOOK, .hook = report). */
#define FROM_AGENT_OF(body, member)                                                                \
    (&(FromAgent){ PROTOBUF_C_MESSAGE_INIT(&from_agent__descriptor),                               \
                   .body_case = FROM_AGENT__BODY_##body, member })

/* Returns false, and sends nothing, unless the controller has welcomed the present connection. */
bool uplink_send(struct uplink *uplink, const FromAgent *message);
/* For a user's command: see channel_send_for(). */
void uplink_send_for(struct uplink *uplink, uint32_t uid, const FromAgent *message);
size_t uplink_backlog(const struct uplink *uplink, uint32_t uid);
/* Fails with UNREACHABLE and the reason while the link is down or far behind. */
bool uplink_room_check(const struct uplink *uplink, GError **error);

struct tls_context *uplink_tls(const struct uplink *uplink); /* It serves other agents too. */
