/* A KERNEL is a file, a file and a name, a standard kernel, or an einsum. */
#include "tools/command/source.h"

#include "kernels/standard.h"
#include "tools/command/einsum.h"
#include "tools/command/files.h"

#include <string.h>

/* Past the parser's own limit, so that the message is the parser's. */
enum { MOST_SOURCE_BYTES = 64 << 20 };

static void release_module(void *module)
{
    front_release(module);
}

kernel_source source_adopt(invocation *call, kernel_source source)
{
    command_defer(call, release_module, source.module);
    return source;
}

static bool is_file(const char *path)
{
    os_facts facts;
    return os_describe(path, &facts) == 0 && facts.kind != OS_FOLDER;
}

static void parse_file(invocation *call, const char *argument, kernel_source *source)
{
    const char *colon = strrchr(argument, ':'), *path = argument;
    if (colon && !strpbrk(colon, OS_SEPARATORS) && !is_file(argument)) {
        path = arena_format(call->pool, "%.*s", (int)(colon - argument), argument);
        source->name = colon + 1;
    }
    size_t size;
    const char *contents = files_read(call->pool, path, MOST_SOURCE_BYTES, &size);
    command_try(call, front_parse(contents, size, path, &source->module, &call->error));
}

kernel_source source_open(invocation *call, const char *argument)
{
    if (einsum_subscripts(argument))
        return einsum_open(call, einsum_subscripts(argument), (assignments){0});
    kernel_source source = {0};
    if (standard_kernel_named(argument) || !(strpbrk(argument, ".:" OS_SEPARATORS) || is_file(argument))) {
        source.name = argument;
        command_try(call, standard_kernel_parse(argument, &source.module, &call->error));
    } else {
        parse_file(call, argument, &source);
    }
    return source_adopt(call, source);
}

kernel_source source_from_text(invocation *call, const char *kernel_text)
{
    kernel_source source = {0};
    command_try(call, front_parse(kernel_text, strlen(kernel_text), "kernel", &source.module, &call->error));
    return source_adopt(call, source);
}

const front_kernel *source_kernel(invocation *call, kernel_source source)
{
    if (!source.name && front_kernel_at(source.module, 0) && front_kernel_at(source.module, 1)) {
        text names = {.pool = call->pool};
        const front_kernel *each;
        for (int k = 0; (each = front_kernel_at(source.module, k)); k++)
            text_format(&names, "%s%s", k ? ", " : "", each->name);
        command_misuse(call, "the file holds several kernels, so name one as FILE:NAME: %s", text_string(&names));
    }
    const front_kernel *kernel;
    command_try(call, front_find(source.module, source.name, &kernel, &call->error));
    return kernel;
}
