/* The page's files, which are part of the program. */
#ifndef JUDDER_APP_SERVER_PAGE_H
#define JUDDER_APP_SERVER_PAGE_H

struct page_file {
    const char *path, *type;
    const char *start, *end;
};

/* NULL if there is none. */
const struct page_file *page_file_at(const char *path);

#endif
