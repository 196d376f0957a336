/* Hitches in which another thread or process keeps the loop waiting. */
#include "loop.h"

#include <curl/curl.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

static pthread_mutex_t meshes = PTHREAD_MUTEX_INITIALIZER, scene = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t scene_changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t routes = PTHREAD_RWLOCK_INITIALIZER;
static sem_t mesh_wanted, scene_wanted, routes_wanted, lock_taken;
static int to_unpack[2], from_unpack[2], scene_is_built;
static CURL *web;

APART static void ask_fonts(void)
{
    struct sockaddr_un address = {AF_UNIX, "fonts.sock"};
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    char byte = 0;
    need(!connect(server, (struct sockaddr *)&address, sizeof address), "fonts.sock");
    need(write(server, &byte, 1) == 1 && read(server, &byte, 1) == 1, "fonts.sock");
    close(server);
}

APART static void fetch_news(void)
{
    need(curl_easy_perform(web) == CURLE_OK, "fetch_news");
}

APART static void pack_replay(void)
{
    need(!system("gzip -9 <big.txt >/dev/null"), "gzip");
}

APART static void decode_block(void)
{
    COMPUTE(50 * MS);
}

static void start_unpack(void)
{
    need(!pipe(to_unpack) && !pipe(from_unpack), "pipe");
    if (fork())
        return;
    prctl(PR_SET_NAME, "unpack");
    close(to_unpack[1]);
    for (char byte; read(to_unpack[0], &byte, 1) == 1;) {
        decode_block();
        need(write(from_unpack[1], &byte, 1) == 1, "unpack");
    }
    _exit(0);
}

APART static void fetch_mesh(void)
{
    char byte = 0;
    need(write(to_unpack[1], &byte, 1) == 1 && read(from_unpack[0], &byte, 1) == 1, "unpack");
}

static void *load_meshes(void *unused)
{
    while (!sem_wait(&mesh_wanted)) {
        pthread_mutex_lock(&meshes);
        sem_post(&lock_taken);
        fetch_mesh();
        pthread_mutex_unlock(&meshes);
    }
    return unused;
}

static inline void wait_for_loader(void)
{
    sem_post(&mesh_wanted);
    sem_wait(&lock_taken);
    pthread_mutex_lock(&meshes);
    pthread_mutex_unlock(&meshes);
}

/* A pipe behind a lock. */
APART static void find_mesh(void)
{
    wait_for_loader();
    sink++;
}

static void *build_scenes(void *unused)
{
    while (!sem_wait(&scene_wanted)) {
        wait_for_loader();
        pthread_mutex_lock(&scene);
        scene_is_built = 1;
        pthread_mutex_unlock(&scene);
        pthread_cond_signal(&scene_changed);
    }
    return unused;
}

/* A pipe behind a lock behind a condition. */
APART static void await_scene(void)
{
    pthread_mutex_lock(&scene);
    sem_post(&scene_wanted);
    while (!scene_is_built)
        pthread_cond_wait(&scene_changed, &scene);
    scene_is_built = 0;
    pthread_mutex_unlock(&scene);
}

APART static void back_off(void)
{
    usleep(50000);
    sink++;
}

static void *plan_routes(void *unused)
{
    while (!sem_wait(&routes_wanted)) {
        pthread_rwlock_wrlock(&routes);
        sem_post(&lock_taken);
        back_off();
        pthread_rwlock_unlock(&routes);
    }
    return unused;
}

/* The lock's holder sleeps. */
APART static void read_routes(void)
{
    sem_post(&routes_wanted);
    sem_wait(&lock_taken);
    pthread_rwlock_rdlock(&routes);
    pthread_rwlock_unlock(&routes);
    sink++;
}

APART static void *bake_light(void *unused)
{
    COMPUTE(50 * MS);
    return unused;
}

APART static void finish_baking(void)
{
    pthread_join(start_thread("baker", bake_light), NULL);
    sink++;
}

int main(int count, char **words)
{
    need(count > 2, "usage: peers URL PLANT...");
    sem_t *semaphores[] = {&mesh_wanted, &scene_wanted, &routes_wanted, &lock_taken};
    for (int i = 0; i < 4; i++)
        sem_init(semaphores[i], 0, 0);
    start_unpack();
    start_thread("loader", load_meshes);
    start_thread("builder", build_scenes);
    start_thread("planner", plan_routes);
    web = curl_easy_init();
    curl_easy_setopt(web, CURLOPT_URL, words[1]);
    curl_easy_setopt(web, CURLOPT_PROXY, "");
    struct plant plants[] = {PLANT(ask_fonts),   PLANT(fetch_news),  PLANT(pack_replay),  PLANT(find_mesh),
                             PLANT(await_scene), PLANT(read_routes), PLANT(finish_baking)};
    run_loop(plants, sizeof plants / sizeof *plants, words + 2);
}
