/*
 * Plays a daemon of another version of Drover, on the loopback address.
 *
 *   raw-peer agent PORT KEY LEVEL        registers as a login host, and prints the answer
 *   raw-peer controller PORT KEY LEVEL   welcomes one agent, and ends when it hangs up
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/address.h"
#include "daemon/channel.h"
#include "daemon/daemon.h"
#include "daemon/tls.h"
#include "proto/agent.pb-c.h"
#include "proto/message.h"

#define VERSION "9.9-other"

static struct event_base *loop;
static struct tls_context *tls;
static struct listener *listener;
static struct channel *channel;
static uint32_t level;

static void link_closed(void *unused, const GError *error)
{
    puts(error ? error->message : "hung up");
    event_base_loopbreak(loop);
}

static void welcome_take(void *unused, const uint8_t *frame, size_t size)
{
    AUTO_MESSAGE ToAgent *message = message_unpack(&to_agent__descriptor, frame, size, NULL);
    const Fault *refusal = message->welcome->refusal;
    puts(refusal ? refusal->cause : "welcomed");
    event_base_loopbreak(loop);
}

static void agent_play(uint16_t port, GError **error)
{
    static const struct channel_handler handler = { welcome_take, .closed = link_closed };
    struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    channel = channel_connect_tls(loop, (struct sockaddr *)&address, sizeof(address), tls, &handler,
                                  NULL, error);
    Registration registration = REGISTRATION__INIT;
    registration.protocol = level;
    registration.version = VERSION;
    FromAgent message = FROM_AGENT__INIT;
    message.body_case = FROM_AGENT__BODY_REGISTRATION;
    message.registration = &registration;
    if (channel)
        channel_send(channel, &message);
}

static void registration_take(void *unused, const uint8_t *frame, size_t size)
{
    NodeSettings settings = NODE_SETTINGS__INIT;
    Welcome welcome = WELCOME__INIT;
    welcome.protocol = level;
    welcome.version = VERSION;
    welcome.settings = &settings;
    ToAgent message = TO_AGENT__INIT;
    message.body_case = TO_AGENT__BODY_WELCOME;
    message.welcome = &welcome;
    channel_send(channel, &message);
}

static void link_accept(void *unused, int socket)
{
    static const struct channel_handler handler = { registration_take, .closed = link_closed };
    channel_free(channel);
    channel = channel_accept_tls(loop, socket, tls, &handler, NULL);
}

int main(int argc, char **argv)
{
    g_assert(argc == 5);
    uint16_t port = (uint16_t)strtoul(argv[2], NULL, 10);
    level = (uint32_t)strtoul(argv[4], NULL, 10);
    daemon_setup();
    loop = event_base_new();
    g_autoptr(GError) error = NULL;
    tls = tls_context_new(argv[3], &error);
    if (tls && strcmp(argv[1], "agent") == 0)
        agent_play(port, &error);
    else if (tls)
        listener = listener_new(loop, address_listen("127.0.0.1", port, &error), link_accept, NULL);
    if (error) {
        puts(error->message);
        return EXIT_FAILURE;
    }
    return event_base_dispatch(loop);
}
