/* Opens a profile for the readers of captures. */
#include "api/kit/capture.h"
#include "api/self_profile/consumer.h"
#include "api/self_profile/memory_file.h"
#include "base/units.h"

#include <unistd.h>

int profile_read(struct capture **out, struct judder_profile *profile)
{
    int fd = profile_enter(profile);
    if (fd >= 0)
        fd = profile_flush(profile);
    if (fd >= 0)
        fd = memory_file_share(profile->contents.fd);
    char *name = profile_name(profile);
    int rc = profile_leave(fd) < 0 ? fd : capture_open_fd(out, fd, name);
    if (fd >= 0)
        close(fd);
    free(name);
    return rc;
}

int judder_profile_capture(struct judder_capture **out, struct judder_profile *profile)
{
    struct capture *capture = NULL;
    int rc = profile_read(&capture, profile);
    if (rc >= 0) {
        *out = memory_zeroed(1, sizeof **out);
        (*out)->capture = capture;
    }
    return rc;
}

uint32_t rate_of_capture(const struct capture *capture)
{
    const char *text = capture_property(capture, "hz");
    unsigned long hz = text ? strtoul(text, NULL, 10) : 0;
    return hz <= SECOND_NS ? (uint32_t)hz : 0;
}

static struct contents contents_now(struct judder_profile *profile)
{
    if (profile_enter(profile) >= 0)
        profile_flush(profile);
    struct contents contents = profile->contents;
    profile_leave(0);
    return contents;
}

int64_t judder_profile_duration_ns(struct judder_profile *profile)
{
    return contents_now(profile).duration_ns;
}

uint32_t judder_profile_hz(struct judder_profile *profile)
{
    return contents_now(profile).hz;
}
