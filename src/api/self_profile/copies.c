/* Copying, saving and loading all move the bytes of a capture as they are. */
#include "api/kit/capture.h"
#include "api/self_profile/consumer.h"
#include "api/self_profile/memory_file.h"
#include "record/output_file.h"

#include <unistd.h>

/* A profile as it was at one moment. Its file only grows, so the bytes can be copied without the lock. */
struct snapshot {
    struct contents contents;
    byte_array numbers;
};

static int take_snapshot(struct snapshot *snapshot, struct judder_profile *profile)
{
    int rc = profile_enter(profile);
    if (rc >= 0)
        rc = profile_flush(profile);
    *snapshot = (struct snapshot){.contents = profile->contents};
    if (rc >= 0)
        rc = snapshot->contents.fd = memory_file_share(profile->contents.fd);
    if (rc >= 0)
        bytes_append(&snapshot->numbers, profile->numbers.items, profile->numbers.count);
    return profile_leave(rc);
}

static void free_snapshot(struct snapshot *snapshot)
{
    close(snapshot->contents.fd);
    array_free(&snapshot->numbers);
}

/* The copy of a capture that is still being written ends here. Empty `numbers` undo earlier ones. */
static int write_capture(const struct contents *contents, byte_array *numbers, int fd, const char *name)
{
    int rc = memory_file_copy(fd, name, contents->fd, contents->bytes);
    if (rc < 0 || !(contents->writer || numbers))
        return rc;
    struct writer *writer = writer_append(fd, name);
    if (numbers)
        writer_block(writer, (struct block){.type = BLOCK_NUMBERS}, numbers, 1);
    rc = contents->writer ? writer_finish(writer, contents->duration_ns) : writer_flush(writer, 0);
    writer_free(writer);
    return rc;
}

int judder_profile_save(struct judder_profile *profile, const char *path)
{
    struct snapshot snapshot;
    int rc = take_snapshot(&snapshot, profile);
    if (rc < 0)
        return rc;
    struct output_file file;
    bool needs_numbers = snapshot.numbers.count || snapshot.contents.has_numbers;
    rc = output_file_open(&file, path, false);
    if (rc >= 0)
        rc = output_file_start(&file);
    if (rc >= 0)
        rc = write_capture(&snapshot.contents, needs_numbers ? &snapshot.numbers : NULL, file.fd, path);
    free_snapshot(&snapshot);
    int close_rc = output_file_close(&file);
    return rc < 0 ? rc : close_rc;
}

/* Takes the numbers. Frees the profile if it fails. */
static int fill(struct judder_profile **out, struct judder_profile *profile, const struct contents *from,
                byte_array *numbers)
{
    struct contents *contents = &profile->contents;
    *contents =
        (struct contents){memory_file_new(), .duration_ns = from->duration_ns, from->hz, from->has_numbers};
    array_swap(&profile->numbers, numbers);
    int rc = contents->fd < 0 ? contents->fd : write_capture(from, NULL, contents->fd, MEMORY_FILE_NAME);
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
    struct snapshot snapshot;
    int rc = take_snapshot(&snapshot, profile);
    if (rc < 0)
        return rc;
    struct settings settings;
    consumer_lock();
    settings_make(&settings, &profile->settings.options, DEFAULT_SERIES);
    struct judder_profile *copy = profile_make(profile->title, &settings);
    consumer_unlock();
    rc = fill(out, copy, &snapshot.contents, &snapshot.numbers);
    free_snapshot(&snapshot);
    return rc;
}

int judder_profile_load(struct judder_profile **out, const char *path)
{
    struct judder_capture *opened;
    int rc = judder_capture_open(&opened, path);
    if (rc < 0)
        return rc;
    struct capture *capture = opened->capture;
    struct settings settings;
    settings_make(&settings, NULL, DEFAULT_SERIES);
    struct contents contents = {capture->fd, capture->next_offset, .duration_ns = capture->duration_ns,
                                rate_of_capture(capture), capture->numbers.type == BLOCK_NUMBERS};
    bool has_numbers = contents.has_numbers && capture_load(capture, &capture->numbers, &capture->contents);
    rc = fill(out, profile_make(capture_property(capture, "title"), &settings), &contents,
              has_numbers ? &capture->contents.columns[0] : &(byte_array){0});
    judder_capture_close(opened);
    return rc;
}
