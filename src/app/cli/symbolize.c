#include "app/cli/commands.h"
#include "base/error.h"
#include "base/text.h"
#include "capture/write/draft.h"
#include "import/symbols/late_symbols.h"

#include <errno.h>
#include <unistd.h>

struct request {
    const char *output;
    string_array files;
    struct debug_options debug;
};

static const struct option_spec options[] = {
    {"output", "OUT", "write here, and leave FILE as it is; - is standard output", .letter = 'o',
     STORE_BORROWED_TEXT(request, output)},
    {"symbols", "FILE", "a debug file, or a copy that is not stripped; may be repeated",
     STORE_LIST(request, files)},
    {"debug-folder", "DIR", "look here first for separate debug files",
     STORE_BORROWED_TEXT(request, debug.folder)},
    {"debuginfod", NULL, "fetch missing debug files from DEBUGINFOD_URLS",
     STORE_FLAG(request, debug.debuginfod)},
    {0},
};

/* A new string. */
static char *describe(const struct stripped_module *module)
{
    size_t count = module->functions.count;
    const char *functions = count == 1 ? "function" : "functions";
    if (module->named)
        return string_format("%s: named %zu of %zu %s, %zu with lines, from %s", module->name, module->named,
                             count, functions, module->with_lines,
                             module->source ? module->source : module->path);
    if (module->source)
        return string_format("%s: %zu %s still unnamed; not in %s", module->name, count, functions,
                             module->source);
    if (!*module->build_id)
        return string_format(
            "%s: %zu %s still unnamed; the capture has no build id, so give the file with --symbols",
            module->name, count, functions);
    return string_format("%s: %zu %s still unnamed; found no symbols for %s, build id %s", module->name,
                         count, functions, module->path, module->build_id);
}

static void print_outcome(const stripped_modules *modules, FILE *to)
{
    if (!modules->count)
        fputs("Every function has its name already.\n", to);
    array_each (module, modules) {
        char *line = describe(module), *escaped = text_escape(line);
        fprintf(to, "%s\n", escaped);
        free(escaped);
        free(line);
    }
}

static int symbolize_file(struct request *request, char **files, int count)
{
    if (count != 1)
        return fail(-EINVAL, "name one capture: judder symbolize FILE");
    request->debug.files = (const char *const *)request->files.items;
    request->debug.file_count = request->files.count;
    stripped_modules modules = {0};
    int rc = request->output ? check_inputs_survive(request->output, files, count) : 0;
    rc = rc < 0 ? rc : late_symbols_apply(*files, request->output, &request->debug, &modules);
    if (rc >= 0)
        print_outcome(&modules, request->output && (!strcmp(request->output, "-") ||
                                                    is_file_at(STDOUT_FILENO, request->output))
                                    ? stderr
                                    : stdout);
    stripped_modules_free(&modules);
    return rc;
}

static int run_symbolize(const struct command *command, int argc, char **argv)
{
    struct request request = {0};
    int rc = arguments_parse(command, argc, argv, &request, NULL);
    if (rc > 0)
        rc = symbolize_file(&request, argv + rc, argc - rc);
    array_each (file, &request.files)
        free(*file);
    array_free(&request.files);
    return rc < 0 ? complain() : 0;
}

struct command command_symbolize(void)
{
    struct command command = {.name = "symbolize",
                              .operands = "FILE",
                              .purpose = "name a capture's stripped functions from symbols found later",
                              .run = run_symbolize};
    command_add_options(&command, options, 0);
    return command;
}
