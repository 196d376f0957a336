/* Copying, saving and loading all move the bytes of a capture as they are. */
#include "profile/consumer.h"
#include "profile/memory_file.h"
#include "record/output_file.h"

#include <unistd.h>

/* Takes the profile as it is now. Its file only grows, so the bytes can be copied without the lock. */
static int take_snapshot(struct contents *snapshot, struct judder_profile *profile)
{
    int rc = profile_enter(profile);
    if (rc >= 0)
        rc = profile_flush(profile);
    *snapshot = profile->contents;
    if (rc >= 0)
        rc = snapshot->fd = memory_file_share(snapshot->fd);
    return profile_leave(rc);
}

/* The copy of a capture that is still being written ends here. */
static int write_snapshot(struct contents *snapshot, int fd, const char *name)
{
    int rc = memory_file_copy(fd, name, snapshot->fd, snapshot->bytes);
    return rc >= 0 && snapshot->writer ? writer_close(writer_append(fd, name), snapshot->duration_ns) : rc;
}

int judder_profile_save(struct judder_profile *profile, const char *path)
{
    struct contents snapshot;
    int rc = take_snapshot(&snapshot, profile);
    if (rc < 0)
        return rc;
    struct output_file file;
    rc = output_file_open(&file, path);
    if (rc >= 0)
        rc = output_file_start(&file);
    if (rc >= 0)
        rc = write_snapshot(&snapshot, file.fd, path);
    close(snapshot.fd);
    int close_rc = output_file_close(&file);
    return rc < 0 ? rc : close_rc;
}

/* Frees the profile if that fails. */
static int fill(struct judder_profile **out, struct judder_profile *profile, struct contents *snapshot)
{
    struct contents *contents = &profile->contents;
    *contents =
        (struct contents){memory_file_new(), .duration_ns = snapshot->duration_ns, .hz = snapshot->hz};
    int rc = contents->fd < 0 ? contents->fd : write_snapshot(snapshot, contents->fd, MEMORY_FILE_NAME);
    if (rc < 0) {
        judder_profile_free(profile);
        return rc;
    }
    contents->bytes = (uint64_t)lseek(contents->fd, 0, SEEK_CUR);
    *out = profile;
    return 0;
}

int judder_profile_copy(struct judder_profile **out, struct judder_profile *profile)
{
    struct contents snapshot;
    int rc = take_snapshot(&snapshot, profile);
    if (rc < 0)
        return rc;
    struct settings settings;
    consumer_lock();
    settings_make(&settings, &profile->settings.options, DEFAULT_SERIES);
    struct judder_profile *copy = profile_make(profile->title, &settings);
    consumer_unlock();
    rc = fill(out, copy, &snapshot);
    close(snapshot.fd);
    return rc;
}

int judder_profile_load(struct judder_profile **out, const char *path)
{
    struct capture *capture;
    int rc = capture_open(&capture, path);
    if (rc < 0)
        return rc;
    struct settings settings;
    settings_make(&settings, NULL, DEFAULT_SERIES);
    rc = fill(out, profile_make(capture_property(capture, "title"), &settings),
              &(struct contents){capture->fd, capture->next_offset, .duration_ns = capture->duration_ns,
                                 .hz = rate_of_capture(capture)});
    capture_close(capture);
    return rc;
}
