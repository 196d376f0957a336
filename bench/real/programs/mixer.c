/* A JACK client whose callback now and then takes longer than its period. */
#include "loop.h"

#include <jack/jack.h>

APART static void load_sample(void)
{
    COMPUTE(14 * MS);
}

APART static int mix(jack_nframes_t count, void *port)
{
    static int cycle;
    memset(jack_port_get_buffer(port, count), 0, count * sizeof(float));
    COMPUTE(MS / 2);
    if (++cycle % 100 == 0)
        RUN(load_sample);
    return 0;
}

int main(void)
{
    jack_client_t *client = jack_client_open("mixer", JackNoStartServer, NULL);
    need(client != NULL, "jack_client_open");
    jack_set_process_callback(
        client, mix, jack_port_register(client, "out", JACK_DEFAULT_AUDIO_TYPE, JackPortIsOutput, 0));
    need(!jack_activate(client), "jack_activate");
    for (int i = 0; i < 20; i++)
        usleep(100000);
    return jack_client_close(client);
}
