/* Preloaded into the command, to make one thing go wrong as OCLK_TEST_FAULT says.
 *
 * crash, hang, wrong  the launches of the second program that a process runs; only once, since a file named "fired"
 *                     is then made in the current folder
 * build-crash, build-error  likewise the second build of a process
 * no-devices          every platform is empty
 * kill-N              SIGKILL at the Nth step of writing files, half-way through the bytes if that is a write
 * full                writes of JSON fail for lack of space
 * no-locks            flock() is not implemented */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#include <CL/cl.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static cl_program doomed;

/* What follows `name` in the fault, or NULL. */
static const char *fault(const char *name)
{
    const char *chosen = getenv("OCLK_TEST_FAULT");
    return chosen && strncmp(chosen, name, strlen(name)) == 0 ? chosen + strlen(name) : NULL;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids, cl_uint *count)
{
    if (!fault("no-devices"))
        return REAL(clGetDeviceIDs)(platform, type, room, ids, count);
    return CL_DEVICE_NOT_FOUND;
}

static bool fires(void)
{
    return close(open("fired", O_CREAT | O_EXCL | O_WRONLY, 0666)) == 0;
}

static void crash(void)
{
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data)
{
    static _Atomic int builds;
    if (fault("build-") && ++builds == 2 && fires()) {
        if (fault("build-crash"))
            crash();
        return CL_BUILD_PROGRAM_FAILURE;
    }
    return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint count, const cl_event *waits,
                              cl_event *event)
{
    cl_program program = NULL;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL);
    static cl_program first;
    if (rank == 1 && !first)
        first = program;
    if (rank == 1 && program != first && !doomed && !fault("build-") && fires())
        doomed = program;
    if (program == doomed && fault("crash"))
        crash();
    while (program == doomed && fault("hang"))
        pause();
    /* Doing nothing is the fastest way to be wrong, and leaves the last candidate's right answer in place. */
    if (program == doomed && fault("wrong"))
        return clEnqueueMarkerWithWaitList(queue, count, waits, event);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, count, waits, event);
}

static bool is_fatal_step(void)
{
    static long steps;
    const char *number = fault("kill-");
    return number && ++steps == strtol(number, NULL, 10);
}

static void step(void)
{
    if (is_fatal_step())
        raise(SIGKILL);
}

ssize_t write(int descriptor, const void *bytes, size_t length)
{
    if (fault("full") && length && *(const char *)bytes == '{') {
        errno = ENOSPC;
        return -1;
    }
    step();
    if (is_fatal_step() && REAL(write)(descriptor, bytes, length / 2) >= 0)
        raise(SIGKILL);
    return REAL(write)(descriptor, bytes, length);
}

int fsync(int descriptor)
{
    step();
    return REAL(fsync)(descriptor);
}

int flock(int descriptor, int operation)
{
    if (!fault("no-locks"))
        return REAL(flock)(descriptor, operation);
    errno = ENOSYS;
    return -1;
}

int rename(const char *from, const char *to)
{
    step();
    int outcome = REAL(rename)(from, to);
    step();
    return outcome;
}
