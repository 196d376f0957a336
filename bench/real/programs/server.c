/* A server on the given port, in one of four models: a thread for each client, a pool of threads behind a
 * poller, a thread for each request, or processes that were forked at the start. A request is a line, which
 * may name a hitch. */
#include "loop.h"

#include <arpa/inet.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int listener, poller, to_ledger[2], from_ledger[2];

APART static void add_up(void)
{
    COMPUTE(40 * MS);
}

static void run_ledger(void)
{
    prctl(PR_SET_NAME, "ledger");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    for (char byte; read(to_ledger[0], &byte, 1) == 1;) {
        add_up();
        need(write(from_ledger[1], &byte, 1) == 1, "ledger");
    }
}

APART static void build_report(void)
{
    COMPUTE(30 * MS);
}

APART static void save_order(void)
{
    need(!usleep(50000), "usleep");
}

APART static void ask_ledger(void)
{
    char byte = 0;
    need(write(to_ledger[1], &byte, 1) == 1 && read(from_ledger[0], &byte, 1) == 1, "ledger");
}

APART static void serve(int client, const char *request)
{
    const struct plant plants[] = {PLANT(build_report), PLANT(save_order), PLANT(ask_ledger)};
    COMPUTE(MS / 10);
    for (size_t i = 0; i < sizeof plants / sizeof *plants; i++)
        if (!strncmp(request, plants[i].name, strlen(plants[i].name)))
            plants[i].run();
    need(write(client, "done\n", 5) == 5, "reply");
}

static int serve_next(int client)
{
    char request[64] = "";
    if (read(client, request, sizeof request - 1) <= 0)
        return 0;
    serve(client, request);
    return 1;
}

static void *serve_all(void *client)
{
    while (serve_next(*(int *)client))
        continue;
    close(*(int *)client);
    free(client);
    return NULL;
}

static int *accept_client(void)
{
    int *client = malloc(sizeof *client);
    need(client && (*client = accept(listener, NULL, NULL)) >= 0, "accept");
    return client;
}

static int queue[64];
static _Atomic unsigned queued, taken;
static sem_t jobs;

static void watch(int operation, int fd)
{
    epoll_ctl(poller, operation, fd, &(struct epoll_event){EPOLLIN | EPOLLONESHOT, .data.fd = fd});
}

static void *work(void *unused)
{
    while (!sem_wait(&jobs)) {
        int fd = queue[taken++ % 64];
        if (fd == listener)
            watch(EPOLL_CTL_ADD, accept(listener, NULL, NULL));
        if (fd == listener || serve_next(fd))
            watch(EPOLL_CTL_MOD, fd);
        else
            close(fd);
    }
    return unused;
}

static void run_pool(void)
{
    poller = epoll_create1(0);
    sem_init(&jobs, 0, 0);
    for (int i = 0; i < 3; i++)
        start_thread("worker", work);
    watch(EPOLL_CTL_ADD, listener);
    for (struct epoll_event event; epoll_wait(poller, &event, 1, -1) == 1; sem_post(&jobs))
        queue[queued++ % 64] = event.data.fd;
}

int main(int count, char **words)
{
    need(count == 3, "usage: server threads|pool|tasks|prefork PORT");
    need(!pipe(to_ledger) && !pipe(from_ledger), "pipe");
    if (!fork())
        run_ledger();
    struct sockaddr_in address = {AF_INET, htons((uint16_t)strtol(words[2], NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    need(!bind(listener, (struct sockaddr *)&address, sizeof address) && !listen(listener, 16), "listen");
    for (int i = 0; !strcmp(words[1], "prefork") && i < 3; i++)
        if (!fork())
            for (prctl(PR_SET_PDEATHSIG, SIGTERM);;)
                serve_all(accept_client());
    start_bystanders();
    if (!strcmp(words[1], "prefork"))
        return wait(NULL) < 0;
    if (!strcmp(words[1], "pool"))
        run_pool();
    for (pthread_t thread; !pthread_create(&thread, NULL, serve_all, accept_client());)
        pthread_detach(thread);
}
