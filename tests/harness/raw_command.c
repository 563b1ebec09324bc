/*
 * Says to the controller what no real command would, and prints what comes of it.
 *
 *   raw-command RUN_DIR bytes                       sends standard input as it is
 *   raw-command RUN_DIR submit TOKEN SCRIPT_BYTES   submits a held job
 *   raw-command RUN_DIR abandon TOKEN SCRIPT_BYTES  the same, but hangs up at once
 *   raw-command RUN_DIR mangle SEED COUNT           sends requests with random values and damage
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/fault.h"
#include "ipc/frame.h"
#include "ipc/local.h"

enum { MAX_DEPTH = 4 };

static int reply_print(int socket)
{
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE Reply *reply = frame_receive(socket, &reply__descriptor, NULL, &error);
    if (!reply)
        puts("hung up");
    else if (reply->fault)
        printf("%s: %s\n", fault_line(reply->fault->code), reply->fault->cause);
    else if (reply->body_case == REPLY__BODY_SUBMITTED)
        printf("%" G_GUINT64_FORMAT "\n", reply->submitted->job_id);
    return reply && !reply->fault ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void input_send(int socket)
{
    char bytes[4096];
    size_t size = fread(bytes, 1, sizeof(bytes), stdin);
    g_assert(send(socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size);
}

static void submission_send(int socket, const char *token, size_t script_bytes)
{
    g_autoptr(GString) script = g_string_new("#!/bin/sh\n");
    while (script->len < script_bytes)
        g_string_append_c(script, '\n');
    Payload payload = PAYLOAD__INIT;
    payload.script = (ProtobufCBinaryData){ script->len, (uint8_t *)script->str };
    Terms terms = TERMS__INIT;
    terms.name = "raw";
    terms.hold = TERMS__HOLD__BY_USER;
    Details details = DETAILS__INIT;
    details.work_dir = "/";
    JobSpec spec = JOB_SPEC__INIT;
    spec.terms = &terms;
    spec.shape = &(Shape)SHAPE__INIT;
    spec.details = &details;
    Submit submit = SUBMIT__INIT;
    submit.token = (ProtobufCBinaryData){ strlen(token), (uint8_t *)token };
    submit.spec = &spec;
    submit.payload = &payload;
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_SUBMIT;
    request.submit = &submit;
    g_assert(frame_send(socket, &request, NULL));
}

static void varint_append(GString *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(out, (char)(number | 0x80));
    g_string_append_c(out, (char)number);
}

#define PICK(choices) (choices)[g_random_int_range(0, G_N_ELEMENTS(choices))]

static void message_invent(GString *out, const ProtobufCMessageDescriptor *type, int depth);

static void field_invent(GString *out, const ProtobufCFieldDescriptor *field, int depth)
{
    static const uint64_t numbers[] = { 0, 1, 1, 2, 3, 9, 77, 1001, 1002, INT32_MAX, UINT64_MAX };
    static const char *const texts[] = { "",      "main", "n[1-2]", "n[",         "1-3%0",
                                         "/",     "%s%n", "a|b&(",  "terms.name", "afterok:1001",
                                         "\xff\n" };
    bool is_text = field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES;
    if (!is_text && field->type != PROTOBUF_C_TYPE_MESSAGE) {
        varint_append(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
        varint_append(out, PICK(numbers));
        return;
    }
    g_autoptr(GString) body = g_string_new(NULL);
    if (strcmp(field->name, "token") == 0)
        g_string_printf(body, "%016x", g_random_int());
    else if (is_text)
        g_string_assign(body, PICK(texts));
    else if (depth < MAX_DEPTH && field->descriptor != &payload__descriptor)
        message_invent(body, field->descriptor, depth + 1);
    varint_append(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    varint_append(out, body->len);
    g_string_append_len(out, body->str, (gssize)body->len);
}

/* Has about three fields, so that a fair share of requests gets past the first checks. */
static void message_invent(GString *out, const ProtobufCMessageDescriptor *type, int depth)
{
    for (unsigned i = 0; i < type->n_fields; i++)
        if (g_random_int_range(0, (int)type->n_fields + 2) < 3)
            field_invent(out, &type->fields[i], depth);
}

/* False if the request went unanswered. Waits, which may rightly last for ever, are left out. */
static bool request_mangle(int socket)
{
    const ProtobufCFieldDescriptor *body =
        &request__descriptor.fields[g_random_int_range(1, (int)request__descriptor.n_fields)];
    g_autoptr(GString) frame = g_string_new("size");
    field_invent(frame, body, 0);
    size_t size = frame->len - FRAME_HEADER_BYTES;
    uint8_t *request = (uint8_t *)frame->str + FRAME_HEADER_BYTES;
    if (g_random_int_range(0, 4) == 0)
        request[g_random_int_range(0, (int)size)] ^= 1 << g_random_int_range(0, 8);
    AUTO_MESSAGE Request *unpacked = request__unpack(NULL, size, request);
    if (unpacked && (unpacked->body_case == REQUEST__BODY_JOB_WAIT ||
                     unpacked->body_case == REQUEST__BODY_NODES_WAIT ||
                     unpacked->body_case == REQUEST__BODY_SUBSCRIBE))
        return true;

    frame_header_write((uint8_t *)frame->str, size);
    send(socket, frame->str, frame->len, MSG_NOSIGNAL);
    for (;;) {
        AUTO_MESSAGE Reply *reply = frame_receive(socket, &reply__descriptor, NULL, NULL);
        if (!reply || !reply->more)
            return reply;
    }
}

static int requests_mangle(int socket, guint32 seed, size_t count)
{
    g_random_set_seed(seed);
    for (size_t i = 0; i < count; i++) {
        if (!request_mangle(socket)) {
            printf("request %zu of seed %u was not answered\n", i, seed);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    g_assert(argc == 3 || argc == 5);
    int socket = local_connect(argv[1], CONTROLLER_SOCKET, NULL);
    g_assert(socket >= 0);
    if (argc == 3) {
        input_send(socket);
        return reply_print(socket);
    }
    size_t size = strtoul(argv[4], NULL, 10);
    if (strcmp(argv[2], "mangle") == 0)
        return requests_mangle(socket, strtoul(argv[3], NULL, 10), size);
    submission_send(socket, argv[3], size);
    return strcmp(argv[2], "abandon") == 0 ? EXIT_SUCCESS : reply_print(socket);
}
