/* Hitches inside packaged libraries, which have no symbols but those that they export. */
#include "loop.h"

#include <dlfcn.h>
#include <jpeglib.h>
#include <openssl/evp.h>
#include <signal.h>
#include <sys/mman.h>
#define OV_EXCLUDE_STATIC_CALLBACKS
#include <vorbis/vorbisfile.h>
#include <zstd.h>

/* Each hitch repeats its work for this much CPU time, so that a fast machine has it too. */
#define HITCH_NS (45 * MS)

static unsigned char packed[4 << 20], unpacked[4 << 20];
static size_t packed_bytes;

APART static void show_photo(void)
{
    for (int64_t end_ns = cpu_ns() + HITCH_NS; cpu_ns() < end_ns;) {
        struct jpeg_decompress_struct photo;
        struct jpeg_error_mgr errors;
        FILE *file = fopen("photo.jpg", "rb");
        need(file != NULL, "photo.jpg");
        photo.err = jpeg_std_error(&errors);
        jpeg_create_decompress(&photo);
        jpeg_stdio_src(&photo, file);
        jpeg_read_header(&photo, TRUE);
        jpeg_start_decompress(&photo);
        for (JSAMPROW row = unpacked; photo.output_scanline < photo.output_height;)
            jpeg_read_scanlines(&photo, &row, 1);
        jpeg_destroy_decompress(&photo);
        fclose(file);
    }
}

APART static void start_jingle(void)
{
    for (int64_t end_ns = cpu_ns() + HITCH_NS; cpu_ns() < end_ns;) {
        OggVorbis_File jingle;
        need(!ov_fopen("jingle.ogg", &jingle), "jingle.ogg");
        while (ov_read(&jingle, (char *)unpacked, 4096, 0, 2, 1, NULL) > 0)
            continue;
        ov_clear(&jingle);
    }
}

APART static void open_bundle(void)
{
    for (int64_t end_ns = cpu_ns() + HITCH_NS; cpu_ns() < end_ns;)
        need(!ZSTD_isError(ZSTD_decompress(unpacked, sizeof unpacked, packed, packed_bytes)), "big.txt.zst");
}

APART static void verify_download(void)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    for (int64_t end_ns = cpu_ns() + HITCH_NS; cpu_ns() < end_ns;)
        EVP_Digest(unpacked, sizeof unpacked, digest, NULL, EVP_sha256(), NULL);
}

APART static void scan_plugins(void)
{
    for (int64_t end_ns = cpu_ns() + HITCH_NS; cpu_ns() < end_ns;) {
        void *plugin = dlopen("libSDL2-2.0.so.0", RTLD_NOW);
        need(plugin != NULL, "libSDL2");
        dlclose(plugin);
    }
}

APART static void take_snapshots(void)
{
    for (int64_t end_ns = cpu_ns() + HITCH_NS; cpu_ns() < end_ns;)
        if (!fork())
            _exit(0);
}

APART static void grow_world(void)
{
    for (int64_t end_ns = cpu_ns() + HITCH_NS; cpu_ns() < end_ns;) {
        size_t bytes = 16 << 20;
        char *world = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        need(world != MAP_FAILED, "mmap");
        madvise(world, bytes, MADV_NOHUGEPAGE);
        for (size_t at = 0; at < bytes; at += 4096)
            world[at] = 1;
        munmap(world, bytes);
    }
}

int main(int count, char **words)
{
    int bundle = open("big.txt.zst", O_RDONLY);
    need(count > 1 && bundle >= 0, "big.txt.zst");
    packed_bytes = read(bundle, packed, sizeof packed);
    memset(unpacked, 1, sizeof unpacked);
    signal(SIGCHLD, SIG_IGN);
    /* Page tables for fork to copy. */
    size_t heap_bytes = 96 << 20;
    char *heap = mmap(NULL, heap_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(heap, heap_bytes, MADV_NOHUGEPAGE);
    memset(heap, 1, heap_bytes);
    struct plant plants[] = {PLANT(show_photo),      PLANT(start_jingle), PLANT(open_bundle),
                             PLANT(verify_download), PLANT(scan_plugins), PLANT(take_snapshots),
                             PLANT(grow_world)};
    run_loop(plants, sizeof plants / sizeof *plants, words + 1);
}
