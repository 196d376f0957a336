#include "target/probe/outlets.h"

#include "target/probe/names.h"
#include "target/probe/pages.h"
#include "wire/clock.h"

struct stream *judder_outlet_open(void)
{
    struct stream *outlet = judder_pages_map(sizeof *outlet);
    if (!outlet) {
        judder_process_count_loss();
        return NULL;
    }
    outlet->is_shared = true;
    judder_stream_sync(outlet);
    if (outlet->session)
        return outlet;
    judder_outlet_close(outlet);
    return NULL;
}

int judder_outlet_is_read(struct stream *outlet)
{
    return judder_process_session() == outlet->session;
}

uint32_t judder_outlet_name(struct stream *outlet, const char *text, uint32_t file, uint32_t line)
{
    return judder_name_of(outlet->session, (struct wire_name){.file = file, .line = line}, text);
}

void judder_outlet_write(struct stream *outlet, uint32_t wire_operation, const void *body, size_t body_bytes)
{
    judder_stream_write(outlet, wire_operation, 0, wire_ticks(outlet->use_counter), body, body_bytes, NULL,
                        0);
}

void judder_outlet_close(struct stream *outlet)
{
    judder_stream_close(outlet);
    judder_pages_unmap(outlet, sizeof *outlet);
}
