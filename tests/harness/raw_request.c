/*
 * Makes any request as any user, for root. WORDs set its fields, as in "job_wait.job_id=7".
 *
 *   raw-request                             lists the kinds of request, and of action on jobs
 *   raw-request SOCKET ask UID WORD...      prints the outcome: see outcome_read()
 *   raw-request SOCKET hoard COUNT WORD...  ada asks COUNT times and reads nothing, and then bob
 * asks raw-request SOCKET idle COUNT WORD...   the same, but ada only connects raw-request SOCKET
 * race COUNT WORD...   ada submits COUNT jobs and bob one, while $CONTROLLER is stopped. Prints how
 * many of hers came before his.
 */
#include <linux/sockios.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/frame.h"
#include "ipc/local.h"

enum { ADA = 4101, BOB = 4102 };

static const char *socket_path;

/* Of a repeated field, this is the first and only item. */
static void *member_of(void *message, const ProtobufCFieldDescriptor *field)
{
    void **member = G_STRUCT_MEMBER_P(message, field->offset);
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        G_STRUCT_MEMBER(uint32_t, message, field->quantifier_offset) = field->id;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return member;
    G_STRUCT_MEMBER(size_t, message, field->quantifier_offset) = 1;
    return *member = *member ?: g_new0(ProtobufCBinaryData, 1);
}

/* Bytes are given as their count. */
static void field_set(void *message, const char *word)
{
    g_autofree char *name = g_strndup(word, strcspn(word, ".="));
    const char *rest = word + strlen(name) + (word[strlen(name)] != '\0');
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
        ((ProtobufCMessage *)message)->descriptor, name);
    g_assert_nonnull(field);
    void *member = member_of(message, field);
    uint64_t number = strtoull(rest, NULL, 10);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        void **part = member;
        *part = *part ?: message_new(field->descriptor);
        if (*rest)
            field_set(*part, rest);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        *(char **)member = g_strdup(rest);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        *(ProtobufCBinaryData *)member = (ProtobufCBinaryData){ number, g_malloc0(number) };
    } else if (field->type == PROTOBUF_C_TYPE_ENUM) {
        *(int *)member =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, rest)->value;
    } else if (field->type == PROTOBUF_C_TYPE_UINT64) {
        *(uint64_t *)member = number;
    } else {
        *(uint32_t *)member = (uint32_t)number;
    }
}

/* A word that begins with a dot goes on from the first word. */
static Request *request_make(char **words)
{
    Request *request = message_new(&request__descriptor);
    for (char **word = words; *word; word++) {
        g_autofree char *path = g_strconcat(**word == '.' ? *words : "", *word, NULL);
        field_set(request, path);
    }
    return request;
}

static int connect_as(uid_t uid)
{
    g_autofree char *folder = g_path_get_dirname(socket_path);
    g_assert(setegid(uid) == 0 && seteuid(uid) == 0);
    int socket = local_connect(folder, strrchr(socket_path, '/') + 1, NULL);
    g_assert(socket >= 0 && seteuid(0) == 0);
    return socket;
}

static void request_send(int socket, Request *request)
{
    if (request->body_case == REQUEST__BODY_SUBMIT)
        for (size_t i = 0; i < request->submit->token.len; i++)
            request->submit->token.data[i] = (uint8_t)g_random_int();
    frame_send(socket, request, NULL);
}

/* Of the first reply: "sees" if it holds the word "secret", or else "ok", "no" or another fault. */
static const char *outcome_read(int socket)
{
    AUTO_MESSAGE Reply *reply = frame_receive(socket, &reply__descriptor, NULL, NULL);
    if (!reply)
        return "UNREACHABLE";
    const Fault *fault = reply->fault;
    if (reply->body_case == REPLY__BODY_JOB_ACTION && reply->job_action->n_faults)
        fault = reply->job_action->faults[0]->fault;
    if (fault &&
        (fault->code == FAULT__CODE__ACCESS_DENIED || fault->code == FAULT__CODE__INVALID_USER))
        return "no";
    if (fault) {
        fprintf(stderr, "%s\n", fault->cause);
        return message_enum_name(&fault__code__descriptor, (int)fault->code);
    }
    g_autoptr(GBytes) packed = message_pack(reply);
    ProtobufCBinaryData bytes = binary_borrow(packed);
    return memmem(bytes.data, bytes.len, "secret", strlen("secret")) ? "sees" : "ok";
}

static const char *ask(uid_t uid, Request *request)
{
    AUTO_FD int socket = connect_as(uid);
    request_send(socket, request);
    return outcome_read(socket);
}

static void hoard(size_t count, Request *request, bool is_idle)
{
    g_autofree int *sockets = g_new(int, count);
    for (size_t i = 0; i < count; i++)
        sockets[i] = connect_as(ADA);
    for (size_t i = 0; !is_idle && i < count; i++)
        request_send(sockets[i], request);
    for (size_t i = 0; !is_idle && i < count; i++)
        poll(&(struct pollfd){ sockets[i], POLLIN }, 1, -1);
    printf("bob: %s\n", ask(BOB, request));
    size_t refusals = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_idle)
            request_send(sockets[i], request);
        refusals += g_str_equal(outcome_read(sockets[i]), "UNREACHABLE");
    }
    printf("ada: %zu served\n", count - refusals);
}

static void agent_read_await(int socket)
{
    int unread;
    while (ioctl(socket, SIOCOUTQ, &unread) == 0 && unread)
        g_usleep(1000);
}

static uint64_t job_id_read(int socket)
{
    AUTO_MESSAGE Reply *reply = frame_receive(socket, &reply__descriptor, NULL, NULL);
    g_assert_cmpstr(reply->fault ? reply->fault->cause : NULL, ==, NULL);
    return reply->submitted->job_id;
}

static void race(size_t count, Request *request)
{
    AUTO_MESSAGE Request *ping = request_make((char *[]){ "ping", NULL });
    g_autofree int *sockets = g_new(int, count + 1);
    for (size_t i = 0; i <= count; i++) {
        sockets[i] = connect_as(i < count ? ADA : BOB);
        request_send(sockets[i], ping);
        g_assert_cmpstr(outcome_read(sockets[i]), ==, "ok");
    }
    pid_t controller = (pid_t)strtol(g_getenv("CONTROLLER"), NULL, 10);
    g_assert(controller > 1 && kill(controller, SIGSTOP) == 0);
    for (size_t i = 0; i <= count; i++) {
        request_send(sockets[i], request);
        if (g_str_has_suffix(socket_path, AGENT_SOCKET))
            agent_read_await(sockets[i]);
    }
    kill(controller, SIGCONT);
    uint64_t his = job_id_read(sockets[count]);
    size_t ahead = 0;
    for (size_t i = 0; i < count; i++)
        ahead += job_id_read(sockets[i]) < his;
    printf("%zu\n", ahead);
}

static void kinds_list(void)
{
    for (unsigned i = 0; i < request__descriptor.n_fields; i++)
        if (request__descriptor.fields[i].flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            puts(request__descriptor.fields[i].name);
    for (unsigned i = 0; i < job_action__kind__descriptor.n_values; i++)
        printf("job_action .kind=%s\n", job_action__kind__descriptor.values[i].name);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        kinds_list();
        return EXIT_SUCCESS;
    }
    socket_path = argv[1];
    size_t number = strtoul(argv[3], NULL, 10);
    AUTO_MESSAGE Request *request = request_make(argv + 4);
    if (g_str_equal(argv[2], "ask"))
        puts(ask((uid_t)number, request));
    else if (g_str_equal(argv[2], "race"))
        race(number, request);
    else
        hoard(number, request, g_str_equal(argv[2], "idle"));
    return EXIT_SUCCESS;
}
