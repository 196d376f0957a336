/* A profile's identity and contents. */
#include "api/self_profile/profile.h"

#include "api/self_profile/consumer.h"
#include "api/self_profile/memory_file.h"
#include "base/error.h"
#include "base/text.h"
#include "record/timebase.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

char *profile_name(const struct judder_profile *profile)
{
    bool is_blank = !profile->title[strspn(profile->title, " ")];
    return is_blank ? string_format("Profile %ju", (uintmax_t)profile->id) : string_copy(profile->title);
}

void profile_note(struct judder_profile *profile, int rc)
{
    if (rc < 0 && !profile->contents.failure) {
        profile->contents.failure = rc;
        profile->contents.failure_message = string_copy(error_message());
    }
}

int profile_health(const struct judder_profile *profile)
{
    return profile->contents.failure
               ? fail(profile->contents.failure, "%s", profile->contents.failure_message)
               : 0;
}

static void close_writer(struct contents *contents)
{
    if (contents->writer) {
        excerpt_free(contents->excerpt);
        writer_free(contents->writer);
    }
    contents->writer = NULL;
    contents->excerpt = NULL;
}

void profile_write(struct judder_profile *profile, bool is_last)
{
    struct contents *contents = &profile->contents;
    excerpt_flush(contents->excerpt);
    profile_note(profile, (is_last ? writer_finish : writer_flush)(contents->writer, contents->duration_ns));
    contents->bytes = writer_totals(contents->writer)->bytes;
    if (is_last)
        close_writer(contents);
}

static void free_contents(struct judder_profile *profile)
{
    struct contents *contents = &profile->contents;
    if (contents->writer && profile->pid == getpid())
        profile_write(profile, true);
    close_writer(contents);
    if (contents->fd >= 0)
        close(contents->fd);
    free(contents->failure_message);
}

static int write_title(struct judder_profile *profile)
{
    struct contents *contents = &profile->contents;
    struct writer *writer =
        contents->writer ? contents->writer : writer_append(contents->fd, MEMORY_FILE_NAME);
    char *name = profile_name(profile);
    writer_property(writer, "title", name);
    free(name);
    if (contents->writer) {
        profile_write(profile, false);
    } else {
        profile_note(profile, writer_flush(writer, 0));
        contents->bytes += writer_totals(writer)->bytes;
        writer_free(writer);
    }
    return profile_health(profile);
}

int profile_empty(struct judder_profile *profile)
{
    int fd = memory_file_new();
    if (fd < 0)
        return fd;
    free_contents(profile);
    struct writer *writer = writer_open(fd, MEMORY_FILE_NAME, STEP_NS);
    profile->contents =
        (struct contents){fd, .writer = writer, .excerpt = excerpt_new(writer, STEP_NS, true)};
    writer_property(writer, "writer", "judder " JUDDER_VERSION);
    write_title(profile);
    return 0;
}

int profile_reopen(struct judder_profile *profile)
{
    struct capture *old;
    uint32_t hz = profile->contents.hz;
    int rc = capture_open_fd(&old, profile->contents.fd, MEMORY_FILE_NAME);
    if (rc < 0)
        return rc;
    if (capture_property(old, PROPERTY_THINNED))
        rc = fail(-ENOTSUP,
                  "a capture of --keep-slow or --max-size cannot be added to; clear the profile first");
    else if ((rc = profile_empty(profile)) >= 0) {
        struct excerpt_source *source = excerpt_source_new(profile->contents.excerpt, old, 0, true);
        excerpt_copy_properties(source);
        excerpt_copy(source, &(struct excerpt_filter){.end_ns = old->duration_ns, .keeps_begun = true});
        excerpt_cut(source, old->duration_ns);
        excerpt_source_free(source);
        profile->contents.duration_ns = old->duration_ns;
        profile->contents.hz = hz;
    }
    capture_close(old);
    return rc;
}

static int take_own_copy(struct contents *contents)
{
    int fd = memory_file_new();
    int rc = fd < 0 ? fd : memory_file_copy(fd, MEMORY_FILE_NAME, contents->fd, contents->bytes);
    if (rc >= 0)
        array_swap(&fd, &contents->fd);
    if (fd >= 0)
        close(fd);
    return rc;
}

int profile_enter(struct judder_profile *profile)
{
    consumer_enter();
    if (profile->pid == getpid())
        return 0;
    /* The file is shared with the parent, which may go on writing it. */
    int rc = profile->contents.writer ? profile_empty(profile) : take_own_copy(&profile->contents);
    if (rc >= 0)
        profile->pid = getpid();
    return rc;
}

int profile_leave(int rc)
{
    consumer_leave();
    return rc;
}

static int check_title(const char *title)
{
    return title && strnlen(title, TEXT_LIMIT + 1) > TEXT_LIMIT
               ? fail(-EINVAL, "a title has at most %d bytes", TEXT_LIMIT)
               : 0;
}

static void keep_title(struct judder_profile *profile, const char *title)
{
    profile->title = intern_text(&profile->titles, intern_string(&profile->titles, title ? title : ""));
}

struct judder_profile *profile_make(const char *title, const struct settings *settings)
{
    static _Atomic uint64_t count;
    struct judder_profile *profile = memory_zeroed(1, sizeof *profile);
    *profile = (struct judder_profile){++count, getpid(), .settings = *settings, .contents.fd = -1};
    keep_title(profile, title);
    return profile;
}

int profile_new(struct judder_profile **out, const char *title, const struct judder_profile_options *options,
                uint64_t default_series)
{
    struct settings settings;
    int rc = check_title(title);
    if (rc < 0 || (rc = settings_make(&settings, options, default_series)) < 0)
        return rc;
    struct judder_profile *profile = profile_make(title, &settings);
    if ((rc = profile_empty(profile)) < 0)
        judder_profile_free(profile);
    else
        *out = profile;
    return rc;
}

int judder_profile_new(struct judder_profile **out, const char *title,
                       const struct judder_profile_options *options)
{
    return profile_new(out, title, options, DEFAULT_SERIES);
}

void judder_profile_free(struct judder_profile *profile)
{
    if (!profile)
        return;
    if (judder_profile_is_active(profile))
        judder_profile_stop(profile);
    free_contents(profile);
    settings_free(&profile->settings);
    array_free(&profile->numbers);
    intern_free(&profile->titles);
    free(profile);
}

uint64_t judder_profile_id(const struct judder_profile *profile)
{
    return profile->id;
}

const char *judder_profile_title(struct judder_profile *profile)
{
    consumer_lock();
    const char *title = profile->title;
    consumer_unlock();
    return title;
}

int judder_profile_set_title(struct judder_profile *profile, const char *title)
{
    int rc = profile_enter(profile);
    if (rc < 0 || (rc = check_title(title)) < 0)
        return profile_leave(rc);
    keep_title(profile, title);
    return profile_leave(write_title(profile));
}

char *judder_profile_display_title(struct judder_profile *profile, size_t columns)
{
    consumer_lock();
    char *name = profile_name(profile);
    consumer_unlock();
    char *display = text_fit(name, columns ? columns : SIZE_MAX);
    free(name);
    return display;
}
