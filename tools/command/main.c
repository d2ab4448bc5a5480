/* The `oclk` command: finds the subcommand. */
#include "tools/command/subcommands.h"

#include <oclk/oclk.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const command *const subcommands[] = {
    &devices_command, &check_command, &emit_command,    &explain_command, &run_command,
    &bench_command,   &tune_command,  &compile_command, &cache_command,   &worker_command,
};

static void print_overview(FILE *out)
{
    fprintf(out, "oclk compiles kernels written in index notation, and runs them on OpenCL devices.\n\n"
                 "usage: oclk COMMAND [ARGUMENTS]\n\n");
    for (int k = 0; k < COUNT_OF(subcommands); k++)
        if (*subcommands[k]->summary)
            fprintf(out, "  %-8s %s\n", subcommands[k]->name, subcommands[k]->summary);
    fprintf(out, "\nexamples:\n"
                 "  oclk bench gemm M=1760 N=128 K=1760\n"
                 "  oclk run mine.oclk a=a.npy b=b.npy --out results --check\n\n"
                 "'oclk COMMAND --help' says more, and 'oclk --version' prints the version.\n");
}

static int run_subcommand(const char *program, const char *name, char **words, int count)
{
    for (int k = 0; k < COUNT_OF(subcommands); k++) {
        if (strcmp(name, subcommands[k]->name) == 0) {
            char title[32];
            snprintf(title, sizeof title, "oclk %s", subcommands[k]->name);
            return command_main(subcommands[k], title, program, words, count);
        }
    }
    fprintf(stderr, "oclk: unknown command '%s'\nSee 'oclk --help'.\n", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    os_start_program(&argc, &argv);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--version") == 0) {
        printf("oclk %s\n", oclk_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "help") != 0 && strcmp(name, "--help") != 0 && strcmp(name, "-h") != 0)
        return run_subcommand(argv[0], name, argv + 2, argc - 2);
    if (argc > 2)
        return run_subcommand(argv[0], argv[2], (char *[]){"--help"}, 1);
    print_overview(stdout);
    return EXIT_SUCCESS;
}
