/* Begins ten frames for each line of its input. Each allocates, and the fifth of the ten waits
 * for a lock. */
#include <judder.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t assets = PTHREAD_MUTEX_INITIALIZER;
static sem_t has_lock;
static void *volatile kept;

static void *load_assets(void *unused)
{
    judder_thread_name("loader");
    pthread_mutex_lock(&assets);
    sem_post(&has_lock);
    usleep(60000);
    pthread_mutex_unlock(&assets);
    return unused;
}

static void await_assets(void)
{
    JUDDER_ZONE("await_assets");
    JUDDER_MESSAGE(JUDDER_WARNING, "<script>alert(1)</script> is late");
    pthread_t loader;
    pthread_create(&loader, NULL, load_assets, NULL);
    sem_wait(&has_lock);
    pthread_mutex_lock(&assets);
    pthread_mutex_unlock(&assets);
    pthread_join(loader, NULL);
}

static void tick(int frame)
{
    JUDDER_ZONE("tick");
    JUDDER_VALUE("<i>entities</i>", frame);
    kept = malloc(1000);
    if (frame == 4)
        await_assets();
    JUDDER_ZONE("/world/player");
    usleep(1000);
}

int main(void)
{
    sem_init(&has_lock, 0, 0);
    judder_thread_name("main");
    for (char line[8]; fgets(line, sizeof line, stdin);) {
        for (int frame = 0; frame < 10; frame++) {
            JUDDER_FRAME();
            tick(frame);
        }
    }
    return 0;
}
