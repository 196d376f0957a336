#include "app/server/page.h"

#include "base/memory.h"

#define EMBED(name, file)                                                                              \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" PAGE_FOLDER "/" file "\"\n" #name "_end:\n" \
            ".popsection");                                                                            \
    extern const char(name)[], name##_end[]

EMBED(page_html, "index.html");
EMBED(page_script, "app.js");
EMBED(page_style, "app.css");

const struct page_file *page_file_at(const char *path)
{
    static const struct page_file files[] = {
        {"/", "text/html; charset=utf-8", page_html, page_html_end},
        {"/app.js", "text/javascript; charset=utf-8", page_script, page_script_end},
        {"/app.css", "text/css; charset=utf-8", page_style, page_style_end},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!strcmp(files[i].path, path))
            return &files[i];
    return NULL;
}
