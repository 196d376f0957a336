#include "output/report/why/request_words.h"

#include "analysis/query/wait_objects.h"
#include "base/units.h"
#include "output/report/why/names.h"

void put_request_title(FILE *to, const struct why *why, const struct cause *cause)
{
    const struct capture *capture = why->paths.zones.capture;
    struct wait_object peer = wait_object_of(capture, cause->culprit.object.label);
    if (!peer.name) {
        fputs("Waiting between the loop's turns", to);
        return;
    }
    fprintf(to, "Waiting for %s", capture_text(capture, peer.name));
    if (peer.peer_pid)
        fprintf(to, " (%s)", capture_text(capture, peer.peer));
}

void put_request_sentence(FILE *to, const struct why *why, const struct cause *cause)
{
    struct spelled time = spell_duration(cause->culprit.excess_ns);
    if (!cause->culprit.object.label) {
        fprintf(
            to,
            "%s went by while the loop idled or did other work, and no TCP peer's answer fits; the request "
            "may have waited for a timer, a lock, another thread or a processor",
            time.text);
        return;
    }
    fprintf(to, "the request waited %s for ", time.text);
    put_object(to, why->paths.zones.capture, &cause->culprit.object, false);
    fputs("; that is inferred from when it was asked and answered", to);
}

const char *remedy_for_request(const struct cause *cause)
{
    return cause->culprit.object.label ? "The time went by at that peer, or on the way there. Record it next."
                                       : NULL;
}
