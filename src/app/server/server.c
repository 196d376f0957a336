#include "app/server/server.h"

#include "app/server/page.h"
#include "app/server/peer.h"
#include "app/server/query_workers.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <unistd.h>
#include <unistr.h>

#define API_PREFIX "/api/"
#define ENTRANCE "/open"
#define UNWATCHED_NS (3 * SECOND_NS) /* long enough to reload the page */

enum {
    TOKEN_BYTES = 16,
    MAX_CONNECTIONS = 128,
    IDLE_SECONDS = 60,
    MAX_PARAMETERS = 256,
};

struct server {
    int socket;
    char token[2 * TOKEN_BYTES + 1], ticket[2 * TOKEN_BYTES + 1];
    _Atomic bool is_ticket_used;
    char *address, *entrance;
    struct MHD_Daemon *daemon;
    struct viewing viewing;
    struct query_workers workers;
};

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status, const char *type,
                                     struct MHD_Response *response)
{
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
         "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Referrer-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
    };
    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

struct body {
    char *bytes;
    size_t length;
};

static enum MHD_Result send_json(struct MHD_Connection *connection, unsigned status, struct body body)
{
    return send_response(connection, status, "application/json",
                         MHD_create_response_from_buffer(body.length, body.bytes, MHD_RESPMEM_MUST_FREE));
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
    struct body body;
    FILE *file = memory_stream(&body.bytes, &body.length);
    char *text = text_from_bytes(reason, strlen(reason));
    struct json *json = json_begin(file);
    json_string(json, "error", text);
    json_finish(json);
    fclose(file);
    free(text);
    return send_json(connection, status, body);
}

/* Another site can point its own name at this address, but not claim one of these. The port may be a
 * tunnel's. */
static bool is_own_host(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        const char *port = strncmp(host, names[i], strlen(names[i])) ? NULL : host + strlen(names[i]);
        if (port && (!*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")])))
            return true;
    }
    return false;
}

static bool is_own_site(struct MHD_Connection *connection)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
               *origin = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Origin");
    return is_own_host(host) && (!origin || (!strncmp(origin, "http://", strlen("http://")) &&
                                             !strcmp(origin + strlen("http://"), host)));
}

/* It takes as long wherever they differ. */
static bool has_secret(struct MHD_Connection *connection, const char *name, const char *secret)
{
    const char *given = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
    if (!given || strlen(given) != strlen(secret))
        return false;
    unsigned difference = 0;
    for (size_t i = 0; secret[i]; i++)
        difference |= (unsigned)(given[i] ^ secret[i]);
    return !difference;
}

/* Every user can read the ticket in the browser's command line, and may be quicker than the browser. So it
 * counts only on a connection of our own user. That alone would let in whoever reaches a tunnel of theirs. */
static enum MHD_Result admit_browser(struct server *server, struct MHD_Connection *connection)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (!has_secret(connection, "ticket", server->ticket) || !peer_is_own_user(fd) ||
        atomic_exchange(&server->is_ticket_used, true))
        return refuse(
            connection, MHD_HTTP_FORBIDDEN,
            "this link works once, for the user who started judder; use the address that judder printed");
    struct MHD_Response *response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    if (response)
        MHD_add_response_header(response, "Location", strrchr(server->address, '/'));
    return send_response(connection, MHD_HTTP_SEE_OTHER, "text/plain", response);
}

static bool is_text(const char *bytes, size_t length)
{
    return strlen(bytes) == length && !u8_check((const uint8_t *)bytes, length);
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_bytes, const char *value, size_t value_bytes)
{
    parameter_array *parameters = context;
    (void)kind;
    value = value ? value : "";
    if (!is_text(name, name_bytes) || !is_text(value, value_bytes) || parameters->count == MAX_PARAMETERS)
        return MHD_NO;
    array_push(parameters, (struct parameter){name, value});
    return MHD_YES;
}

/* It may be of any size, so it waits in a file. */
static enum MHD_Result answer_with_csv(struct request *request, struct MHD_Connection *connection)
{
    if (!(request->reply = tmpfile()))
        return refuse(connection, MHD_HTTP_INSUFFICIENT_STORAGE, "there is no room for a temporary file");
    int rc = request->route->answer(request);
    struct MHD_Response *response =
        rc < 0 ? NULL
               : MHD_create_response_from_fd64((uint64_t)ftello(request->reply),
                                               fcntl(fileno(request->reply), F_DUPFD_CLOEXEC, 0));
    fclose(request->reply);
    if (!response)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, error_message());
    char *disposition = string_format("attachment; filename=\"%s.csv\"", request->route->name);
    MHD_add_response_header(response, "Content-Disposition", disposition);
    free(disposition);
    return send_response(connection, MHD_HTTP_OK, "text/csv; charset=utf-8", response);
}

static enum MHD_Result answer(struct request *request, struct MHD_Connection *connection, bool is_quick)
{
    int given =
        MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, &request->parameters);
    if ((size_t)given != request->parameters.count)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "the parameters are too many, or not UTF-8");
    if (request_parse(request) < 0)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, error_message());
    if (request->query.format == FORMAT_CSV)
        return answer_with_csv(request, connection);
    struct body body;
    request->reply = memory_stream(&body.bytes, &body.length);
    if (is_quick)
        pthread_mutex_lock(&request->viewing->lock);
    int rc = request->route->answer(request);
    if (is_quick)
        pthread_mutex_unlock(&request->viewing->lock);
    fclose(request->reply);
    if (rc >= 0)
        return send_json(connection, MHD_HTTP_OK, body);
    free(body.bytes);
    return refuse(connection, MHD_HTTP_BAD_REQUEST, error_message());
}

static enum MHD_Result route(struct server *server, struct MHD_Connection *connection, const char *method,
                             const char *name)
{
    const struct route *const tables[] = {quick_routes, report_routes, table_routes};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct route *known = tables[i]; known->name; known++) {
            if (strcmp(known->name, name) != 0)
                continue;
            if (strcmp(known->method, method) != 0)
                return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "that route takes another method");
            struct request request = {
                &server->viewing, &server->workers, known,
                .socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
            enum MHD_Result result = answer(&request, connection, tables[i] == quick_routes);
            request_free(&request);
            return result;
        }
    return refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such route");
}

/* It is called after the headers, for each part of a body, and at the end. An answer at the first call closes
 * the connection. */
static enum MHD_Result take_request(void *context, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *body,
                                    size_t *body_bytes, void **progress)
{
    struct server *server = context;
    (void)version, (void)body;
    bool is_data = !strncmp(path, API_PREFIX, strlen(API_PREFIX));
    if (!is_own_site(connection))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "only the viewer's own page may ask");
    if (is_data && !has_secret(connection, "token", server->token))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "the token is wrong; use the address that judder printed");
    if (!*progress || *body_bytes) {
        *progress = server;
        *body_bytes = 0;
        return MHD_YES;
    }
    if (is_data)
        return route(server, connection, method, path + strlen(API_PREFIX));
    if (!strcmp(path, ENTRANCE) && !strcmp(method, "GET"))
        return admit_browser(server, connection);
    const struct page_file *file = page_file_at(path);
    if (!file)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such file");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "files can only be read");
    return send_response(connection, MHD_HTTP_OK, file->type,
                         MHD_create_response_from_buffer((uintptr_t)file->end - (uintptr_t)file->start,
                                                         (void *)file->start, MHD_RESPMEM_PERSISTENT));
}

int server_listen(struct server **out, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    uint8_t secret[2 * TOKEN_BYTES];
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, MAX_CONNECTIONS) ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) ||
        getentropy(secret, sizeof secret)) {
        int cause = errno;
        if (fd >= 0)
            close(fd);
        return fail(-cause, "cannot listen on port %u: %s; choose another with --port", port,
                    strerror(cause));
    }
    struct server *server = *out = memory_zeroed(1, sizeof *server);
    server->socket = fd;
    server->workers =
        (struct query_workers){.lock = PTHREAD_MUTEX_INITIALIZER, .has_room = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < TOKEN_BYTES; i++) {
        snprintf(server->token + 2 * i, 3, "%02x", secret[i]);
        snprintf(server->ticket + 2 * i, 3, "%02x", secret[TOKEN_BYTES + i]);
    }
    server->entrance =
        string_format("http://127.0.0.1:%u" ENTRANCE "?ticket=%s", ntohs(address.sin_port), server->ticket);
    server->address = string_format("http://127.0.0.1:%u/?token=%s", ntohs(address.sin_port), server->token);
    return 0;
}

const char *server_address(const struct server *server)
{
    return server->address;
}

const char *server_entrance(const struct server *server)
{
    return server->entrance;
}

int server_start(struct server *server, struct capture *capture, struct capture *old_capture,
                 const parameter_array *settings, bool is_recording)
{
    int rc = viewing_open(&server->viewing, capture, old_capture, settings, is_recording);
    if (rc < 0)
        return rc;
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        take_request, server, MHD_OPTION_LISTEN_SOCKET, server->socket, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    server->socket = -1; /* the daemon closes it */
    return server->daemon ? 0 : fail(-EIO, "cannot start the viewer: %s", strerror(errno));
}

bool server_wants_pause(const struct server *server)
{
    return server->viewing.is_paused;
}

void server_end_recording(struct server *server)
{
    pthread_mutex_lock(&server->viewing.lock);
    server->viewing.is_recording = false;
    viewing_announce(&server->viewing);
    pthread_mutex_unlock(&server->viewing.lock);
}

int server_check(struct server *server, bool *has_data)
{
    struct viewing *viewing = &server->viewing;
    pthread_mutex_lock(&viewing->lock);
    int rc = viewing->failure ? fail(-EIO, "%s", viewing->failure) : 0;
    *has_data = viewing->navigator.capture->tracks.count > 1;
    pthread_mutex_unlock(&viewing->lock);
    return rc;
}

bool server_is_watched(struct server *server)
{
    struct viewing *viewing = &server->viewing;
    pthread_mutex_lock(&viewing->lock);
    bool is_watched =
        viewing->watchers || (viewing->watched_ns && monotonic_ns() - viewing->watched_ns < UNWATCHED_NS);
    pthread_mutex_unlock(&viewing->lock);
    return is_watched;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    viewing_stop(&server->viewing);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    if (server->socket >= 0)
        close(server->socket);
    viewing_close(&server->viewing);
    for (size_t i = 0; i < QUERY_WORKERS; i++)
        query_worker_free(&server->workers.all[i]);
    free(server->address);
    free(server->entrance);
    free(server);
}
